"""The bootstrap of a fitted distribution."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._intervals import Interval, ReturnLevel, ReturnPeriod
from ..._kernels.likelihood import task
from ..._resampling.jackknife import Deletions, Jackknife
from ..._resampling.replicates import CHUNK, Replicates
from ..._resampling.scheme import Scheme
from ..._resampling.statistic import Statistic
from ..._run.backend import Backend
from ..._run.job import Job, Worker
from ..._run.seeds import philox_key
from ..data._record import Record
from ..data._sample import Floats, Samples, column_of, spoil_one_sided
from ..families._process import EXPOSURE
from ..inference._quantities import Quantity, log_periods, return_levels
from ..search._solve import Solutions, Solver, condition, from_user
from ._counts import weights_of
from ._designs import Simulation, source_of
from ._replicates import draw_samples, fit_from, sized, sized_for_draws, takes_parent
from ._twins import Twins


class InKernel(NamedTuple):
    """Samples that the kernel simulates for itself, with this key for its random numbers."""

    tasks: range
    key: tuple[np.uint64, np.uint64]


class Drawn(NamedTuple):
    """Samples as arrays. Those of a jackknife differ so little from the data that their fits need a ``polish``."""

    samples: Samples
    polish: int = 0


class FitScheme(Scheme[InKernel | Drawn]):
    """Simulates from a fit or resamples its rows. The one nuisance estimate is the rate of exceedances."""

    def __init__(self, record: Record, solution: Solutions, kind: str) -> None:
        problem, estimates = record.problem, solution.estimates
        self.record, self.solution, self.kind, self.names = record, solution, kind, problem.names
        self.origin, self.is_ordered = np.append(estimates, record.rate), problem.family.whole_sample
        self.held, self.unidentified = problem.held, solution.unidentified[0]
        # The rows of a point process include stretches of exposure, which are not observations.
        self.observed = record.columns[EXPOSURE] == 0.0 if problem.structure.process else slice(None)
        self.counts = weights_of(problem, record.columns)[self.observed]
        self.twins = Twins.of(record, solution)
        self.source = source_of(record, None if kind == "resample" else estimates[0])
        self.design = None
        if isinstance(self.source, Simulation) and problem.simulates_itself:
            self.design = condition(problem, Samples.of_equal_size(self.source.columns))
            self.guess = from_user(problem, self.design.maps, estimates)
            problem.simulating_functions  # noqa: B018  They are compiled here, before any thread needs them.

    def draw(self, seed: int, tasks: range) -> InKernel | Drawn:
        if self.design is not None:
            return InKernel(tasks, philox_key(seed))
        return Drawn(draw_samples(self.source, seed, tasks)[0])

    def reweigh(self, counts: Floats) -> Drawn:
        problem, columns = self.record.problem, self.record.columns
        weights = np.tile(weights_of(problem, columns), (len(counts), 1))
        weights[:, self.observed] = counts
        is_kept = weights > 0.0
        chosen = columns.take(is_kept.nonzero()[1], axis=1)
        if problem.structure.weighted:
            column_of(problem, chosen, "weights")[:] = weights[is_kept]
        return Drawn(spoil_one_sided(problem, Samples(chosen, np.r_[0, is_kept.sum(axis=1).cumsum()])), polish=1)

    def refit(self, samples: InKernel | Drawn, worker: Worker, with_errors: bool) -> Solutions:
        problem = self.record.problem
        solver = Solver(problem, *worker)
        if isinstance(samples, Drawn):
            found = fit_from(
                solver, samples.samples, self.origin[None, :-1], in_full=with_errors, polish=samples.polish
            )
            return self.twins.relabel(solver, samples.samples, found)
        assert self.design is not None
        settings = problem.settings(task.SIMULATE | task.USE_GUESS * takes_parent(problem))
        return solver(self.design, settings, self.guess, in_full=with_errors, simulated=samples.tasks, key=samples.key)

    def original(self) -> Solutions:
        return self.solution

    def sized(self, job: Job, backend: Backend, is_drawn: bool) -> Job:
        problems = [self.record.problem]
        if is_drawn and self.design is None:
            return sized_for_draws(job, problems, backend, self.source)
        return sized(job, problems, backend, self.source.n if is_drawn else self.record.n)

    def with_nuisance(self, parameters: Floats, seed: int, tasks: range) -> Floats:
        """Each replicate has its own binomial rate, from one generator for each fixed chunk of replicates."""
        record = self.record
        if record.rate == 1.0:
            return np.vstack([parameters, np.ones(len(tasks))])
        first, size = tasks.start - tasks.start % CHUNK, max(round(record.weight_present), 1)
        counts = [
            np.random.default_rng([seed, 1, start]).binomial(size, record.rate, min(CHUNK, tasks.stop - start))
            for start in range(first, tasks.stop, CHUNK)
        ]
        # A record with no exceedance would have had no fit.
        return np.vstack([parameters, np.maximum(np.concatenate(counts)[tasks.start - first :], 1) / size])

    def jackknife(self, deletions: Deletions, parameters: Floats) -> Jackknife:
        """With a threshold, leaving out any value changes the rate, though only an exceedance changes the fit."""
        removed, counts, record = deletions.removed, deletions.counts, self.record
        if record.rate == 1.0:
            return Jackknife(np.vstack([parameters, np.ones(deletions.size)]), removed, counts)
        above, total = record.total_weight, record.weight_present
        # Two further deletions need no fit. One is a value below the threshold. The other stands for the exceedances
        # that a grouped jackknife does not count, since each group changes the rate here as one exceedance would.
        unit = float(removed.mean())
        removed, counts = np.r_[removed, unit, unit], np.r_[counts, total - above, max(above - counts.sum(), 0.0)]
        rates = (above - np.r_[deletions.removed, 0.0, unit]) / (total - removed)
        parameters = np.hstack([parameters, np.tile(self.origin[:-1, None], 2)])
        return Jackknife(np.vstack([parameters, rates]), removed, counts)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Replicates):
    """The replicates of a fitted distribution, which ``Fit.bootstrap`` returns.

    Attributes
    ----------
    params, se : dict
        Each parameter's estimates, which are NaN where a replicate failed, and their standard deviation.
    status, success, counts, n_failed, kind, seed
        How the replicates ended, and what repeats them.

    Examples
    --------
    >>> from fastopt import fit
    >>> fit("gumbel", [31.0, 45.0, 38.0, 62.0]).bootstrap(500, seed=1).params["loc"].shape
    (500,)
    """

    _scheme: FitScheme

    def return_level(
        self, period: ArrayLike, *, level: float = 0.95, method: str = "percentile", at: Mapping[str, Any] | None = None
    ) -> ReturnLevel:
        """The level that is exceeded once in ``period`` years on average.

        With a threshold, each replicate has its own binomial rate of exceedances.

        Parameters
        ----------
        period : float or array-like
            In years.
        level : float
            The confidence.
        method : str
            ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"``.
        at : mapping, optional
            The value of each covariate.

        Returns
        -------
        ReturnLevel
            ``estimate``, ``low``, ``high`` and ``se``: numbers for one period, and arrays for several.

        Examples
        --------
        >>> from fastopt import fit
        >>> round(fit("gumbel", [31.0, 45.0, 38.0, 62.0]).bootstrap(500, seed=1).return_level(10).estimate, 1)
        58.6
        """
        periods, quantities = return_levels(self._scheme.record, period, at)
        return ReturnLevel._shaped(self._of_quantities(quantities, level, method), periods.shape, periods)

    def return_period(
        self, value: ArrayLike, *, level: float = 0.95, method: str = "percentile", at: Mapping[str, Any] | None = None
    ) -> ReturnPeriod:
        """The mean years between exceedances of ``value``. Every method works on the period's logarithm.

        Parameters
        ----------
        value : float or array-like
            In the units of the data.
        level : float
            The confidence.
        method : str
            ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"``.
        at : mapping, optional
            The value of each covariate.

        Returns
        -------
        ReturnPeriod
            ``estimate``, ``low`` and ``high``: numbers for one value, and arrays for several.

        Examples
        --------
        >>> from fastopt import fit
        >>> round(fit("gumbel", [31.0, 45.0, 38.0, 62.0]).bootstrap(500, seed=1).return_period(58.6).estimate)
        10
        """
        values, quantities = log_periods(self._scheme.record, value, at)
        return ReturnPeriod._of_logarithms(self._of_quantities(quantities, level, method), values)

    def _of_quantities(self, quantities: Sequence[Quantity], level: float, method: str) -> Interval:
        step = max(CHUNK // len(self), 1)  # With few replicates, it is quicker to take several quantities together.
        groups = itertools.batched(quantities, step, strict=False)
        return self._intervals([_statistic(self._scheme.record, group) for group in groups], level, method)


def _statistic(record: Record, quantities: Sequence[Quantity]) -> Statistic:
    """The quantities as a function of points whose last coordinate is the rate."""
    has_rate, size = record.rate != 1.0, record.problem.size

    def of(points: Floats) -> Floats:
        return np.array([quantity.of(points[:size], points[-1] if has_rate else 1.0) for quantity in quantities])

    def se(refits: Any, points: Floats) -> Floats:
        return np.array([quantity.se(record, refits, points[-1] if has_rate else 1.0) for quantity in quantities])

    return Statistic(quantities[0].name, of, se, len(quantities), uses_nuisance=has_rate)
