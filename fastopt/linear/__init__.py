"""Linear models: penalised paths, cross-validation, and scikit-learn estimators."""

import importlib
from typing import TYPE_CHECKING, Any

from .paths._cross_validation import LassoCrossValidation, lasso_cv
from .paths._exact import lasso_constrained, lasso_knots
from .paths._path import LassoPath, lasso_path
from .paths._stability import Stability, stability_selection

if TYPE_CHECKING:
    from .estimators._scikit_learn import (
        CoefficientBootstrap,
        ElasticNet,
        Evaluation,
        GaussianFeatures,
        GroupLasso,
        HuberRegressor,
        LADRegressor,
        Lasso,
        LassoCV,
        LinearRegression,
        LinearSVC,
        LogisticRegression,
        NaiveBayes,
        Perceptron,
        PolynomialFeatures,
        Ridge,
        RidgeCV,
        SigmoidFeatures,
        bootstrap,
        evaluate,
    )

__all__ = [
    "CoefficientBootstrap",
    "ElasticNet",
    "Evaluation",
    "GaussianFeatures",
    "GroupLasso",
    "HuberRegressor",
    "LADRegressor",
    "Lasso",
    "LassoCV",
    "LassoCrossValidation",
    "LassoPath",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "NaiveBayes",
    "Perceptron",
    "PolynomialFeatures",
    "Ridge",
    "RidgeCV",
    "SigmoidFeatures",
    "Stability",
    "bootstrap",
    "evaluate",
    "lasso_constrained",
    "lasso_cv",
    "lasso_knots",
    "lasso_path",
    "stability_selection",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, since importing scikit-learn takes a second."""
    if name in __all__:
        return getattr(importlib.import_module(".estimators._scikit_learn", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
