"""What every process of a cluster shares: its configuration and Zeus's messages."""
