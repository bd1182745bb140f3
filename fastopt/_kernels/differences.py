"""Finite differences: central, one-sided near a bound, with spacings that follow the function's own scale."""

import math

import numpy as np

from .core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from .core.objective import Objective, along_axis, evaluate
from .core.pointers import BOUND_SIZE, as_integers, context_of, shift

# The context of ``by_differences``: a bound function, these slots, then the bounds, the spacings and scratch.
SIZE, KEEP_SPACING, _STOP, _BUDGET = range(BOUND_SIZE, BOUND_SIZE + 4)
BOUNDS = _BUDGET + 2

NOISE = 1e-7  # What extrapolation leaves of the Hessian's error, with a margin.


@inline
def context_size(size: int) -> int:
    return BOUNDS + size * (8 + size)


@inline
def _is_central(objective: Objective, x: Pointer, j: int, h: float) -> bool:
    return objective.lower[j] <= x[j] - h <= objective.upper[j]


@kernel
def slope_and_curvature(
    objective: Objective, x: Pointer, value: float, j: int, h: float
) -> tuple[float, float, float, float]:
    """Along one axis; then the step taken, and the value there."""
    h = (x[j] + (h if x[j] + 2.0 * h <= objective.upper[j] else -h)) - x[j]  # Exactly representable.
    central = _is_central(objective, x, j, h)
    near = along_axis(objective, x, j, h)
    other = along_axis(objective, x, j, -h if central else 2.0 * h)
    if central:
        return (near - other) / (2.0 * h), ((near - value) + (other - value)) / (h * h), h, near
    bend = (other - near) - (near - value)
    return (near - value - 0.5 * bend) / h, bend / (h * h), h, near


@kernel
def cross_curvature(
    objective: Objective,
    x: Pointer,
    value: float,
    i: int,
    j: int,
    steps: Pointer,
    ends: Pointer,
    symmetric: bool,
    hessian: Pointer,
) -> float:
    """From one corner or, more accurately, two opposite ones. Each axis has its step, end value and curvature."""
    size, start, first, second = objective.size, x[i], steps[i], steps[j]
    x[i] = start + first
    corner = along_axis(objective, x, j, second)
    x[i] = start
    if not (symmetric and _is_central(objective, x, i, first) and _is_central(objective, x, j, second)):
        return ((corner - ends[i]) - (ends[j] - value)) / (first * second)
    x[i] = start - first
    rise = (corner - value) + (along_axis(objective, x, j, -second) - value)
    x[i] = start
    along = hessian[i * size + i] * first * first + hessian[j * size + j] * second * second
    return 0.5 * (rise - along) / (first * second)


@kernel
def quadratic_model(
    objective: Objective, x: Pointer, value: float, spacing: Pointer, bend: float, steps: Pointer, out: Pointer
) -> None:
    """Write the gradient, then the Hessian. ``steps`` is scratch, two for each coordinate.

    Unless ``bend`` is zero, each spacing is first adjusted until the second difference is about that large.
    """
    out_of_line()
    short_loops()
    size = objective.size
    hessian, ends = shift(out, size), shift(steps, size)
    for j in range(size):
        widest = 0.2 * (objective.upper[j] - objective.lower[j])
        narrowest = 8.0 * EPSILON * abs(x[j])
        slope = curvature = steps[j] = 0.0
        for _ in range(40 if widest > 0.0 else 0):
            h = spacing[j] = min(max(spacing[j] or 1e-3 * abs(x[j]) or 1e-3, narrowest), widest)
            # A central difference is worth a shorter step, up to a point.
            room = 0.49 * min(x[j] - objective.lower[j], objective.upper[j] - x[j])
            slope, curvature, steps[j], ends[j] = slope_and_curvature(
                objective, x, value, j, room if h / 30 < room < h else h
            )
            if bend == 0.0:
                break
            share = max(abs(curvature) * h * h / bend, (slope * h) ** 2 / (1.0 + bend))
            if not share < 3.0 and h > narrowest:
                widest = 0.9 * h
                spacing[j] *= max(1.0 / math.sqrt(share), 1e-3) if share < np.inf else 0.1
            elif share < 0.2 and h < min(widest, 1e6 * max(abs(x[j]), 1.0)):
                spacing[j] *= min(1.0 / math.sqrt(share), 1e3)
            else:
                break
        out[j], hessian[j * size + j] = slope, curvature

    for i in range(size):
        for j in range(i):
            cross = (
                cross_curvature(objective, x, value, i, j, steps, ends, True, hessian) if steps[i] * steps[j] else 0.0
            )
            hessian[i * size + j] = hessian[j * size + i] = cross


def by_differences(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    """A value with its gradient and Hessian, from two spacings and Richardson's extrapolation."""
    size = int(context[SIZE])
    lower = shift(context, BOUNDS)
    upper, spacing, argument = shift(lower, size), shift(lower, 2 * size), shift(lower, 3 * size)
    steps, halves, wide = shift(lower, 4 * size), shift(lower, 6 * size), shift(lower, 7 * size)
    stop, budget = as_integers(shift(context, _STOP)), as_integers(shift(context, _BUDGET))
    budget[0] = 1 << 62
    objective = Objective(context, context_of(context), n, size, lower, upper, stop, budget, argument)
    value = evaluate(objective, x)
    if abs(value) < np.inf:
        bend = 0.0 if context[KEEP_SPACING] else 1e4 * math.sqrt(EPSILON * (abs(value) + n))
        quadratic_model(objective, x, value, spacing, bend, steps, wide)
        for j in range(size):
            halves[j] = 0.5 * abs(steps[j])
        quadratic_model(objective, x, value, halves, 0.0, steps, out)
        for i in range(size * (1 + size)):
            out[i] += (out[i] - wide[i]) / 3.0
    return value


def forget_spacing(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    """Prepare a sample, so that its fit does not depend on the one before."""
    size = int(context[SIZE])
    for j in range(size):
        context[BOUNDS + 2 * size + j] = 0.0
    return float(n)
