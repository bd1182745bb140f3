"""Fits to many samples at once."""
