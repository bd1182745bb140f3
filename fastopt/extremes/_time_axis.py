"""When a record was observed: its sampling step, the time that its values cover, and the time it was meant to.

A record is either regular or a list of events. In a regular one, each stamp stands for the time until the next,
unless a step was skipped. The step may change, and stamps may be jittered or repeated. Events stand for all the time
between them, apart from outages.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._inputs.dates import DAY, Dates
from ..likelihood.data._sample import Floats
from ._cycles import WEEK, Spans, seasons, weekly_hours

Flags = NDArray[np.bool_]

_JITTER = 0.2  # A gap within this share of a step is that step.
_SKIPPED = 1.499  # A gap of more steps than this has skipped one.
_WINDOW = 61  # The local step is the median of this many gaps, so a new step must last for over half as many.
_REGULAR_SHARE = 0.6  # A regular record has at least this share of its steps. Wet days alone seldom reach it.
_SPARSE_SHARE = 0.2  # Values that fill less of their rows than this were picked out, not lost.
_SHORTEST_OFF_SEASON = 27 * DAY  # Just under a February.
_HOUR = 3600.0


class TimeAxis:
    """The times of the rows of a record: in seconds if it has ``dates``, and otherwise in rows.

    ``order`` sorts the rows in time, and all else refers to the sorted rows. ``times`` has one entry for each of them,
    and ``instants`` leaves out the repeats.
    """

    def __init__(self, dates: Dates | None, length: int) -> None:
        self.dates = dates
        self.order: slice | NDArray[np.intp] = slice(None)
        self.times = np.arange(length, dtype=float) if dates is None else dates.seconds
        self.instants = self.times
        self._first_rows: NDArray[np.intp] | None = None
        if dates is not None and not np.all(self.times[1:] > self.times[:-1]):
            self.order = np.argsort(self.times, kind="stable")
            self.times = self.times[self.order]
            self._first_rows = np.flatnonzero(np.r_[True, self.times[1:] > self.times[:-1]])
            self.instants = self.times[self._first_rows]

    @cached_property
    def gaps(self) -> Floats:
        return np.diff(self.instants)

    @cached_property
    def steps(self) -> Floats | None:
        """The sampling step at each instant, or None for events."""
        if self.dates is None or len(self.instants) < 2:
            return np.broadcast_to(1.0, len(self.instants))
        if self.gaps.max() <= (1.0 + _JITTER) * self.gaps.min():
            return np.broadcast_to((self.instants[-1] - self.instants[0]) / len(self.gaps), len(self.instants))
        steps = _local_steps(self.gaps)
        if steps is None:
            return None
        # Wet days come in runs, and so have a step. What marks them as events is how few of the days they fill.
        stamps = Coverage(self, np.ones(len(self.times), bool), steps)
        return steps if stamps.filled_share() >= _REGULAR_SHARE else None

    @cached_property
    def resolution(self) -> float:
        """The longest time of which every gap is a multiple, to a millisecond."""
        return max(int(np.gcd.reduce(np.round(1e3 * self.gaps).astype(np.int64))), 1) / 1e3

    @cached_property
    def step(self) -> float:
        """The unit in which a run length is counted: the sampling step that holds for longest.

        Events taken from a regular record keep its step. For any others it is the median gap.
        """
        if self.steps is None:
            usual_gap = float(np.median(self.gaps))
            return self.resolution if self.resolution >= min(_HOUR, usual_gap / 10) else usual_gap
        if self.steps.min() == self.steps.max():
            return float(self.steps[0])
        steps, counts = np.unique(self.steps, return_counts=True)
        return float(steps[np.argmax(steps * counts)])

    @property
    def is_continuous(self) -> bool:
        """Whether these are events that may happen at any moment, and not only at whole steps."""
        return self.steps is None and self.step != self.resolution

    def coverage(self, present: Flags) -> Coverage | EventCoverage:
        """That of a sample which has values in the ``present`` rows, of which there is at least one."""
        return EventCoverage(self, present) if self.steps is None else Coverage(self, present, self.steps)

    def per_year(self, present: Flags) -> float:
        """How many values make a year, in a dated sample that has them in the ``present`` rows."""
        assert self.dates is not None
        count = int(np.count_nonzero(present))
        rows_spanned = len(present) - present[::-1].argmax() - present.argmax()
        if count >= _SPARSE_SHARE * rows_spanned:
            return self.coverage(present).per_year(self.dates.year)
        # A table of peaks, or the result of ``where``, keeps all its dates and marks the quiet ones with NaN.
        offsets = None if self.dates.offsets is None else self.dates.offsets[self.order][present]
        own = TimeAxis(self.dates._replace(seconds=self.times[present], offsets=offsets), count)
        return own.per_year(np.ones(count, bool))

    def instants_with(self, present: Flags) -> Flags:
        return present if self._first_rows is None else np.logical_or.reduceat(present, self._first_rows)

    def local_clock(self, times: Floats) -> Floats:
        if self.dates is None or self.dates.offsets is None:
            return times
        return times + np.interp(times, self.times, self.dates.offsets[self.order])

    def are_apart(self, times: Floats, quiet: float) -> Flags:
        """Whether each of the ``times`` is followed by at least the ``quiet`` time before the next."""
        gaps = np.diff(times)
        if quiet == 0.0:
            return np.ones(len(gaps), bool)
        if self.is_continuous:
            return gaps > quiet + 1e-6
        # A value lasts for its own step, and the quiet steps come after that. The margins absorb jitter.
        steps = self.step if self.steps is None else self.steps[self.instants.searchsorted(times[:-1])]
        return gaps > (np.maximum(np.ceil(quiet / steps - 0.05), 1.0) + 0.5) * steps


def _local_steps(gaps: Floats) -> Floats | None:
    """The step at each end of the ``gaps``, or None if too few of them are alike."""
    from scipy import ndimage

    window = min(_WINDOW, len(gaps) - 1 + len(gaps) % 2)
    # A running median keeps a change of step at its exact place.
    medians = ndimage.median_filter(gaps, window)
    is_step = np.abs(gaps - medians) <= _JITTER * medians
    # Where long and short gaps alternate, so does their median, and neither is a step.
    holds = np.abs(np.diff(medians)) <= _JITTER * medians[1:]
    is_step &= np.r_[True, holds] | np.r_[holds, True]
    is_steady = ndimage.uniform_filter1d(is_step.astype(float), window) >= _REGULAR_SHARE
    if len(gaps) < 3 or is_steady.mean() < 0.5:
        return None
    places = np.flatnonzero(is_step & is_steady)
    changes = np.abs(np.diff(np.log(medians[places]))) > math.log1p(_JITTER)
    firsts = np.flatnonzero(np.r_[True, changes])
    steps = np.add.reduceat(gaps[places], firsts) / np.diff(firsts, append=len(places))
    # A stretch without a steady step of its own keeps the one before it.
    return steps.repeat(np.diff(np.r_[0, places[firsts[1:]], len(gaps) + 1]))


class Coverage:
    """The time that the values of a regular record cover.

    It is measured against the record's own schedule. Hours of the week and seasons of the year in which it never has
    values, whether their rows are absent or NaN, are not missing: they are no part of it.
    """

    def __init__(self, axis: TimeAxis, present: Flags, steps: Floats) -> None:
        self.axis, self.present = axis, present
        self._calendar = None if axis.dates is None else axis.dates.calendar
        self._seen = seen = axis.instants_with(present)
        follows = np.append(axis.gaps <= _SKIPPED * steps[:-1], False)
        goes_on = follows[:-1] & seen[:-1] & seen[1:]
        firsts, lasts = (
            np.flatnonzero(seen & ~np.append(False, goes_on)),
            np.flatnonzero(seen & ~np.append(goes_on, False)),
        )
        next_stamps = axis.instants.take(lasts + 1, mode="clip")
        ends = np.where(follows[lasts], next_stamps, axis.instants[lasts] + steps[lasts])
        self.stretches = Spans(axis.instants[firsts], ends)

    @cached_property
    def _hours(self) -> Spans | None:
        return weekly_hours(Spans(*map(self.axis.local_clock, self.stretches)))

    def _on_duty(self, times: Floats) -> Floats:
        """A clock that stops outside the record's hours of the week."""
        if self._hours is None:
            return times
        weeks, phases = np.divmod(self.axis.local_clock(times), WEEK)
        return weeks * self._hours.length + self._hours.before(phases)

    def _duty_in(self, spans: Spans) -> Spans:
        return Spans(self._on_duty(spans.starts), self._on_duty(spans.ends))

    @cached_property
    def _seasons(self) -> Spans | None:
        if self._calendar is None or len(self.stretches.starts) < 2:
            return None
        return seasons(self.stretches.joined(_SHORTEST_OFF_SEASON), self._calendar.starts)

    def filled_share(self) -> float:
        """The share of its hours that the record covers, leaving out long gaps."""
        return self._duty_in(self.stretches).length / self._duty_in(self.stretches.joined(_SHORTEST_OFF_SEASON)).length

    def per_year(self, year: float) -> float:
        """The values present, over the years of its schedule that they cover."""
        scheduled = year
        if self._seasons is not None and self._calendar is not None:
            scheduled = self._seasons.length / (len(self._calendar.starts) // 12)
        if self._hours is not None:
            scheduled *= self._hours.length / WEEK
        return np.count_nonzero(self.present) * scheduled / self._duty_in(self.stretches).length

    def shares(self, edges: Floats, whole_years: bool) -> Floats:
        """How complete each block is. A year need only cover the record's season."""

        def clock(times: Floats) -> Floats:
            if not whole_years or self._seasons is None:
                return self._on_duty(times)
            return self._duty_in(self._seasons).before(self._on_duty(times))

        # A value belongs wholly to the block of its stamp, so each edge moves on to the next value.
        cuts = self.axis.instants.searchsorted(edges)
        moved = np.where(cuts < len(self._seen), self.axis.instants.take(cuts, mode="clip"), self.stretches.ends[-1])
        covered = np.diff(Spans(*map(clock, self.stretches)).before(clock(moved)))
        counts = np.diff(cuts - np.flatnonzero(~self._seen).searchsorted(cuts))
        with np.errstate(divide="ignore", invalid="ignore"):
            # A block seldom holds a whole number of steps, and the fraction left over is not a missing value.
            expected = np.floor(counts * np.diff(clock(edges)) / covered + 0.25)
            return np.where(covered > 0.0, counts / expected, 0.0)

    def observed_steps(self, times: Floats) -> Floats:
        """The steps that were observed between each of the ``times`` and the next."""
        return np.diff(self.stretches.before(times)) / self.axis.step


class EventCoverage:
    """The time during which events were recorded. A row without a value is no event."""

    def __init__(self, axis: TimeAxis, present: Flags) -> None:
        self.axis, self.count = axis, np.count_nonzero(present)
        self.events = axis.instants[axis.instants_with(present)]
        self.gaps = np.diff(self.events)
        self.longest = self._longest_quiet_spell()

    def _longest_quiet_spell(self) -> float:
        """The longest gap that is no outage."""
        if not len(self.gaps) or self.axis.dates is None:
            return math.inf
        # One gap in 100,000 of a Poisson process is longer than five times their upper decile.
        longest = 5.0 * float(np.quantile(self.gaps, 0.9))
        years = math.ceil((self.events[-1] - self.events[0]) / self.axis.dates.year)
        if 1 < years <= 2 * len(self.gaps):  # A gap that comes in most years is the quiet season.
            longest = max(longest, 2.0 * np.sort(self.gaps)[-((years + 1) // 2)])
        return longest

    def per_year(self, year: float) -> float:
        """The events, over the years in which they were recorded."""
        quiet = self.gaps[self.gaps <= self.longest]
        if not len(quiet):
            return math.nan
        # The record went on for a while beyond its first and last events. If an ordinary gap would bring it to whole
        # years, it is taken to be whole years, which matters when the events have a season.
        rest_of_year = -(self.events[-1] - self.events[0]) % year
        beyond = max(quiet.mean(), rest_of_year if rest_of_year <= quiet.max() else 0.0)
        outages = len(self.gaps) - len(quiet)
        return float(self.count * year / (quiet.sum() + outages * quiet.mean() + beyond))

    def shares(self, edges: Floats, whole_years: bool) -> Floats:
        """How much of each block lies outside the outages."""
        times = np.concatenate([edges[:1], self.events, edges[-1:]])
        gaps = np.diff(times)
        recorded = np.append(0.0, np.where(gaps <= self.longest, gaps, 0.0).cumsum())
        return np.diff(np.interp(edges, times, recorded)) / np.diff(edges)

    def observed_steps(self, times: Floats) -> Floats:
        """The time between each of the ``times`` and the next, in the finest steps that the stamps have."""
        recorded = np.append(0.0, np.where(self.gaps <= self.longest, self.gaps, np.median(self.gaps)).cumsum())
        return np.diff(np.interp(times, self.events, recorded)) / self.axis.resolution
