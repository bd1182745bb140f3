"""Exceedances of a threshold, and their clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import check_count
from .._report import Tabular, frozen
from ..likelihood._sample import Floats
from ._series import Series


def exceedances(data: Any, threshold: Any, *, tail: str = "upper") -> Any:
    """The values strictly beyond a constant or varying ``threshold``, with their labels if they have any."""
    series = Series.read(data, tail)
    return series.like_given(series.values, series.order[series.above(threshold)])


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Tabular):
    """``peaks`` has the most extreme value of each cluster, ``positions`` its place, and ``sizes`` its exceedances.

    ``series`` is the data with every other exceedance brought back to the threshold, ready for ``fit``.
    """

    peaks: Any
    positions: NDArray[np.intp]
    sizes: NDArray[np.intp]
    series: Any
    run_length: int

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

        return pandas.DataFrame({"peak": self.peaks, "position": self.positions, "size": self.sizes})

    def __len__(self) -> int:
        return len(self.sizes)

    def _report(self) -> Any:
        columns = {
            "clusters": [len(self)],
            "exceedances": [self.n_exceedances],
            "extremal index": [self.extremal_index],
        }
        return [f"Runs declustering, with a run length of {self.run_length}"], columns, []


def decluster(data: Any, threshold: Any, run_length: Any = None, *, tail: str = "upper") -> Clusters:
    """A cluster ends after ``run_length`` steps without an exceedance. Missing values and absent dates count as steps.

    With dates, ``run_length`` may be a span of time, such as ``"48h"``. By default it is the one that gives as many
    clusters as the intervals estimate of the extremal index implies (Ferro and Segers, 2003).
    """
    series = Series.read(data, tail)
    above = series.above(threshold)
    rows, gaps = series.order[above], np.diff(series.steps[above])
    if run_length is None:
        wanted = int(_intervals_estimate(gaps) * len(rows))
        run = int(np.sort(gaps)[::-1][wanted]) if wanted < len(gaps) else 0
    elif isinstance(run_length, int | float | np.integer | np.floating) and not isinstance(run_length, np.timedelta64):
        run = check_count("run_length", run_length, least=0)
    elif series.step is None:
        raise TypeError("run_length must be a count, since data has no dates")
    else:
        import pandas

        run = check_count("run_length", int(np.ceil(pandas.Timedelta(run_length) / series.step)), least=0)
    firsts, levels = np.flatnonzero(np.r_[True, gaps > run]), series.levels(threshold)
    sizes = np.diff(firsts, append=len(rows))
    ranked = np.lexsort((-series.values[rows], np.arange(len(firsts)).repeat(sizes)))
    positions, lowered = rows[ranked[firsts]], np.minimum(series.values, levels)
    lowered[positions] = series.values[positions]
    frozen(positions, sizes)
    return Clusters(series.like_given(series.values, positions), positions, sizes, series.like_given(lowered), run)


def extremal_index(data: Any, threshold: Any, run_length: Any = None, *, tail: str = "upper") -> float:
    """The reciprocal of the mean cluster size: by runs if a ``run_length`` is given, and otherwise by intervals."""
    if run_length is not None:
        return decluster(data, threshold, run_length, tail=tail).extremal_index
    series = Series.read(data, tail)
    gaps = np.diff(series.steps[series.above(threshold)])
    if not len(gaps):
        raise ValueError("the intervals estimate needs at least two exceedances")
    return _intervals_estimate(gaps)


def _intervals_estimate(gaps: Floats) -> float:
    if not len(gaps) or gaps.max() <= 2.0:  # Their other formula is never below 1 here.
        return 1.0
    return min(2.0 * float(np.mean(gaps - 1.0) ** 2 / np.mean((gaps - 1.0) * (gaps - 2.0))), 1.0)
