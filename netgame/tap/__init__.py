"""twistd options, and the services that they ask for."""
