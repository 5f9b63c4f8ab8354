"""Accepting clients, for a lone server and a proxy alike."""
