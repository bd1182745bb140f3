"""Maximum-likelihood fits, their intervals and the parametric bootstrap."""

from ._bootstrap import Bootstrap
from ._fit import Fit, fit
from ._levels import ReturnLevel

__all__ = ["Bootstrap", "Fit", "ReturnLevel", "fit"]
