"""Penalised paths, and the choice of a penalty."""
