"""twistd's options."""
