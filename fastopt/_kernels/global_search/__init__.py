"""Global search: annealing, populations and the hill-valley test."""
