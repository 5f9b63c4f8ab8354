"""A simulated network and cluster, for our tests and for tests of your game."""
