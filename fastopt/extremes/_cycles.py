"""The hours of the week and the season of the year to which a record is confined."""

from typing import NamedTuple

import numpy as np

from .._inputs.dates import DAY
from ..likelihood.data._sample import Floats

WEEK = 7 * DAY
_MONTH = 31 * DAY  # On a clock whose months all have this length, a date has the same phase in every year.
_FEWEST_WEEKS, _FEWEST_YEARS = 8, 2  # In fewer cycles, values that are missing at random could look like a pattern.
_RARELY = 0.1  # A phase is never meant to be observed if it is seen this much less often than the usual one.


class Spans(NamedTuple):
    """Stretches of time, in order and without overlap."""

    starts: Floats
    ends: Floats

    @property
    def length(self) -> float:
        return float(np.sum(self.ends - self.starts))

    def before(self, times: Floats) -> Floats:
        """How much of the spans lies before each of the ``times``."""
        lengths = self.ends - self.starts
        totals = lengths.cumsum()
        return np.interp(times, np.column_stack(self).ravel(), np.column_stack([totals - lengths, totals]).ravel())

    def joined(self, shorter_than: float) -> Spans:
        """With the short gaps between them filled."""
        breaks = self.starts[1:] - self.ends[:-1] >= shorter_than
        return Spans(self.starts[np.r_[True, breaks]], self.ends[np.r_[breaks, True]])


def weekly_hours(observed: Spans) -> Spans | None:
    """The part of each week that a record covers, such as weekdays or daylight. None if it is the whole."""
    return _usual_phases(observed, WEEK, _FEWEST_WEEKS)


def seasons(observed: Spans, month_starts: Floats) -> Spans | None:
    """The season that a record covers, in each year of ``month_starts``, which begin with a January.

    None if it is the whole year.
    """

    def to_even_months(times: Floats) -> Floats:
        months = month_starts.searchsorted(times, "right") - 1
        return months * _MONTH + times - month_starts[months]

    def in_every_year(phases: Floats) -> Floats:
        months, within = np.divmod(phases, _MONTH)
        months = (12 * np.arange(len(month_starts) // 12)[:, None] + months.astype(np.intp)).ravel()
        following = month_starts[np.minimum(months + 1, len(month_starts) - 1)]
        return np.minimum(month_starts[months] + np.resize(within, len(months)), following)

    usual = _usual_phases(Spans(*map(to_even_months, observed)), 12 * _MONTH, _FEWEST_YEARS)
    return None if usual is None else Spans(*map(in_every_year, usual))


def _usual_phases(observed: Spans, period: float, fewest_cycles: int) -> Spans | None:
    """The phases of a cycle that are usually observed, provided that some others hardly ever are."""
    if len(observed.starts) < fewest_cycles:
        return None
    first_cycles, opens = np.divmod(observed.starts, period)
    last_cycles, closes = np.divmod(observed.ends, period)
    opens.sort()
    closes.sort()
    edges = np.unique(np.concatenate([[0.0, period], opens, closes]).round(3))
    middles, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    # A span passes phase zero once for each cycle that it enters, and the count changes only where one opens or closes.
    times_seen = int(np.sum(last_cycles - first_cycles)) + opens.searchsorted(middles) - closes.searchsorted(middles)
    seen = times_seen > _RARELY * times_seen.max()
    if seen.all() or not seen.any():
        return None
    typical = np.quantile(times_seen[seen], 0.5, weights=widths[seen], method="inverted_cdf")
    if typical < fewest_cycles:
        return None
    usual = times_seen >= typical / 2
    return Spans(edges[:-1][usual], edges[1:][usual]).joined(shorter_than=1e-3)
