"""Penalised linear models: paths, cross-validation, and scikit-learn estimators."""

import importlib
from typing import TYPE_CHECKING, Any

from ._cross_validation import LassoCrossValidation, lasso_cv
from ._exact import lasso_constrained, lasso_knots
from ._path import LassoPath, lasso_path
from ._stability import Stability, stability_selection

if TYPE_CHECKING:
    from ._estimators import ElasticNet, GroupLasso, Lasso, LassoCV, Ridge, RidgeCV

__all__ = [
    "ElasticNet",
    "GroupLasso",
    "Lasso",
    "LassoCV",
    "LassoCrossValidation",
    "LassoPath",
    "Ridge",
    "RidgeCV",
    "Stability",
    "lasso_constrained",
    "lasso_cv",
    "lasso_knots",
    "lasso_path",
    "stability_selection",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, since importing scikit-learn takes a second."""
    if name in __all__:
        return getattr(importlib.import_module("._estimators", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
