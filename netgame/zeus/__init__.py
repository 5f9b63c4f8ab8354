"""Zeus, which decides where each player is and keeps their data."""
