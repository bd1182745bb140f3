"""One maximum-likelihood fit."""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_number
from .._kernels import task
from .._kernels.status import BAD_DATA, CONVERGED, FLAT, NOT_FINITE
from .._report import warn
from .._run.blocks import NEVER, resolve_workers, run_interruptibly
from .._run.seeds import spread_evenly
from ._family import Family
from ._global import SEARCHES, search_globally
from ._inputs import Options, check_threshold, read_family, read_inputs, read_start, read_tail
from ._problem import Problem
from ._record import Record
from ._result import Fit
from ._sample import Floats, Samples, assemble, explain_bad_data, read_aligned, read_one
from ._solve import NO_GUESS, Batch, Solutions, condition, from_user, solve
from ._surface import Surface

_BRIEF_SEARCH = 50_000  # Observations times starts. A search this size is over at once.
_LONG_SAMPLE = 30_000
_PILOTS = 4096, 65_536
_NO_OPTIONS = Options()


def fit(
    family: Any,
    data: Any,
    *,
    covariates: Any = None,
    links: dict[str, str] | None = None,
    weights: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    left_censored: ArrayLike | None = None,
    interval_end: ArrayLike | None = None,
    truncation: tuple[Any, Any] | None = None,
    threshold: ArrayLike | None = None,
    obs_per_year: float | None = None,
    tail: str = "upper",
    shape_prior: str | tuple[float, float] | None = None,
    fixed: dict[str, float] | None = None,
    start: Any = None,
    starts: int | None = None,
    method: str | None = None,
    workers: int | None = None,
) -> Fit:
    """Fit a distribution by maximum likelihood.

    Parameters
    ----------
    family
        The name of a built-in family, such as ``"gamma"`` or ``"gev"``, or a function decorated with ``model``.
    data
        One sample, in any units; for a model with several columns, a tuple, a mapping or a data frame. NaN and
        masked entries are left out, and counted in ``n_missing``.
    covariates, links
        For each parameter that varies, an array, a mapping of arrays or a data frame; and ``"identity"``,
        ``"log"`` or ``"logit"``. The default link is log for a positive parameter and logit for a probability.
    weights
        How many times each observation counts.
    trials
        For the binomial: one number, or one for each observation.
    censored, left_censored, interval_end
        True where the value is only known to be above, or below, that in ``data``; and the upper end of an
        interval that starts at the value in ``data``.
    truncation
        ``(low, high)``, the range outside which a value would not have been seen: numbers, arrays or None.
    threshold
        Fit the GPD to the excesses of the values above it. Without one, the data are the excesses. A point
        process needs one, which may have a value for each observation.
    obs_per_year
        How many values of ``data`` make a year. GPD return levels and the point process need it; otherwise it is 1.
    tail
        ``"lower"`` fits an extreme-value family to the negated data. The threshold and levels keep the data's sign.
    shape_prior
        For short records: ``"geophysical"``, a beta on (-0.5, 0.5), or the mean and deviation of a normal prior.
    fixed
        Values for the parameters or slopes that are not to be estimated.
    start, starts
        Starting values, or a function of the data columns that gives them; and how many starts to try in all.
    method
        ``"newton"``, the default, or ``"nelder-mead"``. ``"anneal"``, ``"genetic"``, ``"ant_colony"`` and
        ``"find_optima"`` add a global search. Every end point is checked with derivatives.
    workers
        Threads for a long sample; by default, every CPU that the process may use.

    Warns with ``ConvergenceWarning`` unless the result's ``success`` is true.
    """
    chosen = read_family(family)
    obs_per_year, is_process = check_threshold(chosen, threshold, obs_per_year), chosen.rate_above is not None
    if threshold is not None and not is_process and np.ndim(threshold):
        raise ValueError("a threshold that varies needs the 'point_process' family; or give the GPD the excesses")
    level = None if threshold is None or is_process else check_number("threshold", threshold)
    workers = None if workers is None else resolve_workers(workers)
    options = (
        covariates,
        links,
        weights,
        trials,
        censored,
        left_censored,
        interval_end,
        truncation,
        fixed,
        starts,
        method,
        shape_prior,
    )

    sign = 1.0
    if (
        chosen.model is None
        and threshold is None
        and tail == "upper"
        and all(map(operator.is_, options, _NO_OPTIONS, strict=False))
    ):
        problem, name, given = plain_problem(chosen), "data", read_one("data", data)
        samples, present = Samples(np.ascontiguousarray(given)[None], np.array([0, len(given)])), None
        weight_present = None
    else:
        problem, inputs = read_inputs(chosen, data, Options(*options))
        inputs = read_aligned(inputs._replace(extras=inputs.extras | ({"threshold": threshold} if is_process else {})))
        if (sign := read_tail(tail, problem)) < 0.0:
            inputs, level = inputs._replace(observed={"data": -inputs.observed["data"]}), level and -level
        name, given = next(iter(inputs.observed.items()))
        levels = sign * inputs.extras.pop("threshold") if is_process else level
        samples = assemble(problem, inputs, np.array([0, len(given)]), levels, obs_per_year, strict=True)
        is_present = ~np.isnan(list(inputs.observed.values())).any(axis=0)
        present = int(is_present.sum())
        weight_present = float(inputs.extras["weights"].sum(where=is_present)) if "weights" in inputs.extras else None

    batch = condition(problem, samples)
    guess = guesses_from(problem, samples, batch, start)
    solution = _search_long(problem, batch, guess, workers) or search(problem, batch, guess)
    if problem.method in SEARCHES:
        solution = search_globally(problem, batch, solution, workers)
    if (status := solution.status.item()) == BAD_DATA:
        explain_bad_data(problem, name, given, samples.columns, level, sign)

    columns = samples.columns.compress(~np.isnan(samples.columns[0]), axis=1)  # Always a copy.
    present = columns.shape[1] if present is None else present
    counts = present, len(given) - present, weight_present or present
    result = Fit(Record(problem, columns, *counts, level, obs_per_year, sign), solution)
    if not CONVERGED <= status <= FLAT:
        warn(f"{result.status}: {result.message}")
    return result


@functools.cache
def plain_problem(family: Family) -> Problem:
    return read_inputs(family, None, _NO_OPTIONS)[0]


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


def search(problem: Problem, batch: Batch, guess: Floats) -> Solutions:
    """The full search of one sample, on one thread."""
    n = batch.columns.shape[1]
    settings = problem.settings(task.USE_GUESS, 2) if len(guess) else problem.single_settings
    memory = problem.set_up(np.zeros(problem.likelihood.sample_size(n))), np.zeros(problem.work_size)
    brief = n * problem.runs <= _BRIEF_SEARCH and n <= _LONG_SAMPLE and not problem.family.whole_sample
    if brief:
        return solve(problem, batch, settings, guess, *memory, NEVER)
    return run_interruptibly(functools.partial(solve, problem, batch, settings, guess, *memory), brief=False)


def _search_long(problem: Problem, batch: Batch, guess: Floats, workers: int | None) -> Solutions | None:
    """Search a subsample, then descend from there on all the data. None if that gives no regular optimum."""
    n, family = batch.columns.shape[1], problem.family
    work = n if problem.is_extreme or n < 2 * _PILOTS[0] else n * problem.runs
    if work < _LONG_SAMPLE or family.whole_sample or problem.has_closed_form or problem.structure.process:
        return None
    for size in (256,) if problem.likelihood.is_sufficient and problem.runs == 1 else _PILOTS:
        if size > n // 2:
            return None
        rows = spread_evenly(size, n)
        if family.extreme_helpers or family.model:  # The support may depend on the parameters.
            rows[:2] = _extreme_rows(batch.columns[0])
        pilot = search(problem, Batch(batch.columns.take(rows, axis=1), np.array([0, size])), guess)
        if (succeeded := CONVERGED <= pilot.status.item() <= FLAT) and not pilot.rows[0, task.RIVALS]:
            break
    if not succeeded:
        return None
    surface = Surface(problem, batch, pilot.frame[0].tolist(), workers)
    if math.isnan(surface.sums[1]):
        return None
    with surface.passes() as passes:
        descend, start = surface.descender(passes, polish=2 if len(surface.samples) == 1 else 0), pilot.standard[0]
        solution = descend(start)
        # Some of the data may lie outside the support at the pilot's estimate, but none does at a moment start.
        for share in (0.1, 0.3, 1.0) if family.start else ():
            if solution.status.item() == NOT_FINITE:
                solution = descend(np.where(problem.held, start, start + share * (surface.moment_start - start)))
    is_regular = CONVERGED <= solution.status.item() <= FLAT and solution.rows[0, task.NULL] >= 0
    return solution if is_regular else None


def _extreme_rows(values: Floats) -> tuple[Any, Any]:
    least = values.argmin()
    if not np.isnan(values[least]):
        return least, values.argmax()
    return (0, 0) if np.isnan(values).all() else (np.nanargmin(values), np.nanargmax(values))
