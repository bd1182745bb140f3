"""Basis expansions for pipelines."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_count, check_number
from ._base import unmasked
from ._basis import Floats


class _Expansion(TransformerMixin, BaseEstimator):
    _name = ""

    def __init__(self, n_basis: int = 10, *, width: float = 1.0) -> None:
        self.n_basis, self.width = n_basis, width

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sets ``centres_``, with a row for each column of X, and ``widths_``."""
        X, count = (
            validate_data(self, unmasked(X), dtype=np.float64),
            check_count("n_basis", self.n_basis, least=2, most=10**5),
        )
        spans = np.ptp(X, axis=0)
        self.centres_ = np.linspace(X.min(axis=0), X.max(axis=0), count, axis=1)
        self.widths_ = check_number("width", self.width, above=0.0) * np.where(spans > 0.0, spans / (count - 1), 1.0)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, unmasked(X), dtype=np.float64, reset=False)
        return self._shape((X[:, :, None] - self.centres_) / self.widths_[:, None]).reshape(len(X), -1)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"{name}_{self._name}_{k}" for name in names for k in range(self.centres_.shape[1])], object)

    def _shape(self, distances: Floats) -> Floats:
        raise NotImplementedError


class GaussianFeatures(_Expansion):
    """For each column, ``n_basis`` bumps exp(-z^2 / 2) at even steps over its range. z is in ``width`` steps."""

    _name = "gaussian"

    def _shape(self, distances: Floats) -> Floats:
        return np.exp(-0.5 * distances**2)


class SigmoidFeatures(_Expansion):
    """For each column, ``n_basis`` ramps 1 / (1 + exp(-z)) at even steps over its range. z is in ``width`` steps."""

    _name = "sigmoid"

    def _shape(self, distances: Floats) -> Floats:
        return special.expit(distances)
