"""Linear models of a few hundred columns at most, solved in an orthonormal basis."""
