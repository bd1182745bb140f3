"""Fits with observations left out, which give the BCa interval its acceleration."""

from typing import NamedTuple

import numpy as np

from ..._run.job import Block, write_into
from ..data._record import Record
from ..data._sample import Floats, Samples, column_of, spoil_one_sided
from ..families._process import EXPOSURE
from ..search._solve import Solutions, Solver
from ._counts import weights_of
from ._replicates import Run, Work, fit_from, in_blocks
from ._twins import Twins

_MOST_FITS = 1000
_LEAST_REMOVED = 1e-4  # A smaller weight changes the estimates by too little to be told from the search's own error.


class Jackknife(NamedTuple):
    """``estimates`` has a column for each fit, which lacks the weight ``removed`` and stands for ``counts`` like it."""

    estimates: Floats
    removed: Floats
    counts: Floats

    def acceleration(self, changes: Floats) -> float:
        """A sixth of the skewness of the summed influences, from the fall in a quantity at each fit."""
        usable = np.isfinite(changes) & (self.removed >= _LEAST_REMOVED)
        influence, counts = changes[usable] / self.removed[usable], self.counts[usable]
        if not (len(influence) and np.ptp(influence)):
            return 0.0
        influence = (influence - np.average(influence, weights=counts)) / np.ptp(influence)
        return float(counts @ influence**3 / (6.0 * (counts @ influence**2) ** 1.5))


def run_jackknife(record: Record, original: Solutions, run: Run, twins: Twins) -> Jackknife:
    """Leave out one observation of each row in turn; or, in a long sample, each of many groups of observations."""
    problem, columns, n = record.problem, record.columns, record.observed
    count, weights = min(n, _MOST_FITS), weights_of(problem, columns)
    # Groups are runs where the order matters, and random otherwise, since the data may be sorted.
    order = np.arange(n) if problem.family.whole_sample or count == n else np.random.default_rng(0).permutation(n)
    groups, estimates = order * count // n, np.empty((problem.size, count))
    if problem.structure.process:  # Only points are left out.
        groups, own = np.full(record.n, -1), groups
        groups[columns[EXPOSURE] == 0.0] = own
    first = np.minimum(weights, 1.0)  # The first observation that each row stands for, or the part of one.
    further = np.ceil(weights - first).astype(np.int64)

    def kept_in(task: int) -> Floats:
        kept = weights - first * (groups == task)
        if count < n and further.any():  # A row's further observations are scattered over all the groups.
            taken = np.random.default_rng([0, task]).binomial(further, 1.0 / count)
            kept = kept - (weights - first) * taken / np.maximum(further, 1)
        return kept

    def job(tasks: range, _: None, solver: Solver) -> Block:
        kept = np.array([kept_in(task) for task in tasks])
        is_kept = kept > 0.0
        chosen = columns.take(is_kept.nonzero()[1], axis=1)
        if problem.structure.weighted:
            column_of(problem, chosen, "weights")[:] = kept[is_kept]
        samples = spoil_one_sided(problem, Samples(chosen, np.r_[0, is_kept.sum(axis=1).cumsum()]))
        block = fit_from(solver, samples, original.estimates, in_full=False, polish=1)
        return list(twins.relabel(solver, samples, block).estimates.T)

    in_blocks(Work([problem], job, write_into(*estimates)), run._replace(count=count), record.n, "fits")
    if count == n and problem.structure.weighted:
        return Jackknife(estimates, first, weights)
    return Jackknife(estimates, np.ones(count), np.full(count, first.mean()))
