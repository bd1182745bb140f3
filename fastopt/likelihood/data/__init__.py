"""From the arguments of a fit to the columns of its likelihood."""
