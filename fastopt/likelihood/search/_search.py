"""The search of one sample: its starts, and how a long one is shared among threads."""

import functools
import math
from typing import Any

import numpy as np

from ..._kernels.core import callback
from ..._kernels.core.pointers import padded
from ..._kernels.likelihood import task
from ..._run.blocks import NEVER, run_interruptibly
from ..._run.seeds import spread_evenly
from ..data._inputs import read_start
from ..data._sample import Floats, Samples
from ._problem import Problem
from ._solve import NO_GUESS, Batch, Solutions, from_user, solve
from ._surface import Surface, passes_from_python, python_memory

_BRIEF_SEARCH = 50_000  # Observations times starts. A search this size is over at once.
_LONG_SAMPLE = 30_000  # From here on, a start from a subsample saves a pass or two.
_SUBSAMPLE = 2048
_DIVIDED_SAMPLE = 300_000  # From here on, each pass repays starting threads.
_POLISH = 2


def guesses_from(problem: Problem, samples: Samples, batch: Batch, start: Any) -> Floats:
    """The user's start as the kernel takes it: no row, one row for all, or a row for each sample."""
    family = problem.family
    start = family.model.additions.get("start") if start is None and family.model else start
    if not callable(start):
        return NO_GUESS if start is None else from_user(problem, batch.maps, read_start(problem, start)[None])
    rows = np.full((len(samples.offsets) - 1, problem.size), np.nan)
    for row, columns in zip(
        rows, np.split(samples.columns[: len(family.columns)], samples.offsets[1:-1], 1), strict=True
    ):
        columns = columns[:, ~np.isnan(columns[0])]
        if columns.size and np.isfinite(columns).all():
            values = start(*columns)
            try:
                row[:] = read_start(problem, values, natural=True)
            except ValueError:
                if len(rows) == 1:  # In a batch, one sample's unusable start leaves it to the automatic ones.
                    raise
    return from_user(problem, batch.maps, rows)


def search(problem: Problem, batch: Batch, guess: Floats, workers: int | None = None) -> Solutions:
    """The search that the sample would get in a batch. No result depends on the number of ``workers``."""
    n, settings = batch.columns.shape[1], problem.settings(task.USE_GUESS * bool(len(guess)), _POLISH)
    is_divisible = not (problem.family.whole_sample or problem.has_closed_form)
    needs_one_descent = problem.is_unimodal and problem.planned_starts == 1
    if is_divisible and needs_one_descent and (found := _descend_to_only_maximum(problem, batch, guess, workers)):
        return found
    sample = problem.set_up(np.zeros(problem.sample_size(n)))
    if is_divisible and n >= _DIVIDED_SAMPLE and not problem.likelihood.is_sufficient:
        return _search_on_threads(problem, batch, settings, guess, sample, workers)
    run = functools.partial(solve, problem, batch, settings, guess, sample, np.zeros(problem.work_size))
    if n * problem.runs <= _BRIEF_SEARCH and not problem.family.whole_sample:
        return run(NEVER)
    return run_interruptibly(run, brief=False)


def _descend_to_only_maximum(problem: Problem, batch: Batch, guess: Floats, workers: int | None) -> Solutions | None:
    """Where there is proved to be one maximum, any start will do, so a subsample proposes it.

    Returns None if the sample is too short to gain by that, or if the descent fails.
    """
    if batch.columns.shape[1] < _LONG_SAMPLE:
        return None
    rows = spread_evenly(_SUBSAMPLE, batch.columns.shape[1])
    proposal = search(problem, Batch(batch.columns.take(rows, axis=1), np.array([0, _SUBSAMPLE])), guess)
    if not proposal.success[0]:
        return None
    surface = Surface(problem, batch, proposal.frame[0].tolist(), workers)
    if math.isnan(surface.sums[1]):
        return None
    with surface.passes() as passes:
        descend = surface.descender(passes, _POLISH if len(surface.samples) == 1 else 0, examined=True)
        found = descend(proposal.standard[0])
    return found if found.regular[0] else None


def _search_on_threads(
    problem: Problem, batch: Batch, settings: Any, guess: Floats, sample: Floats, workers: int | None
) -> Solutions:
    """The kernel standardises the sample and steers the search, and calls back for each pass."""
    work = np.concatenate([np.zeros(problem.work_size), python_memory(problem)])
    memory = work[problem.work_size :]

    @functools.cache
    def surface() -> Surface:
        n, count = int(memory[callback.TASK]), settings[task.COLUMNS]
        columns = sample[problem.likelihood.header :][: count * padded(n)].reshape(count, -1)[:, :n]
        return Surface(problem, Batch(np.ascontiguousarray(columns), np.array([0, n])), (0.0, 1.0), workers)

    settings[task.OPTIONS] |= task.DIVIDED
    with passes_from_python(memory, surface) as (derivatives, value, _):
        functions = problem.functions_with(derivatives, value)
        return solve(problem, batch, settings, guess, sample, work, NEVER, functions=functions)
