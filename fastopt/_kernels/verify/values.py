"""Prove a regular minimum from the function's values alone, cheaply enough for a search of a few microseconds."""

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel
from ..core.objective import Objective, along_axis, evaluate
from ..core.pointers import copy, shift
from ..differences import slope_and_curvature
from ..linalg import ldl
from .certificate import MINIMUM, NOTHING

_MAX_MODELS = 8
_CLEAR_OF_ROUNDING = 1e5 * EPSILON
_PINNED = 0.0  # The reach of a coordinate that takes no part in the quadratic model.


@kernel
def prove_by_values(
    objective: Objective, x: Pointer, value: float, spacing: Pointer, scale: Pointer, work: Pointer
) -> tuple[int, float]:
    """Show that ``x`` is next to a regular minimum, and move it there. Returns a certificate and the value at ``x``.

    Quadratic models are fitted by finite differences, at ``spacing`` and a quarter of it in turn. The proof
    is two successive models that are convex, agree in every pivot, and put the minimum well within the
    spacing. A kink, a ridge, noise or a saddle all fail it, and none of it depends on units. On failure
    ``x`` is no worse than it was. ``work`` holds a matrix and five vectors.
    """
    size = objective.size
    step, reach, ends, pivots = work, shift(work, size), shift(work, 2 * size), shift(work, 3 * size)
    trial, matrix = shift(work, 4 * size), shift(work, 5 * size)
    for j in range(size):
        pivots[j] = 0.0

    streak = 0
    for model in range(_MAX_MODELS):
        rounding = _CLEAR_OF_ROUNDING * abs(value)
        fraction = 0.25 if model & 1 else 1.0
        for j in range(size):
            low, high = objective.lower[j], objective.upper[j]
            matrix[j * size + j], step[j], reach[j], trial[j] = 1.0, 0.0, _PINNED, x[j]
            while low < high:
                slope, curvature, h, end = slope_and_curvature(objective, x, value, j, fraction * spacing[j])
                if not abs(slope) + abs(curvature) < np.inf:
                    return NOTHING, value
                bound = low if slope > 0.0 else high
                room = abs(x[j] - bound)
                pushed = room < scale[j] and abs(slope) > 2.0 * room * curvature
                pushed &= (end - value) * slope * h > 0.0  # Not so where level ground ends in a fall.
                if pushed and abs(slope * h) > max(rounding * fraction, 0.5 * abs(curvature) * h * h):
                    trial[j] = bound
                    break
                if abs(curvature) * h * h > rounding * fraction * fraction:
                    matrix[j * size + j], step[j], reach[j], ends[j] = curvature, slope, h, end
                    break
                if spacing[j] > 0.1 * scale[j]:
                    return NOTHING, value
                spacing[j] *= 4.0
                pivots[j] = 0.0  # The last model may have had this very spacing, and would agree for nothing.

        for i in range(size):
            start = x[i]
            x[i] = start + reach[i]
            for j in range(i):
                area = reach[i] * reach[j]
                bend = (along_axis(objective, x, j, reach[j]) - ends[i]) - (ends[j] - value) if area else 0.0
                matrix[i * size + j] = bend / area if area else 0.0
            x[i] = start
        least_pivot = ldl.factor(matrix, size, matrix)
        ldl.solve(matrix, size, step)

        proven, close, blurred = least_pivot > 0.0, True, False
        for j in range(size):
            pivot = matrix[j * size + j]  # Its reciprocal, in fact.
            proven &= abs(pivot - pivots[j]) <= 0.05 * pivot
            blurred |= reach[j] != _PINNED and reach[j] ** 2 < 1e3 * EPSILON * abs(value) * pivot
            # The objective's own arithmetic on x is rounded too, even where its value is zero.
            proven &= reach[j] == _PINNED or least_pivot * abs(reach[j]) > 100.0 * EPSILON * abs(x[j])
            pivots[j] = pivot
            if not abs(step[j]) < np.inf:
                return NOTHING, value
            close &= abs(step[j]) <= 0.02 * spacing[j] and trial[j] == x[j]
            trial[j] = min(max(trial[j] - step[j], objective.lower[j]), objective.upper[j])
        for _ in range(6):
            reached = evaluate(objective, trial)
            if reached <= value:
                copy(trial, x, size)
                value = reached
                break
            if close:  # So near the minimum that rounding hides the descent.
                break
            for j in range(size):
                trial[j] = x[j] + 0.25 * (trial[j] - x[j])
        else:
            return NOTHING, value
        if blurred:  # Rounding hides the curvature along some valley.
            for j in range(size):
                pivots[j], spacing[j] = 0.0, max(spacing[j], min(16.0 * spacing[j], 0.1 * scale[j]))
        # A curved ridge has a tiny pivot that is all truncation error, and that can agree once by chance.
        streak = streak + 1 if proven and not blurred else 0
        if streak > (least_pivot < 1e-3) and close and value > -np.inf:
            return MINIMUM, value
    return NOTHING, value
