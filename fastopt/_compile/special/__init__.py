"""Special functions and numerically stable forms, with their rules of differentiation."""
