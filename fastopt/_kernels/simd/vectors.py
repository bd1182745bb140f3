"""Loops over long vectors, in vector instructions."""

import math

from ..core.jit import Pointer, kernel, out_of_line, summing
from ..core.pointers import address_of

LONG = 32  # From this length, a call to one of these is quicker than a plain loop in place.


@summing
def dot(left: Pointer, right: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total


@summing
def weighted_dot(left: Pointer, right: Pointer, weights: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * weights[i] * right[i]
    return total


@kernel
def add_multiple(target: Pointer, factor: float, source: Pointer, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@kernel
def assign(source: Pointer, target: Pointer, count: int) -> None:
    out_of_line()
    for i in range(count):
        target[i] = source[i]


@kernel
def assign_inside(source: Pointer, target: Pointer, lower: Pointer, upper: Pointer, count: int) -> bool:
    """Copy, and say whether every entry is within its bounds."""
    out_of_line()
    inside = True
    for i in range(count):
        target[i] = source[i]
        inside &= (lower[i] <= source[i]) & (source[i] <= upper[i])
    return inside


@kernel
def assign_finite(source: Pointer, target: Pointer, count: int) -> None:
    """Copy, with zero for whatever is not finite. The two may be the same."""
    out_of_line()
    if address_of(source) != address_of(target):
        assign(source, target, count)
    for i in range(count):
        target[i] = target[i] if abs(target[i]) < math.inf else 0.0


@summing
def four_dots(left: Pointer, a: Pointer, b: Pointer, c: Pointer, d: Pointer, count: int) -> tuple[float, ...]:
    """Four inner products for one reading of ``left``."""
    first = second = third = fourth = 0.0
    for i in range(count):
        first += left[i] * a[i]
        second += left[i] * b[i]
        third += left[i] * c[i]
        fourth += left[i] * d[i]
    return first, second, third, fourth
