"""Parties, matchmaking and the directory of rooms. Zeus runs one lobby, and so does a lone server."""
