"""Telling each client what happens in its world."""
