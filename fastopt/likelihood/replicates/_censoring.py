"""How the values of a sample were censored, so that simulated ones can be censored in the same way."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data._sample import Floats, column_of, limits_of, within_truncation
from ..families._distribution import truncation_limits
from ..search._problem import Problem
from ..search._structure import INTERVAL
from ._counts import weights_of

_CERTAIN = 40.0  # A cumulative hazard that no exponential draw passes, and that sums without loss.


class Limits:
    """Right-censoring limits, for the conditional bootstrap of Davison and Hinkley (1997), section 3.5.

    A censored row keeps its limit. Any other draws one from their Kaplan-Meier estimate, no earlier than it was
    ``seen``. A row is at risk only after its ``entry``. Left-censoring limits are those of the negated data.
    """

    def __init__(self, seen: Floats, censored: NDArray[np.bool_], entry: Any, weights: Floats) -> None:
        self.seen, self.censored = seen, censored
        times, which = np.unique(seen[censored], return_inverse=True)
        leaving = np.bincount(which, weights[censored], len(times))

        def weight_after(values: Any) -> Floats:
            """Of the rows whose values are beyond each time."""
            passed = np.searchsorted(times, np.broadcast_to(values, seen.shape))
            return np.bincount(passed, weights, len(times) + 1)[:0:-1].cumsum()[::-1]

        # A value that was seen at a time came before any limit at that time, and says nothing about it.
        staying = np.maximum(weight_after(seen) - weight_after(entry), 0.0)
        with np.errstate(divide="ignore"):
            hazards = np.minimum(np.log1p(leaving / staying), _CERTAIN)
        self.times, self.cumulative = np.r_[times, np.inf], np.r_[0.0, hazards.cumsum()]
        self.first = np.searchsorted(times, seen)

    def draw(self, rng: np.random.Generator, rows: Any, shape: tuple[int, ...]) -> Floats:
        reached = self.cumulative[self.first[rows]] + rng.standard_exponential(shape)
        drawn = self.times[np.searchsorted(self.cumulative[1:], reached)]
        return np.where(self.censored[rows], self.seen[rows], drawn)

    def chances(self) -> Floats:
        """The probability of each of the ``times``, by row and time."""
        places = np.arange(len(self.times))
        surviving = np.exp(-np.maximum(self.cumulative - self.cumulative[self.first, None], 0.0))
        return np.where(self.censored[:, None], places == self.first[:, None], -np.diff(surviving, append=0.0))


class Censoring:
    """``rows`` index the sample's rows, and have the shape of the values that go with them."""

    def __init__(self, problem: Problem, columns: Floats) -> None:
        self.problem, weights, support = problem, weights_of(problem, columns), problem.family.support
        (low, high), (floor, ceiling) = limits_of(problem, columns), truncation_limits(problem, columns)
        exact = low == high
        right = ~exact & (high >= np.minimum(ceiling, support.high))
        left = ~(exact | right) & (low <= np.maximum(floor, support.low))
        bounded = ~(exact | right | left)
        self.right = Limits(np.where(right, low, high), right, floor, weights)
        self.left = Limits(-np.where(left, high, low), left, -ceiling, weights)
        # With no value that is exact or in an interval, each unit was inspected just once.
        self.inspection = None if (exact | bounded).any() else np.where(right, low, high)
        self.coarse = bounded if exact.any() else np.full(len(low), bounded.any())
        self.edges = None
        if bounded.any():
            widths = (high - low)[bounded]
            self.usual_width = np.quantile(widths, 0.5, weights=weights[bounded], method="inverted_cdf")
            self.anchor, self.width = np.where(left, high, low), np.where(bounded, high - low, self.usual_width)
            edges = np.unique([low[bounded], high[bounded]])
            if (np.searchsorted(edges, high[bounded]) - np.searchsorted(edges, low[bounded]) == 1).all():
                self.edges = edges  # The intervals are classes that all rows share.

    @property
    def has_classes(self) -> bool:
        """Whether every value falls into one of a list of classes that does not depend on the values."""
        return self.inspection is not None or (self.edges is not None and bool(self.coarse.all()))

    def draw_limits(self, rng: np.random.Generator, rows: Any, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Below the first a value is left-censored, and above the second it is right-censored."""
        if self.inspection is not None:
            return self.inspection[rows], self.inspection[rows]
        return -self.left.draw(rng, rows, shape), self.right.draw(rng, rows, shape)

    def apply(self, columns: Floats, rows: Any, left: Floats, right: Floats) -> None:
        """Censor the values in the first of ``columns``, in place."""
        problem, x = self.problem, columns[0]
        low, high = self._classes(x, rows) if self.coarse.any() else (x, x)
        is_above, is_below = x > right, (x < left) | (self.inspection is not None)
        low = np.where(is_above, right, np.where(is_below, problem.family.support.low, np.maximum(low, left)))
        high = np.where(is_above, np.inf, np.where(is_below, left, np.minimum(high, right)))
        if problem.structure.censoring == INTERVAL:
            limits = truncation_limits(problem, columns)
            columns[1], columns[2], columns[0] = within_truncation(problem, low, high, *limits)
        else:
            columns[0], column_of(problem, columns, "censored")[:] = low, high > low

    def _classes(self, x: Floats, rows: Any) -> tuple[Floats, Floats]:
        """The interval in which each value would have been reported."""
        anchor, width, edges = self.anchor[rows], self.width[rows], self.edges
        if edges is not None:  # Classes of the usual width carry on beyond those that were seen.
            anchor, width = np.where(x > edges[0], edges[-1], edges[0]), self.usual_width
        with np.errstate(invalid="ignore"):
            start = anchor + np.floor((x - anchor) / width) * width
        end = start + width
        if edges is not None:
            cell, inside = np.searchsorted(edges, x).clip(1, len(edges) - 1), (x > edges[0]) & (x <= edges[-1])
            start, end = np.where(inside, edges[cell - 1], start), np.where(inside, edges[cell], end)
        return np.where(self.coarse[rows], start, x), np.where(self.coarse[rows], end, x)
