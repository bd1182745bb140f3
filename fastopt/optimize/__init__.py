"""Local and multi-start minimisation, roots and curve fits."""

from .curves import Band, CurveBootstrap, CurveFit, curve_fit
from .global_search import GlobalResult, Trace, anneal, ant_colony, find_optima, genetic
from .local._classify import PointTest, classify_point
from .local._history import History
from .local._minimize import MinimizeResult, minimize
from .local._multistart import MultistartResult, multistart
from .local._optima import Optima
from .local._results import Runs
from .local._scalar import ScalarResult, minimize_scalar
from .local._scipy import scipy_method
from .roots._root_jobs import RootResult
from .roots._roots import find_root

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
