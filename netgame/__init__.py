"""Real-time game networking on Twisted."""
