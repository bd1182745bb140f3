"""A fit to each of many samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import task
from .._kernels.status import CONVERGED, Status
from .._report import Tabular, count_statuses, describe_counts, frozen, succeeded, warn_of_failures
from .._run.blocks import check_progress, resolve_workers, run_interruptibly
from ._fit import guesses_from
from ._global import SEARCHES
from ._grids import Grid
from ._inputs import Inputs, Options, check_threshold, read_family, read_inputs
from ._problem import Problem
from ._replicates import Run, has_one_optimum, in_blocks
from ._sample import Floats, Samples, assemble
from ._solve import Solutions, Solver, condition

_FEW_SAMPLES = 200  # So few that each can have the full search.
_PILOT_SIZES = 8, 64


@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Tabular):
    """Arrays with an entry for each sample, labelled if the data were. A failed fit has NaN estimates."""

    family: str
    params: dict[str, Any]
    se: dict[str, Any]
    loglik: Any
    status: Any
    n: Any
    _free: int
    _total_weight: Any

    @property
    def success(self) -> Any:
        return succeeded(self.status)

    @property
    def counts(self) -> dict[Status, int]:
        return count_statuses(np.asarray(self.status))

    @property
    def aic(self) -> Any:
        return 2.0 * (self._free - self.loglik)

    @property
    def bic(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._free * np.log(self._total_weight) - 2.0 * self.loglik

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each sample."""
        import pandas

        columns = {**self.params, **{f"se.{name}": values for name, values in self.se.items()}}
        columns |= {"loglik": self.loglik, "n": self.n, "status": self.status}
        index = None
        if self.n.ndim and hasattr(self.n, "dims"):
            index = self.n.to_series().index
        elif self.n.ndim > 1:
            index = pandas.MultiIndex.from_product([range(size) for size in self.n.shape])
        return pandas.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index=index)

    def _report(self) -> Any:
        kept = np.asarray(self.success)
        levels: Any = [
            np.quantile(np.asarray(v)[kept], [0.05, 0.5, 0.95], method="nearest") if kept.any() else [np.nan] * 3
            for v in self.params.values()
        ]
        columns = {"": list(self.params), **dict(zip(("5%", "median", "95%"), np.transpose(levels), strict=True))}
        return [f"{kept.size:,} {self.family} fits: {describe_counts(self.counts)}"], columns, []


def fit_many(
    family: Any,
    data: Any,
    *,
    axis: int | str = -1,
    threshold: Any = None,
    start: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> ManyFits:
    """Fit each sample along one ``axis`` of an array or xarray ``DataArray``, or each entry of a ragged list.

    The other options are those of ``fit``. What has a value for each observation is either 1-D, and shared by all
    samples, or has the form of ``data``; give several covariates as a mapping. ``threshold`` is one number, or one for
    each sample. A sample that cannot be used gets the status ``BAD_DATA``, and failures give one warning in all.
    """
    for unknown in options.keys() - Options._fields:
        raise TypeError(f"fit_many() got an unexpected keyword argument {unknown!r}")
    chosen = read_family(family)
    check_threshold(chosen, threshold)
    check_progress(progress)
    problem, inputs = read_inputs(chosen, data, Options(**options), many=True)
    if problem.method in SEARCHES:
        raise ValueError(
            f"method={problem.method!r} is for one sample, in fit. For more thorough batches, raise starts"
        )
    grid = Grid(*next(iter(inputs.observed.items())), axis)
    readers = [{name: grid.reader(name, value) for name, value in group.items()} for group in inputs]
    thresholds = None if threshold is None else grid.per_sample("threshold", threshold)
    count, run = len(grid.sizes), Run(len(grid.sizes), 0, resolve_workers(workers), progress)

    def samples_of(which: Any) -> Samples:
        values = Inputs(*({name: read(which) for name, read in group.items()} for group in readers))
        level = None if thresholds is None else thresholds[which].repeat(grid.sizes[which])
        return assemble(problem, values, grid.offsets(which), level, strict=False)

    search = _plan(problem, start, count, samples_of)
    estimates, errors = np.empty((2, problem.size, count))
    (loglik, total_weight), status, n = np.empty((2, count)), np.zeros(count, np.int8), np.zeros(count, np.int64)

    def job(tasks: range, solver: Solver) -> None:
        part = slice(tasks.start, tasks.stop)
        block = search(solver, samples_of(part))
        estimates[:, part], errors[:, part], status[part] = block.estimates.T, block.se.T, block.status
        loglik[part], n[part] = block.loglik, block.rows[:, task.COUNT]
        total_weight[part] = n[part] if block.weights is None else n[part] * block.weights

    in_blocks([problem], job, run, max(int(grid.sizes.mean()), 1), "fits")
    frozen(estimates, errors, loglik, status, n)
    warn_of_failures(status, "fits")
    params, se = (
        {name: grid.label(row, name) for name, row in zip(problem.names, rows, strict=True)}
        for rows in (estimates, errors)
    )
    labelled = grid.label(loglik, "loglik"), grid.label(status, "status"), grid.label(n, "n")
    return ManyFits(chosen.name, params, se, *labelled, problem.free, grid.label(total_weight, "weight"))


def _plan(
    problem: Problem, start: Any, count: int, samples_of: Callable[[Any], Samples]
) -> Callable[[Solver, Samples], Solutions]:
    """The full search for every sample, unless a pilot on a few shows that one good start is enough."""

    def search(solver: Solver, samples: Samples, options: int = 0, recipe: Any = None) -> Solutions:
        batch = condition(problem, samples)
        guess, table = guesses_from(problem, samples, batch, start), None
        if recipe is not None and not len(guess):
            guess, table = recipe
        settings = problem.settings(options | task.USE_GUESS * bool(len(guess)), polish=1)
        return solver(batch, settings, guess, table=table)

    if count <= _FEW_SAMPLES or problem.runs == 1 or problem.has_covariates or problem.starts is not None:
        return search
    if problem.is_extreme:
        return lambda solver, samples: search(solver, samples, task.SCREENED)
    chosen = samples_of(np.linspace(0, count - 1, np.clip(count // 1000, *_PILOT_SIZES)).astype(np.intp))
    pilot = run_interruptibly(lambda stop: search(Solver(problem, stop), chosen), brief=False)
    if not has_one_optimum(pilot):
        return search
    recipe = None if problem.family.start else _recipe(problem, pilot, chosen)
    return lambda solver, samples: search(solver, samples, task.QUICK, recipe)


def _recipe(problem: Problem, pilot: Solutions, samples: Samples) -> tuple[Floats, Floats] | None:
    """A start for each parameter in terms of a sample's mean and standard deviation, learnt from the pilot."""
    good = np.flatnonzero(pilot.status == CONVERGED)
    if not len(good):
        return None
    values = [samples.columns[0, samples.offsets[i] : samples.offsets[i + 1]] for i in good]
    mean, sd = np.array([(own.mean(), own.std()) for own in (own[~np.isnan(own)] for own in values)]).T
    estimates, se = pilot.estimates[good].T, pilot.se[good].T
    # A constant; a multiple of the deviation; a multiple of the mean; the mean and a multiple of the deviation.
    terms, bases = np.array([np.ones_like(sd), sd, mean, sd])[:, None], np.outer([0, 0, 0, 1], mean)[:, None]
    with np.errstate(all="ignore"):
        factors = np.median((estimates - bases) / terms, axis=2)
        misses = np.abs((estimates - bases - factors[..., None] * terms) / se).mean(axis=2)
    # So few samples can favour any form by chance, so one that follows the data must be clearly better.
    form = np.nan_to_num(misses + np.c_[[0.0, 0.7, 0.7, 0.4]], nan=np.inf).argmin(axis=0)
    factor, table = factors[form, np.arange(problem.size)], problem.table.copy()
    table[task.BY_MEAN], table[task.BY_SD] = factor * (form == 2) + (form == 3), factor * (form % 2)
    return (factor * (form == 0))[None], table
