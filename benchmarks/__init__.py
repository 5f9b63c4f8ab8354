"""netgame's benchmarks. They need Linux, for its counts of CPU time and memory."""
