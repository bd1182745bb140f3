"""What every kernel builds on: compiler settings, raw memory, statuses, random numbers and objectives."""
