"""Ways to run a server or a client: from a user's own program, a command or a twistd plugin."""
