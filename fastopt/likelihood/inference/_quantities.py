"""Functions of the parameters, such as return levels, with their standard errors."""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..._checks import as_floats, check_number
from ..._resampling.statistic import read_function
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
    name, function = read_function(names, of)
    return Quantity(name, lambda values, rate: function(values), False)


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
