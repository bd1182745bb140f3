"""Exceedances of a threshold, and their clusters."""

import datetime
import numbers
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_count, is_lazy
from .._report import Tabular, frozen
from ..likelihood.data._inputs import read_tail
from ..likelihood.data._sample import Floats
from ._series import Series, check_levels, check_not_infinite
from ._time_axis import Flags, TimeAxis

RunLength = int | str | datetime.timedelta | np.timedelta64


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Tabular):
    """The clusters of exceedances in one series, in order of time.

    Attributes
    ----------
    peaks : ndarray, Series or DataArray
        The most extreme value of each cluster, with its label.
    positions, sizes : ndarray
        The place of each peak in the data, and the number of exceedances in its cluster.
    series : ndarray, Series or DataArray
        The data, with every other exceedance brought back to the threshold. It is ready for ``fit``.
    run_length : int or timedelta
        In steps, or as a span of time if that is no whole number of them.
    """

    peaks: Any
    positions: NDArray[np.intp]
    sizes: NDArray[np.intp]
    series: Any
    run_length: int | datetime.timedelta

    @property
    def n_exceedances(self) -> int:
        return int(self.sizes.sum())

    @property
    def extremal_index(self) -> float:
        """The runs estimate: clusters over exceedances."""
        return len(self) / self.n_exceedances

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each cluster."""
        import pandas

        peaks = self.peaks.to_series() if hasattr(self.peaks, "to_series") else self.peaks
        return pandas.DataFrame({"peak": peaks, "position": self.positions, "size": self.sizes})

    def __len__(self) -> int:
        return len(self.sizes)

    def _report(self) -> Any:
        columns = {
            "clusters": [len(self)],
            "exceedances": [self.n_exceedances],
            "extremal index": [self.extremal_index],
        }
        return [f"Runs declustering, with a run length of {self.run_length}"], columns, []


@dataclass(frozen=True, eq=False, repr=False)
class ManyClusters(Tabular):
    """The clusters of each series in a table or grid. Every attribute has the data's labels, and is lazy if they are.

    Attributes
    ----------
    peaks
        The data, with NaN in the place of all but the peaks.
    series
        The data, with every other exceedance brought back to the threshold. It is ready for ``fit_many``.
    n_clusters, n_exceedances, extremal_index
        For each sample: the two counts, and their ratio, which is NaN if there is no exceedance.
    """

    peaks: Any
    series: Any
    n_clusters: Any
    n_exceedances: Any
    extremal_index: Any

    def _report(self) -> Any:
        title = f"Runs declustering of {self.n_clusters.size:,} series"
        if is_lazy(self.n_clusters):
            return [f"{title}, not yet computed"], {"series": [self.n_clusters.size]}, []
        totals = {"clusters": self.n_clusters, "exceedances": self.n_exceedances}
        return [f"{title}, in all"], {name: [int(counts.sum())] for name, counts in totals.items()}, []


class _Exceedances(NamedTuple):
    """Those of one sample. ``rows`` and ``present`` refer to its values once they are sorted in time."""

    time: TimeAxis
    rows: NDArray[np.intp]
    heights: Floats
    present: Flags

    def intervals_estimate(self) -> float:
        """The extremal index of Ferro and Segers (2003).

        Time that was not observed is left out, since it could not have shown an exceedance.
        """
        if len(self.rows) < 2:
            return np.nan
        if self.time.dates is None:
            gaps = np.diff(self.rows if self.present.all() else self.present.cumsum()[self.rows]).astype(float)
        else:
            gaps = np.maximum(self.time.coverage(self.present).observed_steps(self.time.times[self.rows]).round(), 1.0)
        if gaps.max() <= 2.0:  # Their other formula is never below 1 here.
            return 1.0
        return min(2.0 * float(np.mean(gaps - 1.0) ** 2 / np.mean((gaps - 1.0) * (gaps - 2.0))), 1.0)

    def default_quiet_time(self) -> float:
        """That which gives as many clusters as the intervals estimate implies."""
        gaps = np.diff(self.time.times[self.rows])
        if not len(gaps) or (wanted := int(self.intervals_estimate() * len(self.rows))) >= len(gaps):
            return 0.0
        longest_inside = float(np.sort(gaps)[-1 - wanted])
        if self.time.is_continuous:
            return longest_inside
        return max(round(longest_inside / self.time.step), 1) * self.time.step

    def clusters(self, quiet: float | None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row of each cluster's peak, and its size."""
        quiet = self.default_quiet_time() if quiet is None else quiet
        firsts = np.flatnonzero(np.r_[True, self.time.are_apart(self.time.times[self.rows], quiet)])
        sizes = np.diff(firsts, append=len(self.rows))
        ranked = np.lexsort((-self.heights, np.arange(len(firsts)).repeat(sizes)))
        return self.rows[ranked[firsts]], sizes


def _are_beyond(sign: float, values: Floats, levels: Floats) -> Flags:
    check_not_infinite(values)
    check_levels(values, levels)
    return values > levels if sign > 0.0 else values < levels


def _each_sample(
    time: TimeAxis, sign: float, values: Floats, levels: Floats
) -> Iterator[tuple[tuple[int, ...], _Exceedances]]:
    """Those that have an exceedance, each with its place in the grid."""
    beyond = _are_beyond(sign, values, levels)
    for sample in map(tuple, np.argwhere(beyond.any(axis=-1)).tolist()):
        ordered, rows = values[sample][time.order], np.flatnonzero(beyond[sample][time.order])
        yield sample, _Exceedances(time, rows, sign * ordered[rows], ~np.isnan(ordered))


def _of_single(series: Series, sign: float, levels: Any) -> _Exceedances:
    for _, found in _each_sample(series.time, sign, as_floats("data", series.values), as_floats("threshold", levels)):
        return found
    raise ValueError(f"no value of data is {'above' if sign > 0.0 else 'below'} the threshold")


def _as_given(time: TimeAxis, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """The places in the data of rows that were sorted in time."""
    return rows if isinstance(time.order, slice) else time.order[rows]


def _read_run_length(run_length: RunLength | None, time: TimeAxis) -> float | None:
    """The quiet time that ends a cluster."""
    if run_length is None:
        return None
    if isinstance(run_length, numbers.Real) and not isinstance(run_length, np.timedelta64):
        return check_count("run_length", run_length, least=0) * time.step
    if time.dates is None:
        raise TypeError("run_length must be a count, since data has no dates")
    import pandas

    if isinstance(run_length, str) and not any(map(str.isalpha, run_length)) and ":" not in run_length:
        raise ValueError(f"run_length {run_length!r} has no unit: give a count of steps, or a span such as '48h'")
    seconds = pandas.Timedelta(run_length).total_seconds()
    if not seconds >= 0.0:
        raise ValueError(f"run_length must be a span of time that is not negative, not {run_length!r}")
    return seconds


def exceedances(data: Any, threshold: Any, *, tail: str = "upper", axis: int | Hashable | None = None) -> Any:
    """The values strictly beyond a threshold.

    Parameters
    ----------
    data : array-like, Series, DataFrame or DataArray
        One series or many. NaN marks a missing value.
    threshold : float or array-like
        One number, or one for each time, each sample or each value. Labelled thresholds are matched by label.
    tail : "upper" or "lower"
        Whether values above or below the threshold are meant.
    axis : int or str, optional
        Where time lies. By default it is a data frame's rows, a DataArray's dated dimension, or else the last axis.

    Returns
    -------
    ndarray, Series, DataFrame or DataArray
        Of one series, the exceedances in order of time, with their labels. Of many, the data with NaN in the place of
        all other values, which is lazy if they are.

    Examples
    --------
    >>> exceedances([1, 5, 2, 7], 2)
    array([5., 7.])
    """
    sign, series = read_tail(tail), Series(data, axis)
    levels = series.read_threshold(threshold)
    if series.is_single:
        return series.rows(_as_given(series.time, _of_single(series, sign, levels).rows))
    return series.like_data(series.map(partial(_only_exceedances, sign), series.length, levels))


def _only_exceedances(sign: float, values: Floats, levels: Floats) -> Floats:
    return np.where(_are_beyond(sign, values, levels), values, np.nan)


def decluster(
    data: Any,
    threshold: Any,
    run_length: RunLength | None = None,
    *,
    tail: str = "upper",
    axis: int | Hashable | None = None,
) -> Any:
    """Group exceedances into clusters, each of which ends after a quiet spell, and keep their peaks.

    Parameters
    ----------
    data : array-like, Series, DataFrame or DataArray
        One series or many. Without dates, the values are taken to lie at even steps.
    threshold : float or array-like
        One number, or one for each time, each sample or each value. Labelled thresholds are matched by label.
    run_length : int, str or timedelta, optional
        The time without an exceedance that ends a cluster: a span such as ``"48h"``, or a count of the record's usual
        steps. Missing values and absent dates count as such time. By default it is the one that gives as many clusters
        as the intervals estimate of the extremal index implies (Ferro and Segers, 2003).
    tail : "upper" or "lower"
        Whether values above or below the threshold are meant.
    axis : int or str, optional
        Where time lies. By default it is a data frame's rows, a DataArray's dated dimension, or else the last axis.

    Returns
    -------
    Clusters or ManyClusters
        For one series or many. Both have the ``peaks``, and a ``series`` in which they are the only exceedances.

    Examples
    --------
    >>> clusters = decluster([5, 0, 6, 0, 0, 8], threshold=1, run_length=2)
    >>> clusters.peaks, clusters.series
    (array([6., 8.]), array([1., 0., 6., 0., 0., 8.]))
    """
    sign, series = read_tail(tail), Series(data, axis)
    levels, time = series.read_threshold(threshold), series.time
    quiet, within = _read_run_length(run_length, time), np.minimum if sign > 0.0 else np.maximum
    if not series.is_single:
        sizes = series.map(partial(_sizes_at_peaks, time, sign, quiet), series.length, levels)
        n_clusters, n_exceedances = (sizes > 0.0).sum(axis=-1), sizes.sum(axis=-1).astype(np.intp)
        return ManyClusters(
            series.like_data(np.where(sizes > 0.0, series.values, np.nan)),
            series.like_data(np.where(sizes > 0.0, series.values, within(series.values, levels))),
            series.by_sample(n_clusters, "n_clusters"),
            series.by_sample(n_exceedances, "n_exceedances"),
            series.by_sample(n_clusters / np.where(n_clusters > 0, n_exceedances, np.nan), "extremal_index"),
        )
    found = _of_single(series, sign, levels)
    quiet = found.default_quiet_time() if quiet is None else quiet
    rows, sizes = found.clusters(quiet)
    positions, lowered = _as_given(time, rows), as_floats("data", within(series.values, levels))
    peaks = series.rows(positions)
    lowered[positions] = peaks
    frozen(positions, sizes)
    steps = quiet / time.step
    run = round(steps) if abs(steps - round(steps)) < 0.05 else datetime.timedelta(seconds=quiet)
    return Clusters(peaks, positions, sizes, series.like_data(lowered), run)


def _sizes_at_peaks(time: TimeAxis, sign: float, quiet: float | None, values: Floats, levels: Floats) -> Floats:
    """The size of each cluster in the place of its peak, and zero elsewhere."""
    placed = np.zeros(values.shape)
    for sample, found in _each_sample(time, sign, values, levels):
        rows, sizes = found.clusters(quiet)
        placed[sample][_as_given(time, rows)] = sizes
    return placed


def extremal_index(
    data: Any,
    threshold: Any,
    run_length: RunLength | None = None,
    *,
    tail: str = "upper",
    axis: int | Hashable | None = None,
) -> Any:
    """The reciprocal of the mean size of a cluster of exceedances.

    Parameters
    ----------
    data : array-like, Series, DataFrame or DataArray
        One series or many. Without dates, the values are taken to lie at even steps.
    threshold : float or array-like
        One number, or one for each time, each sample or each value. Labelled thresholds are matched by label.
    run_length : int, str or timedelta, optional
        The time without an exceedance that ends a cluster, for the runs estimate: a count of steps, or a span such as
        ``"48h"``. Without it, the estimate is by the observed time between exceedances (Ferro and Segers, 2003).
    tail : "upper" or "lower"
        Whether values above or below the threshold are meant.
    axis : int or str, optional
        Where time lies. By default it is a data frame's rows, a DataArray's dated dimension, or else the last axis.

    Returns
    -------
    float, ndarray, Series or DataArray
        A number from 0 to 1 for each series. Among many, one with too few exceedances gets NaN.

    Examples
    --------
    >>> extremal_index([5, 6, 0, 0, 7, 8], threshold=1, run_length=2)
    0.5
    """
    if run_length is not None:
        return decluster(data, threshold, run_length, tail=tail, axis=axis).extremal_index
    sign, series = read_tail(tail), Series(data, axis)
    levels = series.read_threshold(threshold)
    if not series.is_single:
        estimates = series.map(partial(_intervals_estimates, series.time, sign), 1, levels)
        return series.by_sample(estimates[..., 0], "extremal_index")
    found = _of_single(series, sign, levels)
    if len(found.rows) < 2:
        raise ValueError("the intervals estimate needs at least two exceedances")
    return found.intervals_estimate()


def _intervals_estimates(time: TimeAxis, sign: float, values: Floats, levels: Floats) -> Floats:
    estimates = np.full((*values.shape[:-1], 1), np.nan)
    for sample, found in _each_sample(time, sign, values, levels):
        estimates[sample] = found.intervals_estimate()
    return estimates
