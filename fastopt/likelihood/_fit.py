"""One maximum-likelihood fit."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_number
from .._kernels.core.status import BAD_DATA, CONVERGED, FLAT
from .._kernels.likelihood import task
from .._report import warn
from .._run.blocks import resolve_workers
from ._result import Fit
from .data._inputs import Options, check_threshold, read_family, read_inputs, read_tail
from .data._record import Record
from .data._sample import Samples, assemble, explain_bad_data, read_aligned, read_one
from .families._family import Family
from .search._global import SEARCHES, search_globally
from .search._problem import Problem
from .search._search import guesses_from, search
from .search._solve import condition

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
        Starting values to try as well as the automatic ones, or a function of the data columns that gives them; and
        how many starts to try in all. By default the search goes on for longer the more maxima it meets.
        ``starts=1`` is a local fit from ``start``.
    method
        ``"newton"``, the default, or ``"nelder-mead"``. ``"anneal"``, ``"genetic"``, ``"ant_colony"`` and
        ``"find_optima"`` add a global search. Every end point is checked with derivatives.
    workers
        Threads for a long sample; by default, every CPU that the process may use.

    Returns
    -------
    Fit
        The best regular maximum found, with its ``status``, and its own copy of the data.

    Warns
    -----
    ConvergenceWarning
        Unless the result's ``success`` is true.

    Examples
    --------
    >>> fit("poisson", [2, 0, 3, 7]).params
    {'mean': 3.0}
    """
    chosen = read_family(family)
    check_threshold(chosen, threshold, obs_per_year)
    obs_per_year = None if obs_per_year is None else check_number("obs_per_year", obs_per_year, above=0.0)
    is_process = chosen.rate_above is not None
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
        and all(map(operator.is_, options, _NO_OPTIONS, strict=True))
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
    solution = search(problem, batch, guess, workers)
    if problem.method in SEARCHES:
        solution = search_globally(problem, batch, solution, workers)
    if (status := solution.status.item()) == BAD_DATA:
        explain_bad_data(problem, name, given, samples.columns, level, sign)

    is_whole = solution.rows[0, task.COUNT] == samples.columns.shape[1]
    columns = samples.columns.copy() if is_whole else samples.columns.compress(~np.isnan(samples.columns[0]), axis=1)
    present = columns.shape[1] if present is None else present
    counts = present, len(given) - present, weight_present or present
    result = Fit(Record(problem, columns, *counts, level, obs_per_year, sign), solution)
    if not CONVERGED <= status <= FLAT:
        warn(f"{result.status}: {result.message}")
    return result


@functools.cache
def plain_problem(family: Family) -> Problem:
    return read_inputs(family, None, _NO_OPTIONS)[0]
