"""Local searches, one for each start."""
