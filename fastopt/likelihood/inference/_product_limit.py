"""The distribution that a sample shows without any model: Kaplan and Meier's estimate, or Turnbull's (1976)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from ..data._sample import Floats

_MOST_POINTS = 2000
_TAIL_POINTS = 200
_MOST_ITERATIONS = 5000
_TOLERANCE = 1e-10  # On the change in the distribution function from one iteration to the next.
_NO_MASS = 1e-6  # Of the least weight, below which a cell's mass is what the iteration has not yet removed.

Places = NDArray[np.intp]


class Empirical(NamedTuple):
    """Cells in order, each with its share of the ``mass``.

    A cell is an observed value, which was seen ``counts`` times, or a range (low, high] whose count is zero. The data
    do not say where in a range its mass lies.
    """

    low: Floats
    high: Floats
    mass: Floats
    counts: Floats

    def points(self) -> tuple[Floats, Floats]:
        """Plotting positions and their values, in order; of a long sample, its tails and an even choice of the rest.

        Each observation is at the middle of its own step, which is (i - 1/2) / n without censoring. A range has a
        point at each end, where the distribution function is known, unless it lies beyond all the observed values.
        """
        is_value, reached = self.counts > 0.0, np.r_[0.0, self.mass.cumsum()]
        is_range = ~is_value
        is_range[[0, -1]] &= not is_value.any()
        has_low = is_range & np.r_[False, (self.low[1:] > self.high[:-1]) | ~is_range[:-1]]
        has_high = is_range & (np.arange(len(is_range)) < len(is_range) - 1)
        steps = np.where(is_value, np.maximum(self.counts.round(), 1.0), 1 * has_low + has_high).astype(np.int64)
        ends, n = steps.cumsum(), int(steps.sum())
        if n > _MOST_POINTS:
            tail = np.arange(_TAIL_POINTS)
            ranks = np.unique(np.r_[tail, np.arange(0, n, n // _MOST_POINTS), n - 1 - tail])
        else:
            ranks = np.arange(n)
        cells = np.searchsorted(ends, ranks, side="right")
        within = ranks - (ends - steps)[cells]
        is_low = has_low[cells] & (within == 0)
        passed = np.where(is_value[cells], (within + 0.5) / steps[cells], ~is_low)
        return reached[cells] + passed * self.mass[cells], np.where(is_low, self.low[cells], self.high[cells])

    def histogram(self, edges: Floats) -> tuple[Floats, Floats]:
        """Densities, and edges near the given even ones that divide no range. Mass beyond the edges is left out."""
        cells = np.searchsorted(self.high, edges).clip(max=len(self.high) - 1)
        low, high = self.low[cells], self.high[cells]
        divides = (low < edges) & (edges < high)
        moved = np.where(edges - low < high - edges, low, high)[divides]
        is_crowded = (np.abs(edges[:, None] - moved) < 0.5 * (edges[1] - edges[0])).any(axis=1)
        edges = np.unique(np.r_[edges[[0, -1]], edges[~(divides | is_crowded)], moved])
        inside = (self.low >= edges[0]) & (self.high <= edges[-1])
        masses = np.histogram(0.5 * self.low[inside] + 0.5 * self.high[inside], edges, weights=self.mass[inside])[0]
        return masses / np.diff(edges), edges


def product_limit(low: Floats, high: Floats, weights: Floats, floor: Any = -np.inf, ceiling: Any = np.inf) -> Empirical:
    """The non-parametric maximum-likelihood estimate, from values that are exact or lie in (low, high].

    Each could have been seen only between its ``floor`` and its ``ceiling``.
    """
    is_exact = low == high
    # The next double makes an open lower end closed.
    starts = np.where(is_exact | np.isinf(low), low, np.nextafter(low, np.inf))
    floor, ceiling = np.minimum(floor, starts), np.maximum(ceiling, high)
    cell_low, cell_high = _innermost(starts, high, floor, ceiling)
    size = len(cell_low)
    first, stop = np.searchsorted(cell_low, starts), np.searchsorted(cell_high, high, side="right")
    entry = np.minimum(np.searchsorted(cell_low, floor), first)
    departure = np.maximum(np.searchsorted(cell_high, ceiling, side="right"), stop)

    is_single = stop - first == 1
    if (is_single | (stop == size)).all() and (departure == size).all():
        mass = _kaplan_meier(first, is_single, entry, weights, size)
    elif (is_single | (first == 0)).all() and not entry.any():
        mass = _kaplan_meier(size - stop, is_single, size - departure, weights, size)[::-1]
    else:
        mass = _turnbull(first, stop, entry, departure, weights, size)
    counts = np.bincount(first[is_exact], weights[is_exact], size)
    kept = (mass > _NO_MASS * weights.min() / weights.sum()) | ((counts > 0.0) & (mass > 0.0))
    cell_low = np.where(counts > 0.0, cell_low, np.nextafter(cell_low, -np.inf))
    return Empirical(cell_low[kept], cell_high[kept], mass[kept] / mass[kept].sum(), counts[kept])


def _innermost(low: Floats, high: Floats, floor: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
    """The closed ranges that can hold mass. Each runs from a lower end to the very next upper one.

    The ends are those of the observations, and of the ranges that truncation hid from them.
    """
    lowers = np.unique(np.r_[low, np.nextafter(ceiling[ceiling < np.inf], np.inf)])
    uppers = np.unique(np.r_[high, floor[floor < low]])
    latest = np.searchsorted(lowers, uppers, side="right") - 1
    is_cell = latest > np.r_[-1, latest[:-1]]
    lowers, uppers = lowers[latest[is_cell]], uppers[is_cell]
    first, stop = np.searchsorted(lowers, low), np.searchsorted(uppers, high, side="right")
    is_covered = _sum_over(first, stop, np.ones(len(low)), len(lowers)) > 0.0
    return lowers[is_covered], uppers[is_covered]


def _sum_over(first: Places, stop: Places, values: Floats, size: int) -> Floats:
    """For each cell, the sum of the values of the rows whose runs of cells include it."""
    return (np.bincount(first, values, size + 1) - np.bincount(stop, values, size + 1)).cumsum()[:size]


def _kaplan_meier(first: Places, is_single: NDArray[np.bool_], entry: Places, weights: Floats, size: int) -> Floats:
    """Each row lies in its ``first`` cell alone, or anywhere from there on. It is at risk from the cell ``entry``."""

    def weight_beyond(cells: Places) -> Floats:
        return np.bincount(cells, weights, size + 1)[:0:-1].cumsum()[::-1]

    events = np.bincount(first[is_single], weights[is_single], size)
    at_risk = events + np.maximum(weight_beyond(first) - weight_beyond(entry), 0.0)
    hazards = np.divide(events, at_risk, out=np.zeros(size), where=events > 0.0)
    hazards[-1] = 1.0
    return hazards * np.r_[1.0, np.cumprod(1.0 - hazards[:-1])]


def _turnbull(first: Places, stop: Places, entry: Places, departure: Places, weights: Floats, size: int) -> Floats:
    """Self-consistency steps. Without truncation, they alternate with the isotonic ones of Wellner and Zhan (1997)."""
    is_truncated, cumulative = entry.any() or (departure < size).any(), np.linspace(0.0, 1.0, size + 1)
    for _ in range(_MOST_ITERATIONS):
        before = cumulative
        seen = _sum_over(first, stop, weights / (cumulative[stop] - cumulative[first]), size)
        exposed = _sum_over(entry, departure, weights / (cumulative[departure] - cumulative[entry]), size)
        cumulative = np.r_[0.0, np.maximum(np.diff(cumulative) * seen / exposed, 0.0).cumsum()]
        cumulative /= cumulative[-1]
        if not is_truncated:
            cumulative = _isotonic_step(cumulative, first, stop, weights)
        if not (cumulative[stop] - cumulative[first]).min() > _TOLERANCE * weights.min() / weights.sum():
            return np.diff(before)  # With truncation, the likelihood can rise without end as some mass vanishes.
        if np.abs(cumulative - before).max() < _TOLERANCE:
            break
    return np.diff(cumulative)


def _isotonic_step(cumulative: Floats, first: Places, stop: Places, weights: Floats) -> Floats:
    """A Newton step on the distribution function with a diagonal Hessian, kept monotone and halved until it gains."""
    chances, length = cumulative[stop] - cumulative[first], len(cumulative)
    slopes, bends = weights / chances, weights / chances**2
    gradient = (np.bincount(stop, slopes, length) - np.bincount(first, slopes, length))[1:-1]
    curvature = (np.bincount(stop, bends, length) + np.bincount(first, bends, length))[1:-1]
    target = optimize.isotonic_regression(cumulative[1:-1] + gradient / curvature, weights=curvature).x
    step = np.r_[0.0, target.clip(0.0, 1.0), 1.0] - cumulative
    changes = (step[stop] - step[first]) / chances
    for share in 0.5 ** np.arange(20):
        if share * changes.min() > -0.99 and weights @ np.log1p(share * changes) >= 0.0:
            return cumulative + share * step
    return cumulative
