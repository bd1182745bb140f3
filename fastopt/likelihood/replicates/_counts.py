"""The whole observations that weighted rows stand for."""

import numpy as np
from numpy.typing import NDArray

from ..data._sample import Floats, column_of
from ..search._problem import Problem

Counts = NDArray[np.int64]


def weights_of(problem: Problem, columns: Floats) -> Floats:
    """The weight of each row, which is 1 if the fit has none."""
    weights = column_of(problem, columns, "weights")
    return np.broadcast_to(1.0, columns.shape[1:]) if weights is None else weights


def replicate_size(problem: Problem, weights: Floats) -> int:
    """The observations in a replicate: the sum of the weights, rounded."""
    total = float(weights.sum())
    if round(total) < min(len(weights), max(problem.needed, problem.free + 1)):
        raise ValueError(
            f"the weights add up to {total:.3g}, and so stand for too few observations to draw a sample: if they are "
            "shares, multiply them by the number of observations"
        )
    if total > 2**62:
        raise ValueError(f"the weights stand for {total:.3g} observations, which is too many to count")
    return round(total)


def set_counts(problem: Problem, columns: Floats, counts: Counts | float, size: int) -> None:
    """Give the rows of weighted replicates their counts. Each of ``size`` observations has a like share of a prior."""
    column_of(problem, columns, "weights")[:] = counts
    if problem.structure.prior is not None:
        column_of(problem, columns, "share")[:] = 1.0 / size


class Allocation:
    """Shares out ``size`` observations among rows: to each its weight, rounded up or down at random.

    The rounding is Madow's (1949) systematic sampling, which keeps the total fixed and each count right on average.
    The rows are taken in random order, so that no pattern in the design can fall into step with it.
    """

    def __init__(self, weights: Floats, size: int) -> None:
        self.whole = np.floor(weights).astype(np.int64)
        self.spare = size - int(self.whole.sum())
        self.open = np.flatnonzero(weights > self.whole)
        self.fractions = (weights - self.whole)[self.open]

    @property
    def is_fixed(self) -> bool:
        return self.spare <= 0

    def draw(self, rng: np.random.Generator, count: int) -> Counts:
        """A row of counts for each of ``count`` replicates."""
        counts = np.tile(self.whole, (count, 1))
        if not self.is_fixed:
            order = rng.permuted(np.tile(np.arange(len(self.open)), (count, 1)), axis=1)
            reached = self.fractions[order].cumsum(axis=1)
            taken = np.minimum(np.floor(self.spare * (reached / reached[:, -1:]) + rng.random((count, 1))), self.spare)
            counts[np.arange(count)[:, None], self.open[order]] += np.diff(taken.astype(np.int64), axis=1, prepend=0)
        return counts
