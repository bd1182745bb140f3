"""Basis expansions for pipelines."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..._checks import check_count, check_number
from .._matrix import MAX_COLUMNS
from ..convex._basis import Floats
from ._base import Estimator

_IN_CACHE = 1 << 14


class _Expansion(TransformerMixin, Estimator):
    _name = ""
    _most_columns = MAX_COLUMNS

    def __init__(self, n_basis: int = 10, *, width: float = 1.0) -> None:
        self.n_basis, self.width = n_basis, width

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sets ``centres_``, with a row for each column of X, and ``widths_``."""
        count = check_count("n_basis", self.n_basis, least=2, most=10**5)
        X = self._read_new(self._read_columns(X, y))
        low, high = X.min(axis=0), X.max(axis=0)
        self.centres_, spans = np.linspace(low, high, count, axis=1), high - low
        self.widths_ = check_number("width", self.width, above=0.0) * np.where(spans > 0.0, spans / (count - 1), 1.0)
        return self

    def transform(self, X: Any) -> Floats:
        X = self._read_new(X)
        count, out = self.centres_.shape[1], np.empty((len(X), self.centres_.size))
        centres, rates, step = self.centres_.ravel(), (1.0 / self.widths_).repeat(count), 1 + _IN_CACHE // out.shape[1]
        with np.errstate(over="ignore"):
            for first in range(0, len(X), step):
                z = np.subtract(X[first : first + step].repeat(count, axis=1), centres, out=out[first : first + step])
                self._shape(np.multiply(z, rates, out=z))
        return out

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"{name}_{self._name}_{k}" for name in names for k in range(self.centres_.shape[1])], object)

    def _shape(self, z: Floats) -> None:
        """In place."""
        raise NotImplementedError


class GaussianFeatures(_Expansion):
    """For each column, ``n_basis`` bumps exp(-z^2 / 2) at even steps over its range. z is in ``width`` steps."""

    _name = "gaussian"

    def _shape(self, z: Floats) -> None:
        np.exp(-0.5 * z * z, out=z)


class SigmoidFeatures(_Expansion):
    """For each column, ``n_basis`` ramps 1 / (1 + exp(-z)) at even steps over its range. z is in ``width`` steps."""

    _name = "sigmoid"

    def _shape(self, z: Floats) -> None:
        np.reciprocal(1.0 + np.exp(-z), out=z)
