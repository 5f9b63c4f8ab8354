"""All that a server or a proxy does only for clients of version 1, the original eX0 protocol."""
