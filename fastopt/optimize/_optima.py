"""The distinct minima among many runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._compile.cache import load
from .._kernels.distinct import group_points
from .._kernels.status import FLAT, Status
from .._report import frozen, short, table
from ._results import Runs

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Optima:
    """Distinct checked minima, best first. ``hits`` counts the runs that ended at each."""

    x: NDArray[np.float64]
    fun: NDArray[np.float64]
    status: NDArray[np.int8]
    hits: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.fun)

    def __repr__(self) -> str:
        shown = range(min(len(self), _ROWS_SHOWN))
        rows = [(short(self.x[i]), self.fun[i], f"{self.hits[i]:,}", Status(self.status[i])) for i in shown]
        more = f"\nand {len(self) - _ROWS_SHOWN:,} more" if len(self) > _ROWS_SHOWN else ""
        return table(("x", "fun", "hits", "status"), rows) + more


def distinct_minima(runs: Runs, sign: float) -> Optima:
    """Merge the successful runs that ended within their own resolution of each other.

    A flat minimum has no one position, so ``FLAT`` runs are merged by value.
    """
    flat, values = runs.status == FLAT, sign * runs.fun
    found = [
        _merge(np.flatnonzero(runs.success & ~flat), runs.x, runs._resolution[:, :-1], values),
        _merge(np.flatnonzero(flat), runs.fun[:, None], runs._resolution[:, -1:], values),
    ]
    best, hits = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.lexsort((best, values[best]))
    best = best[order]
    arrays = runs.x[best], runs.fun[best], runs.status[best], hits[order]
    frozen(*arrays)
    return Optima(*arrays)


def _merge(
    rows: NDArray[np.intp], points: NDArray[np.float64], radii: NDArray[np.float64], values: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The best row of each group, and the group's size."""
    if not len(rows):
        return rows, np.zeros(0, np.int64)
    points, radii = points[rows], np.ascontiguousarray(radii[rows])
    # Irrational weights keep the minima of a lattice apart in the projection.
    weights = np.exp(np.arange(points.shape[1]) / points.shape[1]) / np.maximum(radii.mean(axis=0), 1e-290)
    weights[radii.max(axis=0) == 0.0] = 0.0
    keys = (points - points[0]) @ weights
    order = np.argsort(keys)
    rows, radii = rows[order], radii[order]
    leaders = np.empty(len(rows), np.int64)
    load(group_points)(points[order], radii, keys[order], radii @ weights, np.empty_like(leaders), leaders)

    lowest = np.full(len(rows), np.inf)
    np.minimum.at(lowest, leaders, values[rows])
    is_lowest = values[rows] == lowest[leaders]
    best = np.full(len(rows), len(values))
    np.minimum.at(best, leaders[is_lowest], rows[is_lowest])
    hits = np.bincount(leaders, minlength=len(rows))
    return best[hits > 0], hits[hits > 0]
