"""From columns of data to the standardised sample that a pass reads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, summing
from ..core.pointers import address_of
from ..simd.lanes import Lanes, counted_loop, register_width

# Ways to standardise. The last two give a mean of 1 above zero or the least value, which heavy tails leave in place.
AS_GIVEN, ABOUT_MIDDLE, FROM_ZERO, FROM_LEAST = range(4)


@intrinsic
def _survey(typing_context: Any, values: Any, n: Any, low: Any, high: Any) -> Any:
    """The count and the largest of the values up to ``high``, and the least of those above ``low``.

    Written in vector instructions, because LLVM will not reorder comparisons that may meet a NaN.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n, low, high = (Lanes(builder, arg) for arg in args[1:])
        found, done = [low.like(0.0), low.like(-np.inf), low.like(np.inf)], n.like(0)

        def merge(one: Sequence[Lanes], other: Sequence[Lanes]) -> list[Lanes]:
            count, largest, least = one
            return [
                count + other[0],
                largest.unless(other[1] > largest, other[1]),
                least.unless(other[2] < least, other[2]),
            ]

        for width in (2 * register_width(builder), 1):
            lanes = [low.like(start).repeat(width) for start in (0.0, -np.inf, np.inf)]
            with counted_loop(done, done := n & -width, width, lanes) as i:
                x = Lanes.load(builder, builder.gep(args[0], [i.value]), width)
                within, beyond = x <= high.repeat(width), x > low.repeat(width)
                own = (
                    x.like(0.0).unless(within, 1.0),
                    x.like(-np.inf).unless(within, x),
                    x.like(np.inf).unless(beyond, x),
                )
                lanes[:] = merge(lanes, own)
            for own in zip(*(each.split(1) for each in lanes), strict=True):
                found = merge(found, own)
        return context.make_tuple(builder, signature.return_type, [each.value for each in found])

    return types.UniTuple(types.float64, 3)(values, types.int64, types.float64, types.float64), generate


@kernel
def survey(values: Pointer, n: int, low: float, high: float) -> tuple[float, float, float]:
    out_of_line()
    return _survey(values, n, low, high)


@inline
def extremes(values: Pointer, n: int) -> tuple[float, float]:
    """The least value above minus infinity, and the largest, which is NaN if any is."""
    count, largest, least = survey(values, n, -np.inf, np.inf)
    return least, largest if count == n else np.nan


@summing
def _mean_excess(values: Pointer, n: int, centre: float) -> float:
    total, share = 0.0, 1.0 / n
    for i in range(n):
        total += (values[i] - centre) * share
    return total


@summing
def moments(values: Pointer, n: int) -> tuple[float, float]:
    """The mean and the standard deviation."""
    out_of_line()
    total = squares = 0.0
    for i in range(n):
        total += values[i] - values[0]
        squares += (values[i] - values[0]) ** 2
    return values[0] + total / n, math.sqrt(abs(squares - total * total / n) / n)


@kernel
def copy_present(source: Pointer, target: Pointer, n: int) -> int:
    """Copy the values that are not NaN, and count them."""
    out_of_line()
    kept = 0
    for i in range(n):
        target[kept] = value = source[i]
        kept += value == value
    return kept


@kernel
def standardise(source: Pointer, target: Pointer, n: int, centre: float, spread: float) -> None:
    out_of_line()
    inverse = 1.0 / spread
    if address_of(source) == address_of(target):  # The general loop would see an overlap, and run scalar.
        for i in range(n):
            target[i] = (target[i] - centre) * inverse
    else:
        for i in range(n):
            target[i] = (source[i] - centre) * inverse


@kernel
def choose_frame(values: Pointer, n: int, way: int, least: float, largest: float) -> tuple[float, float]:
    """The centre and the spread."""
    if way == AS_GIVEN:
        return 0.0, 1.0
    if way == ABOUT_MIDDLE:
        first, middle, last = values[0], values[n // 2], values[n - 1]
        centre, spread = max(min(first, middle), min(max(first, middle), last)), largest - least
    else:
        centre = least if way == FROM_LEAST else 0.0
        spread = _mean_excess(values, n, centre)
    return centre, spread if spread != 0.0 else abs(largest) or 1.0


@inline
def is_constant(least: float, largest: float) -> bool:
    return largest - least <= 2.0 * EPSILON * abs(largest)
