"""The drivers of the solvers for smooth and kinked convex losses."""
