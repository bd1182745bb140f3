"""Multi-start search, maximum likelihood and bootstraps at compiled speed, with a status you can believe."""

from ._compile.cache import cache_folder
from ._kernels.status import Status
from ._report import CompilationWarning, ConvergenceWarning
from .likelihood import Bootstrap, Fit, ReturnLevel, fit
from .optimize import MinimizeResult, MultistartResult, minimize, multistart

__version__ = "0.1.0"

__all__ = [
    "Bootstrap",
    "CompilationWarning",
    "ConvergenceWarning",
    "Fit",
    "MinimizeResult",
    "MultistartResult",
    "ReturnLevel",
    "Status",
    "cache_folder",
    "fit",
    "minimize",
    "multistart",
]
