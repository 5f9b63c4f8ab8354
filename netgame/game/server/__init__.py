"""The server of any game: joining, simulation, and what each client is told."""
