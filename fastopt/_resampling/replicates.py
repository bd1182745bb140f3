"""The bootstrap: its replicates, and the four kinds of interval from them.

The intervals are those of Davison and Hinkley (1997), Bootstrap Methods and their Application, sections 5.2 and 5.3.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._checks import check_choice, check_number
from .._intervals import Interval
from .._kernels.core.status import Status
from .._report import Tabular, count_statuses, describe_counts, frozen, succeeded, warn, warn_of_failures
from .._run.backend import Backend
from .._run.blocks import resolve_workers
from .._run.job import Block, Job, Worker, write_into
from .jackknife import Deletions, Jackknife
from .scheme import Floats, Refits, Scheme
from .statistic import NameOrFunction, Statistic, parameters, read_statistic
from .summaries import Spread, Tails

METHODS = "percentile", "basic", "studentised", "studentized", "bca"
CHUNK = 1 << 16  # The most replicates that are handled at a time, which bounds the temporary arrays.
CHUNK_VALUES = 1 << 20  # The same for replicates times quantities.
_ENOUGH_PIVOTS = 0.99  # With a smaller share, the missing ones could be much of a 2.5% tail.
_normal_cdf, _normal_quantile = (np.vectorize(f, otypes=[float]) for f in (NormalDist().cdf, NormalDist().inv_cdf))


@dataclass(frozen=True, eq=False, repr=False)
class Replicates(Tabular):
    """Arrays with an entry for each replicate. A failed one keeps its place, with NaN for its estimates."""

    _scheme: Scheme[Any]
    _estimates: Floats  # A row for each parameter.
    status: NDArray[np.int8]
    seed: int
    _threads: Backend  # For the further fits that an interval needs, since an executor may be gone by then.

    @classmethod
    def _run(cls, scheme: Scheme[Any], count: int, seed: int, backend: Backend) -> Self:
        """Draw and refit ``count`` samples. Warns of failures."""
        estimates, status = np.empty((len(scheme.names), count)), np.zeros(count, np.int8)

        def block(tasks: range, _: None, worker: Worker) -> Block:
            refits = scheme.refit(scheme.draw(seed, tasks), worker, False)
            return *_columns(refits), refits.status

        job = Job(count, "replicates", block, write_into(*estimates, status), names=(*scheme.names, "status"))
        backend.run(scheme.sized(job, backend, is_drawn=True))
        frozen(estimates, status)
        warn_of_failures(status, "replicates")
        threads = Backend(backend.workers if backend.is_local else resolve_workers(None))
        return cls(scheme, estimates, status, seed, threads)

    @property
    def kind(self) -> str:
        """How the samples were drawn."""
        return self._scheme.kind

    @property
    def params(self) -> dict[str, Floats]:
        return dict(zip(self._scheme.names, self._estimates, strict=True))

    @property
    def success(self) -> NDArray[np.bool_]:
        return succeeded(self.status)

    @property
    def counts(self) -> dict[Status, int]:
        """How many replicates ended in each way."""
        return count_statuses(self.status)

    @property
    def n_failed(self) -> int:
        return len(self) - int(np.count_nonzero(self.success))

    @property
    def se(self) -> dict[str, float]:
        """The standard deviation of each identified parameter over the replicates that succeeded."""
        spread = Spread(len(self._estimates))
        for values in self._values(self._parameters):
            spread.add(values)
        errors = np.where(self._scheme.unidentified, np.nan, spread.deviation)
        return dict(zip(self._scheme.names, errors.tolist(), strict=True))

    def confint(self, level: float = 0.95, *, method: str = "percentile") -> dict[str, tuple[float, float]]:
        """An interval for each parameter.

        Parameters
        ----------
        level : float
            The confidence.
        method : str
            ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"``. A studentised interval fits the replicates
            again for their standard errors, and BCa fits a jackknife.

        Returns
        -------
        dict
            ``name -> (low, high)``.

        Examples
        --------
        >>> from fastopt import fit
        >>> low, high = fit("exponential", [1.0, 2.0, 6.0]).bootstrap(500, seed=1).confint(method="bca")["scale"]
        >>> low < 3.0 < high
        True
        """
        return self._intervals([self._parameters], level, method)._by_name(self._scheme.names)

    def interval(self, of: NameOrFunction, *, level: float = 0.95, method: str = "percentile") -> Interval:
        """The interval for a parameter, or for a function of the parameters.

        Parameters
        ----------
        of : str or callable
            A name, or a function that takes the mapping from names to values and returns a number.
        level : float
            The confidence.
        method : str
            ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"``. A studentised interval needs a smooth
            function, whose standard errors come from the delta method.

        Returns
        -------
        Interval
            ``estimate``, ``low`` and ``high``, and as ``se`` the standard deviation over the replicates.

        Examples
        --------
        >>> from fastopt import fit
        >>> replicates = fit("exponential", [1.0, 2.0, 6.0]).bootstrap(500, seed=1)
        >>> round(replicates.interval(lambda p: 1 / p["scale"]).estimate, 3)
        0.333
        """
        return Interval._shaped(self._intervals([read_statistic(self._scheme.names, of)], level, method), ())

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each replicate."""
        import pandas

        return pandas.DataFrame({**self.params, "status": self.status})

    def __len__(self) -> int:
        return len(self.status)

    def _report(self) -> Any:
        found = self._intervals([self._parameters], 0.95, "percentile")
        columns = {"estimate": found.estimate, "se": found.se, "2.5%": found.low, "97.5%": found.high}
        kind = "resampled" if self.kind == "resample" else self.kind
        lines = [f"{len(self):,} {kind} replicates: {describe_counts(self.counts)}"]
        if self.n_failed:
            lines.append(f"{self.n_failed:,} failed, and are not in these figures")
        return lines, {"": self._scheme.names} | columns, []

    @property
    def _parameters(self) -> Statistic:
        return parameters("a parameter", slice(0, len(self._estimates)))

    def _values(self, statistic: Statistic) -> Iterator[Floats]:
        """Blocks of the statistic's values, at the replicates that succeeded."""
        step = min(max(CHUNK_VALUES // max(statistic.size, 1), 1), CHUNK)
        for first in range(0, len(self), step):
            points, kept = self._estimates[:, first : first + step], succeeded(self.status[first : first + step])
            if statistic.uses_nuisance:
                points = self._scheme.with_nuisance(points, self.seed, range(first, first + len(kept)))
            if kept.any():
                yield statistic.of(points if kept.all() else points.compress(kept, axis=1))

    def _intervals(self, statistics: Sequence[Statistic], level: float, method: str) -> Interval:
        """Flat arrays, with the quantities of each statistic in turn."""
        method, level = check_choice("method", method, METHODS), check_number("level", level, above=0.0, below=1.0)
        tails, scheme = np.array([[0.5 - 0.5 * level], [0.5 + 0.5 * level]]), self._scheme
        estimates = [statistic.of(scheme.origin[:, None])[:, 0] for statistic in statistics]
        studentised = self._studentised(statistics, estimates, tails) if method.startswith("student") else []
        figures = np.empty((4, sum(statistic.size for statistic in statistics)))
        first = 0
        for i, (statistic, estimate) in enumerate(zip(statistics, estimates, strict=True)):
            levels = self._bca_levels(statistic, estimate, tails) if method == "bca" else tails
            ends, se = self._percentiles(statistic, levels)
            if studentised:
                ends = studentised[i]
            elif method == "basic":
                with np.errstate(invalid="ignore", over="ignore"):
                    ends = 2.0 * estimate - ends[::-1]
            own = figures[:, first : first + statistic.size]
            own[0], own[1:3], own[3] = estimate, ends, se
            np.copyto(own[1:3], estimate, where=self._flags(statistic, scheme.held))
            # Where a replicate ends along a ridge is an accident of the search.
            np.copyto(own[1:], np.nan, where=self._flags(statistic, scheme.unidentified))
            first += statistic.size
        return Interval(figures[0], figures[1], figures[2], figures[3], level, method)

    def _flags(self, statistic: Statistic, of_parameters: NDArray[np.bool_] | bool) -> NDArray[np.bool_] | bool:
        """For each of the statistic's quantities, whether it is a parameter that has the flag."""
        if statistic.positions is None or isinstance(of_parameters, bool):
            return False
        return of_parameters[statistic.positions]

    def _percentiles(self, statistic: Statistic, levels: Floats) -> tuple[Floats, Floats]:
        """Two quantiles of each quantity, and its standard deviation. NaN at any replicate makes them NaN."""
        tails, spread = Tails(levels, statistic.size, len(self)), Spread(statistic.size)
        for values in self._values(statistic):
            tails.add(values)
            spread.add(values)
        return np.where(tails.counts < spread.count, np.nan, tails.quantiles()), spread.deviation

    def _studentised(self, statistics: Sequence[Statistic], estimates: Sequence[Floats], tails: Floats) -> list[Floats]:
        """The ends for each statistic. The replicates are fitted again, so that no covariance need be stored."""
        scheme, seed = self._scheme, self.seed
        pivots = [Tails(tails, statistic.size, len(self)) for statistic in statistics]

        def block(tasks: range, _: None, worker: Worker) -> Block:
            refits = scheme.refit(scheme.draw(seed, tasks), worker, True)
            points, found = scheme.with_nuisance(_columns(refits), seed, tasks), []
            for statistic, estimate in zip(statistics, estimates, strict=True):
                with np.errstate(all="ignore"):
                    errors = statistic.of(points) - estimate[:, None]
                    # A quantity that cannot vary, such as a curve at a point that it must pass through, has 0 / 0.
                    ratios = np.where(errors == 0.0, 0.0, errors / statistic.se(refits, points))
                found.append(ratios.compress(succeeded(refits.status), axis=1))
            return found

        def keep(tasks: range, found: Block) -> None:
            for own, ratios in zip(pivots, found, strict=True):
                own.add(ratios)

        job = Job(len(self), "replicates", block, keep)
        self._threads.run(scheme.sized(job, self._threads, is_drawn=True))
        original, count, ends = scheme.original(), len(self) - self.n_failed, []
        for statistic, estimate, own in zip(statistics, estimates, pivots, strict=True):
            with np.errstate(all="ignore"):
                ends.append(estimate - statistic.se(original, scheme.origin[:, None])[:, 0] * own.quantiles()[::-1])
            is_exempt = self._flags(statistic, scheme.held | scheme.unidentified) | np.isnan(estimate)
            is_short = own.counts < _ENOUGH_PIVOTS * count
            for i in np.flatnonzero((is_short | np.isnan(ends[-1]).any(axis=0)) & ~is_exempt)[:1]:
                name = statistic.name if statistic.positions is None else scheme.names[statistic.positions][i]
                lacking = f"{count - own.counts[i]:,} replicates lack" if is_short[i] else "the fit lacks"
                warn(f"{lacking} a standard error for {name}, which a studentised interval needs")
        return ends

    def _bca_levels(self, statistic: Statistic, estimate: Floats, tails: Floats) -> Floats:
        """The levels of Efron's (1987) bias-corrected and accelerated interval, for each quantity."""
        # Ties count as half, and so does the estimate itself, which keeps the share strictly between 0 and 1.
        halves_below, count = np.ones(statistic.size), 1
        for values in self._values(statistic):
            halves_below += (values < estimate[:, None]).sum(axis=1) + (values <= estimate[:, None]).sum(axis=1)
            count += values.shape[1]
        bias, jackknife = _normal_quantile(0.5 * halves_below / count), self._jackknife
        with np.errstate(all="ignore"):
            acceleration = jackknife.acceleration(estimate[:, None] - statistic.of(jackknife.points))
        shifted = bias + _normal_quantile(tails)
        # Beyond the pole of this formula, the level has reached 0 or 1.
        return _normal_cdf(bias + shifted / np.maximum(1.0 - acceleration * shifted, 1e-9))

    @cached_property
    def _jackknife(self) -> Jackknife:
        scheme = self._scheme
        deletions = Deletions(scheme.counts, scheme.is_ordered)
        estimates = np.empty((len(scheme.names), deletions.size))

        def block(tasks: range, _: None, worker: Worker) -> Block:
            samples = scheme.reweigh(np.array([deletions.kept(task) for task in tasks]))
            return list(_columns(scheme.refit(samples, worker, False)))

        job = Job(deletions.size, "fits", block, write_into(*estimates))
        self._threads.run(scheme.sized(job, self._threads, is_drawn=False))
        return scheme.jackknife(deletions, estimates)


def _columns(refits: Refits) -> Floats:
    """The estimates with a column for each fit, which is NaN if the fit failed."""
    columns = refits.estimates.T.copy()
    columns[:, ~succeeded(refits.status)] = np.nan
    return columns
