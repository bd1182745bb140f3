"""The thresholds that a scan or a choice considers: the user's own, or default ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import as_floats, check_finite
from ..likelihood.data._inputs import read_tail
from ..likelihood.data._sample import Floats
from ._series import Series, check_not_infinite

_FEWEST = 10  # Exceedances of a threshold.
_FEWEST_BY_DEFAULT = 30
_MOST_THRESHOLDS = 10_000

# The quantile discrepancy falls as exceedances are added, long after the bias of a rare level has outgrown its
# interval, so the candidates must stop short of the bulk. These limits were tuned on benchmarks/races/thresholds.py.
_MOST_PER_ROOT = 0.8  # Exceedances of the lowest candidate, over the square root of the number of values.
_MOST_IN_SHORT_RECORD = 100
_LOWEST_TO_HIGHEST = 3.0  # The ratio of their exceedances.
_FEWEST_DISTINCT = 4  # Rounded values need this many steps beyond a threshold to show a shape.
_CANDIDATES = 8


class Candidates(NamedTuple):
    """The sorted ``values`` and ``levels``, both times the ``sign`` of the tail, and the exceedances of each level."""

    values: Floats
    levels: Floats
    counts: NDArray[np.intp]
    sign: float


def read_candidates(
    data: Any, thresholds: ArrayLike | None, tail: str, by_default: Callable[[Floats, int], Floats]
) -> Candidates:
    """``by_default`` proposes levels from the sorted values and the fewest exceedances that one may have."""
    sign, series = read_tail(tail), Series(data, None)
    if series.values.size != series.length:
        raise ValueError(
            f"data must be one series, but has {series.values.size // series.length:,}. For a threshold for each "
            "column of a data frame, use data.apply(lambda column: choose_threshold(column).threshold)"
        )
    values = as_floats("data", series.values).ravel()
    check_not_infinite(values)
    values = np.sort(sign * values[~np.isnan(values)])
    # No threshold is exceeded by the least value, such as the zero of dry days.
    exceeding = int(np.count_nonzero(values > values[:1]))
    fewest = _FEWEST if thresholds is not None else min(max(exceeding // 4, _FEWEST), _FEWEST_BY_DEFAULT)
    if exceeding < fewest:
        raise ValueError(f"data is too short or too level: a threshold needs at least {fewest} exceedances")
    if thresholds is None:
        highest = values[values.searchsorted(values[-fewest]) - 1]
        levels = _between_values(values, np.minimum(by_default(values, fewest), highest))
    else:
        levels = sign * np.atleast_1d(as_floats("thresholds", thresholds))
        check_finite("thresholds", levels)
        if levels.ndim != 1 or not 0 < len(levels) <= _MOST_THRESHOLDS:
            raise ValueError(f"thresholds must be a list of 1 to {_MOST_THRESHOLDS:,} numbers")
    levels = np.unique(levels)
    counts = len(values) - values.searchsorted(levels, "right")
    if thresholds is not None and counts[-1] < fewest:
        raise ValueError(f"the threshold {sign * levels[-1]:g} has {counts[-1]} exceedances, and needs {fewest}")
    return Candidates(values, levels[counts >= fewest], counts[counts >= fewest], sign)


def evenly_spaced(count: int, ordered: Floats, fewest: int) -> Floats:
    """Levels from the bulk on, so that a plot shows where the tail begins."""
    lowest = min(np.median(ordered), ordered[-min(10 * fewest, len(ordered))])
    return np.linspace(lowest, ordered[-fewest - 1], count)


def in_upper_tail(ordered: Floats, fewest: int) -> Floats:
    """Levels whose exceedances grow in number with the record, but are an ever smaller share of it."""
    most = min(max(_MOST_PER_ROOT * np.sqrt(len(ordered)), _MOST_IN_SHORT_RECORD), len(ordered) - 1)
    counts = np.geomspace(most, max(most / _LOWEST_TO_HIGHEST, fewest), _CANDIDATES).round().astype(np.intp)
    highest = np.unique(ordered)[-_FEWEST_DISTINCT - 1 :][0]
    return np.minimum(ordered[-1 - counts], highest)


def _between_values(ordered: Floats, levels: Floats) -> Floats:
    """Each level, moved to about halfway between the values on either side of it, which matters if they are rounded.

    Rounded exponential excesses are geometric, with a share q going on beyond each step. If the first of them is
    sqrt(q) / (1 + sqrt(q)) of a step, their mean equals their deviation as it did before, and the shape is unbiased.
    """
    first = ordered.searchsorted(levels, "right")
    going_on = np.maximum(len(ordered) - ordered.searchsorted(ordered[first], "right"), 1)
    root = np.sqrt(going_on / (len(ordered) - first))
    return ordered[first] - (ordered[first] - ordered[first - 1]) * root / (1.0 + root)
