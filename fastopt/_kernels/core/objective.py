"""A function to minimise in a box, with a budget of evaluations."""

from typing import NamedTuple

import numpy as np

from ..simd.vectors import LONG, assign_inside
from .jit import IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from .pointers import call, is_set


class Objective(NamedTuple):
    """A function to minimise in a box."""

    function: Pointer
    context: Pointer
    n: int  # Passed on to the function.
    size: int
    lower: Pointer
    upper: Pointer
    stop: IntPointer
    budget: IntPointer  # Evaluations left, and iterations made.
    argument: Pointer  # The function sees this copy of a point, and may overwrite it.


@inline
def mirror(x: float, low: float, high: float) -> float:
    return x if (low <= x) & (x <= high) else _mirror_outsider(x, low, high)


@kernel
def _mirror_outsider(x: float, low: float, high: float) -> float:
    out_of_line()
    x = low + (low - x) if x < low else high - (x - high)
    if not low <= x <= high:  # More than a whole width away.
        period = 2.0 * (high - low)
        x = low + abs(x - low - period * np.floor((x - low) / period + 0.5))
    return x if low <= x <= high else low


@inline
def value_of_argument(objective: Objective) -> float:
    if objective.budget[0] <= 0:
        return np.inf
    objective.budget[0] -= 1
    value = call(objective.function, objective.argument, objective.n, objective.context, objective.argument)
    if is_set(objective.stop):
        objective.budget[0] = 0
    return value


@kernel
def evaluate(objective: Objective, x: Pointer) -> float:
    """The value at ``x``. Infinity stands for NaN, and for any point once the budget is spent."""
    out_of_line()
    short_loops()
    size = objective.size
    copied = size >= LONG and assign_inside(x, objective.argument, objective.lower, objective.upper, size)
    for j in range(0 if copied else size):
        objective.argument[j] = mirror(x[j], objective.lower[j], objective.upper[j])
    value = value_of_argument(objective)
    return value if value < np.inf else np.inf


@inline
def clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@kernel
def along_axis(objective: Objective, x: Pointer, j: int, step: float) -> float:
    """The value one step from ``x`` along axis j."""
    start = x[j]
    x[j] = start + step
    value = evaluate(objective, x)
    x[j] = start
    return value


@kernel
def place(objective: Objective, x: Pointer, direction: Pointer, t: float, out: Pointer) -> None:
    """The point ``t`` along a path from ``x`` that bends at the bounds."""
    out_of_line()
    for j in range(objective.size):
        out[j] = clip(x[j] + t * direction[j], objective.lower[j], objective.upper[j])


@inline
def irregular(number: int) -> float:
    """Between 0.3 and 1 in size, of either sign, in a sequence that lines up with no axis or symmetry."""
    turn = (number + 1) * (number % 1021 + 2) * 0.6180339887498949
    turn = 1.4 * (turn - np.floor(turn) - 0.5)
    return turn + 0.3 if turn > 0.0 else turn - 0.3
