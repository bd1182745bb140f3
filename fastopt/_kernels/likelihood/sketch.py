"""A few rows that stand for a sample, on which candidate starts can be compared cheaply.

They lie near evenly spaced weighted quantiles of the first column, with its two extremes. So the sketch is the same
for a sample in any order, and for weights as for repeated rows. It proposes starts and decides nothing.
"""

import numpy as np

from ..core.jit import IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import as_integers, padded, shift

ROWS = 32
UNWEIGHTED = -1  # In place of the number of the weights' column.

# A span of the sample that is still to be divided: its place in the order of rows, the weight that lies below it and
# in it, and its weighted mean.
_FIRST, _END, _BELOW, _WEIGHT, _MEAN = range(5)
_SPAN_SIZE = 5

# Keeps means and quantiles clear of the round numbers at which rounding error would choose between two rows.
_NUDGE = 1e-9


@inline
def workspace_size(n: int) -> int:
    """The spans that wait are disjoint, and each holds one of the quantiles."""
    return n + ROWS * _SPAN_SIZE


@inline
def _places(below: float, weight: float, gap: float) -> tuple[int, int]:
    """The first of the sketch's rows that falls in a span, and the one after the last."""
    return int(below / gap + _NUDGE) + 1, min(int((below + weight) / gap + _NUDGE) + 1, ROWS - 1)


@inline
def _push(
    spans: Pointer, count: int, first: int, end: int, below: float, weight: float, total: float, gap: float
) -> int:
    low, high = _places(below, weight, gap)
    span = shift(spans, count * _SPAN_SIZE)
    span[_FIRST], span[_END], span[_BELOW], span[_WEIGHT], span[_MEAN] = first, end, below, weight, total / weight
    return count + (low < high and count < ROWS - 1)


@inline
def _partition(values: Pointer, order: IntPointer, first: int, end: int, pivot: float) -> int:
    """Move the rows up to the pivot to the front, with no branch that depends on the data. Returns their end."""
    middle = first
    for i in range(first, end):
        row = order[i]
        order[i], order[middle] = order[middle], row
        middle += values[row] <= pivot
    return middle


@inline
def _sums(
    values: Pointer, weights: Pointer, is_weighted: bool, order: IntPointer, first: int, end: int
) -> tuple[float, float]:
    """The weight of a span, and its weighted total."""
    weight = total = 0.0
    for i in range(first, end):
        share = weights[order[i]] if is_weighted else 1.0
        weight += share
        total += share * values[order[i]]
    return weight, total


@inline
def _nearest(values: Pointer, order: IntPointer, first: int, end: int, target: float) -> int:
    nearest, least = order[first], np.inf
    for i in range(first, end):
        distance = abs(values[order[i]] - target)
        nearest = order[i] if distance < least else nearest
        least = min(least, distance)
    return nearest


@inline
def _copy_row(data: Pointer, n: int, columns: int, row: int, target: Pointer, place: int) -> None:
    for column in range(columns):
        target[column * ROWS + place] = data[column * padded(n) + row]


@kernel
def select(
    data: Pointer, n: int, columns: int, weights_column: int, largest: float, target: Pointer, work: Pointer
) -> None:
    """Write the sketch's ``columns`` to ``target``, in order of the first. The weights have a mean of 1.

    Spans are split at their means, as in quicksort, until each is too light to hold two of the quantiles.
    """
    out_of_line()
    short_loops()
    order, spans = as_integers(work), shift(work, n)
    is_weighted, weights = weights_column != UNWEIGHTED, shift(data, weights_column * padded(n))
    least, least_row, largest_row, total = np.inf, 0, 0, 0.0
    for row in range(n):
        order[row], value = row, data[row]
        total += value * weights[row] if is_weighted else value
        if value < least:
            least, least_row = value, row
        if value >= largest:
            largest_row = row
    for place in range(ROWS):
        _copy_row(data, n, columns, largest_row if place else least_row, target, place)

    gap = n / (ROWS - 1.0)
    waiting = _push(spans, 0, 0, n, 0.0, n, total, gap)
    while waiting:
        waiting -= 1
        span = shift(spans, waiting * _SPAN_SIZE)
        first, end, below, weight = int(span[_FIRST]), int(span[_END]), span[_BELOW], span[_WEIGHT]
        pivot = span[_MEAN] + 1e-3 * _NUDGE * abs(span[_MEAN])
        low, high = _places(below, weight, gap)
        if weight < 1.9 * gap and high == low + 1:
            _copy_row(data, n, columns, _nearest(data, order, first, end, pivot), target, low)
            continue

        middle = _partition(data, order, first, end, pivot)
        front, front_total = _sums(data, weights, is_weighted, order, first, middle)
        back_total = _sums(data, weights, is_weighted, order, middle, end)[1]
        if first < middle < end:
            waiting = _push(spans, waiting, middle, end, below + front, weight - front, back_total, gap)
            waiting = _push(spans, waiting, first, middle, below, front, front_total, gap)
        else:  # The values are all tied, but other columns may differ among them.
            for place in range(low, high):
                _copy_row(data, n, columns, order[first + (place - low) * (end - first) // (high - low)], target, place)
    if is_weighted:
        for place in range(ROWS):
            target[weights_column * ROWS + place] = 1.0
