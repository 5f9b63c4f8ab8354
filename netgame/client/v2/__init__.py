"""Everything in the client that is particular to version 2 of the protocol."""
