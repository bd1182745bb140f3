"""A real root by Brent's method, bisection, Newton-Raphson or the secant, with proof that it is one.

A search is a row of numbers that names the next point and is told the value there. So the same steps serve
a compiled function, one search at a time, and a NumPy function, over all searches at once.
"""

import math

import numpy as np

from ..jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..pointers import shift
from ..status import BAD_DATA, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED

BRENT, BISECT, NEWTON, SECANT = range(4)
METHOD, EXPANDS, XTOL, BUDGET, SETTINGS = range(5)

# A point takes three slots: its position, value and slope. A sign change lies between BEST and ACROSS.
BEST, ACROSS, PREVIOUS, START = 0, 3, 6, 9
NEXT, PHASE, STATUS, CALLS, LOW, HIGH, UNIT, MOVE, EARLIER, TURNS, TOLERANCE, ENCLOSED, SIDES = range(12, 25)
_RECENT, _KEPT = 25, 8
STATE_SIZE = _RECENT + 2 * _KEPT

DONE, _FIRST, _SECOND, _OPEN, _EXPANDING, _CLOSED, _PROBING = range(7)
_TINY = 1e-290  # A smaller value may be on its way to underflow.
_NEAR = 1e-5  # A share of the root's size.


@inline
def begin(state: Pointer, settings: Pointer, low: float, high: float, x0: float, x1: float) -> None:
    """Without a bracket, ``low`` and ``high`` are infinite. A start that is not given is NaN."""
    bracketed = abs(low) < np.inf
    state[LOW], state[HIGH], state[START] = min(low, high), max(low, high), x0
    state[UNIT] = min(abs(high - low), 1.0) if bracketed else abs(x0) if abs(x0) > 1e-100 else 1.0
    state[NEXT], state[MOVE] = (low, high) if bracketed else (x0, x1)
    state[PHASE], state[CALLS], state[TURNS], state[ENCLOSED], state[TOLERANCE] = _FIRST, 0, 0, False, settings[XTOL]


@inline
def _put(state: Pointer, slot: int, x: float, value: float, slope: float) -> None:
    state[slot], state[slot + 1], state[slot + 2] = x, value, slope


@inline
def _move(state: Pointer, source: int, target: int) -> None:
    _put(state, target, state[source], state[source + 1], state[source + 2])


@inline
def _end(state: Pointer, status: int) -> None:
    state[PHASE], state[STATUS] = DONE, status


@inline
def _crosses(value: float, other: float) -> bool:
    return ((value < 0.0) & (other > 0.0)) | ((value > 0.0) & (other < 0.0))  # A product could underflow.


@inline
def advance(state: Pointer, settings: Pointer, value: float, slope: float) -> None:
    """Take the value at NEXT, and set the point after it or end the search."""
    x, calls = state[NEXT], int(state[CALLS])
    recent = shift(state, _RECENT + 2 * (calls & (_KEPT - 1)))
    recent[0], recent[1], state[CALLS] = x, value, calls + 1
    if state[PHASE] == _CLOSED and abs(value) > 0.0:
        _narrow(state, settings, x, value, slope)
    else:
        _take(state, settings, x, value, slope)
    if state[CALLS] >= settings[BUDGET] and state[PHASE] != DONE:
        _end(state, MAX_EVALS)


@inline
def _narrow(state: Pointer, settings: Pointer, x: float, value: float, slope: float) -> None:
    """One step of Brent (1973, chapter 4), whose safeguards serve the other methods' steps as well."""
    _move(state, BEST, PREVIOUS)
    _put(state, BEST, x, value, slope)
    if (value > 0.0) == (state[ACROSS + 1] > 0.0):
        _move(state, PREVIOUS, ACROSS)
        state[MOVE] = state[EARLIER] = x - state[PREVIOUS]
    if abs(state[ACROSS + 1]) < abs(value):
        _move(state, BEST, PREVIOUS)
        _move(state, ACROSS, BEST)
        _move(state, PREVIOUS, ACROSS)
    best, at_best, at_previous, at_across = state[BEST], state[BEST + 1], state[PREVIOUS + 1], state[ACROSS + 1]
    half, least = 0.5 * state[ACROSS] - 0.5 * best, 2.0 * EPSILON * abs(best) + 0.5 * state[TOLERANCE] + 1e-320
    if abs(half) <= least:
        _judge(state)
        return
    ratio, last = at_best / at_previous, best - state[PREVIOUS]
    if settings[METHOD] == NEWTON:
        step = -at_best / state[BEST + 2]
    elif settings[METHOD] == SECANT or state[PREVIOUS] == state[ACROSS]:
        step = last * ratio / (1.0 - ratio)
    else:
        q, r = at_previous / at_across, at_best / at_across
        step = ratio * (last * (r - 1.0) - 2.0 * half * q * (q - r)) / ((q - 1.0) * (r - 1.0) * (ratio - 1.0))
    state[TURNS] += 1.0
    useful = ((step > 0.0) == (half > 0.0)) & (abs(step) < min(1.5 * abs(half), 0.5 * abs(state[EARLIER])))
    if useful & (abs(state[EARLIER]) > least) & (settings[METHOD] != BISECT) & (state[TURNS] < 64.0):
        state[EARLIER], state[MOVE] = state[MOVE], step
        state[NEXT] = best + math.copysign(max(abs(step), least), half)
    else:
        state[EARLIER] = state[MOVE] = half
        state[NEXT] = best + half if state[TURNS] < 64.0 else _middle_exponent(best, state[ACROSS])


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
        _put(state, BEST, x, value, slope)
        _put(state, PREVIOUS, x, value, slope)
        state[START + 1], state[START + 2], state[EARLIER] = value, slope, 100.0 * max(state[UNIT], 1.0)
    if value == 0.0 and not (phase == _PROBING and (state[BEST + 1] == 0.0)):
        _put(state, BEST, x, value, slope)
        _judge(state)
    elif phase != _FIRST and _crosses(value, state[BEST + 1]) and not state[ENCLOSED]:
        _move(state, START if phase == _EXPANDING else BEST, ACROSS)
        _move(state, ACROSS, BEST)
        state[PHASE], state[ENCLOSED], state[TURNS] = _CLOSED, True, 0
        state[MOVE] = state[EARLIER] = x - state[ACROSS]
        _narrow(state, settings, x, value, slope)
        if phase == _SECOND and state[LOW] < state[START] < state[HIGH]:
            state[NEXT] = state[START]
    elif phase == _PROBING:
        _probe(state, settings, x, value)
    elif phase == _EXPANDING:
        _expand(state)
    elif value != value and (bracketed or phase in (_FIRST, _CLOSED)):
        _put(state, BEST, x, value, slope)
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
    level = value == state[BEST + 1]
    if abs(value) < abs(state[BEST + 1]):
        _move(state, BEST, PREVIOUS)
        _put(state, BEST, x, value, slope)
        state[EARLIER] = max(state[EARLIER], 8.0 * distance)
    elif distance:
        if abs(value) < np.inf:
            _put(state, PREVIOUS, x, value, slope)
        if state[TURNS] > 2.0 or settings[METHOD] == NEWTON or not abs(value) < np.inf:
            state[EARLIER] = 0.3 * distance
    best, at_best, last = state[BEST], state[BEST + 1], state[BEST] - state[PREVIOUS]
    least, step = 2.0 * EPSILON * abs(best) + 1e-320, -at_best / state[BEST + 2]
    if settings[METHOD] != NEWTON or not 0.0 < abs(step) < np.inf:
        step = last / (state[PREVIOUS + 1] / at_best - 1.0)
    if level and at_best == state[START + 1] and not 0.0 < abs(step) < np.inf and distance < 1e40 * state[UNIT]:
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
def _size(state: Pointer) -> float:
    """What distances from the root are compared with."""
    touches = state[BEST + 1] != 0.0 and not state[ENCLOSED]
    return max(abs(state[BEST]), 1e-290 if touches else min(state[UNIT], 1.0))


@inline
def _residual(state: Pointer) -> float:
    return abs(state[ACROSS + 1] if state[ENCLOSED] and state[BEST + 1] else state[BEST + 1])


@kernel
def _judge(state: Pointer) -> None:
    """At a root the function grows with distance. At a pole it shrinks, and at a jump or on a plateau it stays."""
    out_of_line()
    best, residual, size = state[BEST], _residual(state), _size(state)
    if state[ENCLOSED] or residual == 0.0:
        near, enough, grows = _NEAR * size + 64.0 * state[TOLERANCE], max(4.0 * residual, _TINY), False
        for i in range(min(int(state[CALLS]), _KEPT)):
            grows |= (abs(state[_RECENT + 2 * i] - best) <= near) & (abs(state[_RECENT + 2 * i + 1]) > enough)
        if grows:
            _end(state, CONVERGED)
            return
    if state[ENCLOSED] and state[TOLERANCE] and residual:  # Too early to tell.
        state[TOLERANCE], state[NEXT] = 0.0, 0.5 * best + 0.5 * state[ACROSS]
        return
    state[PHASE], state[SIDES] = _PROBING, 0
    state[MOVE] = size * (1e-9 if residual == 0.0 else 64.0 * EPSILON)
    state[NEXT] = min(best + state[MOVE], state[HIGH])


@kernel
def _probe(state: Pointer, settings: Pointer, x: float, value: float) -> None:
    """Step outward on each side in turn. A sign change needs growth on one side, and any other root on both."""
    residual, share = _residual(state), abs(state[MOVE]) / _size(state)
    crossing = state[ENCLOSED] and residual != 0.0
    grows = abs(value) > residual * (4.0 if share <= _NEAR else 1e6)
    if grows or (not crossing and (value != value or (x == state[BEST] and state[LOW] < state[HIGH]))):
        state[SIDES] = int(state[SIDES]) | (3 if crossing else 1 if state[MOVE] > 0.0 else 2)
    if state[SIDES] == 3.0:
        _end(state, FLAT if residual == 0.0 and share > 2e-3 else CONVERGED)
    elif share < (0.1 if state[ENCLOSED] else 1e-3 if residual == 0.0 else 2e-8):
        state[MOVE] *= -4.0 if state[MOVE] < 0.0 else -1.0
        state[NEXT] = min(max(state[BEST] + state[MOVE], state[LOW]), state[HIGH])
    elif state[ENCLOSED] or residual == 0.0 or not settings[EXPANDS]:
        _end(state, FLAT if state[ENCLOSED] and residual == 0.0 else STALLED)
    else:
        state[PHASE], state[TURNS], state[MOVE] = _EXPANDING, 0, 0.01 * state[UNIT]
        _expand(state)
