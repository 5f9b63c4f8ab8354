"""The shard's, the proxy's and the operator's end of a link to Zeus. None knows a game."""
