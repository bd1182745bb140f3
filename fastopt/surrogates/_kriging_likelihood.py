"""A Gaussian process's correlations, and its likelihood with the trend and the variance at their best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from .._compile.bind.objective import Floats
from .._run.blocks import in_background_if_long
from ._lapack import on_lower_triangle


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
CORRELATIONS = {
    "gaussian": (_gaussian, lambda squares: 1.0),
    "matern32": (_matern32, lambda squares: 3.0 / (1.0 + np.sqrt(3.0 * squares))),
    "matern52": (_matern52, _decay52),
}


class State(NamedTuple):
    """``factor`` is the Cholesky factor of the correlations, and ``whitened`` its inverse times the trend's columns."""

    cost: float
    gradient: Any
    factor: Floats
    whitened: Floats
    trend: Floats
    weights: Floats
    variance: float


class Likelihood(NamedTuple):
    """Of the logarithms of the lengths, and of the noise's share of the variance.

    A given variance or noise is not None.
    """

    points: Floats
    y: Floats
    terms: Floats
    correlation: str
    variance: float | None
    noise: float | None

    @in_background_if_long(lambda self, *_, **__: len(self.y) ** 3 / 3)
    def at(self, logs: Floats, with_gradient: bool = False) -> State | None:
        (profile, decay), n, share = CORRELATIONS[self.correlation], len(self.y), np.exp(logs[-1])
        points = (self.points - 0.5) * np.exp(-logs[:-1])
        squares = np.minimum(
            cdist(points, points, "sqeuclidean"), 300.0 if profile is _gaussian else 5000.0
        )  # No subnormals.
        correlations = profile(squares)
        factor = np.triu(correlations).T
        factor.flat[:: n + 1] += share
        if not on_lower_triangle("dpotrf", factor):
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
            on_lower_triangle("dpotri", factor)
            pulls = factor.T  # One triangle, which counts twice.
            by_share = 0.5 * share * (pulls.trace() - weights @ weights / variance)
            by_share -= 0.5 * (n - misfit / variance) if self.noise and not self.variance else 0.0
            pulls -= np.outer(weights, 0.5 * weights / variance)
            pulls *= correlations
            pulls *= decay(squares)
            pulls.flat[:: n + 1] = 0.0
            totals = pulls.sum(axis=0) + pulls.sum(axis=1)
            gradient = np.append(totals @ points**2 - 2.0 * np.sum(points * (pulls @ points), axis=0), by_share)
        return State(cost, gradient, factor, whitened, trend, weights, variance)

    def cost(self, logs: Floats) -> float:
        return state.cost if (state := self.at(logs)) else np.inf

    def of_rows(self, rows: NDArray[np.intp]) -> Likelihood:
        return self._replace(points=self.points[rows], y=self.y[rows], terms=self.terms[rows])
