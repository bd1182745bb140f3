"""The replicates of a bootstrap, and intervals from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._checks import check_choice, check_number
from ..._report import frozen, warn, warn_of_failures
from ..._resampling.replicates import ReplicateTable
from ..._run.backend import Backend
from ..._run.blocks import resolve_workers
from ..._run.job import Block, write_into
from ..data._record import Record
from ..data._sample import Floats
from ..inference._quantities import (
    Interval,
    Quantity,
    ReturnLevel,
    ReturnPeriod,
    log_periods,
    read_quantity,
    return_levels,
)
from ..search._solve import Solutions
from ._jackknife import Jackknife, run_jackknife
from ._replicates import Run, refit
from ._twins import Twins

METHODS = "percentile", "basic", "studentised", "studentized", "bca"
_CHUNK = 1 << 16  # Replicates handled at a time, which bounds the temporary arrays.


def run_bootstrap(record: Record, original: Solutions, kind: str, run: Run) -> Bootstrap:
    estimates, status = np.empty((record.problem.size, run.count)), np.zeros(run.count, np.int8)

    def digest(tasks: range, block: Solutions) -> Block:
        return *np.ascontiguousarray(block.estimates.T), block.status

    twins, keep = Twins.of(record, original), write_into(*estimates, status)
    refit(record, original.estimates[0], kind, run, digest, keep, twins.relabel, in_full=False)
    frozen(estimates, status)
    warn_of_failures(status, "replicates")
    here = Backend(run.backend.workers if run.backend.is_local else resolve_workers(None))
    return Bootstrap(record, original, run._replace(backend=here), twins, estimates, status, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(ReplicateTable):
    """Arrays with an entry for each replicate. A failed one keeps its place, with NaN for its estimates."""

    _record: Record
    _original: Solutions
    _run: Run
    _twins: Twins
    _estimates: Floats
    status: NDArray[np.int8]
    kind: str

    @property
    def seed(self) -> int:
        return self._run.seed

    @property
    def params(self) -> dict[str, Floats]:
        return dict(zip(self._record.problem.names, self._estimates, strict=True))

    @property
    def se(self) -> dict[str, float]:
        """The standard deviation of each identified parameter over the replicates that succeeded."""
        pairs = zip(self.params.items(), self._original.unidentified[0], strict=True)
        return {name: np.nan if unknown else _deviation(values[self.success]) for (name, values), unknown in pairs}

    def confint(self, level: float = 0.95, *, method: str = "percentile") -> dict[str, tuple[float, float]]:
        """``name -> (low, high)``, by the ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"`` method."""
        names = self._record.problem.names
        intervals = self._intervals([read_quantity(self._record, name) for name in names], level, method)
        return {name: (interval.low, interval.high) for name, interval in zip(names, intervals, strict=True)}

    def interval(self, of: Any, *, level: float = 0.95, method: str = "percentile") -> Interval:
        """The interval for a parameter's name, or for a function of the mapping from names to values."""
        return self._intervals([read_quantity(self._record, of)], level, method)[0]

    def return_level(
        self, period: ArrayLike, *, level: float = 0.95, method: str = "percentile", at: Mapping[str, Any] | None = None
    ) -> ReturnLevel:
        """The fit's level for ``period`` years. With a threshold, each replicate has its own binomial rate."""
        periods, quantities = return_levels(self._record, period, at)
        return ReturnLevel.of(periods, self._intervals(quantities, level, method))

    def return_period(
        self, value: ArrayLike, *, level: float = 0.95, method: str = "percentile", at: Mapping[str, Any] | None = None
    ) -> ReturnPeriod:
        """The inverse of ``return_level``. Every method works on the period's logarithm."""
        values, quantities = log_periods(self._record, value, at)
        return ReturnPeriod.of(values, self._intervals(quantities, level, method))

    def _report(self) -> Any:
        return self._report_beside(self._original.estimates[0])

    def _rates(self, tasks: range) -> Any:
        record = self._record
        if record.rate == 1.0:
            return 1.0
        first = tasks.start - tasks.start % _CHUNK
        size = max(round(record.weight_present), 1)
        counts = [
            np.random.default_rng([self.seed, 1, start]).binomial(size, record.rate, min(_CHUNK, tasks.stop - start))
            for start in range(first, tasks.stop, _CHUNK)
        ]
        # A record with no exceedance would have had no fit.
        return np.maximum(np.concatenate(counts)[tasks.start - first :], 1) / size

    def _values(self, quantity: Quantity) -> Floats:
        """Of the replicates that succeeded."""
        success = self.success
        values, filled = np.empty(np.count_nonzero(success)), 0
        for first in range(0, len(self), _CHUNK):
            kept = success[first : first + _CHUNK]
            rates = self._rates(range(first, first + len(kept))) if quantity.uses_rate else 1.0
            chunk = quantity.of(self._estimates[:, first : first + _CHUNK], rates)[kept]
            values[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        return values

    def _intervals(self, quantities: Sequence[Quantity], level: float, method: str) -> list[Interval]:
        method, level = check_choice("method", method, METHODS), check_number("level", level, above=0.0, below=1.0)
        record, tails = self._record, [0.5 - 0.5 * level, 0.5 + 0.5 * level]
        estimates = [float(quantity.of(self._original.estimates[0], record.rate)) for quantity in quantities]
        pivots = self._pivots(quantities, estimates) if method.startswith("student") else []
        intervals = []
        for i, (quantity, estimate) in enumerate(zip(quantities, estimates, strict=True)):
            values, j = self._values(quantity), quantity.position
            if j is not None and (record.problem.held[j] or self._original.unidentified[0, j]):
                # Where a replicate ends along a ridge is an accident of the search.
                ends = np.full(2, estimate if record.problem.held[j] else np.nan)
            elif method == "basic":
                ends = np.array([2.0 * estimate - end for end in _quantiles(values, tails)[::-1].tolist()])
            elif len(pivots):
                usable = pivots[i][~np.isnan(pivots[i])]
                ends = estimate - quantity.se(record, self._original, record.rate) * _quantiles(usable, tails)[::-1]
                if len(usable) < 0.99 * len(values) or np.isnan(ends).any():
                    warn(
                        f"the fit or {len(values) - len(usable):,} replicates lack a standard error for {quantity.name}"
                    )
            else:
                ends = _quantiles(
                    values, self._corrected(quantity, estimate, values, tails) if method == "bca" else tails
                )
            intervals.append(Interval(estimate, float(ends[0]), float(ends[1]), _deviation(values), level, method))
            del values  # Before the next are made, which halves the peak.
        return intervals

    def _pivots(self, quantities: Sequence[Quantity], estimates: Sequence[float]) -> Any:
        """Errors in units of their own standard errors. The replicates are fitted again, so that none is stored."""
        pivots = np.empty((len(quantities), len(self)))

        def digest(tasks: range, block: Solutions) -> Block:
            rates = self._rates(tasks)
            with np.errstate(all="ignore"):
                return [
                    (quantity.of(block.estimates.T, rates) - estimate) / quantity.se(self._record, block, rates)
                    for quantity, estimate in zip(quantities, estimates, strict=True)
                ]

        truth = self._original.estimates[0]
        refit(self._record, truth, self.kind, self._run, digest, write_into(*pivots), self._twins.relabel, in_full=True)
        return pivots

    def _corrected(self, quantity: Quantity, estimate: float, values: Floats, tails: list[float]) -> list[float]:
        """The levels of Efron's (1987) BCa interval, with the acceleration from the jackknife."""
        normal = NormalDist()
        share = (np.count_nonzero(values < estimate) + np.count_nonzero(values <= estimate) + 1.0) / (
            2 * len(values) + 2
        )
        changes = estimate - quantity.of(self._jackknife.estimates, self._record.rate)
        acceleration, bias = self._jackknife.acceleration(changes), normal.inv_cdf(share)
        shifted = [bias + normal.inv_cdf(tail) for tail in tails]
        return [normal.cdf(bias + z / max(1.0 - acceleration * z, 1e-9)) for z in shifted]

    @cached_property
    def _jackknife(self) -> Jackknife:
        return run_jackknife(self._record, self._original, self._run, self._twins)


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    """Reorders ``values``."""
    if not len(values):
        return np.full(2, np.nan)
    # Interpolation cannot reach an infinite estimate.
    method: Any = "linear" if np.isfinite([values.min(), values.max()]).all() else "nearest"
    return np.quantile(values, levels, overwrite_input=True, method=method)


def _deviation(values: Floats) -> float:
    """Overwrites ``values``."""
    if len(values) < 2:
        return np.nan
    with np.errstate(invalid="ignore"):  # A level can overflow when the shape is large.
        values -= values.mean()
        largest = max(values.max(), -values.min()) or 1.0
        values /= largest
        return float(largest * np.sqrt(np.square(values, out=values).sum() / (len(values) - 1)))
