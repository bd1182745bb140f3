"""The edges of a first simplex, found by trying the objective along each axis."""

import numpy as np

from ...core.jit import EPSILON, Pointer, inline, kernel, short_loops
from ...core.objective import Objective, along_axis, evaluate, mirror
from ...core.pointers import copy

_UNIT_STEP = 0.1
_MAX_DECADES = 30


@kernel
def guess_steps(objective: Objective, x: Pointer, steps: Pointer) -> None:
    """A tenth of each coordinate, or a twentieth of its range unless that range is far larger."""
    short_loops()
    for j in range(objective.size):
        step = _UNIT_STEP * abs(x[j]) if abs(x[j]) > 1e-300 else _UNIT_STEP
        width = objective.upper[j] - objective.lower[j]
        steps[j] = min(0.05 * width, 100.0 * step) if width < np.inf else step


@inline
def _inward(objective: Objective, x: Pointer, j: int, step: float) -> float:
    return step if objective.lower[j] <= x[j] + step <= objective.upper[j] else -step


@kernel
def find_feasible(objective: Objective, x: Pointer, steps: Pointer, trial: Pointer) -> float:
    """Move an infeasible ``x`` one step along an axis or a diagonal, if that gives a value."""
    size = objective.size
    for axis in range(size + 1):
        for sign in range(-1, 2, 2):
            for j in range(size):
                moved = x[j] + sign * steps[j] if axis in (j, size) else x[j]
                trial[j] = mirror(moved, objective.lower[j], objective.upper[j])
            value = evaluate(objective, trial)
            if value < np.inf:
                copy(trial, x, size)
                return value
    return np.inf


@kernel
def fit_steps(objective: Objective, x: Pointer, value: float, steps: Pointer, ends: Pointer) -> float:
    """Turn and rescale ``steps`` until each is feasible and changes the value by a telling amount.

    ``ends`` receives the value after each step. Returns the largest change.
    """
    largest = 0.0
    for j in range(objective.size):
        if steps[j] == 0.0:
            continue
        step = _inward(objective, x, j, steps[j])
        end = along_axis(objective, x, j, step)
        for attempt in range(2 * _MAX_DECADES):
            # At zero the step was a guess, and may be far beyond the problem's scale.
            if end < np.inf and not (x[j] == 0.0 and abs(end - value) > 1e4 * abs(value) > 0.0):
                break
            step = _inward(objective, x, j, 0.1 * step if attempt & 1 else -step)
            end = along_axis(objective, x, j, step)
        steps[j], ends[j] = step, end
        if abs(end) < np.inf:
            largest = max(largest, abs(end - value))

    for j in range(objective.size):
        step, end = steps[j], ends[j]
        for _ in range(_MAX_DECADES if step != 0.0 else 0):
            change = abs(end - value)
            # A coordinate that is zero up to rounding says nothing about the scale.
            faint = change < 1e-4 * max(largest, 0.01 * abs(value)) and abs(step) < 0.5 * _UNIT_STEP
            if not (faint or change <= 1e3 * EPSILON * abs(value)):
                break
            step = _inward(objective, x, j, 10.0 * step)
            if abs(step) > 0.25 * (objective.upper[j] - objective.lower[j]):
                break
            end = along_axis(objective, x, j, step)
            if end == np.inf:
                break
            if end != value:
                steps[j], ends[j] = step, end
                largest = max(largest, abs(end - value))
    return largest
