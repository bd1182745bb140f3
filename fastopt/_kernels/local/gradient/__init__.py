"""The gradient methods and block-coordinate search: one descent, one line search and one check of the end point."""
