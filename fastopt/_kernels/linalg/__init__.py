"""Linear algebra for small dense problems."""
