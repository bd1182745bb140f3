"""The Poisson point process of the values above a threshold (Smith, 1989), as rows of a likelihood.

A row is a point, with no exposure, or a stretch of years in which the threshold and the covariates stay the same.
"""

import numpy as np
from numpy.typing import NDArray

from ..search._problem import Problem
from ..search._structure import natural_values

Floats = NDArray[np.float64]
VALUE, THRESHOLD, EXPOSURE = range(3)  # The first columns.


def process_rows(columns: Floats, offsets: NDArray[np.int64]) -> tuple[Floats, NDArray[np.int64]]:
    """From a row for each observation, with its share of a year as its exposure."""
    if not columns.shape[1]:
        return columns, offsets
    opens = np.r_[True, np.any(columns[THRESHOLD:, 1:] != columns[THRESHOLD:, :-1], axis=0)]
    opens[offsets[:-1][np.diff(offsets) > 0]] = True
    counts = opens.astype(np.intp) + ((columns[VALUE] > columns[THRESHOLD]) | np.isinf(columns[VALUE]))
    ends, firsts = np.r_[0, counts.cumsum()], np.flatnonzero(opens)
    rows = columns.repeat(counts, axis=1)
    rows[EXPOSURE] = 0.0
    rows[VALUE, ends[firsts]] = columns[THRESHOLD, firsts]
    rows[EXPOSURE, ends[firsts]] = columns[EXPOSURE, firsts] * np.diff(firsts, append=len(opens))
    return rows, ends[offsets]


def yearly_rate(level: Floats, loc: Floats, scale: Floats, shape: Floats) -> Floats:
    """Of points above ``level``."""
    with np.errstate(all="ignore"):
        z = (level - loc) / scale
        return np.exp(-np.where(shape == 0.0, z, np.log1p(np.maximum(shape * z, -1.0)) / shape))


def point_residuals(problem: Problem, columns: Floats, coefficients: Floats) -> Floats:
    """Uniform at the points if the model is right, and zero for the stretches."""
    values = natural_values(problem.predictors, columns, coefficients)
    with np.errstate(all="ignore"):
        beyond = yearly_rate(columns[VALUE], *values) / yearly_rate(columns[THRESHOLD], *values)
    return np.where(columns[EXPOSURE] == 0.0, 1.0 - beyond, 0.0)


class PointDraws:
    """Records with the exposure of an old one, and a Poisson number of points: the model's, or else its own."""

    def __init__(self, problem: Problem, columns: Floats, coefficients: Floats | None) -> None:
        self.problem, self.n, self.coefficients = problem, columns.shape[1], coefficients
        self.stretches, self.pool = columns[:, columns[EXPOSURE] > 0.0], columns[:, columns[EXPOSURE] == 0.0]
        self.means = np.ones(self.pool.shape[1])
        if coefficients is not None:
            values = natural_values(problem.predictors, self.stretches, coefficients)
            self.means = self.stretches[EXPOSURE] * yearly_rate(self.stretches[THRESHOLD], *values)
            self.pool = self.stretches.copy()
            self.pool[EXPOSURE : 1 + len(problem.structure.extras)] = 0.0

    def points(self, rng: np.random.Generator, count: int) -> tuple[Floats, NDArray[np.int64]]:
        """Those of ``count`` records, end to end, and how many each has."""
        total = self.means.cumsum()
        sizes = rng.poisson(total[-1], count)
        points = self.pool.take(total.searchsorted(total[-1] * rng.random(sizes.sum())), axis=1)
        if self.coefficients is not None:
            loc, scale, shape = natural_values(self.problem.predictors, points, self.coefficients)
            waits = rng.standard_exponential(points.shape[1])
            with np.errstate(invalid="ignore"):
                excesses = np.where(shape == 0.0, waits, np.expm1(shape * waits) / shape)
            points[VALUE] += (scale + shape * (points[THRESHOLD] - loc)) * excesses
        return points, sizes

    def rows(self, rng: np.random.Generator, count: int) -> tuple[Floats, NDArray[np.int64]]:
        (points, sizes), fixed = self.points(rng, count), self.stretches.shape[1]
        offsets = np.r_[0, np.cumsum(sizes + fixed)]
        columns, is_point = np.empty((len(points), offsets[-1])), np.ones(offsets[-1], bool)
        places = offsets[:-1, None] + np.arange(fixed)
        is_point[places] = False
        columns[:, places], columns[:, is_point] = self.stretches[:, None], points
        columns[VALUE, offsets[:-1][sizes < self.problem.needed]] = np.inf  # Bad data.
        return columns, offsets
