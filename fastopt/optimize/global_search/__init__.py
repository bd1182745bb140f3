"""Global search."""

from ._annealing import anneal
from ._every_optimum import find_optima
from ._populations import ant_colony, genetic
from ._result import GlobalResult, Trace

__all__ = ["GlobalResult", "Trace", "anneal", "ant_colony", "find_optima", "genetic"]
