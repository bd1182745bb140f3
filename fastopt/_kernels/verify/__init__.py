"""Checks of the point where a solver stopped."""
