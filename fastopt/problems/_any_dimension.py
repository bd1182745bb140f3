"""The usual hard functions, in any dimension."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks import check_number
from ._problem import Floats, Problem, jitted, make, read_dimension


@functools.lru_cache(maxsize=64)
def _rosenbrock(a: float, b: float, chained: bool) -> Callable[..., Any]:
    def rosenbrock(x: Floats) -> float:
        total = 0.0
        for i in range(0, len(x) - 1, 1 if chained else 2):
            total += b * (x[i + 1] - x[i] ** 2) ** 2 + (a - x[i]) ** 2
        return total

    return rosenbrock


def rosenbrock(dimension: int = 2, a: float = 1.0, b: float = 100.0, *, chained: bool = True) -> Problem:
    """The sum of b (x[i+1] - x[i]^2)^2 + (a - x[i])^2 over all neighbours, or unless ``chained`` over separate pairs.

    A chain of three or more has a minimum in closed form only for a = 0 or 1. For any other, it is searched for.
    """
    size, a, b = (
        read_dimension(dimension, 2, 1 if chained else 2),
        check_number("a", a),
        check_number("b", b, above=0.0),
    )
    fun, reach = _rosenbrock(a, b, chained), max(5.0, 2.0 * a * a)
    best, value = np.resize([a, a * a], size), 0.0
    if chained and size > 2 and a * a != a:
        from ..optimize import multistart

        starts = [np.resize(row, size) for row in ([0.0], [1.0], [a, a * a], [a, *[0.0] * size], [a, *[1.0] * size])]
        found = multistart(jitted(fun), starts=starts, method=None, progress=False)
        best, value, reach = found.x, found.fun, max(reach, 2.0 * np.abs(found.x).max())
    return make(fun, np.resize([-1.2, 1.0], size), (-reach, reach), best, value)


def _rastrigin(x: Floats) -> float:
    total = 0.0
    for value in x:
        total += value * value + 10.0 * (1.0 - np.cos(2.0 * np.pi * value))
    return total


def rastrigin(dimension: int = 2) -> Problem:
    """A bowl with a local minimum near every point of the integer lattice."""
    return make(_rastrigin, np.full(read_dimension(dimension), 3.2), (-5.12, 5.12), 0.0)


def _ackley(x: Floats) -> float:
    squares = waves = 0.0
    for value in x:
        squares += value * value
        waves += np.cos(2.0 * np.pi * value)
    return -20.0 * np.expm1(-0.2 * np.sqrt(squares / len(x))) - np.e * np.expm1(waves / len(x) - 1.0)


def ackley(dimension: int = 2) -> Problem:
    """A rippled plain with one funnel, which ends in a point."""
    return make(_ackley, np.full(read_dimension(dimension), 15.2), (-32.768, 32.768), 0.0)


def _schwefel(x: Floats) -> float:
    total = 0.0
    for value in x:
        total += 418.9828872724337 - value * np.sin(np.sqrt(abs(value)))
    return total


def schwefel(dimension: int = 2) -> Problem:
    """Its best minimum lies near a corner, far from the next best."""
    return make(_schwefel, np.full(read_dimension(dimension), -200.0), (-500, 500), 420.9687463599820)
