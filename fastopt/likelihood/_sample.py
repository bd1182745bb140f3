"""From the user's data to the observations that enter a likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_number
from ._families import GPD, Family

MAX_OBSERVATIONS = 10**9


@dataclass(frozen=True)
class Record:
    """Where the observations came from. ``n`` of the ``n_total`` values present enter the likelihood."""

    n: int
    n_total: int
    n_missing: int
    threshold: float | None
    obs_per_year: float | None

    @property
    def rate(self) -> float:
        """The share of values above the threshold."""
        return self.n / self.n_total


def read_sample(family: Family, data: Any, threshold: Any, obs_per_year: Any) -> tuple[NDArray[np.float64], Record]:
    if threshold is not None:
        if family is not GPD:
            raise ValueError(f"threshold applies to the 'gpd' family, not to {family.name!r}")
        threshold = check_number("threshold", threshold)
    if obs_per_year is not None:
        obs_per_year = check_number("obs_per_year", obs_per_year, above=0.0)
    if getattr(data, "size", 0) > MAX_OBSERVATIONS:
        raise ValueError(f"data has {data.size:,} values, and the limit is {MAX_OBSERVATIONS:,}")
    values = as_floats("data", data)
    if values.ndim != 1:
        raise ValueError(f"data must be 1-D, one sample, but is {values.ndim}-D with shape {values.shape}")
    given = len(values)
    if not given:
        raise ValueError("data is empty")
    if not np.isfinite(values).all():
        for position in np.flatnonzero(np.isinf(values))[:1]:
            raise ValueError(f"data must be finite, but data[{position}] is infinite; mark a missing value with NaN")
        values = values[~np.isnan(values)]
        if not len(values):
            raise ValueError(f"data is empty once its {given:,} missing values are left out")
    present, what = len(values), "values"
    if threshold is not None:
        if values.max() <= threshold:
            raise ValueError(f"threshold {threshold:g} is not below the largest value in the data, {values.max():g}")
        values, what = values[values > threshold] - threshold, "values above the threshold"

    needed = len(family.parameters) + 1
    if len(values) < needed:
        raise ValueError(f"data is too short: {family.name!r} needs at least {needed} {what}, and has {len(values)}")
    least, largest = float(values.min()), float(values.max())
    if family is GPD and least < 0.0:
        raise ValueError(f"data holds the negative value {least:g}: give a threshold, or give the excesses over one")
    if largest - least == np.inf:
        raise ValueError("data spans more than the largest floating-point number: rescale it")
    if largest - least <= 2.0 * np.spacing(abs(largest)):
        raise ValueError(f"data is constant (all {what} are equal), and {family.name!r} needs some spread")
    return values, Record(len(values), present, given - present, threshold, obs_per_year)
