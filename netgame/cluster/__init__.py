"""What every process of a cluster shares: its configuration, Zeus's messages and the link to Zeus."""
