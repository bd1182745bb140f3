"""Kriging, with parameters from the concentrated likelihood (Sacks and others, 1989)."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial.distance import cdist

from .._checks import as_floats, check_choice, check_count, check_number
from .._compile.objective import Floats, Prepared
from .._inputs.labels import Rows
from .._report import quietly
from .._run.blas import single_threaded_blas
from ..linear._vectors import in_order_of
from ..optimize import minimize
from ._base import Surrogate, neighbour_distances, radial_sum

_JITTER = 1e-12  # The least noise, as a share of the variance.
_LOG_LENGTHS, _LOG_SHARES = (-7.0, 5.0), (-23.0, 7.0)
_SHORTEST = 4.0  # The shortest length that is screened, in median gaps between points, over the number of columns.
_SHORT_SHARE = 0.4  # Of the screened lengths, those that count as short.
_LOG_SHARE_IF_SHORT, _LOG_SHARE_IF_LONG = -6.0, -3.0  # Of the noise at a start. Long lengths leave detail to it.
_SAME_BASIN = 0.3  # In the logarithms of the lengths.
_SHIFT = 10.0  # Far from zero, every logarithm has about the same scale to a search.
_LEVEL = 0.05  # A gain in log-likelihood, over two iterations.
_MATRICES = 4
_CHUNK = 1 << 21


def _gaussian(squares: Any) -> Any:
    return np.exp(-0.5 * squares)


def _matern32(squares: Any) -> Any:
    distance = np.sqrt(3.0 * squares)
    return (1.0 + distance) * np.exp(-distance)


def _matern52(squares: Any) -> Any:
    distance = np.sqrt(5.0 * squares)
    return (1.0 + distance * (1.0 + distance * (1.0 / 3.0))) * np.exp(-distance)


def _decay52(squares: Floats) -> Floats:
    distance = np.sqrt(5.0 * squares)
    return (5.0 / 3.0) * (1.0 + distance) / (1.0 + distance * (1.0 + distance * (1.0 / 3.0)))


# Each with minus twice the derivative of its logarithm.
_CORRELATIONS = {
    "gaussian": (_gaussian, lambda squares: 1.0),
    "matern32": (_matern32, lambda squares: 3.0 / (1.0 + np.sqrt(3.0 * squares))),
    "matern52": (_matern52, _decay52),
}


class _State(NamedTuple):
    """``factor`` is the Cholesky factor of the correlations, and ``whitened`` its inverse times the trend's columns."""

    cost: float
    gradient: Any
    factor: Floats
    whitened: Floats
    trend: Floats
    weights: Floats
    variance: float


class _Likelihood(NamedTuple):
    """Of the logarithms of the lengths, and of the noise's share of the variance.

    A given variance or noise is not None.
    """

    points: Floats
    y: Floats
    terms: Floats
    correlation: str
    variance: float | None
    noise: float | None

    def at(self, logs: Floats, with_gradient: bool = False) -> _State | None:
        (profile, decay), n, share = _CORRELATIONS[self.correlation], len(self.y), np.exp(logs[-1])
        points = (self.points - 0.5) * np.exp(-logs[:-1])
        squares = np.minimum(
            cdist(points, points, "sqeuclidean"), 300.0 if profile is _gaussian else 5000.0
        )  # No subnormals.
        correlations = profile(squares)
        matrix = correlations.copy().T
        matrix.flat[:: n + 1] += share
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            return None
        both = lapack.dtrtrs(factor, np.column_stack([self.terms, self.y]), lower=True)[0]
        whitened, trend = both[:, :-1], np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
        residuals = both[:, -1] - whitened @ trend
        weights, misfit = lapack.dtrtrs(factor, residuals, lower=True, trans=1)[0], residuals @ residuals
        variance = self.variance or (self.noise / share if self.noise else misfit / n + 1e-30)
        cost, gradient = (
            0.5 * (n * np.log(2.0 * np.pi * variance) + misfit / variance) + np.log(factor.diagonal()).sum(),
            None,
        )
        if with_gradient:
            pulls = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T  # One triangle, which counts twice.
            by_share = 0.5 * share * (pulls.trace() - weights @ weights / variance)
            by_share -= 0.5 * (n - misfit / variance) if self.noise and not self.variance else 0.0
            pulls -= np.outer(weights, 0.5 * weights / variance)
            pulls *= correlations
            pulls *= decay(squares)
            pulls.flat[:: n + 1] = 0.0
            totals = pulls.sum(axis=0) + pulls.sum(axis=1)
            gradient = np.append(totals @ points**2 - 2.0 * np.sum(points * (pulls @ points), axis=0), by_share)
        return _State(cost, gradient, factor, whitened, trend, weights, variance)

    def shifted(self, x: Floats) -> tuple[float, Floats]:
        state = self.at(x - _SHIFT, with_gradient=True)
        return (state.cost, state.gradient) if state else (np.inf, 0.0 * x)


def _until_level(found: list[Any]) -> Callable[[Floats, float], None]:
    """Ends a search once it is level, or is on its way to a maximum already ``found``.

    Its last digits and their check would take most of its time, and change no prediction.
    """
    costs: list[float] = []

    def watch(x: Floats, cost: float) -> None:
        costs.append(cost)
        is_level = len(costs) > 2 and costs[-3] - cost < _LEVEL
        if is_level or any(cost > end.fun and np.abs(x - end.x).max() < _SAME_BASIN for end in found):
            raise StopIteration

    return watch


def _screened_starts(likelihood: _Likelihood, low: Floats, high: Floats, count: int) -> Floats:
    """The best of a range of lengths, half of them short.

    The likelihood often has one maximum that follows fine detail, and another that takes it for noise.
    """
    size, screened = len(low) - 1, 5 * count
    gap = np.median(neighbour_distances(np.unique(likelihood.points, axis=0)))
    longest = 0.5 + 0.5 * np.log(size)
    shortest = min(np.log(max(_SHORTEST * gap / size, 1e-3)), longest - 3.0)
    jitter = np.random.default_rng(0).normal(0.0, 0.2, (screened, size))
    is_short = np.arange(screened) < _SHORT_SHARE * screened
    shares = np.where(is_short, _LOG_SHARE_IF_SHORT, _LOG_SHARE_IF_LONG)
    starts = np.clip(np.c_[np.linspace(shortest, longest, screened)[:, None] + jitter, shares], low, high)
    ranking = np.argsort([state.cost if (state := likelihood.at(start)) else np.inf for start in starts])
    if count == 1:
        return starts[ranking[:1]]
    short, long = ranking[is_short[ranking]], ranking[~is_short[ranking]]
    return starts[np.r_[long[: count - count // 2], short[: count // 2]]]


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
        How many searches to run. Half of them begin at short lengths, which follow fine detail.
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
        self._name = check_choice("correlation", self.correlation, _CORRELATIONS)
        self._terms = {"zero": 0, "constant": 1, "linear": 1 + points.shape[1]}[
            check_choice("trend", self.trend, ("constant", "linear", "zero"))
        ]
        self._middle = y.mean() if self._terms else 0.0
        self._unit = unit = np.abs(y - self._middle).max() or 1.0
        if self.noise is not None and check_number("noise", self.noise) < 0.0:
            raise ValueError(f"noise must not be negative, and is {self.noise}")
        variance = None if self.variance is None else check_number("variance", self.variance, above=0.0) / unit / unit
        noise = self.noise and self.noise / unit / unit
        likelihood = _Likelihood(
            points, (y - self._middle) / unit, self._trend_terms(points), self._name, variance, noise
        )
        with single_threaded_blas() if len(y) < 1000 else contextlib.nullcontext(), quietly():
            logs = self._search(likelihood, self._bounds(likelihood))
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
            links = _CORRELATIONS[self._name][0](cdist((part - self._origin) * self._scales, known, "sqeuclidean"))
            links = solve_triangular(state.factor, links.T, lower=True, overwrite_b=True, check_finite=False)
            unexplained = self._trend_terms(self._scaled(part)) - links.T @ state.whitened
            by_trend = np.sum(unexplained @ (spread @ spread.T) * unexplained, axis=1)
            variances[top : top + height] = 1.0 - np.einsum("ij,ij->j", links, links) + by_trend
        return self._values(X), self._unit * np.sqrt(state.variance * np.maximum(variances, 0.0))

    def loo_residuals(self) -> Floats:
        """Each y less its prediction from the other points, with the same lengths and noise (Dubrule, 1983)."""
        inverse = lapack.dtrtri(self._state.factor, lower=True)[0]
        inverse -= self._state.whitened @ (np.linalg.pinv(self._state.whitened) @ inverse)
        return self._unit * self._state.weights / np.einsum("ij,ij->j", inverse, inverse)

    def _trend_terms(self, points: Floats) -> Floats:
        return np.column_stack([np.ones(len(points)), points])[:, : self._terms]

    def _bounds(self, likelihood: _Likelihood) -> Floats:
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

    def _search(self, likelihood: _Likelihood, bounds: Floats) -> Floats:
        """Every value is of all the rows: a subsample takes any detail finer than its own gaps for noise."""
        (low, high), count = bounds.T, check_count("starts", self.starts, most=10**4)
        if np.all(low == high):
            return low.copy()
        pairs = list(map(tuple, bounds + _SHIFT))
        options: Any = dict(bounds=pairs, jac=True, method="bfgs", jit=False, max_evals=100 + 10 * len(low))
        found: list[Any] = []
        for start in _screened_starts(likelihood, low, high, count) + _SHIFT:
            found.append(minimize(likelihood.shifted, start, callback=_until_level(found), **options))
        return np.where(low == high, low, min(found, key=lambda each: each.fun).x - _SHIFT)

    def _objective(self, sign: float) -> Prepared:
        trend = np.zeros(1 + len(self._rates))
        trend[: self._terms] = self._unit * self._state.trend
        trend = sign * np.append(trend[1:] * self._rates, trend[0] + self._middle)
        centres, weights = (self.X_ - self._origin) * self._scales, sign * self._unit * self._state.weights
        return radial_sum(_CORRELATIONS[self._name][0], self._origin, self._scales, centres, weights, trend)
