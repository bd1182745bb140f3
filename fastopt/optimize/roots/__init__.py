"""Roots of one equation, of many, and of systems."""
