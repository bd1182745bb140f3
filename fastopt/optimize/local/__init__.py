"""Local searches, from one start or from many."""
