"""Give a user's function the one signature that kernels call."""
