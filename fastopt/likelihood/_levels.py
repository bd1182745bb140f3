"""Return levels: the value exceeded once in a given number of years, on average."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats
from .._report import table
from ._families import GPD, Family
from ._sample import Record

MAX_PERIODS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class ReturnLevel:
    """Estimates with their intervals: numbers for one period, and arrays for several."""

    period: Any
    estimate: Any
    low: Any
    high: Any
    se: Any
    level: float
    method: str

    def __repr__(self) -> str:
        rows = np.column_stack([self.period, self.estimate, self.se, self.low, self.high]).tolist()
        header = "period", "level", "se", "low", "high"
        return f"Return levels with {100 * self.level:g}% {self.method} intervals\n{table(header, rows)}"


def check_periods(family: Family, record: Record, period: Any) -> NDArray[np.float64]:
    periods = as_floats("period", period, copy=True)
    if periods.ndim > 1 or not 0 < periods.size <= MAX_PERIODS:
        raise ValueError(f"period must be a number, or a list of up to {MAX_PERIODS:,}, but has shape {periods.shape}")
    if family is GPD and record.obs_per_year is None:
        raise ValueError("a GPD return level needs obs_per_year: give it to fit()")
    shortest = 1.0 / ((record.obs_per_year or 1.0) * record.rate)
    if not np.all((periods > shortest) & (periods < np.inf)):
        between = "exceedances" if family is GPD else "maxima"
        raise ValueError(f"period must be finite and above {shortest:g}, the mean time between {between}, not {period}")
    return periods


def level_at(family: Family, record: Record, period: float, parameters: Sequence[Any], rate: Any) -> Any:
    """The level for numbers or arrays of parameters and exceedance rates."""
    probability = 1.0 / (period * (record.obs_per_year or 1.0) * rate)
    with np.errstate(over="ignore"):
        return (record.threshold or 0.0) + family.upper_quantile(probability, *parameters)


def tabulate(
    periods: NDArray[np.float64], row: Callable[[float], Sequence[float]], level: float, method: str
) -> ReturnLevel:
    """``row`` gives the estimate, low, high and standard error for one period."""
    rows = np.array([(period, *row(period)) for period in periods.flat])
    period, estimate, low, high, se = rows.T if periods.ndim else rows[0].tolist()
    return ReturnLevel(period, estimate, low, high, se, level, method)
