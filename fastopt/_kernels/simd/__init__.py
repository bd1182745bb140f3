"""Arithmetic in a processor's vector registers."""
