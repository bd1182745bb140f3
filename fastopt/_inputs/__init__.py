"""Readers of data as users hold it, which every public call shares."""
