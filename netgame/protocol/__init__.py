"""The packets of the game protocol, and the proof of identity. Nothing here does I/O."""
