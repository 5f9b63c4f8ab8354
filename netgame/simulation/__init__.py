"""Running one world and its players, with no network."""
