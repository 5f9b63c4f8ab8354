"""All that a server or a proxy does only for clients of version 3, our own protocol."""
