"""Block maxima, with a rule for incomplete blocks."""

from typing import Any

import numpy as np

from .._checks import as_floats, check_choice, check_count, check_number
from ..likelihood._inputs import read_tail
from ._series import as_pandas, dates_of, yearly_count

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAYS_A_YEAR = 365.25


def block_maxima(
    data: Any,
    block: int | str = "year",
    *,
    coverage: float = 0.9,
    first_month: int = 1,
    tail: str = "upper",
    axis: int = -1,
) -> Any:
    """The largest value of each block or, for the ``"lower"`` tail, the least.

    A block with less than the share ``coverage`` of its values gets NaN, which a fit leaves out: its maximum would be
    too low. That includes a block that the record covers only in part.

    Parameters
    ----------
    block
        A count of values along ``axis``; or, for a pandas series or data frame with dates, ``"year"``, ``"quarter"``
        or ``"month"``. Years are labelled by their number, and the others by their first day.
    first_month
        Where a year begins, such as 10 for a water year. It is named for the calendar year in which it ends.
    """
    sign, data = read_tail(tail), as_pandas(data)
    if not 0.0 <= check_number("coverage", coverage) <= 1.0:
        raise ValueError(f"coverage must be from 0 to 1, not {coverage}")
    values = as_floats("data", data) if sign > 0.0 else -as_floats("data", data)
    if not values.ndim or not values.size:
        raise ValueError(f"data must be a series of values, but has shape {values.shape}")
    if isinstance(block, str):
        months = _MONTHS[check_choice("block", block, _MONTHS)]
        return _by_calendar(data, values, months, check_count("first_month", first_month, most=12), coverage, sign)
    length, values = check_count("block", block), np.moveaxis(values, 0 if hasattr(data, "iloc") else axis, 0)
    firsts = np.arange(0, len(values), length)
    maxima = _maxima(values, firsts, coverage * length) * sign
    return np.moveaxis(maxima, 0, 0 if hasattr(data, "iloc") else axis)


def _maxima(values: Any, firsts: Any, needed: Any) -> Any:
    maxima, present = np.maximum.reduceat(values, firsts), np.append(firsts[1:], len(values)) - firsts
    if np.isnan(maxima).any():
        maxima, present = np.fmax.reduceat(values, firsts), np.add.reduceat(~np.isnan(values), firsts, dtype=np.intp)
    return np.where(needed - 1e-9 <= present.T, maxima.T, np.nan).T


def _by_calendar(data: Any, values: Any, months: int, first_month: int, coverage: float, sign: float) -> Any:
    dates = dates_of(data)
    if dates is None:
        raise TypeError(
            "a calendar block needs a pandas series with dates as its index; give block as a count otherwise"
        )
    import pandas

    instants = dates.to_numpy()
    if not dates.is_monotonic_increasing:
        order = np.argsort(instants, kind="stable")
        instants, values = instants[order], values[order]
    first, last = (instants[[0, -1]].astype("M8[M]").astype(np.int64) - (first_month - 1)) // months
    edges = (np.arange(first, last + 2) * months + first_month - 1).astype("M8[M]")
    cuts = np.concatenate([[0], instants.searchsorted(edges[1:-1].astype(instants.dtype)), [len(instants)]])
    found, days = cuts[1:] > cuts[:-1], edges.astype("M8[D]").view(np.int64)
    expected = (days[1:] - days[:-1]) / _DAYS_A_YEAR * yearly_count(dates)
    maxima = np.full((len(expected), *values.shape[1:]), np.nan)
    maxima[found] = sign * _maxima(values, cuts[:-1][found], coverage * expected[found].round())
    years = (edges[1:] - np.timedelta64(1, "M")).astype("M8[Y]").astype(np.int64) + 1970
    index = pandas.Index(years, name="year") if months == 12 else pandas.DatetimeIndex(edges[:-1].astype("M8[s]"))
    return (
        pandas.DataFrame(maxima, index, data.columns)
        if values.ndim > 1
        else pandas.Series(maxima, index, name=data.name)
    )
