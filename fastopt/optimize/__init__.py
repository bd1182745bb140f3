"""Local and multi-start minimisation, roots and curve fits."""

from ._classify import PointTest, classify_point
from ._history import History
from ._minimize import MinimizeResult, minimize
from ._multistart import MultistartResult, multistart
from ._optima import Optima
from ._results import Runs
from ._root_jobs import RootResult
from ._roots import find_root
from ._scalar import ScalarResult, minimize_scalar
from ._scipy import scipy_method
from .curves import Band, CurveBootstrap, CurveFit, curve_fit
from .explore import GlobalResult, Trace, anneal, ant_colony, find_optima, genetic

__all__ = [
    "Band",
    "CurveBootstrap",
    "CurveFit",
    "GlobalResult",
    "History",
    "MinimizeResult",
    "MultistartResult",
    "Optima",
    "PointTest",
    "RootResult",
    "Runs",
    "ScalarResult",
    "Trace",
    "anneal",
    "ant_colony",
    "classify_point",
    "curve_fit",
    "find_optima",
    "find_root",
    "genetic",
    "minimize",
    "minimize_scalar",
    "multistart",
    "scipy_method",
]
