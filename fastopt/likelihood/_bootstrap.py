"""The replicates of a parametric bootstrap, and percentile intervals from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import check_choice, check_number
from .._kernels.status import Status
from .._report import count_statuses, describe_counts, succeeded, table
from ._families import Family
from ._levels import ReturnLevel, check_periods, level_at, tabulate
from ._sample import Record

MAX_REPLICATES = 10**9
_CHUNK = 1 << 16  # Replicates handled at a time, which bounds the temporary arrays.


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """Arrays with an entry for each replicate. A failed one keeps its place, with NaN for its estimates."""

    _family: Family
    _record: Record
    _original: NDArray[np.float64]
    _estimates: NDArray[np.float64]
    status: NDArray[np.int8]
    seed: int

    @property
    def params(self) -> dict[str, NDArray[np.float64]]:
        return dict(zip(self._family.parameters, self._estimates, strict=True))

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
        """The standard deviation of each parameter over the replicates that succeeded."""
        return {name: _deviation(values[self.success]) for name, values in self.params.items()}

    def confint(self, level: float = 0.95, *, method: str = "percentile") -> dict[str, tuple[float, float]]:
        """Percentile intervals over the replicates that succeeded, as ``name -> (low, high)``."""
        level = _check_interval(level, method)
        return {name: _percentiles(values[self.success], level) for name, values in self.params.items()}

    def return_level(self, period: ArrayLike, *, level: float = 0.95, method: str = "percentile") -> ReturnLevel:
        """The fit's level for ``period`` years, with a percentile interval.

        With a threshold, each replicate has its own binomial exceedance rate.
        """
        level = _check_interval(level, method)
        periods = check_periods(self._family, self._record, period)

        def row(period: float) -> tuple[float, float, float, float]:
            levels = self._levels(period)
            estimate = level_at(self._family, self._record, period, self._original.tolist(), self._record.rate)
            return float(estimate), *_percentiles(levels, level), _deviation(levels)

        return tabulate(periods, row, level, "percentile")

    def __len__(self) -> int:
        return len(self.status)

    def __repr__(self) -> str:
        se, intervals = self.se, self.confint()
        rows = [(name, value, se[name], *intervals[name]) for name, value in zip(se, self._original, strict=True)]
        left_out = f"\n{self.n_failed:,} failed, and are not in these figures" if self.n_failed else ""
        return (
            f"{len(self):,} parametric replicates: {describe_counts(self.counts)}{left_out}\n"
            f"{table(('', 'estimate', 'se', '2.5%', '97.5%'), rows)}"
        )

    def _levels(self, period: float) -> NDArray[np.float64]:
        record, success = self._record, self.success
        rates = np.random.default_rng([self.seed, 1])
        levels, filled = np.empty(np.count_nonzero(success)), 0
        for first in range(0, len(self), _CHUNK):
            kept = success[first : first + _CHUNK]
            estimates = [row[first : first + _CHUNK][kept] for row in self._estimates]
            rate: Any = record.rate
            if rate < 1.0:
                # A record with no exceedance would have had no fit.
                rate = np.maximum(rates.binomial(record.n_total, rate, len(kept))[kept], 1) / record.n_total
            chunk = level_at(self._family, record, period, estimates, rate)
            levels[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        return levels


def _check_interval(level: float, method: str) -> float:
    check_choice("method", method, ("percentile",))
    return check_number("level", level, above=0.0, below=1.0)


def _percentiles(values: NDArray[np.float64], level: float) -> tuple[float, float]:
    """Reorders ``values``."""
    if not len(values):
        return np.nan, np.nan
    low, high = np.quantile(values, [0.5 - 0.5 * level, 0.5 + 0.5 * level], overwrite_input=True).tolist()
    return low, high


def _deviation(values: NDArray[np.float64]) -> float:
    """Overwrites ``values``."""
    if len(values) < 2:
        return np.nan
    with np.errstate(invalid="ignore"):  # A level can overflow when the shape is large.
        values -= values.mean()
        largest = max(values.max(), -values.min()) or 1.0
        values /= largest
        return float(largest * np.sqrt(np.square(values, out=values).sum() / (len(values) - 1)))
