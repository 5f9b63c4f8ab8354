"""Games, worlds, and the server and client that run any game."""
