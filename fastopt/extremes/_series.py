"""A series as users hold it: an array at even steps, or a pandas or xarray series with dates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats
from ..likelihood._inputs import read_tail
from ..likelihood._sample import Floats, read_one

_YEAR = np.timedelta64(31_557_600, "s")  # 365.25 days.
_MICROSECOND = np.timedelta64(1, "us")


def as_pandas(data: Any) -> Any:
    return data.to_pandas() if hasattr(data, "dims") and data.ndim == 1 else data


def dates_of(data: Any) -> Any:
    """The index as dates on the local clock, or None."""
    index: Any = getattr(data, "index", None)
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    if not hasattr(index, "tz_localize") or not hasattr(index, "year"):
        return None
    if index.hasnans or index.has_duplicates:
        raise ValueError("the dates of data must all be present and differ")
    return index if index.tz is None else index.tz_localize(None)


def _gaps(dates: Any) -> Any:
    """Between distinct dates, as whole numbers of the unit that comes with them."""
    if len(dates) < 2:
        raise ValueError("data needs at least two dates")
    instants = dates.to_numpy()
    gaps = np.diff(instants.view(np.int64))
    if gaps.min() <= 0:
        gaps = np.diff(np.sort(instants.view(np.int64)))
        gaps = gaps[gaps > 0]
    return gaps, np.ones((), instants.dtype.str.replace("M", "m"))[()]


def sampling_step(dates: Any) -> Any:
    """The usual time between observations."""
    gaps, unit = _gaps(dates)
    return round(np.median(gaps) * (unit / _MICROSECOND)) * _MICROSECOND


def obs_per_year(data: Any) -> float:
    """How many values of a dated series make a year. Gaps of over a month, and NaN, count as time not observed."""
    dates = dates_of(as_pandas(data))
    if dates is None:
        raise TypeError("obs_per_year needs a series with dates as its index")
    return yearly_count(dates)


def yearly_count(dates: Any) -> float:
    gaps, unit = _gaps(dates)
    if (usual := gaps.min()) < gaps.max():
        # Weekends and months make steps uneven, and a rare gap is only missing data.
        longest = min(
            np.quantile(gaps, 0.95, method="lower"), max(1.5 * np.median(gaps), np.timedelta64(31, "D") / unit)
        )
        usual = gaps[gaps <= longest].mean()
    return float(_YEAR / unit / usual)


class Series(NamedTuple):
    """``values`` are negated for a lower tail. ``order`` sorts them in time, and ``steps`` then counts time."""

    given: Any
    values: Floats
    sign: float
    order: NDArray[np.intp]
    steps: Floats
    step: Any

    @classmethod
    def read(cls, data: Any, tail: str) -> Series:
        data, sign = as_pandas(data), read_tail(tail)
        values, dates = sign * read_one("data", data), dates_of(data)
        if np.isinf(values).any():
            raise ValueError(
                f"data must be finite, but data[{np.isinf(values).argmax()}] is not; mark a missing value with NaN"
            )
        if dates is None or len(dates) < 2:
            return cls(data, values, sign, np.arange(len(values)), np.arange(len(values), dtype=float), None)
        instants = data.index if getattr(data.index, "tz", None) is None else data.index.tz_convert(None)
        instants = (dates if hasattr(instants, "to_timestamp") else instants).to_numpy()
        order, step = np.argsort(instants.view(np.int64), kind="stable"), sampling_step(dates)
        gaps = np.maximum(np.round(np.diff(instants[order]) / step), 1.0)
        return cls(data, values, sign, order, np.r_[0.0, gaps.cumsum()], step)

    def levels(self, threshold: Any) -> Floats:
        """A threshold for each value, with the same sign."""
        levels = self.sign * as_floats("threshold", threshold)
        if levels.shape not in ((), self.values.shape):
            raise ValueError(f"threshold must be one number, or one for each of {len(self.values):,} values")
        if not np.all(np.isfinite(levels) | np.isnan(self.values)):
            raise ValueError("threshold must be finite wherever data is present")
        return np.broadcast_to(levels, self.values.shape)

    def above(self, threshold: Any) -> NDArray[np.intp]:
        """The places of the exceedances in time."""
        found = np.flatnonzero((self.values > self.levels(threshold))[self.order])
        if not len(found):
            raise ValueError(f"no value of data is {'above' if self.sign > 0 else 'below'} the threshold")
        return found

    def like_given(self, values: Floats, rows: Any = slice(None)) -> Any:
        """With the sign of the data, and its labels if it had any."""
        if not hasattr(self.given, "iloc"):
            return self.sign * values[rows]
        return type(self.given)(self.sign * values[rows], index=self.given.index[rows], name=self.given.name)
