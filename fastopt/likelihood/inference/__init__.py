"""Intervals, tests and diagnostics from a fit."""
