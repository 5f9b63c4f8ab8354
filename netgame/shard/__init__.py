"""A game server as a member of a cluster."""
