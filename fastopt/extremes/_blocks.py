"""Block maxima, with a rule for incomplete blocks, and the number of values in a year."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import check_choice, check_count, check_number
from .._inputs.dates import Dates
from .._inputs.labels import labels_of
from ..likelihood.data._inputs import read_tail
from ..likelihood.data._sample import Floats
from ._series import Series, for_each_pattern
from ._time_axis import TimeAxis

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SAME_RATE = 0.02  # Samples whose rates differ by less than this share have return levels that are all but equal.


def block_maxima(
    data: Any,
    block: int | str = "year",
    *,
    coverage: float = 0.9,
    first_month: int = 1,
    tail: str = "upper",
    axis: int | Hashable | None = None,
) -> Any:
    """The largest value of each block or, for the lower tail, the least.

    Parameters
    ----------
    data : array-like, Series, DataFrame or DataArray
        One series or many. Dates may be in any order, and NaN marks a missing value.
    block : "year", "quarter", "month" or int
        A block of the calendar, on the local clock, which needs dates; or a count of consecutive values.
    coverage : float
        A block whose values cover less than this share of its time gets NaN, which a fit leaves out, since its maximum
        would be too low. Weekends and the like do not count against a record that never has them, nor do the other
        seasons against a year of a seasonal record.
    first_month : int
        Where a year begins, such as 10 for a water year. It is named for the calendar year in which it ends.
    tail : "upper" or "lower"
        Whether to take maxima or minima.
    axis : int or str, optional
        Where time lies. By default it is a data frame's rows, a DataArray's dated dimension, or else the last axis.

    Returns
    -------
    ndarray, Series, DataFrame or DataArray
        Like ``data``, and lazy if that is, with blocks in the place of time. Years are labelled by their number, along
        ``"year"``; quarters and months by their first day; and counted blocks by their first date, if they have one.

    Examples
    --------
    >>> block_maxima([1, 5, 2, 3, 7], 2)
    array([ 5.,  3., nan])
    >>> days = pd.date_range("2001", "2003-06-30")
    >>> block_maxima(pd.Series(days.day_of_year, days)).to_dict()
    {2001: 365.0, 2002: 365.0, 2003: nan}
    """
    sign, series = read_tail(tail), Series(data, axis)
    if not 0.0 <= check_number("coverage", coverage) <= 1.0:
        raise ValueError(f"coverage must be from 0 to 1, not {coverage}")
    if isinstance(block, str):
        months = _MONTHS[check_choice("block", block, _MONTHS)]
        return _by_calendar(series, months, check_count("first_month", first_month, most=12), coverage, sign)
    return _by_count(series, check_count("block", block), coverage, sign)


def _by_count(series: Series, length: int, coverage: float, sign: float) -> Any:
    firsts, labels = np.arange(0, series.length, length), labels_of(series.given, series.axis)
    is_dated = labels is not None and series.time.dates is not None
    order = series.time.order if is_dated else slice(None)
    maxima = series.map(partial(_counted_maxima, order, firsts, coverage * length, sign), len(firsts))
    return series.by_block(maxima, labels[order][firsts] if labels is not None and is_dated else None)


def _counted_maxima(
    order: slice | NDArray[np.intp], firsts: NDArray[np.intp], needed: float, sign: float, values: Floats
) -> Floats:
    values = values[..., order]
    maxima, has_gaps = _extremes(values, firsts, sign)
    present = np.diff(firsts, append=values.shape[-1])
    if has_gaps:
        present = np.add.reduceat(~np.isnan(values), firsts, axis=-1, dtype=np.intp)
    return np.where(present >= needed - 1e-9, maxima, np.nan)


def _extremes(values: Floats, firsts: NDArray[np.intp], sign: float) -> tuple[Floats, bool]:
    """Those of the blocks that begin at the ``firsts``, and whether any value is missing."""
    # The functions that pass NaN on are the faster, and they show in the same pass whether there is any.
    extremes = (np.maximum if sign > 0.0 else np.minimum).reduceat(values, firsts, axis=-1)
    if not np.isnan(extremes).any():
        return extremes, False
    return (np.fmax if sign > 0.0 else np.fmin).reduceat(values, firsts, axis=-1), True


def _by_calendar(series: Series, months: int, first_month: int, coverage: float, sign: float) -> Any:
    time = series.time
    calendar = _dates(time, "a calendar block", "; give block as a count otherwise").calendar
    if calendar is None:
        raise TypeError("a calendar block needs dates, but data has time spans; give block as a count")
    import pandas

    first_months = np.arange((first_month - 1) % months, len(calendar.starts), months)
    first, last = calendar.starts[first_months].searchsorted(time.times[[0, -1]], "right")
    first_months = first_months[first - 1 : last + 1]
    if months == 12:
        labels = pandas.Index(calendar.first_year + (first_months[1:] - 1) // 12, name="year")
    else:
        labels = calendar.first_days(first_months[:-1])
    of_samples = partial(_dated_maxima, time, calendar.starts[first_months], months == 12, coverage, sign)
    return series.by_block(series.map(of_samples, len(labels)), labels)


def _dated_maxima(
    time: TimeAxis, edges: Floats, whole_years: bool, coverage: float, sign: float, values: Floats
) -> Floats:
    values, cuts = values[..., time.order], time.times.searchsorted(edges)
    has_rows = cuts[1:] > cuts[:-1]
    maxima = np.full((*values.shape[:-1], len(has_rows)), np.nan)
    maxima[..., has_rows], has_gaps = _extremes(values, cuts[:-1][has_rows], sign)
    present = ~np.isnan(values) if has_gaps else np.ones(values.shape[-1], bool)
    shares = for_each_pattern(lambda own: time.coverage(own).shares(edges, whole_years), present, len(has_rows))
    return np.where(shares >= coverage - 1e-9, maxima, np.nan)


def _dates(time: TimeAxis, purpose: str, advice: str = "") -> Dates:
    if time.dates is None:
        raise TypeError(f"{purpose} needs a pandas or xarray series with dates as its index{advice}")
    if len(time.instants) < 2:
        raise ValueError(f"{purpose} needs at least two different dates")
    return time.dates


def obs_per_year(data: Any, *, axis: int | Hashable | None = None) -> Any:
    """How many values make a year: those present, over the years that they cover. ``fit`` takes it by the same name.

    Missing values and absent dates are time that was not observed, and do not lower it. Weekends or seasons in which
    the record never has values do. For events, such as the peaks of storms, it is their number in an average year.
    Values count as events if they are irregular, or scattered among NaN that are over four times as many.

    Parameters
    ----------
    data : Series, DataFrame or DataArray
        One series or many, with dates. Lazy data are read, since their missing values matter.
    axis : int or str, optional
        Where time lies. By default it is a data frame's rows, or a DataArray's dated dimension.

    Returns
    -------
    float, Series or DataArray
        One number, unless the samples differ in it by over 2%. Then there is one for each.

    Examples
    --------
    >>> days = pd.date_range("2001", "2010-12-31")
    >>> daily = pd.Series(1.0, days)
    >>> obs_per_year(daily), obs_per_year(daily[days.month.isin([6, 7, 8])])
    (365.25, 92.0)
    """
    series = Series(data, axis)
    _dates(series.time, "obs_per_year")
    rates = np.asarray(series.map(partial(_yearly_counts, series.time), 1))[..., 0]
    known = rates[~np.isnan(rates)]
    if not known.size:
        raise ValueError("data has too few values to tell how many make a year")
    if known.max() <= (1.0 + _SAME_RATE) * known.min():
        return float(np.median(known))
    return series.by_sample(rates, "obs_per_year")


def _yearly_counts(time: TimeAxis, values: Floats) -> Floats:
    return for_each_pattern(time.per_year, ~np.isnan(values)[..., time.order], 1)
