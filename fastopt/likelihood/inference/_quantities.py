"""Functions of the parameters, such as return levels, and their estimates with intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..._checks import as_floats, check_number, is_lazy
from ..._report import Tabular
from ..data._record import Record
from ..data._sample import Floats
from ..families._families import GPD
from ..search._solve import Solutions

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
    uses_rate: bool = False

    def se(self, record: Record, solutions: Solutions, rate: Any) -> Floats:
        """By the delta method, with the binomial error of the rate."""
        if self.position is not None:
            return solutions.se[:, self.position]
        se = solutions.delta_se(lambda values: self.of(values, rate), analytic=self.analytic)
        if record.threshold is None or not self.uses_rate:
            return se
        error = np.sqrt(rate * (1.0 - rate) / record.weight_present)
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
        # NumPy's numbers overflow to infinity, where Python's would raise an error.
        with np.errstate(all="ignore"):
            result = np.asarray(of(dict(zip(names, map(np.float64, values), strict=True))), float)
        if result.size != 1:
            raise ValueError(f"the function must return one number, not an array of shape {result.shape}")
        return float(result.item())

    def each(values: Any, rate: Any) -> Any:
        if np.ndim(values) == 1:
            return one(values)
        return np.array([math.nan if np.isnan(column).any() else one(column) for column in np.transpose(values)])

    return Quantity(getattr(of, "__name__", "function").strip("<>"), each, False)


def normal_quantile(level: float) -> float:
    return -NormalDist().inv_cdf(0.5 - 0.5 * check_number("level", level, above=0.0, below=1.0))


def _check_has_levels(record: Record, name: str, values: Floats, at: Mapping[str, Any] | None) -> None:
    family = record.problem.family
    if values.ndim > 1 or not 0 < values.size <= MAX_PERIODS:
        raise ValueError(f"{name} must be a number, or a list of up to {MAX_PERIODS:,}, but has shape {values.shape}")
    if family is GPD and record.obs_per_year is None:
        raise ValueError("a GPD return level needs obs_per_year: give it to fit()")
    if family.support.discrete or family.model:
        raise ValueError(f"return levels are for the built-in continuous families, not for {family.name!r}")
    if any(np.ndim(column) or not np.isfinite(column) for column in record.columns_at(at) if column is not None):
        raise ValueError("at must give one finite number for each covariate")


def read_periods(record: Record, period: Any, at: Mapping[str, Any] | None, above: float | None = None) -> Floats:
    periods = as_floats("period", period, copy=True)
    _check_has_levels(record, "period", periods, at)
    # A sample with no exceedance has no fit, and then every level is NaN.
    shortest = 1.0 / (record.per_year * (record.rate or 1.0)) if above is None or record.threshold is None else above
    if not np.all((periods > shortest) & (periods < np.inf)):
        between = "exceedances" if record.problem.family is GPD else "maxima"
        raise ValueError(f"period must be finite and above {shortest:g}, the mean time between {between}, not {period}")
    return periods


def level_formula(record: Record, period: float, columns: Any) -> Quantity:
    """The value exceeded once in ``period`` years on average."""
    family, draws = record.problem.family, period * record.per_year

    def of(values: Any, rate: Any) -> Any:
        excess = family.exceeded(1.0 / (draws * rate), record.family_values(columns, values))
        return record.sign * ((record.threshold or 0.0) + excess)

    probability = 1.0 / (draws * record.rate) if record.rate else math.nan
    return Quantity("level", of, family.upper_quantile is not None, None, probability, columns, True)


def return_levels(record: Record, period: Any, at: Mapping[str, Any] | None) -> tuple[Floats, list[Quantity]]:
    periods, columns = read_periods(record, period, at), record.columns_at(at)
    return periods, [level_formula(record, period, columns) for period in periods.flat]


def log_periods(record: Record, value: Any, at: Mapping[str, Any] | None) -> tuple[Floats, list[Quantity]]:
    """The values, and for each the logarithm of the mean years between its exceedances."""
    levels, columns = as_floats("value", value, copy=True), record.columns_at(at)
    _check_has_levels(record, "value", levels, at)
    excesses = record.sign * levels - (record.threshold or 0.0)
    if not np.all(np.isfinite(levels) & ((excesses >= 0.0) | (record.threshold is None))):
        raise ValueError(f"value must be finite, and beyond any threshold, not {value}")

    def quantity(excess: float) -> Quantity:
        def of(values: Any, rate: Any) -> Any:
            tail = record.problem.family.in_distribution("logsf", excess, record.family_values(columns, values))
            return -np.log(record.per_year * rate) - tail

        return Quantity("log period", of, False, uses_rate=True)

    return levels, [quantity(excess) for excess in excesses.flat]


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
    def of(cls, periods: Floats, intervals: Sequence[Interval]) -> ReturnLevel:
        rows = np.array(
            [(period, i.estimate, i.low, i.high, i.se) for period, i in zip(periods.flat, intervals, strict=True)]
        )
        period, estimate, low, high, se = rows.T if periods.ndim else rows[0].tolist()
        return cls(period, estimate, low, high, se, intervals[0].level, intervals[0].method)

    def _report(self) -> Any:
        columns = {"level": self.estimate, "se": self.se, "low": self.low, "high": self.high}
        title = f"Return levels with {100 * self.level:g}% {self.method} intervals"
        if is_lazy(self.estimate):
            return [f"{title}, not yet computed"], {"period": np.atleast_1d(self.period)}, []
        tables = {name: np.reshape(np.asarray(values), (np.size(self.period), -1)) for name, values in columns.items()}
        if (count := tables["level"].shape[1]) > 1:
            title += f": medians over {count:,} fits"
        medians = {name: np.ma.median(np.ma.array(rows, mask=np.isnan(rows)), axis=1) for name, rows in tables.items()}
        return [title], {"period": np.atleast_1d(self.period)} | {n: v.filled(np.nan) for n, v in medians.items()}, []

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each period, and of many fits for each of them in turn."""
        import pandas

        columns = {"level": self.estimate, "se": self.se, "low": self.low, "high": self.high}
        periods = np.repeat(self.period, np.size(self.estimate) // np.size(self.period))
        return pandas.DataFrame({"period": periods} | {name: np.ravel(values) for name, values in columns.items()})


@dataclass(frozen=True, eq=False, repr=False)
class ReturnPeriod(Tabular):
    """The mean years between exceedances of each ``value``, with intervals."""

    value: Any
    estimate: Any
    low: Any
    high: Any
    level: float
    method: str

    @classmethod
    def of(cls, values: Floats, logarithms: Sequence[Interval]) -> ReturnPeriod:
        with np.errstate(over="ignore"):
            rows = np.exp([(i.estimate, i.low, i.high) for i in logarithms])
        estimate, low, high = rows.T if values.ndim else rows[0].tolist()
        return cls(
            values if values.ndim else float(values), estimate, low, high, logarithms[0].level, logarithms[0].method
        )

    def _report(self) -> Any:
        columns = {"value": self.value, "period": self.estimate, "low": self.low, "high": self.high}
        title = f"Return periods with {100 * self.level:g}% {self.method} intervals"
        return [title], {name: np.atleast_1d(values) for name, values in columns.items()}, []
