"""Everything in the client that is particular to version 3, our own protocol."""
