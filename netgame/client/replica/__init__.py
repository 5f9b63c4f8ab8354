"""The client's copy of the world."""
