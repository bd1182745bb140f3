"""Walks outward from a point where the value is level, which tell a flat minimum from a plateau or an asymptote.

Throughout, ``slack`` is the noise of the value, and ``height`` the rise at which a walk may end.
"""

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ..core.objective import Objective, along_axis, evaluate, place
from ..core.pointers import copy, shift
from .certificate import ASYMPTOTE, AT_EDGE, MINIMUM, MOVED, NOTHING, NULL_SPACE, PLATEAU

FIRST_STRIDE = 0.01  # Of a walk along a line, as a share of the coordinates' scales.
_STRIDES = 9  # Each is four times the last, so the walk ends at 650 scales.
_HIGH = 1e6  # A wall of this many times the noise has enough decades to show its shape.
_SUDDEN = 4.0**5  # A wall of degree four or less, such as a curved valley's side, grows less than this in a stride.
# A wall that rises from a finite foot, as the p-th power of the distance, loses each factor of 10 in height over
# 10^(-1/p) of the distance that the last one took. An exponential tail takes the same distance, and a power law more.
_TAIL_RATIO = 0.8  # p = 10.
_TAIL_DECADES = 3  # In a row, since one or two can pass where two walls of different degree meet.


@kernel
def _rise_at(objective: Objective, x: Pointer, value: float, direction: Pointer, t: float, trial: Pointer) -> float:
    out_of_line()
    place(objective, x, direction, t, trial)
    return evaluate(objective, trial) - value


@kernel
def _is_beside_floor(objective: Objective, point: Pointer, value: float, scale: Pointer, share: float) -> bool:
    """Whether a step of under 100 times ``share`` of a scale takes a tenth off the rise above ``value`` at ``point``.

    The line has then left the floor of a valley whose sides grow ever steeper, which only looks like a tail.
    """
    short_loops()
    here = evaluate(objective, point)
    for j in range(objective.size):
        ahead = along_axis(objective, point, j, share * scale[j]) - here
        behind = along_axis(objective, point, j, -share * scale[j]) - here
        slope, bend = 0.5 * abs(ahead - behind), ahead + behind
        if slope < 100.0 * bend and slope * slope > 0.2 * bend * (here - value):
            return True
    return False


@kernel
def _descend_wall(
    objective: Objective, x: Pointer, value: float, direction: Pointer, far: float, top: float, slack: float,
    trial: Pointer,
) -> tuple[float, float, float]:  # fmt: skip
    """Find by bisection where the rise is ``top``, a tenth of that, and so on, between ``x`` and ``far``.

    Returns where a tail begins and the length of its first decade, which is zero if the wall is no tail. Then comes
    the last rise. If that is negative, ``trial`` is a lower point.
    """
    gap, streak, level = np.inf, 0, top
    begins = decade = 0.0
    while level > 10.0 * slack and level > 1e-16 * top and streak < _TAIL_DECADES:
        inner, outer = 0.0, far
        for _ in range(60):
            t = 0.5 * (inner + outer)
            rise = _rise_at(objective, x, value, direction, t, trial)
            if rise < -slack:
                return 0.0, 0.0, rise
            if abs(rise - level) < 0.05 * level:
                break
            inner, outer = (t, outer) if rise < level else (inner, t)
        else:
            return 0.0, 0.0, 0.0  # The value jumps.
        streak = streak + 1 if abs(far - t) > _TAIL_RATIO * gap else 0
        gap = abs(far - t) if level < top else np.inf
        if not streak:
            begins, decade = t, gap
        far, level = t, 0.1 * level
    return begins, (decade if streak == _TAIL_DECADES else 0.0), 0.0


@kernel
def walk_line(
    objective: Objective, x: Pointer, value: float, direction: Pointer, scale: Pointer, start: Pointer, slack: float,
    height: float, trial: Pointer,
) -> tuple[int, float]:  # fmt: skip
    """Walk both ways along ``direction``, and examine any wall that rises suddenly from level ground.

    A wall that decays like a tail never ends: the level ground is its continuation, lost in rounding. The minimum
    then lies at the other end of the line, on a bound (``AT_EDGE``, with ``x`` moved there) or at infinity.
    """
    out_of_line()
    short_loops()
    size, length, along, squared = objective.size, 0.0, 0.0, 0.0
    for j in range(size):
        if direction[j] != 0.0:
            length = max(length, abs(direction[j]) / scale[j])
            along += (start[j] - x[j]) / scale[j] * direction[j] / scale[j]
            squared += (direction[j] / scale[j]) ** 2
    if not 0.0 < length < np.inf:
        return NOTHING, value
    tails, downhill = 0, 0.0
    abeam = along / squared  # The line passes the search's start here, where a narrow hill must not be stepped over.
    for sign in range(-1, 2, 2):
        t, last = sign * FIRST_STRIDE / length, 0.0
        for stride in range(_STRIDES):
            rise = _rise_at(objective, x, value, direction, t, trial)
            noise = slack * (1.0 + abs(t) * length)  # Rounding grows with the coordinates.
            is_high = rise > _HIGH * noise
            if is_high and stride > 0 and rise > _SUDDEN * last:
                top = min(0.5 * rise, 1e4 * _HIGH * noise if noise > 0.0 else height)
                begins, decade, rise = _descend_wall(objective, x, value, direction, t, top, noise, trial)
                if decade > 0.0:
                    place(objective, x, direction, begins, trial)
                    if not _is_beside_floor(objective, trial, value, scale, 1e-4 * decade * length):
                        tails, downhill = tails + 1, -sign
                if rise >= 0.0:
                    break
            if rise < -noise:
                copy(trial, x, size)
                return MOVED, evaluate(objective, x)
            if is_high and rise > height:
                break
            t, last = abeam if 1.0 < abeam / t < 4.0 else 4.0 * t, rise
    if tails != 1:
        return (PLATEAU if tails else NOTHING), value

    room = np.inf
    for j in range(size):
        move = downhill * direction[j]
        if move != 0.0:
            room = min(room, ((objective.upper[j] if move > 0.0 else objective.lower[j]) - x[j]) / move)
    if room == np.inf:
        return ASYMPTOTE, value
    place(objective, x, direction, downhill * room * (1.0 + 4.0 * EPSILON), trial)
    at_bound = evaluate(objective, trial)
    if not at_bound <= value + slack:
        return PLATEAU, value
    copy(trial, x, size)
    return AT_EDGE, at_bound


@kernel
def walk_axes(
    objective: Objective, x: Pointer, value: float, scale: Pointer, start: Pointer, slack: float, height: float,
    scratch: Pointer,
) -> tuple[int, float]:  # fmt: skip
    """Walk out along each axis until the value changes by more than ``slack``. ``scratch`` holds two vectors.

    A sharp ridge also rises along every axis, so this finds a ``MINIMUM`` only if a single coordinate can move.
    """
    out_of_line()
    short_loops()
    size, certificate, enclosed = objective.size, NOTHING, False
    free = 0
    for j in range(size):
        free += objective.lower[j] < objective.upper[j]
    for j in range(size):
        if objective.lower[j] == objective.upper[j]:
            continue
        rises = edges = 0
        is_level = False
        for sign in range(-1, 2, 2):
            bound = objective.lower[j] if sign < 0 else objective.upper[j]
            first = distance = max(1e-8 * scale[j], 16.0 * EPSILON * abs(x[j]))
            while distance < 1e9 * scale[j]:
                origin, blocked = x[j], distance >= abs(bound - x[j])
                x[j] = bound if blocked else origin + sign * distance
                end = evaluate(objective, x)
                if end < value - slack:
                    return MOVED, end
                touching = distance <= 1e4 * first and (blocked or end == np.inf)
                if touching and end <= value + slack:
                    value = end
                else:
                    x[j] = origin
                edges += touching and not value + slack < end < np.inf
                rises += value + slack < end < np.inf
                if blocked or end > value + slack:
                    break
                distance *= 2.0
            is_level |= distance > 0.1 * FIRST_STRIDE * scale[j]
        if is_level and rises:
            for i in range(size):
                scratch[i] = i == j
            found, value = walk_line(objective, x, value, scratch, scale, start, slack, height, shift(scratch, size))
            if found & (MOVED | ASYMPTOTE):
                return found, value
            if found == AT_EDGE and free == 1:
                return MINIMUM | AT_EDGE, value
            certificate |= found
            edges = max(edges, int(found == AT_EDGE))
        enclosed |= rises > 0 and rises + edges >= 2
        if edges:
            certificate |= AT_EDGE
        if rises == 0 and edges < 2:
            certificate |= NULL_SPACE
        if rises == 1 and edges == 0:
            certificate |= PLATEAU
    if not (enclosed or certificate == AT_EDGE):
        certificate |= PLATEAU
    return certificate, value


@kernel
def walk_around(
    certificate: int, objective: Objective, x: Pointer, value: float, scale: Pointer, start: Pointer,
    valley: Pointer, slack: float, height: float, scratch: Pointer,
) -> tuple[int, float]:  # fmt: skip
    """Add to what restarts have found by walking along the axes, along ``valley``, and away from the search's start.

    ``scratch`` holds two vectors.
    """
    out_of_line()
    short_loops()
    size = objective.size
    found, value = walk_axes(objective, x, value, scale, start, slack, height, scratch)
    certificate = found if found & MINIMUM else certificate | found
    for line in range(2):
        if certificate & (MOVED | ASYMPTOTE) or certificate & ~AT_EDGE == MINIMUM:
            break
        for j in range(size):
            scratch[j] = x[j] - start[j] if line else valley[j]
        found, value = walk_line(objective, x, value, scratch, scale, start, slack, height, shift(scratch, size))
        certificate |= found
    return certificate, value


@kernel
def is_pole(objective: Objective, x: Pointer, value: float, scale: Pointer, depth: float) -> bool:
    """Whether the very next points on both sides are higher by ``depth``, so that only rounding keeps it finite."""
    for j in range(objective.size):
        nudge = max(1e-12 * scale[j], 40.0 * EPSILON * abs(x[j]))
        if objective.lower[j] < objective.upper[j]:
            rise = min(along_axis(objective, x, j, nudge), along_axis(objective, x, j, -nudge)) - value
            if depth < rise < np.inf:
                return True
    return False
