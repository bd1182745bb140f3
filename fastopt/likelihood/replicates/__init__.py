"""New samples of a fit's design, and their fits."""
