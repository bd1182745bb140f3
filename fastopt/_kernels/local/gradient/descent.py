"""The iteration that the gradient methods share."""

import numpy as np

from ...core.jit import EPSILON, Pointer, kernel, out_of_line
from ...core.objective import Objective
from ...core.status import CONVERGED, MAX_EVALS, UNBOUNDED
from ...simd.vectors import assign, dot
from ..runs import BFGS, BY_DIFFERENCES, CONJUGATE, EVALUATIONS, FTOL, GRADIENT, ITERATIONS, LIMITED_BFGS, NEWTON
from . import directions
from .line_search import line_search
from .slopes import fit_model, gradient
from .state import (
    BEST,
    CENTRAL,
    CHANGE,
    COMPLIANCE,
    DIRECTION,
    FREE,
    HOME,
    JUST_EVALUATED,
    LONGEST_STEP,
    LOWER,
    REMEMBERED,
    ROUNDING,
    SCALE,
    SLOPE,
    STEP,
    UNIT,
    UPPER,
    XTOL,
    relative_length,
    rescale,
    variation,
    vector,
)

_RUNAWAY = 1e60  # A coordinate that goes this many of its first units has no minimum to find.


@kernel
def has_run_away(work: Pointer, size: int, value: float) -> bool:
    away = value == -np.inf
    for j in range(size):
        away |= vector(work, size, SCALE)[j] > _RUNAWAY * vector(work, size, UNIT)[j]
    return away


@kernel
def is_back(work: Pointer, size: int, x: Pointer) -> bool:
    """Whether a restart has come close to the point that it is to confirm."""
    best, scale, back = vector(work, size, BEST), vector(work, size, SCALE), True
    for j in range(size):
        back &= abs(x[j] - best[j]) <= work[HOME] * scale[j]
    return back


@kernel
def is_small(work: Pointer, size: int, step: Pointer, gain: float, share: float) -> bool:
    """Whether a step is within ``share`` of each scale, or else within the user's tolerances."""
    out_of_line()
    scale, xtol = vector(work, size, SCALE), vector(work, size, XTOL)
    small, tolerated = True, gain <= work[FTOL] if work[FTOL] else xtol[0] > 0.0
    for j in range(size):
        small &= abs(step[j]) <= share * scale[j]
        tolerated &= (abs(step[j]) <= xtol[j]) | (xtol[j] == 0.0)
    return small | tolerated


@kernel
def hold_at_bounds(objective: Objective, work: Pointer, x: Pointer) -> bool:
    """Fill FREE: a bound holds a coordinate that is pressed on it, or nearly (Bertsekas, 1982). Is any held?"""
    out_of_line()
    size, held = objective.size, False
    slope, free = vector(work, size, SLOPE), vector(work, size, FREE)
    scale, compliance = vector(work, size, SCALE), vector(work, size, COMPLIANCE)
    for j in range(size):
        below, above = x[j] - objective.lower[j], objective.upper[j] - x[j]
        room = below if slope[j] > 0.0 else above
        free[j] = (room > abs(slope[j]) * compliance[j]) | (room > 1e-3 * scale[j])
        held |= free[j] == 0.0
    return held


@kernel
def respect_bounds(objective: Objective, work: Pointer, x: Pointer) -> float:
    """Send held coordinates to their bounds, and no free one through its own. Returns the slope along DIRECTION."""
    out_of_line()
    size = objective.size
    slope, free, direction = vector(work, size, SLOPE), vector(work, size, FREE), vector(work, size, DIRECTION)
    for j in range(size):
        low, high = objective.lower[j], objective.upper[j]
        room, move = (low if slope[j] > 0.0 else high) - x[j], direction[j]
        held = room * (1.0 + 4.0 * EPSILON) if abs(room) <= vector(work, size, SCALE)[j] else 0.0
        move = 0.0 if x[j] == (low if move < 0.0 else high) else move
        direction[j] = move if free[j] else held
    return dot(slope, direction, size)


@kernel
def descend(
    objective: Objective, work: Pointer, method: int, x: Pointer, value: float, share: float, enough: float, turns: int
) -> tuple[int, float]:
    """Iterate until steps are within ``share`` of each scale, none succeeds, or ``x`` is back and low ``enough``.

    SLOPE holds the gradient at ``x``. Positive ``turns`` limit the iterations, which then are not counted.
    ``CONVERGED`` says only that the point is ready for a check.
    """
    out_of_line()
    size, by_values = objective.size, work[GRADIENT] == BY_DIFFERENCES
    slope, change, step = vector(work, size, SLOPE), vector(work, size, CHANGE), vector(work, size, STEP)
    # A closer search pays when values are cheap beside gradients.
    exactness = 0.05 if method == CONJUGATE else 0.2 if by_values and size > 3 else 0.6
    stepped, small_steps, idle, gain = False, 0, 0, 0.0
    while objective.budget[EVALUATIONS] > 0:
        if method == NEWTON:
            fit_model(objective, work, x, value, work[CENTRAL] != 0.0, True)
            directions.factor_model(work, size, 0.0)
            directions.solve_model(work, size)
        else:
            held = hold_at_bounds(objective, work, x)
            if method == BFGS:
                directions.bfgs(work, size, stepped)
            elif method == LIMITED_BFGS:
                directions.limited_bfgs(work, size, stepped, held)
            else:
                directions.conjugate(work, size, stepped)
        rate, t = respect_bounds(objective, work, x), 1.0
        direction = vector(work, size, DIRECTION)
        if stepped and method != CONJUGATE and is_small(work, size, direction, -rate, 0.1 * share):
            return CONVERGED, value
        if method == CONJUGATE and stepped:
            t = min(2.0 * gain / -rate, 1e3 * dot(step, change, size) / -rate) if gain > 0.0 else 1.0
            t = t if t > 0.0 else 1.0
        t = min(t, (work[LONGEST_STEP] if stepped else 1.0) / relative_length(work, size, direction))
        before = value
        t, value = line_search(objective, work, x, value, rate, t, exactness) if rate < 0.0 else (0.0, value)
        if method == NEWTON and before - value < -1e-4 * rate:
            idle += 1  # Along a flat valley, its model promises much for ever.
        if t == 0.0 or idle > 20:
            if not stepped or method == NEWTON or not work[CENTRAL]:
                break
            work[REMEMBERED], stepped = 0.0, False  # What was learnt may mislead.
            continue
        objective.budget[ITERATIONS] += turns == 0
        rescale(objective, work, x)
        if has_run_away(work, size, value):
            return UNBOUNDED, value
        if value <= enough and is_back(work, size, x):
            break
        gain, stepped = before - value, True
        assign(slope, change, size)
        if not (method == NEWTON and by_values):
            gradient(objective, work, x, value, slope)
        for j in range(size):
            change[j] = slope[j] - change[j]
        small = gain <= ROUNDING * abs(value) + 1e-27 * variation(work, size) or is_small(work, size, step, gain, share)
        small_steps = small_steps + 1 if small else 0
        if small_steps > (2 if work[CENTRAL] else method == CONJUGATE) or turns == 1:
            break
        turns -= turns > 0
    return (CONVERGED if objective.budget[EVALUATIONS] > 0 else MAX_EVALS), value


@kernel
def hold(objective: Objective, work: Pointer, x: Pointer, held: int) -> None:
    """Set LOWER and UPPER to the bounds, with one coordinate held where it is."""
    out_of_line()
    size = objective.size
    lower, upper = vector(work, size, LOWER), vector(work, size, UPPER)
    assign(objective.lower, lower, size)
    assign(objective.upper, upper, size)
    lower[held] = upper[held] = x[held]


@kernel
def descend_within(objective: Objective, work: Pointer, x: Pointer, value: float, share: float, turns: int) -> float:
    """Some turns of L-BFGS inside the narrower box from LOWER to UPPER."""
    function, context, n, size, _, _, stop, budget, argument = objective
    lower, upper = vector(work, size, LOWER), vector(work, size, UPPER)
    narrowed = Objective(function, context, n, size, lower, upper, stop, budget, argument)
    work[REMEMBERED], work[JUST_EVALUATED] = 0.0, False
    gradient(narrowed, work, x, value, vector(work, size, SLOPE))
    method, most = int(np.int64(LIMITED_BFGS)), int(np.int64(turns))  # Literals would compile another copy.
    return descend(narrowed, work, method, x, value, share, -np.inf, most)[1]
