"""What passes directly between shards: copies of what is near a border, mail, and things that cross."""
