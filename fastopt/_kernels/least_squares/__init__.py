"""Nonlinear least squares, with squared, Huber or absolute loss."""
