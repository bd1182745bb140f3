"""Fit every sample of a source, and gather the results."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._kernels.likelihood import task
from ..._report import frozen
from ..._run.backend import Backend
from ..._run.job import Block, write_into
from ..data._sample import Samples
from ..families._process import EXPOSURE
from ..replicates._replicates import Run, Work, in_blocks
from ..search._solve import NO_GUESS, Batch, Solutions, Solver
from ._many_result import COLUMN_TYPES, ManyFits
from ._plan import Plan
from ._source import Source


def fit_all(source: Source, plan: Plan, backend: Backend) -> ManyFits:
    problem, grid, count = source.problem, source.grid, len(source.grid.sizes)
    estimates, errors = np.empty((2, problem.size, count))
    columns: dict[str, NDArray[Any]] = {name: np.zeros(count, kind) for name, kind in COLUMN_TYPES.items()}
    has_rate = source.thresholds is not None and not problem.structure.process
    weight_present = np.zeros(count) if has_rate else columns["n"]
    has_levels = problem.family.model is None and not problem.family.support.discrete
    blocks: list[tuple[range, Solutions]] = []
    store = write_into(*estimates, *errors, *(values for name, values in columns.items() if name != "empty"))

    def job(tasks: range, samples: Samples, solver: Solver) -> Block:
        found = plan.search(solver, samples)
        sizes = found.rows[:, task.COUNT]
        if problem.structure.process:
            sizes = samples.totals(samples.columns[EXPOSURE] == 0.0)
        weights = sizes if found.weights is None else sizes * found.weights
        own = found.loglik, sizes.astype(np.int64), found.status, found.n_starts, found.rivals, found.dimension, weights
        details = (found.rows, Batch(NO_GUESS, samples.offsets[:0], found.maps, found.weights)) if has_levels else None
        return *found.estimates.T, *found.se.T, *own, details

    def keep(tasks: range, block: Block) -> None:
        store(tasks, block)
        part = slice(tasks.start, tasks.stop)
        source.note(part)
        if has_levels:
            blocks.append((tasks, Solutions(problem, block[-1][0], columns["status"][part], block[-1][1])))
        if has_rate:
            weight_present[part] = source.present(part, weighted=True)
        if not columns["n"][part].all():
            columns["empty"][part] = source.present(part) == 0

    names = *problem.names, *(f"se.{name}" for name in problem.names), "loglik", "n", "status"
    work = Work([problem], job, keep, names, lambda tasks: plan.read(source, slice(tasks.start, tasks.stop)))
    size = max(int(grid.sizes.max() if backend.gpu else grid.sizes.mean()), 1)
    sent = size * (1 if plan.design else problem.predictors[-1].columns.stop)
    in_blocks(work, Run(count, 0, backend), size, "fits", sent=sent)
    frozen(estimates, errors, *columns.values())
    params, se = (
        {name: grid.label(row, name) for name, row in zip(problem.names, rows, strict=True)}
        for rows in (estimates, errors)
    )
    labelled = (grid.label(values, name) for name, values in columns.items())
    inference = source.stand_in(), blocks, source.thresholds, weight_present, source.obs_per_year
    fits = ManyFits(problem.family.name, params, se, *labelled, inference, source, grid.index)  # type: ignore[call-arg]
    fits._warn_of_failures()
    return fits
