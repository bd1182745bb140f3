"""Fit every sample of a source, and gather the results."""

import numpy as np

from .._kernels import task
from .._report import frozen, warn_of_failures
from .._run.cluster import Block, write_into
from .._run.place import Place
from ._many_result import ManyFits
from ._plan import Plan
from ._process import EXPOSURE
from ._replicates import Run, Work, in_blocks
from ._sample import Samples
from ._solve import NO_GUESS, Batch, Solutions, Solver
from ._source import Source


def fit_all(source: Source, plan: Plan, place: Place) -> ManyFits:
    problem, grid, count = source.problem, source.grid, len(source.grid.sizes)
    estimates, errors = np.empty((2, problem.size, count))
    (loglik, total_weight), status, n = np.empty((2, count)), np.zeros(count, np.int8), np.zeros(count, np.int64)
    totals = np.zeros(count) if source.thresholds is not None and not problem.structure.process else n
    blocks, has_levels = (
        list[tuple[range, Solutions]](),
        problem.family.model is None and not problem.family.support.discrete,
    )
    store = write_into(*estimates, *errors, loglik, n, status, total_weight)

    def job(tasks: range, samples: Samples, solver: Solver) -> Block:
        found = plan.search(solver, samples)
        sizes = found.rows[:, task.COUNT]
        if problem.structure.process:
            sizes = samples.totals(samples.columns[EXPOSURE] == 0.0)
        weights = sizes if found.weights is None else sizes * found.weights
        details = (found.rows, Batch(NO_GUESS, samples.offsets[:0], found.maps, found.weights)) if has_levels else None
        return *found.estimates.T, *found.se.T, found.loglik, sizes.astype(np.int64), found.status, weights, details

    def keep(tasks: range, block: Block) -> None:
        store(tasks, block)
        part = slice(tasks.start, tasks.stop)
        if has_levels:
            blocks.append((tasks, Solutions(problem, block[-1][0], status[part], block[-1][1])))
        if totals is not n:
            totals[part] = source.present(part, weighted=True)

    names = *problem.names, *(f"se.{name}" for name in problem.names), "loglik", "n", "status"
    work = Work([problem], job, keep, names, lambda tasks: plan.read(source, slice(tasks.start, tasks.stop)))
    size = max(int(grid.sizes.max() if place.card else grid.sizes.mean()), 1)
    sent = size * (1 if plan.design else problem.predictors[-1].columns.stop)
    in_blocks(work, Run(count, 0, place), size, "fits", sent=sent)
    frozen(estimates, errors, loglik, status, n)
    warn_of_failures(status, "fits")
    params, se = (
        {name: grid.label(row, name) for name, row in zip(problem.names, rows, strict=True)}
        for rows in (estimates, errors)
    )
    labelled = grid.label(loglik, "loglik"), grid.label(status, "status"), grid.label(n, "n")
    inference = source.stand_in(), blocks, source.thresholds, totals
    weight = grid.label(total_weight, "weight")
    return ManyFits(problem.family.name, params, se, *labelled, problem.free, weight, inference, source, grid.index)
