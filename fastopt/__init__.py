"""Multi-start search, maximum likelihood and bootstraps at compiled speed, with a status you can believe."""

import importlib
from typing import TYPE_CHECKING, Any

from ._compile.cache import cache_folder
from ._kernels.core.status import Status
from ._precompile import precompile
from ._report import CompilationWarning, ConvergenceWarning
from ._run.resume import Unfinished
from .likelihood import (
    Bootstrap,
    BootstrapTest,
    Comparison,
    Fit,
    Interval,
    ManyFits,
    Model,
    ReturnLevel,
    ReturnPeriod,
    compare,
    fit,
    fit_many,
    goodness_of_fit,
    lr_test,
    model,
)
from .optimize import (
    CurveFit,
    GlobalResult,
    MinimizeResult,
    MultistartResult,
    RootResult,
    ScalarResult,
    anneal,
    ant_colony,
    classify_point,
    curve_fit,
    find_optima,
    find_root,
    genetic,
    minimize,
    minimize_scalar,
    multistart,
    scipy_method,
)

if TYPE_CHECKING:
    from .linear import (
        LassoCrossValidation,
        LassoPath,
        lasso_constrained,
        lasso_cv,
        lasso_knots,
        lasso_path,
        stability_selection,
    )

__version__ = "0.1.0"

__all__ = [
    "Bootstrap",
    "BootstrapTest",
    "Comparison",
    "CompilationWarning",
    "ConvergenceWarning",
    "CurveFit",
    "Fit",
    "GlobalResult",
    "Interval",
    "LassoCrossValidation",
    "LassoPath",
    "ManyFits",
    "MinimizeResult",
    "Model",
    "MultistartResult",
    "ReturnLevel",
    "ReturnPeriod",
    "RootResult",
    "ScalarResult",
    "Status",
    "Unfinished",
    "anneal",
    "ant_colony",
    "cache_folder",
    "classify_point",
    "compare",
    "curve_fit",
    "find_optima",
    "find_root",
    "fit",
    "fit_many",
    "genetic",
    "goodness_of_fit",
    "lasso_constrained",
    "lasso_cv",
    "lasso_knots",
    "lasso_path",
    "lr_test",
    "minimize",
    "minimize_scalar",
    "model",
    "multistart",
    "precompile",
    "scipy_method",
    "stability_selection",
]


def __getattr__(name: str) -> Any:
    """The larger subpackages load on first use."""
    if name in ("extremes", "linear", "plot", "problems", "surrogates"):
        return importlib.import_module(f".{name}", __name__)
    if name in __all__:
        return getattr(importlib.import_module(".linear", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "extremes", "linear", "plot", "problems", "surrogates"]
