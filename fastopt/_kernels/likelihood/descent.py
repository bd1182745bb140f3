"""One local fit: Newton's method, with the moves onto and off bounds and the checks that it leaves open."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import shift
from ..core.status import BOUNDARY, CONVERGED, FLAT, NOT_FINITE, STALLED, UNBOUNDED
from .doubts import LOWER_FOUND
from .information import INDEFINITE, invert, reach
from .newton import (
    CREEPING,
    FAR,
    HOPELESS,
    JOINED,
    LEVEL,
    PATIENT,
    PRESSED,
    PRESSED_PARAMETER,
    TOUCHING,
    Likelihood,
    advance,
    direction,
    evaluate,
    has,
    hessian_of,
    is_idle,
    is_on_bound,
    last_step,
    moved,
    newton,
    rounding,
    value_at,
)

_MAX_ROUNDS = 40
_CREEPING_BIT = -1 << 63


@inline
def workspace_size(size: int) -> int:
    return size * (3 + size)


@kernel
def _value_with(model: Likelihood, point: Pointer, j: int, x: float) -> float:
    out_of_line()
    before, point[j] = point[j], x
    value = value_at(model, point)
    point[j] = before
    return value


@kernel
def _has_limit(model: Likelihood, point: Pointer, j: int, bound: float, gap: float) -> bool:
    """Whether the value is steady next to a bound, as it is not where a scale collapses."""
    out_of_line()
    value = _value_with(model, point, j, bound + gap)
    return abs(_value_with(model, point, j, bound + 1000.0 * gap) - value) < 1e-6 + 100.0 * rounding(model, value)


@kernel
def _jump(model: Likelihood, point: Pointer, j: int, left: Pointer) -> bool:
    """Put parameter j on the bound that it is heading for, unless that is worse. ``left`` keeps where it was."""
    out_of_line()
    inward = math.copysign(1.0, last_step(model)[j])
    bound = model.lower[j] if inward > 0.0 else model.upper[j]
    if abs(bound) == np.inf or last_step(model)[j] == 0.0:
        return False
    value = _value_with(model, point, j, bound)
    if value == np.inf:
        # A formula such as 0 * log(0) fails on the bound itself. Its limit counts, if it has one.
        gap = inward * max(TOUCHING, EPSILON * abs(bound))
        if not _has_limit(model, point, j, bound, gap):
            return False
        bound += gap
        value = _value_with(model, point, j, bound)
    if not value <= point[model.size] + rounding(model, value):
        return False
    left[j], point[j], point[model.size] = point[j], bound, value
    return True


@kernel
def _release(model: Likelihood, point: Pointer, j: int, left: float) -> bool:
    """Move parameter j off its bound, if any distance from it is better. Slopes there may be zero or NaN."""
    out_of_line()
    low, high, start = model.lower[j], model.upper[j], point[j]
    inward = 1.0 if start - low < high - start else -1.0
    distance = min(0.5 * (high - low), 1e12 if math.isnan(left) else 4.0 * abs(left - start))
    if start >= FAR:
        distance = 8.0 if math.isnan(left) else 4.0 / left
    here = value_at(model, point)
    noise = 1e-10 + 10.0 * rounding(model, here)
    best, lowest = start, here - noise
    for _ in range(60):
        x = 1.0 / distance if start >= FAR else start + inward * distance
        value = _value_with(model, point, j, x)
        if value < lowest:
            best, lowest = x, value
        elif best != start or abs(value - here) < noise:
            break
        distance *= 0.125
    point[j] = best
    return best != start


@kernel
def _walk_idle(model: Likelihood, point: Pointer, j: int) -> int:
    """Follow a parameter that has no effect here, both ways, to see whether it has any elsewhere."""
    out_of_line()
    low, high, start, here = model.lower[j], model.upper[j], point[j], point[model.size]
    rises, open_ended, noise = 0, False, 1e-7 + 100.0 * rounding(model, here)
    for sign in range(-1, 2, 2):
        bound, change = high if sign > 0 else low, sign * 1e-3 * reach(model, start, j)
        for _ in range(14):
            x = start + change
            if not low < x < high:
                x = start if is_on_bound(start, low, high) else moved(start, change, low, high)
            value = _value_with(model, point, j, x)
            if value < here - noise:
                point[j] = x
                return LOWER_FOUND
            if here + noise < value < np.inf:
                rises += 1
                break
            change *= 4.0
        else:
            open_ended |= abs(bound) >= FAR
    # Level between two walls is a kink, as for the median of an even count. Level for ever is a plateau.
    return STALLED if rises == 2 else UNBOUNDED if rises and open_ended else FLAT


@kernel
def _is_beside_wall(model: Likelihood, point: Pointer, j: int) -> bool:
    """Whether the support ends within a standard error. Its one huge curvature makes the Hessian look singular."""
    out_of_line()
    size = model.size
    error = 0.7 / math.sqrt(abs(hessian_of(point, size)[j * size + j]))
    if not error < 1e-2 * reach(model, point[j], j):
        return False
    return _value_with(model, point, j, point[j] - error) + _value_with(model, point, j, point[j] + error) == np.inf


@kernel
def _touches_wall(model: Likelihood, point: Pointer, held: int) -> bool:
    """Whether the support ends at the point itself, which rounding alone has then brought to rest."""
    for j in range(model.size):
        x, nudge = point[j], 1e-11 * reach(model, point[j], j)
        for sign in range(-1, 2, 2):
            is_inside = not has(held, j) and model.lower[j] < x + sign * nudge < model.upper[j]
            is_inside &= not is_on_bound(x, model.lower[j], model.upper[j])
            if is_inside and _value_with(model, point, j, x + sign * nudge) == np.inf:
                return True
    return False


@kernel
def _judge(model: Likelihood, point: Pointer, held: int, certified: bool, matrix: Pointer) -> int:
    """The status of a point where Newton's method has nothing left to do."""
    short_loops()
    size, on_bound = model.size, False
    for j in range(size):
        if not has(held, j):
            is_bounded = is_on_bound(point[j], model.lower[j], model.upper[j])
            on_bound |= is_bounded
            certified &= is_bounded or not is_idle(point, size, j)
    if certified and not on_bound:
        return CONVERGED
    if not certified and _touches_wall(model, point, held):
        return STALLED
    evaluate(model, point, held)
    null = invert(model, point, held, not certified, matrix)
    if null == INDEFINITE:
        return STALLED
    for j in range(size):
        status = _walk_idle(model, point, j) if has(null, j) else FLAT
        alone = True
        for i in range(size):
            alone &= i == j or matrix[i * size + j] == 0.0
        if status == LOWER_FOUND or (alone and status != FLAT):
            return status
        for i in range(0 if alone else size):
            if matrix[i * size + j] != 0.0 and _is_beside_wall(model, point, i):
                return STALLED
    return BOUNDARY if certified and not null else FLAT


@kernel
def descend(model: Likelihood, point: Pointer, held: int, work: Pointer) -> int:
    """Move ``point`` to a local optimum, or until it has ``JOINED`` a known one.

    ``UNBOUNDED`` covers a likelihood that grows without limit, and one that only nears its limit at infinity. The
    value is minus infinity in the first case.
    """
    out_of_line()
    short_loops()
    size = model.size
    start, left, probe, matrix = work, shift(work, size), shift(work, 2 * size), shift(work, 3 * size)
    for j in range(size):
        start[j], left[j] = point[j], np.nan
    patient = 0
    for _ in range(_MAX_ROUNDS):
        outcome = newton(model, point, held, patient, 0.0)
        if outcome == PRESSED:
            j = model.tally[PRESSED_PARAMETER]
            if not _jump(model, point, j, left):
                patient |= 1 << j
            continue
        if outcome in (JOINED, HOPELESS):
            return outcome
        if outcome == NOT_FINITE:
            point[size] = np.inf
            return NOT_FINITE

        changed = False
        if outcome != CONVERGED:
            decrement = direction(model, point, held, 0.0)[0]
            for j in range(size):
                if abs(last_step(model)[j]) > 0.1 * reach(model, point[j], j) and _jump(model, point, j, left):
                    changed = True
            if outcome == CREEPING and not changed:
                advance(model, point, 100.0, probe)
                if not point[size] + 10.0 * decrement < value_at(model, probe) < np.inf:
                    point[size] -= decrement
                    return UNBOUNDED
                patient, changed = patient | _CREEPING_BIT, True
        if changed:
            continue
        for j in range(size):
            if not has(held, j) and is_on_bound(point[j], model.lower[j], model.upper[j]):
                vanishing = model.lower[j] == 0.0 < point[j] <= TOUCHING
                if vanishing and not _has_limit(model, point, j, 0.0, point[j]):
                    point[size] = -np.inf
                    return UNBOUNDED
                changed |= _release(model, point, j, left[j])
        if changed:
            patient = PATIENT ^ _CREEPING_BIT
        elif outcome in (CONVERGED, LEVEL):
            status = _judge(model, point, held, outcome == CONVERGED, matrix)
            if status != LOWER_FOUND:
                return status
        else:
            break

    for j in range(size):
        room, before = point[j] - model.lower[j], start[j] - model.lower[j]
        ran_away = FAR > abs(point[j]) > 1e12 * max(abs(start[j]), 1.0)
        if ran_away or (model.lower[j] == 0.0 and 0.0 < room < 1e-10 * before < 1e-10 * FAR):
            point[size] = -np.inf
            return UNBOUNDED
    return STALLED
