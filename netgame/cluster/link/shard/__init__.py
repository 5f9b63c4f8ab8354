"""The shard's end of a link to Zeus."""
