"""Prove that a point is a regular minimum, from a quadratic model that the function's own values bear out."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ..core.objective import Objective, evaluate, irregular
from ..core.pointers import copy, shift
from ..linalg import ldl
from ..local.gradient.descent import hold_at_bounds, is_small, respect_bounds
from ..local.gradient.directions import factor_model, solve_model, steepest
from ..local.gradient.line_search import line_search, place
from ..local.gradient.slopes import MODEL, fit_model, gradient
from ..local.gradient.state import (
    CENTRAL,
    CHANGE,
    COMPLIANCE,
    DIRECTION,
    ENDS,
    FREE,
    JUST_EVALUATED,
    PRODUCT,
    RESIDUAL,
    ROUNDING,
    SCALE,
    SLOPE,
    SPACING,
    TRIAL,
    VISIBLE,
    WEAKEST,
    hessian_of,
    relative_length,
    rescale,
    vector,
)
from ..local.runs import BY_DIFFERENCES, EVALUATIONS, GRADIENT
from ..simd.vectors import add_multiple, dot, weighted_dot

UNPROVEN, MOVED, PROVEN = range(3)
_NEWTON_STEPS = 6


@kernel
def _value_along(objective: Objective, work: Pointer, x: Pointer, direction: Pointer, t: float) -> float:
    out_of_line()
    trial = vector(work, objective.size, TRIAL)
    place(objective, x, direction, t, trial)
    return evaluate(objective, trial)


@kernel
def _bears_out(objective: Objective, work: Pointer, x: Pointer, value: float, probe: Pointer, bend: float) -> bool:
    """Whether the values along ``probe`` have the second difference ``bend``, and their minimum at ``x``."""
    out_of_line()
    short_loops()
    ahead = behind = True
    for j in range(objective.size):
        ahead &= objective.lower[j] <= x[j] + 2.0 * probe[j] <= objective.upper[j]
        behind &= objective.lower[j] <= x[j] - 2.0 * probe[j] <= objective.upper[j]
    side = 1.0 if ahead else -1.0
    if ahead and behind:
        first = _value_along(objective, work, x, probe, 1.0) - value
        second = _value_along(objective, work, x, probe, -1.0) - value
        found, slope = first + second, 0.5 * (first - second)
    else:
        first = _value_along(objective, work, x, probe, side) - value
        second = _value_along(objective, work, x, probe, 2.0 * side) - value
        found, slope = second - 2.0 * first, 2.0 * first - 0.5 * second
    if not (abs(found - bend) < 0.02 * bend and abs(slope) < 0.3 * bend):
        return False
    # A kink can have the right second difference by chance, but not the shape of a parabola.
    halfway = _value_along(objective, work, x, probe, 0.5 * side) - value
    return abs(halfway - 0.5 * slope - 0.125 * found) < 0.01 * bend


@kernel
def _leave_saddle(objective: Objective, work: Pointer, x: Pointer, value: float) -> tuple[int, float]:
    """Look both ways along WEAKEST, at growing distances, for a lower point."""
    out_of_line()
    size = objective.size
    weakest, direction = vector(work, size, WEAKEST), vector(work, size, DIRECTION)
    length = relative_length(work, size, weakest)
    for attempt in range(6 if 0.0 < length < np.inf else 0):
        t = (-1.0 if attempt & 1 else 1.0) * 1e-4 * 30.0 ** (attempt >> 1) / length
        found = _value_along(objective, work, x, weakest, t)
        if found < value - ROUNDING * abs(value):
            for j in range(size):
                direction[j] = t * weakest[j]
            return MOVED, line_search(objective, work, x, value, found - value, 1.0, 0.5)[1]
    return UNPROVEN, value


@kernel
def _whiten(work: Pointer, size: int, out: Pointer) -> None:
    """A direction with an equal share of curvature from each pivot, so that it reaches far along weak ones."""
    short_loops()
    factors = shift(hessian_of(work, size), size * size)
    for back in range(size):
        i = size - 1 - back
        out[i] = irregular(i) * math.sqrt(factors[i * size + i]) * vector(work, size, FREE)[i]
        for j in range(i + 1, size):
            out[i] -= factors[j * size + i] * out[j]


@kernel
def prove_densely(objective: Objective, work: Pointer, x: Pointer, value: float) -> tuple[int, float]:
    """Form the Hessian, finish with Newton steps, and test the model along a direction that it has not seen."""
    out_of_line()
    short_loops()
    size, hessian = objective.size, hessian_of(work, objective.size)
    slope, direction, free = vector(work, size, SLOPE), vector(work, size, DIRECTION), vector(work, size, FREE)
    weakest, probe, spacing = vector(work, size, WEAKEST), vector(work, size, RESIDUAL), vector(work, size, SPACING)
    clear = fit_model(objective, work, x, value, work[CENTRAL] != 0.0, True)
    convex = factor_model(work, size) > 0.0
    _whiten(work, size, weakest)
    if not convex:
        for _ in range(6):  # Inverse iteration turns it toward the most negative curvature.
            length = relative_length(work, size, weakest)
            for j in range(size):
                weakest[j] /= length * vector(work, size, COMPLIANCE)[j]
            ldl.solve(shift(hessian, size * size), size, weakest)
        return _leave_saddle(objective, work, x, value)

    promised, central = np.inf, work[CENTRAL]
    for turn in range(_NEWTON_STEPS):
        solve_model(work, size)
        last, promised = promised, -dot(slope, direction, size)
        rate = respect_bounds(objective, work, x)
        if promised <= ROUNDING * abs(value) or is_small(work, size, direction, promised, 0.1 * MODEL):
            reached = _value_along(objective, work, x, direction, 1.0)
            if not reached <= value + ROUNDING * abs(value):  # Slopes place a minimum more finely than values can.
                break
            copy(vector(work, size, TRIAL), x, size)
            gain, value, rough = value - reached, reached, False
            for j in range(size):  # A coordinate far below its scale, yet not zero, still lacks digits.
                rough |= 0.01 * abs(direction[j]) < abs(x[j]) < 1e4 * abs(direction[j])
            if not (rough and gain > ROUNDING * abs(value) and turn < _NEWTON_STEPS - 2):
                break
        elif turn == _NEWTON_STEPS - 1 or not promised < 0.1 * last:
            return (MOVED if turn else UNPROVEN), value
        else:
            t = min(1.0, 1.0 / relative_length(work, size, direction))
            t, value = line_search(objective, work, x, value, rate, t, 0.5)
            if t == 0.0:
                return UNPROVEN, value
        rescale(objective, work, x)
        work[CENTRAL] = True
        gradient(objective, work, x, value, slope)
        work[CENTRAL] = central

    least, bend = np.inf, 0.0
    for j in range(size):
        low, high = objective.lower[j], objective.upper[j]
        if free[j]:
            least = min(least, hessian[j * size + j] * spacing[j] ** 2)
        elif low < high and x[j] == (high if slope[j] > 0.0 else low):
            return MOVED, value  # The Newton steps have freed it.
    if not clear or least == np.inf:
        return (PROVEN if clear else UNPROVEN), value
    reach = math.sqrt(max(0.3 * least, 0.1 * VISIBLE * abs(value)) / dot(free, free, size))
    for j in range(size):
        probe[j] = reach * weakest[j]
        if not objective.lower[j] <= x[j] + 2.0 * probe[j] <= objective.upper[j]:
            probe[j] = -probe[j]
        probe[j] = (x[j] + probe[j]) - x[j]
    for j in range(size):
        bend += probe[j] * dot(shift(hessian, j * size), probe, size)
    local = relative_length(work, size, probe) < 0.1
    return (PROVEN if local and _bears_out(objective, work, x, value, probe, bend) else UNPROVEN), value


@kernel
def _times_hessian(objective: Objective, work: Pointer, x: Pointer, value: float, direction: Pointer) -> None:
    """Into PRODUCT, from the change in the gradient."""
    out_of_line()
    size, by_values = objective.size, work[GRADIENT] == BY_DIFFERENCES
    product, trial, base = vector(work, size, PRODUCT), vector(work, size, TRIAL), vector(work, size, CHANGE)
    t = (10.0 if by_values else 0.1) * MODEL / relative_length(work, size, direction)
    place(objective, x, direction, t, trial)
    gradient(objective, work, trial, evaluate(objective, trial) if by_values else value, product)
    for j in range(size):
        product[j] = (product[j] - base[j]) / t * vector(work, size, FREE)[j]


@kernel
def _solve_by_products(objective: Objective, work: Pointer, x: Pointer, value: float, turns: int, share: float) -> bool:
    """Conjugate gradients for RESIDUAL, into DIRECTION. False if WEAKEST turns out not to curve upward."""
    out_of_line()
    size = objective.size
    residual, product, search = vector(work, size, RESIDUAL), vector(work, size, PRODUCT), vector(work, size, WEAKEST)
    compliance, solution = vector(work, size, COMPLIANCE), vector(work, size, DIRECTION)
    first = norm = weighted_dot(residual, residual, compliance, size)
    for j in range(size):
        solution[j], search[j] = 0.0, residual[j] * compliance[j]
    for _ in range(turns):
        if not norm > share * first or objective.budget[EVALUATIONS] <= 0:
            break
        _times_hessian(objective, work, x, value, search)
        curvature = dot(search, product, size)
        if not curvature > 1e-9 * norm:
            return False
        add_multiple(solution, norm / curvature, search, size)
        add_multiple(residual, -norm / curvature, product, size)
        last, norm = norm, weighted_dot(residual, residual, compliance, size)
        for j in range(size):
            search[j] = residual[j] * compliance[j] + norm / last * search[j]
    return True


@kernel
def prove_by_products(objective: Objective, work: Pointer, x: Pointer, value: float, turns: int) -> tuple[int, float]:
    """The same proof without the Hessian, from at most ``turns`` of its products for each of two systems.

    Conjugate gradients cannot shrink the part of a residual that has negative curvature without meeting it.
    """
    out_of_line()
    size, clear, central = objective.size, True, work[CENTRAL]
    slope, free, scale = vector(work, size, SLOPE), vector(work, size, FREE), vector(work, size, SCALE)
    residual, product, rows = vector(work, size, RESIDUAL), vector(work, size, PRODUCT), vector(work, size, ENDS)
    compliance, direction = vector(work, size, COMPLIANCE), vector(work, size, DIRECTION)
    probe, by_values = vector(work, size, SPACING), work[GRADIENT] == BY_DIFFERENCES
    copy(slope, vector(work, size, CHANGE), size)
    if by_values:
        clear, work[CENTRAL] = fit_model(objective, work, x, value, False, False), False
        gradient(objective, work, x, value, vector(work, size, CHANGE))
    for j in range(size):
        room = min(x[j] - objective.lower[j], objective.upper[j] - x[j])
        free[j], rows[j] = room > 20.0 * MODEL * scale[j], 0.0
    if not by_values and dot(free, free, size):
        # The size of each row shows up a coordinate that the descent could not move, for its odd units.
        for turn in range(3):
            for j in range(size):
                probe[j] = irregular(3 * j + turn) * scale[j] * free[j]
            _times_hessian(objective, work, x, value, probe)
            for j in range(size):
                rows[j] += abs(product[j]) / scale[j]
        for j in range(size):
            compliance[j] = max(compliance[j], 0.3 / rows[j]) if rows[j] > 1e-300 else compliance[j]
            clear &= not free[j] or rows[j] * max(scale[j], 1.0) ** 2 > VISIBLE * abs(value)

    for j in range(size):
        residual[j] = -slope[j] * free[j]
    convex = _solve_by_products(objective, work, x, value, turns, 1e-4)
    before, close = value, True
    for second in range(2):  # Newton's direction, then the steepest, which covers the coordinates at their bounds.
        rate = respect_bounds(objective, work, x) if second else dot(slope, direction, size)
        if -rate > EPSILON * abs(value) and not is_small(work, size, direction, -rate, 0.1 * MODEL):
            close &= -rate <= 1e3 * EPSILON * abs(value)
            t = min(1.0, 1.0 / relative_length(work, size, direction))
            value = line_search(objective, work, x, value, rate, t, 0.5)[1]
            if value < before - 1e3 * EPSILON * abs(value):
                work[CENTRAL] = central
                return MOVED, value
        if not second:
            copy(free, rows, size)
            hold_at_bounds(objective, work, x)
            steepest(work, size)
    copy(rows, free, size)
    work[JUST_EVALUATED] = False
    if convex and dot(free, free, size):
        for j in range(size):
            residual[j] = irregular(j) * free[j] / math.sqrt(compliance[j])
        convex = _solve_by_products(objective, work, x, value, turns, 0.01 / size)
        if convex:
            _times_hessian(objective, work, x, value, direction)
            bend = dot(direction, product, size)
            t = max(5.0 * MODEL / relative_length(work, size, direction), math.sqrt(0.1 * VISIBLE * abs(value) / bend))
            for j in range(size):
                probe[j] = t * direction[j]
            clear &= _bears_out(objective, work, x, value, probe, t * t * bend)
    work[CENTRAL] = central
    if not convex:
        return _leave_saddle(objective, work, x, value)
    return (PROVEN if clear and close else UNPROVEN), value
