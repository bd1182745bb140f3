"""The curve that collects the most reward from the points that it passes."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from .._checks import check_number
from .._compile.bind.objective import Floats
from .._compile.cache import load
from .._kernels.surrogates.best_path import best_path
from ._curve import FreeCurve, place

_LEVELS, _OFFSETS, _REFINEMENTS = 25, np.arange(-3, 4), 8
_FOLDS, _MOST_SCORED, _NEIGHBOURS, _CHUNK = 5, 1000, 3, 2000


def _quantiles(values: Floats, levels: Any, weights: Floats) -> Floats:
    """By the definition under which weights are repeated rows. The nudge keeps rounding from deciding a tie."""
    return np.quantile(values, np.add(levels, 1e-12), weights=weights, method="inverted_cdf")


def _thinned(points: Floats) -> Floats:
    """Points at even steps of the total weight, so that no heavy one is missed. Each weighs the steps that it takes."""
    if points.shape[1] <= _MOST_SCORED:
        return points
    ends = np.cumsum(points[2])
    steps = (np.arange(_MOST_SCORED) + 0.382) * (ends[-1] / _MOST_SCORED)
    chosen, hits = np.unique(ends.searchsorted(steps), return_counts=True)
    return np.vstack([points[:2, chosen], hits]) if len(chosen) >= _FOLDS else points


class RewardCurve(FreeCurve):
    """Maximises the mean of k exp(-r^``exponent``), less ``smoothing`` times the integral of its squared curvature.

    r is a point's distance from the segment of the curve above or below it, with x scaled by its range and y by twice
    its interquartile range. k is ``sample_weight``, which acts as repeated rows would. Without weights it is exp(-D),
    where D is the mean distance to the three nearest points.

    Parameters
    ----------
    smoothing : float, optional
        By default five-fold cross-validation chooses it.
    exponent : float
        Of the distance in the reward.
    n_knots : int
        The curve is straight between this many even knots.

    Attributes
    ----------
    knots_, values_, smoothing_
    point_weights_
        Each row's k.

    Examples
    --------
    >>> x = np.linspace(0, 1, 41)
    >>> RewardCurve().fit(x[:, None], np.where(x == 0.5, 99.0, 2 * x)).predict([[0.5]]).round(1)
    array([1.])
    """

    _decades = 1.0

    def __init__(self, smoothing: float | None = None, *, exponent: float = 0.55, n_knots: int = 40) -> None:
        self.smoothing, self.exponent, self.n_knots = smoothing, exponent, n_knots

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = self._read_rows(X, y, sample_weight)
        used = data.without_idle_rows()
        x, y, smoothings = self._read_curve(used, 1000)
        check_number("exponent", self.exponent, above=0.0)
        counts = np.ones(len(y)) if used.weights is None else used.weights
        low, middle, high = _quantiles(y, [0.25, 0.5, 0.75], counts)
        unit = 2.0 * (high - low) or np.ptp(y) or 1.0
        y = (y - middle) / unit
        if data.weights is None:
            nearest = list(range(2, min(_NEIGHBOURS + 1, len(y)) + 1)) or [1]
            weights = self.point_weights_ = np.exp(-KDTree(np.c_[x, y]).query(np.c_[x, y], nearest)[0].mean(axis=1))
        else:
            weights, self.point_weights_ = counts, data.weights.copy()
        # Equal rows become one, with their total weight, in an order that depends only on their values.
        distinct, copies = np.unique(np.c_[x, y], axis=0, return_inverse=True)
        points = np.vstack([distinct.T, np.bincount(copies.ravel(), weights)])
        points, self.smoothing_ = points[:, points[2] > 0.0], smoothings[0]
        if len(smoothings) > 1 and points.shape[1] >= _FOLDS:
            some = _thinned(points)
            held = np.arange(some.shape[1]) % _FOLDS == np.arange(_FOLDS)[:, None]
            scores = [
                sum(self._total(some[:, out], self._best(some[:, ~out], own)) for out in held) for own in smoothings
            ]
            self.smoothing_ = smoothings[int(np.argmax(scores))]
        self.values_ = middle + unit * self._best(points, self.smoothing_)
        return self

    def _total(self, points: Floats, values: Floats) -> float:
        return float(self._rewards(points, values[:, None], vertical=True).sum())

    def _rewards(self, points: Floats, levels: Floats, vertical: bool) -> Floats:
        """For each segment, and each pair of ``levels`` at its two ends.

        A zigzag passes close to every point, so the first curve and held-out scores go by ``vertical`` distances.
        """
        count, width = levels.shape
        rewards, step = np.zeros((count - 1, width, width)), 1.0 / (count - 1)
        for first in range(0, points.shape[1], _CHUNK):
            x, y, weights = points[:, first : first + _CHUNK]
            segments, shares = place(x, count)
            start, across = levels[segments, :, None], (step * shares)[:, None, None]
            rise, up = levels[segments + 1, None] - start, y[:, None, None] - start
            along = np.clip((across * step + up * rise) / (step * step + rise * rise), 0.0, 1.0)
            along = across / step if vertical else along
            gains = np.exp(-(((across - along * step) ** 2 + (up - along * rise) ** 2) ** (0.5 * self.exponent)))
            found, firsts = np.unique(segments, return_index=True)
            rewards[found] += np.add.reduceat(gains * weights[:, None, None], firsts)
        return rewards

    def _best(self, points: Floats, smoothing: float) -> Floats:
        """Dynamic programming over coarse levels, then over ever finer ones about the last curve.

        Coarse levels force bends, so the first curve is found with a lighter penalty, and averaged.
        """
        count = len(self.knots_)
        stiffness, levels = (
            smoothing * (count - 1) ** 3 * points[2].sum(),
            _quantiles(points[1], np.linspace(0.01, 0.99, _LEVELS), points[2]),
        )
        spacing = np.ptp(levels[2:-2]) / _LEVELS
        light = min(stiffness, points[2].sum() / count / (1e-12 + 25.0 * spacing))
        curve = self._programme(points, np.tile(levels, (count, 1)), light, vertical=True)
        bends = np.diff(np.eye(count), 2, axis=0)
        curve = np.linalg.solve(np.eye(count) + stiffness * count / points[2].sum() * 0.03 * bends.T @ bends, curve)
        for turn in range(_REFINEMENTS):
            curve = self._programme(points, curve[:, None] + spacing * 0.6**turn * _OFFSETS, stiffness)
        return curve

    def _programme(self, points: Floats, levels: Floats, stiffness: float, vertical: bool = False) -> Floats:
        totals, path = self._rewards(points, levels, vertical).reshape(len(levels) - 1, -1), np.empty(len(levels))
        load(best_path)(levels, totals, stiffness, np.zeros(totals.shape, np.int64), path)
        return path
