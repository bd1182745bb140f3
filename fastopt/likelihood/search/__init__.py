"""The problem that a fit poses, and the calls that solve it."""
