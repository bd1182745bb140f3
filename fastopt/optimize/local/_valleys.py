"""The hill-valley test, and the neighbours that it is tried on."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.bind.objective import Binding, Floats
from ..._compile.cache import load
from ..._kernels.core.pointers import BOUND_SIZE
from ..._kernels.global_search import blocks
from ..._run.blocks import BRIEF, WORTH_A_BLOCK, private_memory, run_tasks

Rows = NDArray[np.int64]


def better_neighbours(places: Floats, values: Floats, rows: Rows, most: int, optima: int = 0) -> tuple[Rows, Floats]:
    """For each of ``rows``, the nearest few better points, or -1, and their distances. Ties go to the earlier point.

    The first ``optima`` points are known minima, and the nearest of those is always among the candidates.
    """
    from scipy.spatial import KDTree  # Slow to import.

    asked = list(range(1, min(2 * places.shape[1] + 4, 12) + 1))
    distances, nearest = KDTree(places, balanced_tree=False).query(places[rows], asked)
    if optima:
        gap, closest = KDTree(places[:optima], 32).query(places[rows], [1])
        distances = np.hstack([distances, np.where((nearest == closest).any(axis=1, keepdims=True), np.inf, gap)])
        nearest = np.hstack([nearest, closest])
    theirs, own = np.append(values, np.inf)[nearest], values[rows, None]
    distances[~((theirs < own) | ((theirs == own) & (nearest < rows[:, None])))] = np.inf
    chosen = np.argsort(distances == np.inf, axis=1, kind="stable")[:, :most]
    distances, nearest = (array[np.arange(len(rows))[:, None], chosen] for array in (distances, nearest))
    return np.where(distances < np.inf, nearest, -1), distances


class Valleys:
    """An objective in its box, evaluated at many points or between pairs of them."""

    def __init__(self, objective: Any, lower: Floats, upper: Floats) -> None:
        self.objective, self.lower, self.upper = objective, lower, upper

    def values(self, points: Floats, workers: int = 1) -> Floats:
        values = np.empty(len(points))
        self._run(blocks.values_block, (points, values), len(points), workers)
        return values

    def parents(
        self,
        points: Floats,
        values: Floats,
        slacks: Floats,
        rows: Rows,
        neighbours: Rows,
        tests: Rows,
        workers: int = 1,
        confirms: bool = False,
    ) -> tuple[Rows, int]:
        """For each of ``rows``, the first of its ``neighbours`` in the same basin, or -1; and the evaluations made."""
        parents, counts = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
        pairs, tests = np.ascontiguousarray(np.column_stack([rows, neighbours])), np.ascontiguousarray(tests)
        if len(rows):
            self._run(
                blocks.valley_block,
                (points, values, slacks, pairs, tests, confirms, parents, counts),
                len(rows),
                workers,
            )
        return parents, int(counts.sum())

    def _run(self, entry: Any, arrays: tuple[Any, ...], count: int, workers: int) -> None:
        kernel = load(entry)

        def worker(stop: Rows) -> Binding:
            slots, work = np.zeros(BOUND_SIZE), private_memory(blocks.HEADER + 2 * len(self.lower))
            return Binding(
                functools.partial(kernel, slots, self.lower, self.upper, *arrays, work, stop), slots, self.objective
            )

        seconds = self.objective.seconds
        least = 1 + int(WORTH_A_BLOCK / (2 * seconds + 1e-6)) * self.objective.compiled * (workers == 1)
        run_tasks(worker, count, workers=workers, interruptible=15 * seconds < BRIEF, least=least)
