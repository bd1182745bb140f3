"""From columns of data to the standardised sample that a pass reads."""

import numpy as np

from .guesses import DEVIATION, LARGEST, LEAST, MEAN
from .jit import EPSILON, Pointer, inline, kernel, out_of_line, summing
from .pointers import address_of, as_integers, bits_to_float

# Ways to standardise. The last two give a mean of 1 above zero or the least value, which heavy tails leave in place.
AS_GIVEN, ABOUT_MIDDLE, FROM_ZERO, FROM_LEAST = range(4)

_MAGNITUDE = (1 << 63) - 1


@inline
def ordered(bits: int) -> int:
    """A double's bits as an integer that sorts as it does, or back. Integer minima use vector instructions."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@kernel
def extremes(values: Pointer, n: int) -> tuple[float, float]:
    """The least and the largest value. A NaN shows in one of them."""
    out_of_line()
    bits, least, largest = as_integers(values), _MAGNITUDE, -_MAGNITUDE
    for i in range(n):
        least, largest = min(least, ordered(bits[i])), max(largest, ordered(bits[i]))
    return bits_to_float(ordered(least)), bits_to_float(ordered(largest))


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
    return values[0] + total / n, np.sqrt(abs(squares - total * total / n) / n)


@kernel
def describe(values: Pointer, n: int, features: Pointer) -> None:
    features[MEAN], features[DEVIATION] = moments(values, n)
    features[LEAST], features[LARGEST] = extremes(values, n)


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
