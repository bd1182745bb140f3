"""Follow the floor of a valley, straight or curved, to see whether it falls toward infinity.

One coordinate is held at a series of positions, and the value is minimised over the others at each.
"""

import math

import numpy as np

from ..core.jit import Pointer, kernel, out_of_line, short_loops
from ..core.objective import Objective, evaluate, place
from ..core.pointers import copy
from ..local.gradient.descent import descend_within, hold
from ..local.gradient.state import BEST, ENDS, SCALE, SPACING, START, SWEPT, VALLEY, rescale, vector
from .certificate import ASYMPTOTE, MOVED, NOTHING

_MOST_DOUBLINGS = 30
_MOST_BISECTIONS = 20
_FLOOR_NOISE = 1e3  # The error of a floor that a descent has found, in multiples of the value's own noise.
# Over equal distances, the logarithm of an exponential tail rises by equal amounts, and that of a power law by growing
# ones. On a wall with a finite foot the second amount is smaller: at most 0.72 of the first up to the eighth power.
_TAIL_RATIO = 0.75


@kernel
def _floor_between(objective: Objective, work: Pointer, first: Pointer, second: Pointer, t: float, held: int) -> float:
    """The floor across the point ``t`` of the way from ``first`` to ``second``. BEST receives its position."""
    out_of_line()
    short_loops()
    size, point = objective.size, vector(work, objective.size, BEST)
    for j in range(size):
        point[j] = second[j] - first[j]
    place(objective, first, point, t, point)
    value = evaluate(objective, point)
    if not abs(value) < np.inf:
        return value
    rescale(objective, work, point)
    hold(objective, work, point, held)
    return descend_within(objective, work, point, value, 1e-12, 30 + size)


@kernel
def _find_rise(
    objective: Objective, work: Pointer, low: Pointer, high: Pointer, held: int, floor: float, least: float, most: float
) -> float:
    """Bisect between two floor points for a rise from ``least`` to ``most``. Returns it, with BEST there, or NaN."""
    out_of_line()
    t = 0.875  # A search can overshoot the visible part of a tail by many orders of magnitude.
    for _ in range(_MOST_BISECTIONS):
        rise = _floor_between(objective, work, low, high, t, held) - floor
        t = t if rise < least else 0.5
        if least <= rise <= most:
            return rise
        copy(vector(work, objective.size, BEST), low if rise < least else high, objective.size)
    return np.nan


@kernel
def _has_tail(objective: Objective, work: Pointer, x: Pointer, value: float, held: int, noise: float) -> bool:
    """Whether the floor rises back toward the search's start as a tail does, and not from a finite foot."""
    size, start = objective.size, vector(work, objective.size, START)
    point, low, high = vector(work, size, BEST), vector(work, size, SWEPT), vector(work, size, ENDS)
    kept = vector(work, size, SPACING)
    top = _floor_between(objective, work, start, x, 0.0, held) - value
    noise = max(noise, 1e-14 * top)
    if not 1e6 * noise < top < np.inf:
        return False
    copy(point, kept, size)
    copy(point, high, size)
    copy(x, low, size)
    lowest = _find_rise(objective, work, low, high, held, value, 10.0 * noise, 1e3 * noise)
    if not lowest > 0.0:
        return False
    copy(kept, high, size)
    copy(point, kept, size)
    copy(point, low, size)
    highest = _find_rise(objective, work, low, high, held, value, 300.0 * lowest, 1e5 * lowest)
    if not highest > 0.0:
        return False
    copy(point, high, size)
    middle = _floor_between(objective, work, kept, high, 0.5, held) - value
    return lowest < middle < highest and math.log(highest / middle) > _TAIL_RATIO * math.log(middle / lowest)


@kernel
def follow_valley(objective: Objective, work: Pointer, x: Pointer, value: float, slack: float) -> tuple[int, float]:
    """Go on along VALLEY, away from the search's start, doubling the distance until the floor rises or stays level.

    It is an ``ASYMPTOTE`` if it never rises and is a tail behind. ``x`` moves to any lower point on the way.
    """
    out_of_line()
    short_loops()
    size, held, weight = objective.size, 0, 0.0
    start, valley, scale = vector(work, size, START), vector(work, size, VALLEY), vector(work, size, SCALE)
    point, behind, ahead = vector(work, size, BEST), vector(work, size, SWEPT), vector(work, size, ENDS)
    for j in range(size):  # The coordinate that is held has come far, runs along the valley, and has no bound ahead.
        own = abs((x[j] - start[j]) * valley[j]) / (scale[j] + abs(x[j] - start[j])) ** 2
        if own > weight and abs(objective.upper[j] if x[j] > start[j] else objective.lower[j]) == np.inf:
            held, weight = j, own
    if not 0.0 < weight < np.inf:
        return NOTHING, value
    for j in range(size):
        ahead[j], behind[j] = x[j], x[j] - valley[j] * (x[held] - start[held]) / valley[held]

    before, level_steps, rises = value, 0, False
    for _ in range(_MOST_DOUBLINGS):
        t = 1.0 + (ahead[held] - start[held]) / (ahead[held] - behind[held])
        floor = _floor_between(objective, work, behind, ahead, t, held)
        rises = not floor <= value + _FLOOR_NOISE * slack
        level_steps = 0 if floor < value - slack else level_steps + 1
        if not level_steps:
            copy(point, x, size)
            value = floor
        if rises or level_steps == 2 or value == -np.inf:
            break
        copy(ahead, behind, size)
        copy(point, ahead, size)
    is_asymptote = not rises and _has_tail(objective, work, x, value, held, _FLOOR_NOISE * slack)
    rescale(objective, work, x)
    return (ASYMPTOTE if is_asymptote else MOVED if value < before else NOTHING), value
