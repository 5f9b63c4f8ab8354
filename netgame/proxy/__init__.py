"""The proxy, which keeps each client's connection while shards come and go."""
