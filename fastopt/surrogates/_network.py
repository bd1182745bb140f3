"""A network of Gaussian units, grown one unit at a time."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

from .._checks import check_count, check_number
from .._compile.bind.objective import Floats, Prepared
from .._compile.cache import load
from .._kernels.surrogates import greedy_columns as greedy
from .._report import warn
from .._run.blas import single_threaded_blas
from ._base import Surrogate, neighbour_distances, radial_sum, sorted_rows

_MOST_CANDIDATES, _MOST_SCORED = 500, 2000  # Unless a goal is given; and rows, for cross-validation.
_MOST_VALUES = 3 * 10**8
_PATIENCE = 25


def _bell(squares: Any) -> Any:
    return np.exp(-math.log(2.0) * squares)


class _Growth(NamedTuple):
    """The ``chosen`` columns are the upper ``triangle`` times orthonormal ones, on which y has ``loadings``."""

    chosen: Any
    triangle: Floats
    loadings: Floats


def _grow(units: Floats, y: Floats, most: int, goal: float | None, sturdy: bool = True) -> _Growth:
    """``units`` has a row for each candidate, and the bias first. With no ``goal``, stop once leave-one-out says so."""
    n, most = len(y), min(most + 1, len(y), len(units))
    basis, chosen, left, progress = (
        np.empty((most, n)),
        np.empty(most, np.int64),
        units.copy(),
        np.zeros(greedy.PROGRESS),
    )
    sums, by_row = np.empty((greedy.BY_CANDIDATE, len(units))), np.zeros((greedy.BY_ROW, n))
    by_row[greedy.RESIDUAL], limits = y, (n * (goal or 0.0) + 1e-27 * (y @ y), _PATIENCE if goal is None else n)
    residual, count, ended = by_row[greedy.RESIDUAL], 0, greedy.INEXACT
    while ended != greedy.DONE:
        if ended == greedy.INEXACT:
            if count:
                left -= (left @ basis[:count].T) @ basis[:count]
            sums[greedy.NORM : greedy.FLOOR], sums[greedy.PULL] = np.vecdot(left, left), left @ residual
        if not count:
            # A unit that the others all but span needs huge weights, whose rounding makes the predictions rough.
            sums[greedy.FLOOR], sums[greedy.LEAST] = 1e-27 * sums[0], (1e-11 if sturdy else 1e-27) * sums[0]
        ended = load(greedy.grow)(left, basis, chosen, sums, by_row, progress, *limits)
        count = int(progress[greedy.COUNT])
    return _Growth(chosen[:count], basis[:count] @ units[chosen[:count]].T, basis[:count] @ y)


class RBFNetwork(Surrogate):
    """A bias, and Gaussian units at data points that fall to one half at the distance ``spread``, in X's own units.

    Units are added until the mean squared error is at most ``goal``, or there are ``max_units``. Cross-validation
    chooses whichever of the spread and the size is not given. ``fit`` sets ``centres_``, ``weights_``, ``bias_``,
    ``n_units_``, ``mse_``, and ``spread_`` for each column.
    """

    def __init__(self, spread: float | None = None, *, goal: float | None = None, max_units: int | None = None) -> None:
        self.spread, self.goal, self.max_units = spread, goal, max_units

    def fit(self, X: Any, y: Any) -> Self:
        scaled, y = self._read(X, y)
        most = len(y) if self.max_units is None else check_count("max_units", self.max_units, least=0)
        if self.goal is not None and check_number("goal", self.goal) < 0.0:
            raise ValueError(f"goal must not be negative, and is {self.goal}")
        if self.goal is not None and len(y) ** 2 > _MOST_VALUES:
            raise ValueError(f"with a goal, every row is a candidate, and X may have {math.isqrt(_MOST_VALUES):,} rows")
        rates, middle, unit = self._rates, y.mean(), np.ptp(y) or 1.0
        if self.spread is None:
            gaps = neighbour_distances(np.unique(scaled, axis=0))
            least = min(gaps.max(), 3.0 * np.median(gaps))
            spreads = least * 1.7 ** np.arange(max(math.log(3.0 * math.sqrt(len(rates)) / least, 1.7), 1.0))
        else:
            rates, spreads = np.ones(len(rates)), np.array([check_number("spread", self.spread, above=0.0)])
        order = sorted_rows(self.X_, y)
        points, y, spread = (self.X_[order] - self._origin) * rates, (y[order] - middle) / unit, spreads[0]
        with single_threaded_blas():
            if len(y) >= 4 and (self.spread is None or self.goal is None):
                spread, size = self._cross_validate(points, y, spreads, most)
                most = size if self.goal is None else most
            units, rows = self._units(points / spread, self.goal is not None)
            grown = _grow(units, y, most, 0.0 if self.goal is None else self.goal / unit / unit, self.goal is None)
        weights = unit * lapack.dtrtrs(grown.triangle, grown.loadings)[0]
        self.centres_, self._scales = self.X_[order[rows[grown.chosen[1:] - 1]]], rates / spread
        self.bias_, self.weights_, self.n_units_ = middle + weights[0], weights[1:], len(weights) - 1
        self.spread_ = np.divide(1.0, self._scales, out=np.full(len(rates), np.inf), where=self._scales > 0.0)
        misses = weights @ units[grown.chosen] - unit * y
        self.mse_ = float(misses @ misses) / len(y)
        if self.goal is not None and self.n_units_ < most and self.mse_ > self.goal + 1e-12 * unit * unit:
            cause = "the spread is too wide for the goal, or equal rows differ in y"
            warn(f"the mean squared error stays at {self.mse_:.3g}: {cause}")
        return self

    def _units(self, points: Floats, every: bool) -> tuple[Floats, Any]:
        """The bias and each candidate's values at the points, and the candidates' rows."""
        rows = np.arange(len(points))
        if len(points) > _MOST_CANDIDATES and not every:
            rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_CANDIDATES])
        units = np.zeros((1 + len(rows), len(points)))  # At distance zero, a unit is the bias.
        cdist(points[rows], points, "sqeuclidean", out=units[1:])
        return _bell(units), rows

    def _cross_validate(self, points: Floats, y: Floats, spreads: Floats, most: int) -> tuple[float, int]:
        """From the widest spread down, which needs the fewest units, until the error has clearly turned."""
        kept = np.random.default_rng(1).permutation(len(y))[:_MOST_SCORED]
        points, y, best, worse = points[kept], y[kept], (np.inf, 0.0, 0), 0
        folds = list(KFold(min(10 if len(y) < 100 else 5, len(y))).split(y))
        for spread in spreads[::-1]:
            paths = []
            for train, test in folds:
                units, rows = self._units(points[train] / spread, False)
                grown = _grow(units, y[train], most, None)
                held = _bell(cdist(points[train][rows], points[test], "sqeuclidean") / spread**2)
                held = lapack.dtrtrs(grown.triangle, np.vstack([np.ones(len(test)), held])[grown.chosen], trans=1)[0]
                paths.append(np.sum((np.cumsum(held * grown.loadings[:, None], axis=0) - y[test]) ** 2, axis=1))
            errors: Any = sum(np.pad(path, (0, max(map(len, paths)) - len(path)), "edge") for path in paths)
            worse, best = (
                worse + 1 if errors.min() > 1.3 * best[0] else 0,
                min(best, (errors.min(), spread, int(errors.argmin()))),
            )
            if worse == 2:
                break
        return best[1], best[2]

    def _objective(self, sign: float) -> Prepared:
        centres, trend = (self.centres_ - self._origin) * self._scales, np.append(0.0 * self._origin, sign * self.bias_)
        return radial_sum(_bell, self._origin, self._scales, centres, sign * self.weights_, trend)
