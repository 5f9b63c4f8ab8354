"""Joining connected players to a simulation, and the server that runs alone."""
