"""Record a NumPy function as a graph, and differentiate it."""
