"""Simulate a table of counts as a table, so that the cost does not grow with the counts.

That is possible where values are whole numbers, or are reported in classes.
"""

import math
from typing import Any

import numpy as np

from ..data._record import Record
from ..data._sample import Floats, Samples, spoil_one_sided
from ..families._distribution import distribution_of
from ._censoring import Censoring
from ._counts import Allocation, replicate_size, set_counts, weights_of

_MOST_CELLS = 10**7
_BEYOND = 1e-4  # The observations of a replicate that are expected beyond its outermost cells, which take them in.

Table = tuple[Floats, Floats, Floats]  # The cells, their chances, and the weight of each group.


class TableDraws:
    """Rows with one design make a group, whose observations fall into its cells by a multinomial draw.

    ``cells`` are by column, group and cell, and ``chances`` by group and cell.
    """

    def __init__(self, record: Record, cells: Floats, chances: Floats, weights: Floats, size: int) -> None:
        self.problem, self.cells, self.size, self.n = record.problem, cells, size, chances.size
        self.chances, self.allocation = chances / chances.sum(axis=1, keepdims=True), Allocation(weights, size)

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        counts = rng.multinomial(self.allocation.draw(rng, count), self.chances).reshape(count, -1)
        columns = self.cells.reshape(len(self.cells), -1).take(counts.nonzero()[1], axis=1)
        set_counts(self.problem, columns, counts[counts > 0], self.size)
        return spoil_one_sided(self.problem, Samples(columns, np.r_[0, np.count_nonzero(counts, axis=1).cumsum()]))


def table_draws(record: Record, coefficients: Floats) -> TableDraws | None:
    """None unless the sample's outcomes fit in a table that has fewer cells than it has observations."""
    problem = record.problem
    if not problem.structure.weighted:
        return None
    size = replicate_size(problem, weights_of(problem, record.columns))
    most, tail = min(size, _MOST_CELLS), max(_BEYOND / size, 1e-15)
    if problem.family.support.discrete:
        table = _whole_numbers(record, coefficients, most, tail)
    elif problem.structure.censoring and (censoring := Censoring(problem, record.columns)).has_classes:
        table = _classes(record, coefficients, most, tail, censoring)
    else:
        table = None
    return None if table is None else TableDraws(record, *table, size)


def _whole_numbers(record: Record, coefficients: Floats, most: int, tail: float) -> Table | None:
    firsts, weights = _groups(_design(record), weights_of(record.problem, record.columns))
    columns = record.columns[:, firsts, None]
    distribution = distribution_of(record.problem, columns, record.family_values(columns, coefficients))
    least, greatest = (np.broadcast_to(distribution.quantile(p), columns.shape[1:]) for p in (tail, 1.0 - tail))
    length = np.max(greatest - least) + 1.0
    if not len(firsts) * length <= most:
        return None
    cells = columns.repeat(int(length), axis=2)
    cells[0] = np.minimum(least + np.arange(length), greatest)
    return cells, _chances_between(distribution.cdf(cells[0, :, :-1])), weights


def _classes(record: Record, coefficients: Floats, most: int, tail: float, censoring: Censoring) -> Table | None:
    """A group also has one pair of censoring limits, and each row is shared among the pairs that it could have had."""
    problem, weights = record.problem, weights_of(record.problem, record.columns)
    if censoring.inspection is not None:
        rows, left, right = np.arange(record.n), censoring.inspection, censoring.inspection
    elif record.n * len(censoring.left.times) * len(censoring.right.times) > _MOST_CELLS:
        return None
    else:
        shares = weights[:, None, None] * censoring.left.chances()[:, :, None] * censoring.right.chances()[:, None]
        rows, i, j = np.nonzero(shares > 1e-12 * weights[:, None, None])
        weights, left, right = shares[rows, i, j], -censoring.left.times[i], censoring.right.times[j]
    firsts, weights = _groups(np.vstack([_design(record)[:, rows], left, right]), weights)
    rows, left, right = rows[firsts, None], left[firsts, None], right[firsts, None]
    columns = record.columns[:, rows]
    distribution = distribution_of(problem, columns, record.family_values(columns, coefficients))

    edges: Any = np.zeros(0)
    if censoring.edges is not None:
        seen, width = censoring.edges, censoring.usual_width
        below = max(seen[0] - np.min(np.maximum(distribution.quantile(np.array([tail])), left)), 0.0) / width
        above = max(np.max(np.minimum(distribution.quantile(np.array([1.0 - tail])), right)) - seen[-1], 0.0) / width
        if not len(rows) * (below + len(seen) + above) <= most:
            return None
        before, after = np.arange(-math.ceil(below), 0), np.arange(1, math.ceil(above) + 1)
        edges = np.r_[seen[0] + width * before, seen, seen[-1] + width * after]
    ends = np.sort(np.hstack([np.broadcast_to(edges, (len(rows), len(edges))), left, right]), axis=1)
    finite = np.where(np.isfinite(ends), ends, np.nan)
    ends = ends.clip(np.nanmin(finite, axis=1, keepdims=True), np.nanmax(finite, axis=1, keepdims=True))
    if ends.size + len(rows) > most:
        return None
    # Any value within a cell is reported as the whole cell is.
    step = np.abs(ends).max() + 1.0 if censoring.edges is None else 0.5 * censoring.usual_width
    cells = columns.repeat(ends.shape[1] + 1, axis=2)
    cells[0] = np.hstack([ends[:, :1] - step, 0.5 * ends[:, :-1] + 0.5 * ends[:, 1:], ends[:, -1:] + step])
    censoring.apply(cells, rows, left, right)
    return cells, _chances_between(distribution.cdf(ends)), weights


def _chances_between(cumulative: Floats) -> Floats:
    return np.maximum(np.diff(cumulative, axis=1, prepend=0.0, append=1.0), 0.0)


def _design(record: Record) -> Floats:
    """The columns that a simulation leaves as they are."""
    problem = record.problem
    names = (*problem.family.columns, *problem.structure.extras)
    drawn = [i for i, name in enumerate(names) if name in ("data", "low", "high", "censored", "weights")]
    return np.delete(record.columns, drawn, axis=0)


def _groups(design: Floats, weights: Floats) -> tuple[Any, Floats]:
    """The first row of each distinct design, and the weight of all that have it."""
    keys = np.vstack([design, np.zeros(len(weights))])  # The design may have no column.
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True, axis=1)
    return firsts, np.bincount(which.ravel(), weights).astype(float)
