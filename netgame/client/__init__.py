"""The client of any game: joining, prediction, and its copy of the world."""
