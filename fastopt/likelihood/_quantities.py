"""Functions of the parameters, such as return levels, and their estimates with intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._checks import as_floats
from .._report import Tabular
from ._families import GPD
from ._record import Record
from ._sample import Floats
from ._solve import Solutions

MAX_PERIODS = 10_000


class Quantity(NamedTuple):
    """``of(coefficients, rate)`` takes rows of arrays, and the share of values above the threshold.

    It is a coefficient if it has a ``position``, and an upper quantile at some ``columns`` if it has a ``probability``.
    """

    name: str
    of: Callable[[Any, Any], Any]
    analytic: bool
    position: int | None = None
    probability: float | None = None
    columns: Any = None

    def se(self, record: Record, solutions: Solutions, rate: Any) -> Floats:
        """By the delta method, with the binomial error of the rate."""
        if self.position is not None:
            return solutions.se[:, self.position]
        se = solutions.delta_se(lambda values: self.of(values, rate), analytic=self.analytic)
        if record.threshold is None or self.probability is None:
            return se
        error = np.sqrt(rate * (1.0 - rate) / record.n_total)
        return np.hypot(se, self.of(solutions.estimates.T, rate + 1e-10j * error).imag * 1e10)


def read_quantity(record: Record, of: Any) -> Quantity:
    """A coefficient by name, or the user's function of the mapping from names to values."""
    names = record.problem.names
    if isinstance(of, str) and of in names:
        position = names.index(of)
        return Quantity(of, lambda values, rate: values[position], True, position)
    if not callable(of):
        raise ValueError(f"{of!r} is neither a function of the parameters nor one of {', '.join(names)}")

    def one(values: Any) -> float:
        result = np.asarray(of(dict(zip(names, map(float, values), strict=True))), float)
        if result.size != 1:
            raise ValueError(f"the function must return one number, not an array of shape {result.shape}")
        return float(result.item())

    def each(values: Any, rate: Any) -> Any:
        if np.ndim(values) == 1:
            return one(values)
        return np.array([math.nan if np.isnan(column).any() else one(column) for column in np.transpose(values)])

    return Quantity(getattr(of, "__name__", "function").strip("<>"), each, False)


def return_levels(record: Record, period: Any, at: Mapping[str, Any] | None) -> tuple[Floats, list[Quantity]]:
    """The periods, and for each the value exceeded once in that many years on average."""
    family, periods = record.problem.family, as_floats("period", period, copy=True)
    if periods.ndim > 1 or not 0 < periods.size <= MAX_PERIODS:
        raise ValueError(f"period must be a number, or a list of up to {MAX_PERIODS:,}, but has shape {periods.shape}")
    if family is GPD and record.obs_per_year is None:
        raise ValueError("a GPD return level needs obs_per_year: give it to fit()")
    if family.support.discrete or family.model:
        raise ValueError(f"return levels are for the built-in continuous families, not for {family.name!r}")
    per_year, columns = record.obs_per_year or 1.0, record.columns_at(at)
    if any(np.ndim(column) for column in columns):
        raise ValueError("at must give one number for each covariate")
    shortest = 1.0 / (per_year * record.rate)
    if not np.all((periods > shortest) & (periods < np.inf)):
        between = "exceedances" if family is GPD else "maxima"
        raise ValueError(f"period must be finite and above {shortest:g}, the mean time between {between}, not {period}")

    def level(period: float) -> Quantity:
        def of(values: Any, rate: Any) -> Any:
            excess = family.exceeded(1.0 / (period * per_year * rate), record.family_values(columns, values))
            return (record.threshold or 0.0) + excess

        return Quantity("level", of, family.upper_quantile is not None, None, shortest / period, columns)

    return periods, [level(period) for period in periods.flat]


@dataclass(frozen=True, eq=False, repr=False)
class Interval(Tabular):
    """An estimate with its interval and standard error."""

    estimate: float
    low: float
    high: float
    se: float
    level: float
    method: str

    def _report(self) -> Any:
        columns = {name: [getattr(self, name)] for name in ("estimate", "se", "low", "high")}
        return [f"Estimate with a {100 * self.level:g}% {self.method} interval"], columns, []


@dataclass(frozen=True, eq=False, repr=False)
class ReturnLevel(Tabular):
    """Estimates with their intervals: numbers for one period, and arrays for several."""

    period: Any
    estimate: Any
    low: Any
    high: Any
    se: Any
    level: float
    method: str

    @classmethod
    def of(cls, periods: Floats, intervals: Sequence[Interval]) -> "ReturnLevel":
        rows = np.array(
            [(period, i.estimate, i.low, i.high, i.se) for period, i in zip(periods.flat, intervals, strict=True)]
        )
        period, estimate, low, high, se = rows.T if periods.ndim else rows[0].tolist()
        return cls(period, estimate, low, high, se, intervals[0].level, intervals[0].method)

    def _report(self) -> Any:
        columns = {"period": self.period, "level": self.estimate, "se": self.se, "low": self.low, "high": self.high}
        title = f"Return levels with {100 * self.level:g}% {self.method} intervals"
        return [title], {name: np.atleast_1d(values) for name, values in columns.items()}, []
