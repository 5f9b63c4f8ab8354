"""Move queues, prediction and interpolation. Nothing here does I/O or reads the time."""
