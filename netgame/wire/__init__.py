"""Packets to bytes and back. Nothing here does I/O."""
