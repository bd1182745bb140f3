"""The hill-valley test, and the neighbours that it is tried on."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.bind.objective import Floats
from ..._compile.cache import load
from ..._kernels.core.pointers import BOUND_SIZE
from ..._kernels.global_search import blocks
from ..._run.backend import ONE_THREAD, Backend
from ..._run.blocks import BRIEF, WORTH_A_BLOCK
from ..._run.job import Block, Worker
from .._jobs import launch, objective_job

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

    def values(self, points: Floats, backend: Backend = ONE_THREAD) -> Floats:
        values = np.empty(len(points))
        self._run(blocks.values_block, (), [points], (), [values], backend)
        return values

    def parents(
        self,
        points: Floats,
        values: Floats,
        slacks: Floats,
        rows: Rows,
        neighbours: Rows,
        tests: Rows,
        backend: Backend = ONE_THREAD,
        confirms: bool = False,
    ) -> tuple[Rows, int]:
        """For each of ``rows``, the first of its ``neighbours`` in the same basin, or -1; and the evaluations made."""
        parents, counts = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
        pairs, tests = np.ascontiguousarray(np.column_stack([rows, neighbours])), np.ascontiguousarray(tests)
        if len(rows):
            shared = points, values, slacks
            self._run(blocks.valley_block, shared, [pairs, tests], (confirms,), [parents, counts], backend)
        return parents, int(counts.sum())

    def _run(
        self, entry: Any, before: Any, inputs: list[Any], after: Any, outputs: list[Any], backend: Backend
    ) -> None:
        """The kernel takes the tasks' rows of the ``inputs`` between the arguments ``before`` and ``after`` them."""
        box, workspace = (self.lower, self.upper), blocks.HEADER + 2 * len(self.lower)
        blanks = [output[:1].copy() for output in outputs]

        def solve(tasks: range, own: list[Any], worker: Worker, *rows: Any) -> Block:
            arguments = *box, *before, *(np.require(each, requirements="W") for each in rows), *after
            results = [blank.repeat(len(tasks)) for blank in blanks]
            launch(entry, np.zeros(BOUND_SIZE), arguments, results, workspace, own, worker)
            return results

        job, seconds = objective_job(solve, [self.objective], inputs, outputs, "points"), self.objective.seconds
        job.load, job.brief = functools.partial(load, entry), 15 * seconds < BRIEF
        job.least = 1 + int(WORTH_A_BLOCK / (2 * seconds + 1e-6)) * self.objective.compiled * (backend.workers == 1)
        backend.run(job)
