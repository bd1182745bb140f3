"""Prove a minimum, regular or flat, from the gradient and a Hessian that the function's own values bear out."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ..core.objective import Objective, evaluate, irregular, place
from ..core.pointers import copy, shift
from ..linalg import ldl
from ..local.gradient.descent import hold_at_bounds, is_small, respect_bounds
from ..local.gradient.directions import factor_model, solve_model, steepest
from ..local.gradient.line_search import line_search
from ..local.gradient.slopes import MODEL, fit_model, gradient
from ..local.gradient.state import (
    BEST,
    CENTRAL,
    CHANGE,
    COMPLIANCE,
    DIRECTION,
    ENDS,
    FIRST_VARIATION,
    FREE,
    JUST_EVALUATED,
    PRODUCT,
    RESIDUAL,
    ROUNDING,
    SCALE,
    SLOPE,
    SPACING,
    START,
    TRIAL,
    VALLEY,
    VISIBLE,
    WEAKEST,
    hessian_of,
    relative_length,
    rescale,
    variation,
    vector,
)
from ..local.runs import BY_DIFFERENCES, EVALUATIONS, GRADIENT
from ..simd.vectors import add_multiple, dot, weighted_dot
from .certificate import MINIMUM, MOVED, NOTHING, NULL_SPACE
from .walks import FIRST_STRIDE, walk_line

_NEWTON_STEPS = 6
# A curvature below this share of the Hessian's diagonal may be zero: differences of the gradient over MODEL err by
# up to about ten times that spacing.
_NULL = 10.0 * MODEL
_SUSPECT_PIVOT = 0.02  # Without pivoting, a null direction can leave a pivot far above its curvature.
MOST_WALKED = 1000  # Coordinates for which a step along every axis is affordable.


@kernel
def noise_and_height(work: Pointer, size: int, value: float) -> tuple[float, float]:
    """The rounding noise of the value, and a rise that is large beside it but small beside the function's range."""
    out_of_line()
    # Far out on an asymptote, the scales have grown and the last curvatures that could be measured are out of date.
    whole = min(variation(work, size), 1e4 * work[FIRST_VARIATION])
    noise = 8.0 * ROUNDING * abs(value) + 1e-18 * whole
    return noise, 1e-6 * whole / size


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
    return NOTHING, value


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
def _find_weakest(work: Pointer, size: int) -> None:
    """Turn WEAKEST toward the least curvature of the factored Hessian, by inverse iteration."""
    out_of_line()
    short_loops()
    weakest = vector(work, size, WEAKEST)
    _whiten(work, size, weakest)
    for _ in range(6):
        length = relative_length(work, size, weakest)
        for j in range(size):
            weakest[j] /= length * vector(work, size, COMPLIANCE)[j]
        ldl.solve(shift(hessian_of(work, size), size * size), size, weakest)


@kernel
def _settle(
    objective: Objective, work: Pointer, x: Pointer, value: float, floor: float, slack: float, turns: int
) -> tuple[bool, float]:
    """Take Newton steps across a valley until the value is down to ``floor``, or they promise less than ``slack``.

    SLOPE holds the gradient. Zero ``turns`` use the factored Hessian, and otherwise that many products for each step.
    Returns whether the steps converged, and the value.
    """
    out_of_line()
    short_loops()
    size, promised = objective.size, np.inf
    slope, direction = vector(work, size, SLOPE), vector(work, size, DIRECTION)
    for _ in range(2 * _NEWTON_STEPS):
        if value <= floor:
            return True, value
        if turns:
            copy(slope, vector(work, size, CHANGE), size)
            for j in range(size):
                vector(work, size, RESIDUAL)[j] = -slope[j] * vector(work, size, FREE)[j]
            _solve_by_products(objective, work, x, value, turns, 1e-3, 1.0)
        else:
            solve_model(work, size)
        last, promised = promised, -dot(slope, direction, size)
        if promised <= slack:
            return True, value
        if not promised < 0.5 * last:
            break
        reached = _value_along(objective, work, x, direction, 1.0)
        if not reached <= value + slack:
            break
        copy(vector(work, size, TRIAL), x, size)
        value, work[JUST_EVALUATED] = reached, True
        gradient(objective, work, x, value, slope)
    return False, value


@kernel
def _prove_flat(objective: Objective, work: Pointer, x: Pointer, value: float, turns: int) -> tuple[int, float]:
    """Show that the floor of the valley along WEAKEST is level, as an exact symmetry makes it.

    A quartic minimum, an inflection and a weak curvature all change the value one stride along the floor.
    ``turns`` is as for ``_settle``. SLOPE holds the user's gradient, before and after.
    """
    out_of_line()
    short_loops()
    size, slope, free = objective.size, vector(work, objective.size, SLOPE), vector(work, objective.size, FREE)
    valley, other, probe = vector(work, size, VALLEY), vector(work, size, BEST), vector(work, size, RESIDUAL)
    scale, product, kept = vector(work, size, SCALE), vector(work, size, PRODUCT), vector(work, size, ENDS)
    copy(vector(work, size, WEAKEST), valley, size)
    slack, height = noise_and_height(work, size, value)
    is_level, value = _settle(objective, work, x, value, -np.inf, 0.1 * slack, turns)
    for j in range(size):  # A coordinate that takes no part must be pressed against its bound.
        is_level &= free[j] != 0.0 or x[j] == (objective.lower[j] if slope[j] > 0.0 else objective.upper[j])
    copy(slope, kept, size)
    stride = 0.25 * FIRST_STRIDE
    if is_level:
        reached = value
        while abs(reached - value) <= 1e3 * slack and stride < 0.1:  # A short stride could hide a high power.
            stride *= 4.0
            place(objective, x, valley, stride / relative_length(work, size, valley), other)
            reached = evaluate(objective, other)
        work[JUST_EVALUATED] = True
        gradient(objective, work, other, reached, slope)
        reached = _settle(objective, work, other, reached, value + slack, 0.1 * slack, turns)[1]
        for j in range(size):
            probe[j] = other[j] - x[j]
        is_level = abs(reached - value) <= slack and relative_length(work, size, probe) > 0.5 * stride
        copy(kept, slope, size)
    copy(valley, vector(work, size, WEAKEST), size)
    if not is_level:
        return NOTHING, value

    for j in range(size):  # The values must agree with the gradient across the valley too.
        probe[j] = irregular(j) * free[j] * math.sqrt(vector(work, size, COMPLIANCE)[j])
    if turns:
        copy(slope, vector(work, size, CHANGE), size)
        _times_hessian(objective, work, x, value, probe)
    else:
        for j in range(size):
            product[j] = dot(shift(hessian_of(work, size), j * size), probe, size)
    bend = dot(probe, product, size)
    t = max(5.0 * MODEL / relative_length(work, size, probe), math.sqrt(VISIBLE * abs(value) / abs(bend)))
    for j in range(size):
        probe[j] *= t
    if not _bears_out(objective, work, x, value, probe, t * t * bend):
        return NOTHING, value
    if stride == FIRST_STRIDE:  # The valley bends, so a straight walk would only climb its side.
        return MINIMUM | NULL_SPACE, value
    found, value = walk_line(objective, x, value, valley, scale, vector(work, size, START), slack, height, other)
    return found | MINIMUM | NULL_SPACE, value


@kernel
def prove_densely(objective: Objective, work: Pointer, x: Pointer, value: float) -> tuple[int, float]:
    """Form the Hessian, finish with Newton steps, and test the model along a direction that it has not seen."""
    out_of_line()
    short_loops()
    size, hessian = objective.size, hessian_of(work, objective.size)
    slope, direction, free = vector(work, size, SLOPE), vector(work, size, DIRECTION), vector(work, size, FREE)
    weakest, probe, spacing = vector(work, size, WEAKEST), vector(work, size, RESIDUAL), vector(work, size, SPACING)
    clear = fit_model(objective, work, x, value, work[CENTRAL] != 0.0, True)
    least_pivot, lift = factor_model(work, size, 0.0)
    if clear and work[GRADIENT] != BY_DIFFERENCES and (least_pivot < _SUSPECT_PIVOT or lift > 0.0):
        if factor_model(work, size, _NULL)[1] < 100.0 * _NULL:
            _find_weakest(work, size)
            curvature = diagonal = 0.0
            for j in range(size):
                curvature += weakest[j] * dot(shift(hessian, j * size), weakest, size)
                diagonal += weakest[j] ** 2 * abs(hessian[j * size + j])
            if abs(curvature) < 3.0 * _NULL * diagonal:
                no_products = int(np.int64(0))  # A literal would compile another copy.
                certificate, value = _prove_flat(objective, work, x, value, no_products)
                if certificate != NOTHING:
                    return certificate, value
        factor_model(work, size, lift)
    if lift > 0.0:
        _find_weakest(work, size)
        return _leave_saddle(objective, work, x, value)
    _whiten(work, size, weakest)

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
            return (MOVED if turn else NOTHING), value
        else:
            t = min(1.0, 1.0 / relative_length(work, size, direction))
            t, value = line_search(objective, work, x, value, rate, t, 0.5)
            if t == 0.0:
                return NOTHING, value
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
        return (MINIMUM if clear else NOTHING), value
    reach = math.sqrt(max(0.3 * least, 0.1 * VISIBLE * abs(value)) / dot(free, free, size))
    for j in range(size):
        probe[j] = reach * weakest[j]
        if not objective.lower[j] <= x[j] + 2.0 * probe[j] <= objective.upper[j]:
            probe[j] = -probe[j]
        probe[j] = (x[j] + probe[j]) - x[j]
    for j in range(size):
        bend += probe[j] * dot(shift(hessian, j * size), probe, size)
    local = relative_length(work, size, probe) < 0.1
    return (MINIMUM if local and _bears_out(objective, work, x, value, probe, bend) else NOTHING), value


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
def _solve_by_products(
    objective: Objective, work: Pointer, x: Pointer, value: float, turns: int, share: float, required: float
) -> bool:
    """Conjugate gradients for RESIDUAL, into DIRECTION. False if WEAKEST turns out not to curve upward.

    They stop once the squared residual is down to ``share``, or after ``turns`` if it is down to ``required``.
    """
    out_of_line()
    size = objective.size
    residual, product, search = vector(work, size, RESIDUAL), vector(work, size, PRODUCT), vector(work, size, WEAKEST)
    compliance, solution = vector(work, size, COMPLIANCE), vector(work, size, DIRECTION)
    first = norm = weighted_dot(residual, residual, compliance, size)
    for j in range(size):
        solution[j], search[j] = 0.0, residual[j] * compliance[j]
    for turn in range(max(turns, size) if required < 1.0 else turns):
        if not norm > (share if turn < turns else required) * first or objective.budget[EVALUATIONS] <= 0:
            break
        _times_hessian(objective, work, x, value, search)
        curvature = dot(search, product, size)
        diagonal = 0.0
        if required < 1.0:
            for j in range(size):
                diagonal += search[j] ** 2 / compliance[j]
        if not curvature > 1e-9 * norm + 1e-3 * _NULL * diagonal:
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
    convex = _solve_by_products(objective, work, x, value, turns, 1e-4, 1.0)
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
        if value < before:  # The products are differences from the gradient at ``x``, which has moved.
            gradient(objective, work, x, value, vector(work, size, CHANGE))
            if not by_values:
                copy(vector(work, size, CHANGE), slope, size)
        for j in range(size):
            residual[j] = irregular(j) * free[j] / math.sqrt(compliance[j])
        # A null direction would keep about 1 / size of the squared residual, so less than that rules one out.
        required = 0.1 / size if size <= MOST_WALKED else 1.0
        convex = _solve_by_products(objective, work, x, value, turns, 0.01 / size, required)
        if not (convex or by_values):
            certificate, value = _prove_flat(objective, work, x, value, turns)
            if certificate != NOTHING:
                return certificate, value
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
    return (MINIMUM if clear and close else NOTHING), value
