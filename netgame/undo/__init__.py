"""Undoing a hook that raises."""
