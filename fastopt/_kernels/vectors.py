"""Loops over long vectors, in vector instructions."""

from .jit import Pointer, kernel, summing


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
