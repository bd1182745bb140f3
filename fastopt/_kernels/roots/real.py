"""A real root by Brent's method, bisection, Newton-Raphson or the secant, with proof that it is one.

A search is a lane of numbers that names the next point and is told the value there. So the same steps serve a
compiled function and a NumPy one, and the usual step is taken for a group of lanes in vector instructions.
"""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..core.pointers import shift
from ..core.status import BAD_DATA, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED
from . import confirm
from .confirm import LANES, LEAST_STEP

BRENT, BISECT, NEWTON, SECANT = range(4)
METHOD, EXPANDS, XTOL, BUDGET, SETTINGS = range(5)

_VALUE, _SLOPE, _KEPT = LANES, 2 * LANES, 8
# Slots, a lane apart. A point takes three: position, value and slope. A sign change lies between BEST and ACROSS.
BEST, ACROSS, PREVIOUS, START, NEXT = range(0, 15 * LANES, 3 * LANES)
PHASE, STATUS, CALLS, LOW, HIGH, UNIT, MOVE, EARLIER, TURNS = range(15 * LANES, 24 * LANES, LANES)
TOLERANCE, ENCLOSED, _NARROWS, _RECENT = range(24 * LANES, 28 * LANES, LANES)
AT_BEST, AT_NEXT, SLOPE_AT_NEXT = BEST + _VALUE, NEXT + _VALUE, NEXT + _SLOPE
_CHECK = _RECENT + 2 * _KEPT * LANES
GROUP_SIZE = _CHECK + confirm.CHECK_SIZE

DONE, _FIRST, _SECOND, _OPEN, _EXPANDING, _CLOSED, _CHECKING = range(7)
# A search that has converged fast came this much closer to the root in its last few steps. An exact zero needs more,
# since it has no sign change to vouch for it.
_CLOSING, _CLOSING_ON_ZERO = 1e-3, 1e-5


@inline
def begin(state: Pointer, settings: Pointer, low: float, high: float, x0: float, x1: float) -> None:
    """Without a bracket, ``low`` and ``high`` are infinite. A start that is not given is NaN."""
    bracketed = abs(low) < np.inf
    state[LOW], state[HIGH], state[START] = min(low, high), max(low, high), x0
    state[UNIT] = abs(x0) if abs(x0) > 1e-100 else 1.0  # It sets the first steps from an open start.
    state[NEXT], state[MOVE] = (low, high) if bracketed else (x0, x1)
    state[PHASE], state[CALLS], state[TURNS], state[ENCLOSED], state[TOLERANCE] = _FIRST, 0, 0, False, settings[XTOL]


@inline
def _set(state: Pointer, slot: int, point: tuple[float, float, float]) -> None:
    state[slot], state[slot + _VALUE], state[slot + _SLOPE] = point


@inline
def _end(state: Pointer, status: int) -> None:
    state[PHASE], state[STATUS] = DONE, status


@inline
def _crosses(value: float, other: float) -> bool:
    return ((value < 0.0) & (other > 0.0)) | ((value > 0.0) & (other < 0.0))  # A product could underflow.


@kernel
def advance(group: Pointer, count: int, settings: Pointer) -> bool:
    """Take each lane's value at NEXT, and set the point after it or end the search. Does any go on?"""
    for lane in range(count):
        state = shift(group, lane)
        value, calls = state[AT_NEXT], int(state[CALLS])
        state[_NARROWS] = (state[PHASE] == _CLOSED) & (abs(value) > 0.0)
        if state[PHASE] != DONE:
            recent = shift(state, _RECENT + 2 * LANES * (calls & (_KEPT - 1)))
            recent[0], recent[_VALUE], state[CALLS] = state[NEXT], value, calls + 1
            if not state[_NARROWS]:
                _take(state, settings, state[NEXT], value, state[SLOPE_AT_NEXT])
    _narrow(group, settings[METHOD])
    active = False
    for lane in range(count):
        state = shift(group, lane)
        if state[_NARROWS] < 0.0:
            _judge(state)
        elif state[TURNS] >= 64.0 and state[_NARROWS]:
            state[NEXT] = _middle_exponent(state[BEST], state[ACROSS])
        elif state[CALLS] == 2.0 and state[_NARROWS] and state[LOW] < state[START] < state[HIGH] < np.inf:
            state[NEXT] = state[START]
        if state[CALLS] >= settings[BUDGET] and state[PHASE] != DONE:
            _end(state, MAX_EVALS)
        active |= state[PHASE] != DONE
    return active


@inline
def _get(state: Pointer, slot: int) -> tuple[float, float, float]:
    return state[slot], state[slot + _VALUE], state[slot + _SLOPE]


@inline
def _either(first: bool, one: tuple[float, ...], other: tuple[float, ...]) -> tuple[float, float, float]:
    return one[0] if first else other[0], one[1] if first else other[1], one[2] if first else other[2]


@kernel
def _narrow(group: Pointer, method: float) -> None:
    """One step of Brent (1973, chapter 4), whose safeguards serve the other methods' steps as well.

    Every lane is computed, and those marked NARROWS keep the result. The mark turns negative within the tolerance.
    """
    out_of_line()
    for lane in range(LANES):
        state = shift(group, lane)
        new, old, opposite, older = _get(state, NEXT), _get(state, BEST), _get(state, ACROSS), _get(state, PREVIOUS)
        moves, wanted = (state[MOVE], state[EARLIER], new[0]), state[_NARROWS] != 0.0
        same = (new[1] > 0.0) == (opposite[1] > 0.0)
        move, earlier = new[0] - old[0] if same else moves[0], new[0] - old[0] if same else moves[1]
        across = _either(same, old, opposite)
        swap = abs(across[1]) < abs(new[1])
        best, across, previous = _either(swap, across, new), _either(swap, new, across), _either(swap, new, old)
        half = 0.5 * across[0] - 0.5 * best[0]
        least = 2.0 * EPSILON * abs(best[0]) + 0.5 * state[TOLERANCE] + LEAST_STEP

        ratio, last, q = best[1] / previous[1], best[0] - previous[0], previous[1] / across[1]
        r, straight = ratio * q, (method == SECANT) | (q == 1.0)
        top = ratio * (-last if straight else last * (r - 1.0) - 2.0 * half * q * (q - r))
        bottom = (ratio - 1.0) * (1.0 if straight else (q - 1.0) * (r - 1.0))
        step = (-best[1] if method == NEWTON else top) / (best[2] if method == NEWTON else bottom)
        useful = ((step > 0.0) == (half > 0.0)) & (abs(step) < 1.5 * abs(half)) & (abs(step) < 0.5 * abs(earlier))
        useful &= (abs(earlier) > least) & (method != BISECT)
        step = step if useful else half
        reach = math.copysign(abs(step) if abs(step) > least else least, half)

        state[MOVE], state[EARLIER], state[NEXT] = _either(
            wanted, (step, move if useful else half, best[0] + reach), moves
        )
        _set(state, BEST, _either(wanted, best, old))
        _set(state, ACROSS, _either(wanted, across, opposite))
        _set(state, PREVIOUS, _either(wanted, previous, older))
        state[TURNS] += state[_NARROWS]
        state[_NARROWS] *= -1.0 if abs(half) <= least else 1.0


@kernel
def _middle_exponent(one: float, other: float) -> float:
    """Halving the range of exponents reaches a root of any size, zero included, in a dozen steps."""
    small, large = max(min(abs(one), abs(other)), 5e-324), max(abs(one), abs(other))
    if _crosses(one, other):
        return 0.0
    return (
        math.copysign(math.sqrt(small) * math.sqrt(large), one + other) if large > 4.0 * small else 0.5 * (one + other)
    )


@kernel
def _take(state: Pointer, settings: Pointer, x: float, value: float, slope: float) -> None:
    """Every value but an ordinary one inside a sign change."""
    out_of_line()
    phase, bracketed = state[PHASE], state[HIGH] < np.inf
    if phase == _FIRST:
        _set(state, BEST, (x, value, slope))
        _set(state, PREVIOUS, (x, value, slope))
        state[START + _VALUE], state[START + _SLOPE], state[EARLIER] = value, slope, 100.0 * max(state[UNIT], 1.0)
    if value == 0.0 and not (phase == _CHECKING and (state[AT_BEST] == 0.0)):
        _set(state, BEST, (x, value, slope))
        _judge(state)
    elif phase != _FIRST and _crosses(value, state[AT_BEST]) and not state[ENCLOSED]:
        _set(state, ACROSS, _get(state, START if phase == _EXPANDING else BEST))
        _set(state, BEST, _get(state, ACROSS))
        state[PHASE], state[ENCLOSED], state[TURNS], state[_NARROWS] = _CLOSED, True, 0, True
        state[MOVE] = state[EARLIER] = x - state[ACROSS]
    elif phase == _CHECKING:
        _continue_check(state, settings, value)
    elif phase == _EXPANDING:
        _expand(state)
    elif value != value and (bracketed or phase in (_FIRST, _CLOSED)):
        _set(state, BEST, (x, value, slope))
        _end(state, NOT_FINITE)
    elif phase == _SECOND:
        _end(state, BAD_DATA)
    elif phase == _FIRST and state[MOVE] == state[MOVE]:
        state[PHASE], state[NEXT] = _SECOND if bracketed else _OPEN, state[MOVE]
    else:
        _approach(state, settings, x, value, slope)


@kernel
def _approach(state: Pointer, settings: Pointer, x: float, value: float, slope: float) -> None:
    """A Newton or secant step from the best point, no longer than EARLIER, which shrinks after a failure."""
    state[PHASE], state[TURNS], distance = _OPEN, state[TURNS] + 1.0, abs(x - state[BEST])
    level = value == state[AT_BEST]
    if abs(value) < abs(state[AT_BEST]):
        _set(state, PREVIOUS, _get(state, BEST))
        _set(state, BEST, (x, value, slope))
        state[EARLIER] = max(state[EARLIER], 8.0 * distance)
    elif distance:
        if abs(value) < np.inf:
            _set(state, PREVIOUS, (x, value, slope))
        if state[TURNS] > 2.0 or settings[METHOD] == NEWTON or not abs(value) < np.inf:
            state[EARLIER] = 0.3 * distance
    best, at_best, last = state[BEST], state[AT_BEST], state[BEST] - state[PREVIOUS]
    least, step = 2.0 * EPSILON * abs(best) + LEAST_STEP, -at_best / state[BEST + _SLOPE]
    if settings[METHOD] != NEWTON or not 0.0 < abs(step) < np.inf:
        step = last / (state[PREVIOUS + _VALUE] / at_best - 1.0)
    if level and at_best == state[START + _VALUE] and not 0.0 < abs(step) < np.inf and distance < 1e40 * state[UNIT]:
        # No slope has been seen yet, so look further, on each side in turn.
        state[NEXT] = best - 8.0 * (x - best) if distance else best + 1e-4 * state[UNIT]
        state[TURNS], state[EARLIER] = 1.0, max(100.0 * state[UNIT], 1e3 * distance)
    elif state[EARLIER] < least or not abs(step) < np.inf or not abs(best) < 1e100 * state[UNIT]:
        _judge(state)
    elif state[TURNS] == 64.0 and abs(best) < 1e-3 * state[UNIT]:
        state[NEXT] = 0.0  # A multiple root there is approached for ever.
    else:
        state[NEXT] = best + math.copysign(min(max(abs(step), least), state[EARLIER]), step)


@kernel
def _expand(state: Pointer) -> None:
    """Look for a sign change at growing distances on both sides of the start."""
    state[TURNS] += 1.0
    state[MOVE] *= -1.25 if state[TURNS] < 100.0 else -4.0
    state[NEXT] = state[START] + state[MOVE]
    if state[TURNS] > 160.0 or not abs(state[NEXT]) < np.inf:
        _end(state, STALLED)


@inline
def _residual(state: Pointer) -> float:
    """Of a sign change, the larger of its two values."""
    return abs(state[ACROSS + _VALUE] if state[ENCLOSED] and state[AT_BEST] else state[AT_BEST])


@inline
def _is_evident(state: Pointer, residual: float) -> bool:
    """Whether the last few points already show what the check would, which saves its evaluations."""
    best = state[BEST]
    rounding = confirm.CROSSING_GRAINS * (EPSILON * abs(best) + 0.25 * state[TOLERANCE])
    grown = max(confirm.CROSSING_GROWTH * residual, confirm.UNDERFLOWING)
    nearest, at_nearest, farthest = np.inf, 0.0, 0.0
    for i in range(min(int(state[CALLS]), _KEPT)):
        recent = shift(state, _RECENT + 2 * LANES * i)
        distance, size = abs(recent[0] - best), abs(recent[_VALUE])
        if distance <= rounding and size > grown:
            return True
        if rounding < distance < nearest:
            nearest, at_nearest = distance, size
        farthest = max(farthest, distance)
    # The chord to the nearest point is steep enough to explain the residual by the rounding of x.
    is_close = nearest <= (_CLOSING if residual else _CLOSING_ON_ZERO) * farthest
    return is_close and at_nearest > grown and residual / at_nearest <= rounding / nearest


@kernel
def _judge(state: Pointer) -> None:
    """End a search that can get no closer, or begin the check of its best point."""
    out_of_line()
    best, residual = state[BEST], _residual(state)
    crosses = state[ENCLOSED] != 0.0 and residual != 0.0
    if (crosses or residual == 0.0) and _is_evident(state, residual):
        _end(state, CONVERGED)
        return
    if crosses and state[TOLERANCE]:  # A steep root looks like a jump at this tolerance, so narrow it fully.
        state[TOLERANCE], state[NEXT] = 0.0, 0.5 * best + 0.5 * state[ACROSS]
        return
    if state[HIGH] < np.inf:
        reach = confirm.reach_within(state[HIGH] - state[LOW], residual)
    else:
        reach = confirm.reach_from_start(abs(best - state[START]), max(abs(best), state[UNIT]), residual)
    room = best - state[LOW], state[HIGH] - best
    confirm.begin(shift(state, _CHECK), residual, crosses, EPSILON * abs(best), reach, room)
    state[PHASE] = _CHECKING
    _follow_check(state)


@inline
def _follow_check(state: Pointer) -> None:
    state[NEXT] = min(max(state[BEST] + state[_CHECK + confirm.OFFSET], state[LOW]), state[HIGH])


@kernel
def _continue_check(state: Pointer, settings: Pointer, value: float) -> None:
    status, is_zero = confirm.tell(shift(state, _CHECK), value), state[AT_BEST] == 0.0
    if status == confirm.PENDING:
        _follow_check(state)
    elif status == STALLED and state[ENCLOSED] and is_zero:  # The function is zero along a stretch between its signs.
        _end(state, FLAT)
    elif status == STALLED and settings[EXPANDS] and not (state[ENCLOSED] or is_zero):
        state[PHASE], state[TURNS], state[MOVE] = _EXPANDING, 0, 0.01 * state[UNIT]
        _expand(state)
    else:
        _end(state, status)
