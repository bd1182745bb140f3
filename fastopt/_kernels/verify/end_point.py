"""Checks of the point where a derivative-free search stopped."""

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel
from ..core.objective import Objective, evaluate
from ..core.pointers import copy, shift
from ..core.status import BOUNDARY, CONVERGED, FLAT, STALLED
from ..differences import slope_and_curvature
from ..linalg import ldl
from ..local.simplex.first_steps import along_axis

LOWER_NEARBY = -1  # Not a status: the search must go on from the point just found.

_MAX_MODELS = 8
_CLEAR_OF_ROUNDING = 1e5 * EPSILON
_PINNED = 0.0  # The reach of a coordinate that takes no part in the quadratic model.


@inline
def workspace_size(size: int) -> int:
    return size * (size + 5)


@kernel
def certify_smooth(
    objective: Objective, x: Pointer, value: float, spacing: Pointer, scale: Pointer, work: Pointer
) -> tuple[int, float]:
    """Show that ``x`` is next to a regular minimum, and move it there. Returns a status and the value at ``x``.

    Quadratic models are fitted by finite differences, at ``spacing`` and a quarter of it in turn. The proof
    is two successive models that are convex, agree in every pivot, and put the minimum well within the
    spacing. A kink, a ridge, noise or a saddle all fail it, and none of it depends on units. On failure the
    status is ``STALLED`` and ``x`` is no worse than it was.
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
                    return STALLED, value
                bound = low if slope > 0.0 else high
                room = abs(x[j] - bound)
                pushed = room < scale[j] and abs(slope) > 2.0 * room * curvature
                if pushed and abs(slope * h) > max(rounding * fraction, 0.5 * abs(curvature) * h * h):
                    trial[j] = bound
                    break
                if abs(curvature) * h * h > rounding * fraction * fraction:
                    matrix[j * size + j], step[j], reach[j], ends[j] = curvature, slope, h, end
                    break
                if spacing[j] > 0.1 * scale[j]:
                    return STALLED, value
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

        proven, close, blurred, on_bound = least_pivot > 0.0, True, False, False
        for j in range(size):
            pivot = matrix[j * size + j]  # Its reciprocal, in fact.
            proven &= abs(pivot - pivots[j]) <= 0.05 * pivot
            blurred |= reach[j] != _PINNED and reach[j] ** 2 < 1e3 * EPSILON * abs(value) * pivot
            # The objective's own arithmetic on x is rounded too, even where its value is zero.
            proven &= reach[j] == _PINNED or least_pivot * abs(reach[j]) > 100.0 * EPSILON * abs(x[j])
            pivots[j] = pivot
            if not abs(step[j]) < np.inf:
                return STALLED, value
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
            return STALLED, value
        if blurred:  # Rounding hides the curvature along some valley.
            for j in range(size):
                pivots[j], spacing[j] = 0.0, max(spacing[j], min(16.0 * spacing[j], 0.1 * scale[j]))
        # A curved ridge has a tiny pivot that is all truncation error, and that can agree once by chance.
        streak = streak + 1 if proven and not blurred else 0
        if streak > (least_pivot < 1e-3) and close and value > -np.inf:
            for j in range(size):
                low, high = objective.lower[j], objective.upper[j]
                on_bound |= low < high and (x[j] == low or x[j] == high)
            return (BOUNDARY if on_bound else CONVERGED), value
    return STALLED, value


@kernel
def look_around(objective: Objective, x: Pointer, value: float, scale: Pointer, slack: float) -> tuple[int, float]:
    """Walk out along each axis until the value changes by more than ``slack``.

    Returns ``LOWER_NEARBY``, with ``x`` moved, if it ever falls. Otherwise ``STALLED`` on a plateau or an
    asymptote, ``FLAT`` if some coordinate has no effect, ``BOUNDARY`` at a bound or an infeasible region.
    """
    enclosed = idle = at_edge = open_ended = False
    for j in range(objective.size):
        if objective.lower[j] == objective.upper[j]:
            continue
        rises = edges = 0
        for sign in range(-1, 2, 2):
            bound = objective.lower[j] if sign < 0 else objective.upper[j]
            first = distance = max(1e-8 * scale[j], 16.0 * EPSILON * abs(x[j]))
            while distance < 1e9 * scale[j]:
                start, blocked = x[j], distance >= abs(bound - x[j])
                x[j] = bound if blocked else start + sign * distance
                end = evaluate(objective, x)
                if end < value - slack:
                    return LOWER_NEARBY, end
                touching = distance <= 1e4 * first and (blocked or end == np.inf)
                if touching and end <= value + slack:
                    value = end
                else:
                    x[j] = start
                edges += touching and not value + slack < end < np.inf
                rises += value + slack < end < np.inf
                if blocked or end > value + slack:
                    break
                distance *= 2.0
        enclosed |= rises > 0 and rises + edges == 2
        at_edge |= edges > 0
        idle |= rises == 0 and edges < 2
        open_ended |= rises == 1 and edges == 0
    if open_ended or not (enclosed or (at_edge and not idle)):
        return STALLED, value
    return (FLAT if idle else BOUNDARY if at_edge else CONVERGED), value


@kernel
def is_spike(objective: Objective, x: Pointer, value: float, scale: Pointer, depth: float) -> bool:
    """Whether the very next points on both sides are higher by ``depth``: a pole that only rounding keeps finite."""
    for j in range(objective.size):
        nudge = max(1e-12 * scale[j], 40.0 * EPSILON * abs(x[j]))
        if objective.lower[j] < objective.upper[j]:
            rise = min(along_axis(objective, x, j, nudge), along_axis(objective, x, j, -nudge)) - value
            if depth < rise < np.inf:
                return True
    return False
