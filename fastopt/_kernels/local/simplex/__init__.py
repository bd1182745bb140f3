"""The Nelder-Mead method."""
