"""A fit to each of many samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import task
from .._kernels.status import CONVERGED, Status
from .._report import Tabular, count_statuses, describe_counts, frozen, succeeded, warn_of_failures
from .._run.blocks import check_progress, resolve_workers, run_interruptibly
from ._cells import cell_levels
from ._fit import guesses_from
from ._global import SEARCHES
from ._inputs import Options, check_threshold, read_family, read_inputs, read_tail
from ._problem import Problem
from ._process import EXPOSURE
from ._quantities import ReturnLevel
from ._replicates import Run, has_one_optimum, in_blocks
from ._result import Fit
from ._sample import Floats, Samples
from ._solve import Solutions, Solver, condition
from ._source import Source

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
    _inference: Any  # A record that stands for all, each block's solutions, the thresholds and the counts present.
    _source: Source | None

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

    def return_level(
        self,
        period: ArrayLike,
        *,
        level: float = 0.95,
        method: str = "delta",
        at: Mapping[str, Any] | None = None,
        replicates: int = 1000,
        seed: Any = None,
        progress: bool | None = None,
    ) -> ReturnLevel:
        """As for one fit, with arrays over the samples, after an axis for the periods if there are several.

        ``"profile"`` and ``"bootstrap"`` intervals take milliseconds a sample, and read the data again.
        """
        return cell_levels(self, period, level, method, at, replicates, seed, progress)

    def fit_at(self, *index: int) -> Fit:
        """The whole fit of one sample, from the data as it was given."""
        return self._fit_of(int(np.arange(np.size(self.n)).reshape(np.shape(self.n))[index]))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}  # The data stays behind.

    def _fit_of(self, number: int) -> Fit:
        if self._source is None:
            raise ValueError("this needs the data, which a pickled result does not keep")
        start = np.array([np.asarray(values).flat[number] for values in self.params.values()])
        found, loglik = self._source.fit(number, start), np.asarray(self.loglik).flat[number]
        # A full search may beat the batch's, but then it has met that one's maximum as a rival.
        is_better = found.loglik > loglik and found._solution.rows[0, task.RIVALS]
        if np.isfinite(loglik) and not (abs(found.loglik - loglik) <= 1e-5 + 1e-10 * abs(loglik) or is_better):
            raise ValueError("the data has been changed since these fits, which hold no copy of it: fit again")
        return found

    def _labelled(self, table: Floats, periods: Floats) -> Any:
        values = table.reshape(periods.shape + np.shape(self.n))
        if not hasattr(self.n, "dims"):
            return values
        like = self.n.expand_dims(period=periods) if periods.ndim else self.n
        return like.copy(data=values).rename("level")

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
    obs_per_year: float | None = None,
    tail: str = "upper",
    start: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> ManyFits:
    """Fit each sample along one ``axis`` of an array or xarray ``DataArray``, or each entry of a ragged list.

    The other options are those of ``fit``. What has a value for each observation is either 1-D, and shared by all
    samples, or has the form of ``data``; give several covariates as a mapping. ``threshold`` is one number, or one for
    each sample, or for a point process one for each observation.

    A sample that cannot be used gets the status ``BAD_DATA``, and failures give one warning in all.
    """
    for unknown in options.keys() - Options._fields:
        raise TypeError(f"fit_many() got an unexpected keyword argument {unknown!r}")
    chosen = read_family(family)
    obs_per_year = check_threshold(chosen, threshold, obs_per_year)
    check_progress(progress)
    problem, inputs = read_inputs(chosen, data, Options(**options), many=True)
    if problem.method in SEARCHES:
        raise ValueError(
            f"method={problem.method!r} is for one sample, in fit. For more thorough batches, raise starts"
        )
    source = Source(problem, inputs, axis, threshold, obs_per_year, read_tail(tail, problem))
    grid, count = source.grid, len(source.grid.sizes)
    run, search = Run(count, 0, resolve_workers(workers), progress), _plan(problem, start, count, source)
    blocks: list[tuple[range, Solutions]] = []
    estimates, errors = np.empty((2, problem.size, count))
    (loglik, total_weight), status, n = np.empty((2, count)), np.zeros(count, np.int8), np.zeros(count, np.int64)
    totals = np.zeros(count if source.thresholds is not None else 0, np.int64)

    def job(tasks: range, solver: Solver) -> None:
        part = slice(tasks.start, tasks.stop)
        block = search(solver, part)
        estimates[:, part], errors[:, part], status[part] = block.estimates.T, block.se.T, block.status
        loglik[part], n[part] = block.loglik, block.rows[:, task.COUNT]
        if problem.structure.process:
            n[part] = (samples := source.samples(part)).totals(samples.columns[EXPOSURE] == 0.0)
        if chosen.model is None and not chosen.support.discrete:
            blocks.append((tasks, block))
        if source.thresholds is not None and not problem.structure.process:
            totals[part] = source.present(part)
        total_weight[part] = n[part] if block.weights is None else n[part] * block.weights

    in_blocks([problem], job, run, max(int(grid.sizes.mean()), 1), "fits")
    frozen(estimates, errors, loglik, status, n)
    warn_of_failures(status, "fits")
    params, se = (
        {name: grid.label(row, name) for name, row in zip(problem.names, rows, strict=True)}
        for rows in (estimates, errors)
    )
    labelled = grid.label(loglik, "loglik"), grid.label(status, "status"), grid.label(n, "n")
    inference = source.stand_in(), blocks, source.thresholds, totals if len(totals) else n
    return ManyFits(
        chosen.name, params, se, *labelled, problem.free, grid.label(total_weight, "weight"), inference, source
    )


def _plan(problem: Problem, start: Any, count: int, source: Source) -> Callable[[Solver, Any], Solutions]:
    """The full search for every sample, unless a pilot on a few shows that one good start is enough."""
    design = None if callable(start) or problem.family.model else source.shared_design()

    def search(solver: Solver, which: Any, options: int = 0, recipe: Any = None) -> Solutions:
        samples = source.samples(which) if design is None else source.bare_samples(which)
        batch = (
            condition(problem, samples)
            if design is None
            else design._replace(columns=samples.columns, offsets=samples.offsets)
        )
        guess, table = guesses_from(problem, samples, batch, start), None
        if recipe is not None and not len(guess):
            guess, table = recipe
        settings = problem.settings(options | task.USE_GUESS * bool(len(guess)), polish=1)
        return solver(batch, settings, guess, table=table)

    if count <= _FEW_SAMPLES or problem.runs == 1 or problem.starts is not None:
        return search
    if problem.has_tail_shape:
        return lambda solver, which: search(solver, which, task.SCREENED)
    if problem.has_covariates:
        return search
    chosen = np.linspace(0, count - 1, np.clip(count // 1000, *_PILOT_SIZES)).astype(np.intp)
    pilot = run_interruptibly(lambda stop: search(Solver(problem, stop), chosen), brief=False)
    if not has_one_optimum(pilot):
        return search
    recipe = None if problem.family.start else _recipe(problem, pilot, source.samples(chosen))
    return lambda solver, which: search(solver, which, task.QUICK, recipe)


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
