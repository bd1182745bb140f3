"""A root of a system: Broyden's (1965) update of the Jacobian, inside the trust region of Powell's (1970) dogleg."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..core.objective import Objective, irregular
from ..core.pointers import call_bound, copy, is_set, shift
from ..core.status import CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED
from ..simd.vectors import add_multiple, dot, weighted_dot
from . import confirm

_SCALE, _START, _WEIGHT, _TRIAL, _FOUND, _STEP, _SLOPE, _IMAGE, _VECTORS = range(9)
# Backward errors: a residual, as a share of what moving each coordinate by its scale would change.
_ALMOST, _POLISHED = 1e-9, 1e-13
# A coordinate's scale is its size at first, which is too coarse if it has a large offset or began far from the root.
# So where a small backward error proves not to be a root, the scales shrink by ZOOM. They stay above LEAST_SCALE of the
# coordinates, at which a difference step spans 64 doubles.
_PROMISING, _ZOOM, _LEAST_SCALE = 1e-5, 1e-3, 1e-6
_NEAR_ZERO = 1e-6  # A coordinate that ends within this share of its start from zero is tried at zero itself.
_SINGULAR = 1e-7  # The least pivot that differences, with about eight digits, can tell from zero.
_NUDGE, _NUDGES = 64.0 * EPSILON, 4  # The share of x that counts as its rounding, and the directions tried.


@inline
def workspace_size(size: int) -> int:
    return size * (_VECTORS + 3 * size) + confirm.CHECK_SIZE


@kernel
def _values(objective: Objective, x: Pointer, out: Pointer) -> bool:
    """Returns whether they are all finite."""
    out_of_line()
    if objective.budget[0] <= 0:
        return False
    objective.budget[0] = 0 if is_set(objective.stop) else objective.budget[0] - 1
    copy(x, objective.argument, objective.size)
    call_bound(objective.function, objective.argument, objective.n, out)
    finite = True
    for i in range(objective.size):
        finite &= abs(out[i]) < np.inf
    return finite


@kernel
def _differences(objective: Objective, x: Pointer, values: Pointer, attempts: int, work: Pointer) -> bool:
    """Fill the Jacobian, and say if every column is clear of rounding. Further attempts are longer and reversed."""
    out_of_line()
    size, all_clear = objective.size, True
    found, jacobian = shift(work, _FOUND * size), shift(work, _VECTORS * size)
    for j in range(size):
        start, h = x[j], 1.5e-8 * work[_SCALE * size + j]
        for attempt in range(attempts):
            x[j] = start + h
            h, finite, clear = x[j] - start, _values(objective, x, found), False
            for i in range(size):
                jacobian[i * size + j] = (found[i] - values[i]) / h if finite else 0.0
                clear |= finite and abs(found[i] - values[i]) > 1e4 * EPSILON * abs(values[i])
            if clear:
                break
            h *= -1e3 if finite else -1.0 if attempt == 0 else 0.0
            if h == 0.0:
                break
        x[j], all_clear = start, all_clear and clear
    return all_clear


@kernel
def _backward_error(size: int, values: Pointer, work: Pointer) -> float:
    jacobian, worst = shift(work, _VECTORS * size), 0.0
    for i in range(size):
        span = 0.0
        for j in range(size):
            span += abs(jacobian[i * size + j]) * work[_SCALE * size + j]
        worst = max(worst, abs(values[i]) / span if 1e-290 < span < np.inf else np.inf)
    return worst


@kernel
def _invert(size: int, work: Pointer) -> float:
    """Gauss-Jordan elimination with rows and columns scaled. Returns the least pivot."""
    jacobian, scale = shift(work, _VECTORS * size), shift(work, _SCALE * size)
    inverse, left, least = shift(jacobian, size * size), shift(jacobian, 2 * size * size), 1.0
    norms = shift(work, _SLOPE * size)
    for j in range(size):
        norms[j] = 1e-150
    for i in range(size):
        largest = 1e-300
        for j in range(size):
            largest = max(largest, abs(jacobian[i * size + j]) * scale[j])
        for j in range(size):
            left[i * size + j], inverse[i * size + j] = jacobian[i * size + j] / largest, (i == j) / largest
            norms[j] = max(norms[j], abs(left[i * size + j]))
    for k in range(size):
        chosen = k
        for i in range(k + 1, size):
            chosen = i if abs(left[i * size + k]) > abs(left[chosen * size + k]) else chosen
        pivot = left[chosen * size + k]
        least = min(least, abs(pivot) / norms[k])
        pivot = 1.0 / math.copysign(max(abs(pivot), 1e-12 * norms[k]), pivot)
        for matrix in (left, inverse):
            for j in range(size):
                kept, matrix[chosen * size + j] = matrix[chosen * size + j], matrix[k * size + j]
                matrix[k * size + j] = kept * pivot
        for i in range(size):
            factor = -left[i * size + k]
            if i != k and factor:
                add_multiple(shift(left, i * size + k), factor, shift(left, k * size + k), size - k)
                add_multiple(shift(inverse, i * size), factor, shift(inverse, k * size), size)
    return least


@kernel
def _product(matrix: Pointer, vector: Pointer, size: int, out: Pointer) -> None:
    for i in range(size):
        out[i] = dot(shift(matrix, i * size), vector, size)


@kernel
def _dogleg(size: int, values: Pointer, radius: float, work: Pointer) -> float:
    """Fill STEP, and IMAGE with the values that the model expects after it. Returns the length of Newton's step."""
    scale, weight, jacobian = shift(work, _SCALE * size), shift(work, _WEIGHT * size), shift(work, _VECTORS * size)
    step, slope, image = shift(work, _STEP * size), shift(work, _SLOPE * size), shift(work, _IMAGE * size)
    _product(shift(jacobian, size * size), values, size, step)
    newton = steepest = across = 0.0
    for j in range(size):
        step[j], slope[j] = -step[j], 0.0
        newton += (step[j] / scale[j]) ** 2
    if not newton <= radius * radius:
        for i in range(size):
            add_multiple(slope, -values[i] * weight[i] * weight[i], shift(jacobian, i * size), size)
        for j in range(size):
            steepest += (slope[j] * scale[j]) ** 2
            slope[j] *= scale[j] * scale[j]
        _product(jacobian, slope, size, image)
        t = min(steepest / _merit(image, weight, size), radius / math.sqrt(steepest)) if steepest > 0.0 else 0.0
        rest = 0.0
        for j in range(size):
            slope[j] *= t
            across += slope[j] * (step[j] - slope[j]) / scale[j] ** 2
            rest += ((step[j] - slope[j]) / scale[j]) ** 2
        room = max(radius * radius - t * t * steepest, 0.0)
        share = room / (across + math.sqrt(across * across + rest * room))
        for j in range(size):
            step[j] = slope[j] + share * (step[j] - slope[j]) if share > 0.0 else slope[j]
    _product(jacobian, step, size, image)
    add_multiple(image, 1.0, values, size)
    return math.sqrt(newton)


@kernel
def _merit(values: Pointer, weight: Pointer, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += (values[i] * weight[i]) ** 2
    return total


@kernel
def _update(size: int, work: Pointer) -> None:
    """The least change that explains FOUND, to the Jacobian and, by Sherman and Morrison's formula, its inverse."""
    scale, jacobian = shift(work, _SCALE * size), shift(work, _VECTORS * size)
    step, slope, miss = shift(work, _STEP * size), shift(work, _SLOPE * size), shift(work, _IMAGE * size)
    inverse, row = shift(jacobian, size * size), shift(work, _TRIAL * size)
    for j in range(size):
        slope[j], miss[j], row[j] = 1.0 / scale[j] ** 2, work[_FOUND * size + j] - miss[j], 0.0
    norm = weighted_dot(step, step, slope, size)
    for j in range(size):
        step[j] *= slope[j] / norm
    _product(inverse, miss, size, slope)
    pivot = 1.0 + dot(step, slope, size)
    if 1e-3 < abs(pivot) < np.inf:
        for i in range(size):
            add_multiple(shift(jacobian, i * size), miss[i], step, size)
            add_multiple(row, step[i] / pivot, shift(inverse, i * size), size)
        for i in range(size):
            add_multiple(shift(inverse, i * size), -slope[i], row, size)


@inline
def _unit(start: float) -> float:
    return abs(start) if abs(start) > 1e-100 else 1.0


@kernel
def _values_along(objective: Objective, x: Pointer, offset: float, work: Pointer) -> bool:
    """Fill FOUND, at ``offset`` times STEP from x."""
    out_of_line()
    size = objective.size
    trial = shift(work, _TRIAL * size)
    for j in range(size):
        trial[j] = x[j] + offset * work[_STEP * size + j]
    return _values(objective, trial, shift(work, _FOUND * size))


@kernel
def _is_root(objective: Objective, x: Pointer, values: Pointer, work: Pointer) -> bool:
    """Whether every equation is zero to within rounding. An exact zero passes, since its Jacobian row is not zero.

    Most equations grow on both sides within the rounding of x, which a pair of evaluations shows for all at once.
    Each of the others gets a check of its own.
    """
    out_of_line()
    size = objective.size
    start, found, direction = shift(work, _START * size), shift(work, _FOUND * size), shift(work, _STEP * size)
    doubted, ahead = shift(work, _SLOPE * size), shift(work, _IMAGE * size)
    for i in range(size):
        doubted[i] = abs(values[i])
    for turn in range(_NUDGES):
        remaining = False
        for j in range(size):
            direction[j] = irregular(j + turn * size) * abs(x[j])
            remaining |= doubted[j] != 0.0
        if not remaining:
            return True
        if _values_along(objective, x, _NUDGE, work):
            copy(found, ahead, size)
            if _values_along(objective, x, -_NUDGE, work):
                for i in range(size):
                    if min(abs(ahead[i]), abs(found[i])) > 2.0 * doubted[i]:
                        doubted[i] = 0.0

    for j in range(size):
        reach = confirm.reach_from_start(abs(x[j] - start[j]), max(abs(x[j]), _unit(start[j])), 1.0)
        direction[j] = math.copysign(reach, irregular(j)) * (1.0 + abs(irregular(j)))
    check = shift(work, size * (_VECTORS + 3 * size))
    for i in range(size):
        if doubted[i]:
            confirm.begin(check, doubted[i], False, 0.0, 1.0, (np.inf, np.inf))
            status = confirm.PENDING
            while status == confirm.PENDING and objective.budget[0] > 0:
                _values_along(objective, x, check[confirm.OFFSET], work)
                status = confirm.tell(check, found[i])
            if status != CONVERGED:
                return False
    return True


@kernel
def _is_singular(size: int, x: Pointer, work: Pointer) -> bool:
    """Whether the pivots are also small with the distances travelled as scales, which no offset inflates."""
    for j in range(size):
        work[_SCALE * size + j] = abs(x[j] - work[_START * size + j]) or work[_SCALE * size + j]
    return not _invert(size, work) > _SINGULAR


@kernel
def _move_to_zero(objective: Objective, x: Pointer, values: Pointer, work: Pointer) -> bool:
    """Doubles are ever denser toward zero, so a root there is never reached. Returns whether x was moved."""
    size, moves = objective.size, False
    found, weight = shift(work, _FOUND * size), shift(work, _WEIGHT * size)
    for j in range(size):
        is_near = 0.0 < abs(x[j]) < _NEAR_ZERO * _unit(work[_START * size + j])
        work[_STEP * size + j] = -x[j] if is_near else 0.0
        moves |= is_near
    if not (moves and _values_along(objective, x, 1.0, work)):
        return False
    if _merit(found, weight, size) > _merit(values, weight, size):
        return False
    copy(shift(work, _TRIAL * size), x, size)
    copy(found, values, size)
    return True


@kernel
def broyden(objective: Objective, derivative: Pointer, given: bool, x: Pointer, values: Pointer, work: Pointer) -> int:
    """Move ``x`` to a root, with its ``values``."""
    size = objective.size
    scale, start, weight = shift(work, _SCALE * size), shift(work, _START * size), shift(work, _WEIGHT * size)
    trial, found, step = shift(work, _TRIAL * size), shift(work, _FOUND * size), shift(work, _STEP * size)
    jacobian = shift(work, _VECTORS * size)
    if not _values(objective, x, values):
        return NOT_FINITE
    for j in range(size):
        start[j], weight[j] = x[j], 0.0
    radius, slow, polished, zoom = 100.0, 0, False, 1.0
    while True:
        can_zoom = False
        for j in range(size):
            scale[j] = max(zoom * max(abs(x[j]), _unit(start[j])), _LEAST_SCALE * abs(x[j]))
            can_zoom |= x[j] != 0.0 and scale[j] > 2.0 * _LEAST_SCALE * abs(x[j])
        if given:
            copy(x, objective.argument, size)
            call_bound(derivative, objective.argument, objective.n, jacobian)
        error, clear = _backward_error(size, values, work) if given else np.inf, True
        if error == np.inf:
            clear, error = (
                _differences(objective, x, values, int(np.int64(2)), work),
                _backward_error(size, values, work),
            )
        if not clear and error > _ALMOST and not slow:  # Long steps may lead somewhere, but they prove nothing.
            _differences(objective, x, values, int(np.int64(8)), work)
        if objective.budget[0] <= 0:
            return MAX_EVALS
        pivot = _invert(size, work)
        if error <= 4.0 * EPSILON or polished or slow > 8:
            if error < np.inf and error <= _PROMISING / zoom and _is_root(objective, x, values, work):
                return FLAT if pivot <= _SINGULAR and _is_singular(size, x, work) else CONVERGED
            if objective.budget[0] <= 0:
                return MAX_EVALS
            if not error <= _PROMISING:
                return STALLED
            if not _move_to_zero(objective, x, values, work):
                if not can_zoom:
                    return STALLED
                zoom *= _ZOOM
            for i in range(size):
                weight[i] = 0.0
            radius, slow, polished = 100.0, 0, False
            continue
        polished = error <= _POLISHED
        for i in range(size):  # Equal weight for each equation, whatever its units.
            span = abs(values[i])
            for j in range(size):
                span += abs(jacobian[i * size + j]) * scale[j]
            weight[i] = weight[i] or (1.0 / span if span > 1e-290 else 0.0)
        merit = before = _merit(values, weight, size)
        failures, radius = 0, max(radius, 1e-6)
        while failures < 2 and objective.budget[0] > 0:
            newton = _dogleg(size, values, radius, work)
            for j in range(size):
                trial[j] = x[j] + step[j]
            finite = _values(objective, trial, found)
            reached = _merit(found, weight, size) if finite else np.inf
            ratio = (merit - reached) / abs(merit - _merit(shift(work, _IMAGE * size), weight, size))
            length = newton if newton < radius else radius
            radius = max(radius, 2.0 * length) if ratio > 0.5 else radius if ratio > 0.1 else 0.4 * length
            is_tiny = length < _ALMOST
            if ratio > 0.1 and reached < (0.5 if is_tiny else 0.999) * merit:
                failures = 0
            elif merit < before or is_tiny:  # A fresh Jacobian is not to blame for a step that was too long.
                failures += 1
            if reached < merit:
                copy(trial, x, size)
                copy(found, values, size)
                merit = reached
            if not (length > 2.0 * EPSILON and merit > 0.0) or (pivot < _SINGULAR and merit < before):
                break
            if reached < 100.0 * merit:
                _update(size, work)
        # With a tiny backward error, anything short of fast progress suggests that the scales are too coarse.
        slow = 0 if merit < (0.1 if error <= _ALMOST else 0.9) * before else slow + 1
