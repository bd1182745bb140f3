"""Read an index of dates, of any kind that pandas and xarray hold, as seconds and a calendar."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .labels import is_pandas, is_xarray, labels_of

if TYPE_CHECKING:
    import pandas

DAY = 86_400.0
_YEAR = 365.25 * DAY
_MODEL_YEARS = {"360_day": 360 * DAY, "noleap": 365 * DAY, "all_leap": 366 * DAY}
_SECOND = np.timedelta64(1, "s")
_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")  # In any other order, text leaves the day and the month in doubt.


class Calendar(NamedTuple):
    """The months of a record, from January of the year before it to January of the second year after it.

    ``starts`` has the time at which each begins on the local clock, in the seconds of ``Dates``. ``model_date`` is
    any date of the record if it has one of cftime's calendars, and otherwise None.
    """

    first_year: int
    starts: NDArray[np.float64]
    model_date: Any = None

    def first_days(self, months: NDArray[np.intp]) -> pandas.Index:
        """Labels for the ``months``, which are positions in ``starts``."""
        import pandas

        if self.model_date is None:
            return pandas.DatetimeIndex((months + 12 * (self.first_year - 1970)).astype("M8[M]").astype("M8[s]"))
        return pandas.Index(_model_months(self.model_date, self.first_year, months.tolist()))


class Dates(NamedTuple):
    """The ``seconds`` that have passed at each row since the first, which are negative for earlier dates.

    ``year`` is the mean length of a year in seconds. An index of time spans has no ``calendar``. With a time zone,
    ``offsets`` has the seconds by which the local clock is ahead of UTC at each row.
    """

    seconds: NDArray[np.float64]
    year: float = _YEAR
    calendar: Calendar | None = None
    offsets: NDArray[np.float64] | None = None


def indexed_by_dates(table: Any) -> Any:
    """A pandas or Polars table with one column of time stamps, as a pandas frame with that index. Others are kept."""
    if not (hasattr(table, "columns") and hasattr(table, "dtypes")):
        return table
    if not is_pandas(table) and not any(dtype.is_temporal() for dtype in table.dtypes):
        return table
    frame = table if is_pandas(table) else table.to_pandas()
    dated = [column for column, dtype in frame.dtypes.items() if dtype.kind == "M"]
    return frame.set_index(dated[0]) if len(dated) == 1 else frame


def read_dates(name: str, value: Any, axis: int) -> Dates | None:
    """The dates along an axis of a pandas or xarray argument, or None if it has none."""
    indexes = [labels_of(value, axis)]
    if is_xarray(value):  # The files of stations often number their rows, and give time as a further coordinate.
        dim = value.dims[axis]
        indexes += [each.to_index() for key, each in value.coords.items() if each.dims == (dim,) and key != dim]
    found = (_read_index(name, index) for index in indexes if index is not None)
    return next((dates for dates in found if dates is not None), None)


def _read_index(name: str, index: pandas.Index) -> Dates | None:
    import pandas

    if isinstance(index, pandas.MultiIndex):
        return _read_levels(name, index)
    if isinstance(index, pandas.IntervalIndex):
        index = index.left
    if isinstance(index, pandas.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind in "fiub":
        return None
    first = next(iter((index.dropna() if index.hasnans else index)[:1]), None)
    is_text = isinstance(first, str) and _YEAR_FIRST.match(first) is not None
    if not (is_text or hasattr(first, "month") or hasattr(first, "total_seconds") or isinstance(first, np.datetime64)):
        return None
    if index.hasnans:
        raise ValueError(f"{name} has no date at position {index.isna().argmax()}: drop the rows without one")
    if hasattr(first, "calendar"):
        return _read_model_dates(index.to_numpy())
    if hasattr(first, "total_seconds"):
        spans = pandas.TimedeltaIndex(index).to_numpy()
        return Dates((spans - spans[0]) / _SECOND)
    if not isinstance(index, pandas.DatetimeIndex):
        # Text and datetime objects may each have their own offset from UTC, which one index cannot hold.
        zone = pandas.Timestamp(first).tz
        index = pandas.DatetimeIndex(pandas.to_datetime(index, utc=True, format="ISO8601" if is_text else None))
        index = index.tz_convert(zone)
    return _read_time_stamps(index)


def _read_levels(name: str, index: pandas.MultiIndex) -> Dates | None:
    for level in range(index.nlevels):
        if (dates := _read_index(name, index.get_level_values(level))) is not None:
            if len(index.droplevel(level).unique()) > 1:
                raise ValueError(f"{name} has several series end to end: unstack it, so that each has a column")
            return dates
    return None


def _read_time_stamps(index: pandas.DatetimeIndex) -> Dates:
    import pandas

    local = (index if index.tz is None else index.tz_localize(None)).to_numpy()
    ticks = local.view(np.int64)
    first, last = local[[ticks.argmin(), ticks.argmax()]].astype("M8[Y]").astype(np.int64).tolist()
    starts = np.arange(12 * (first - 1), 12 * (last + 2) + 1).astype("M8[M]").astype("M8[s]")
    universal, offsets = local, None
    if index.tz is not None:
        universal = index.tz_convert(None).to_numpy()
        offsets = (local - universal) / _SECOND
        midnights = pandas.DatetimeIndex(starts).tz_localize(index.tz, np.ones(len(starts), bool), "shift_forward")
        starts = midnights.tz_convert(None).to_numpy()
    # A difference of more than 292 years overflows in nanoseconds, so all are taken in microseconds.
    instants = universal.astype("M8[us]", copy=False)
    calendar = Calendar(1970 + first - 1, (starts - instants[0]) / _SECOND)
    microseconds = instants.view(np.int64)
    return Dates((microseconds - microseconds[0]) / 1e6, _YEAR, calendar, offsets)


def _read_model_dates(dates: NDArray[np.object_]) -> Dates:
    """The dates of cftime, whose differences follow their own calendar."""
    origin = dates[0]

    def since_origin(later: Iterable[Any]) -> NDArray[np.float64]:
        return np.array([(date - origin).total_seconds() for date in later])

    seconds = since_origin(dates)
    first, last = dates[seconds.argmin()].year, dates[seconds.argmax()].year
    starts = since_origin(_model_months(origin, first, range(12 * (last - first + 2) + 1)))
    # Many model runs begin in the year 1, and some calendars have no year 0, so the year before copies the first.
    starts = np.concatenate([starts[:12] - (starts[12] - starts[0]), starts])
    return Dates(seconds, _MODEL_YEARS.get(origin.calendar, _YEAR), Calendar(first - 1, starts, origin))


def _model_months(date: Any, first_year: int, months: Iterable[int]) -> list[Any]:
    midnight = date.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return [midnight.replace(year=first_year + month // 12, month=month % 12 + 1) for month in months]
