"""Roots: of a real function of one number, of a complex one, and of a system."""
