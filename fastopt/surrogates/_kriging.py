"""Kriging, with parameters from the concentrated likelihood (Sacks and others, 1989)."""

import contextlib
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from .._checks import as_floats, check_choice, check_count, check_number
from .._compile.bind.objective import Floats, Prepared
from .._inputs.labels import Rows
from .._report import quietly
from .._run.blas import single_threaded_blas
from .._run.blocks import in_background_if_long
from ..linear._vectors import in_order_of
from ._base import Surrogate, radial_sum
from ._kriging_likelihood import CORRELATIONS, Likelihood
from ._kriging_search import maximise
from ._lapack import on_lower_triangle

_JITTER = 1e-12  # The least noise, as a share of the variance.
_LOG_LENGTHS, _LOG_SHARES = (-7.0, 5.0), (-23.0, 7.0)
_MATRICES = 4
_CHUNK = 1 << 21


class Kriging(Surrogate):
    """A Gaussian process about a trend. Whatever is not given maximises the likelihood of all the rows.

    Parameters
    ----------
    correlation : {"gaussian", "matern52", "matern32"}
    trend : {"constant", "linear", "zero"}
    length_scale : float, array-like, dict or series, optional
        In X's own units: one for all the columns, or one for each by position or by name.
    variance, noise : float, optional
        The variances of the process and of the noise. ``noise=0`` interpolates.
    starts : int
        How many points of a screening to follow. One more search then begins at short lengths, for fine detail.
    max_gigabytes : float
        A fit needs 32 n^2 bytes, and is refused if that is more than this.

    Attributes
    ----------
    length_scale_, variance_, noise_, loglik_

    Examples
    --------
    >>> x = np.linspace(0, 3, 12)
    >>> Kriging(noise=0).fit(x[:, None], np.sin(x)).predict([[1.0]]).round(3)
    array([0.841])
    """

    def __init__(
        self,
        correlation: str = "gaussian",
        *,
        trend: str = "constant",
        length_scale: Any = None,
        variance: float | None = None,
        noise: float | None = None,
        starts: int = 2,
        max_gigabytes: float = 4.0,
    ) -> None:
        self.correlation, self.trend, self.length_scale, self.variance = correlation, trend, length_scale, variance
        self.noise, self.starts, self.max_gigabytes = noise, starts, max_gigabytes

    def fit(self, X: Any, y: Any) -> Self:
        points, y = self._read(X, y)
        if (needed := _MATRICES * 8e-9 * len(y) ** 2) > check_number("max_gigabytes", self.max_gigabytes, above=0.0):
            raise ValueError(
                f"kriging {len(y):,} rows needs {needed:,.1f} GB, and max_gigabytes is {self.max_gigabytes:g}"
            )
        self._name = check_choice("correlation", self.correlation, CORRELATIONS)
        self._terms = {"zero": 0, "constant": 1, "linear": 1 + points.shape[1]}[
            check_choice("trend", self.trend, ("constant", "linear", "zero"))
        ]
        self._middle = y.mean() if self._terms else 0.0
        self._unit = unit = np.abs(y - self._middle).max() or 1.0
        if self.noise is not None and check_number("noise", self.noise) < 0.0:
            raise ValueError(f"noise must not be negative, and is {self.noise}")
        variance = None if self.variance is None else check_number("variance", self.variance, above=0.0) / unit / unit
        noise = self.noise and self.noise / unit / unit
        likelihood = Likelihood(
            points, (y - self._middle) / unit, self._trend_terms(points), self._name, variance, noise
        )
        with single_threaded_blas() if len(y) < 1000 else contextlib.nullcontext(), quietly():
            logs = maximise(likelihood, self._bounds(likelihood), check_count("starts", self.starts, most=10**4))
            while (state := likelihood.at(logs)) is None:
                logs[-1] += 2.0
        self._state, self._scales = state, self._rates * np.exp(-logs[:-1])
        self.length_scale_ = np.divide(
            1.0, self._scales, out=np.full(len(self._scales), np.inf), where=self._scales > 0.0
        )
        self.variance_, self.loglik_ = state.variance * unit * unit, -state.cost - len(y) * np.log(unit)
        self.noise_ = self.variance_ * np.exp(logs[-1])
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The deviations are those of the function, and allow for the trend. Add ``noise_`` for a new observation."""
        X, state = self._read_new(X), self._state
        if not return_std:
            return self._values(X)
        known, variances = (self.X_ - self._origin) * self._scales, np.empty(len(X))
        spread, height = np.linalg.pinv(state.whitened), max(_CHUNK // len(known), 1)
        for top in range(0, len(X), height):
            part = X[top : top + height]
            links = CORRELATIONS[self._name][0](cdist((part - self._origin) * self._scales, known, "sqeuclidean"))
            links = solve_triangular(state.factor, links.T, lower=True, overwrite_b=True, check_finite=False)
            unexplained = self._trend_terms(self._scaled(part)) - links.T @ state.whitened
            by_trend = np.sum(unexplained @ (spread @ spread.T) * unexplained, axis=1)
            variances[top : top + height] = 1.0 - np.einsum("ij,ij->j", links, links) + by_trend
        return self._values(X), self._unit * np.sqrt(state.variance * np.maximum(variances, 0.0))

    @in_background_if_long(lambda self: len(self._state.factor) ** 3 / 3)
    def loo_residuals(self) -> Floats:
        """Each y less its prediction from the other points, with the same lengths and noise (Dubrule, 1983)."""
        inverse = self._state.factor.copy(order="F")
        on_lower_triangle("dtrtri", inverse, b"N")
        inverse -= self._state.whitened @ (np.linalg.pinv(self._state.whitened) @ inverse)
        return self._unit * self._state.weights / np.einsum("ij,ij->j", inverse, inverse)

    def _trend_terms(self, points: Floats) -> Floats:
        return np.column_stack([np.ones(len(points)), points])[:, : self._terms]

    def _bounds(self, likelihood: Likelihood) -> Floats:
        """What is given, and the length of a constant column, are held by equal bounds."""
        bounds = np.array([*[_LOG_LENGTHS] * len(self._rates), _LOG_SHARES])
        if self.length_scale is not None:
            columns = Rows("the columns of X", self._names)
            given = in_order_of("length_scale", self.length_scale, columns, len(self._rates), lambda: np.nan)
            lengths = as_floats("length_scale", given)
            if lengths.shape not in ((), self._rates.shape) or not np.all((lengths > 0.0) & (lengths < np.inf)):
                raise ValueError(
                    f"length_scale must be a positive number, or one for each of {len(self._rates)} columns"
                )
            bounds[:-1] = np.log(np.where(self._rates > 0.0, lengths * self._rates, 1.0))[:, None]
        bounds[:-1][self._rates == 0.0] = 0.0
        if likelihood.noise is not None and (likelihood.variance or not likelihood.noise):
            bounds[-1] = np.log(max(likelihood.noise / (likelihood.variance or 1.0), _JITTER))
        return bounds

    def _objective(self, sign: float) -> Prepared:
        trend = np.zeros(1 + len(self._rates))
        trend[: self._terms] = self._unit * self._state.trend
        trend = sign * np.append(trend[1:] * self._rates, trend[0] + self._middle)
        centres, weights = (self.X_ - self._origin) * self._scales, sign * self._unit * self._state.weights
        return radial_sum(CORRELATIONS[self._name][0], self._origin, self._scales, centres, weights, trend)
