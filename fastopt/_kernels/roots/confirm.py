"""The test of a root, for every method: is the value zero to within rounding?

The test looks along a line through the point, on one side and then the other. A side passes in either of two ways:

- The value grows within the rounding of x.
- The value grows further out, and where it does so it moves in steps about as large as itself. It is then within the
  rounding noise of the function. Beside a jump, or a minimum that misses zero, the function is smooth instead.

A sign change needs one side to pass, and any other point both. Only ratios of values and of distances are compared,
so the origin matters only through the spacing of doubles, and the units not at all.

A check names the next ``OFFSET`` from the point and is told the value there, so that it can run in a search's lane.
"""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..core.status import CONVERGED, STALLED

LANES = 16  # The searches in a group. The slots of one search are this far apart.
OFFSET, _RESIDUAL, _CROSSES, _GRAIN, _REACH, _ROOM_BELOW, _ROOM_ABOVE = range(0, 7 * LANES, LANES)
# The value is still small at the distance INNER, and has grown at OUTER.
_INNER, _AT_INNER, _OUTER, _AT_OUTER, _BISECTING, _MET_EDGE, CHECK_SIZE = range(7 * LANES, 14 * LANES, LANES)
PENDING = -1

# Distances in grains, where a grain is about the spacing of doubles at the point. A sign change is located to four
# grains, and even |x| ** 0.1 grows by half over 64 times that distance.
CROSSING_GRAINS, CROSSING_GROWTH = 256.0, 1.5
_TOUCHING_GRAINS, _GROWTH = 16.0, 4.0
# Steps count as rounding, and not as a staircase such as floor(x), if they spoil only the last five digits of x, or if
# the function rises by this many of them within reach.
_NOISY_GRAINS, _MANY_STEPS = 2.0**16, 1e4
_NOISE_MARGIN = 64.0  # A residual may be this many times one step of the noise.
_STRIDE = 16.0  # The ratio of successive distances.
_FINEST = 1e-9  # A change that remains over this share of the distance is a step.
_ZERO_STRETCH = 1e-3  # The share of the search's range over which an isolated root's value may round to zero.
_DOUBLE_ROOT_BLUR = 8.0 * math.sqrt(EPSILON)  # The share of x over which rounding can hide a double root.
UNDERFLOWING = 1e-290  # A smaller value may be on its way to underflow.
LEAST_STEP = 1e-307  # Subnormal numbers are slow.


@inline
def reach_within(span: float, residual: float) -> float:
    """How far to look, for a search that ranged over ``span``."""
    return span if residual else _ZERO_STRETCH * span


@inline
def reach_from_start(travel: float, size: float, residual: float) -> float:
    """The same without a bracket. A start of this ``size`` may already have been within the noise."""
    return max(reach_within(travel, residual), _DOUBLE_ROOT_BLUR * size)


@kernel
def begin(
    check: Pointer, residual: float, crosses: bool, grain: float, reach: float, room: tuple[float, float]
) -> None:
    """``residual`` is the size of the value, and ``room`` the distances to the ends of the bracket."""
    out_of_line()
    check[_RESIDUAL] = residual
    check[_CROSSES] = crosses
    check[_GRAIN] = grain + LEAST_STEP
    check[_REACH] = min(reach, 1e300)
    check[_ROOM_BELOW], check[_ROOM_ABOVE] = room
    check[_MET_EDGE] = False
    _begin_side(check, 1.0)


@inline
def _room(check: Pointer, side: float) -> float:
    return check[_ROOM_ABOVE] if side > 0.0 else check[_ROOM_BELOW]


@inline
def _first_distance(check: Pointer) -> float:
    rounding = check[_GRAIN] * (CROSSING_GRAINS if check[_CROSSES] else _TOUCHING_GRAINS)
    # An exact zero has only to be isolated, and a longer first step is more likely to show that.
    return rounding if check[_RESIDUAL] else max(rounding, _STRIDE**-5 * check[_REACH])


@inline
def _begin_side(check: Pointer, side: float) -> None:
    check[_INNER] = 0.0
    check[_OUTER] = np.inf
    check[_BISECTING] = False
    check[OFFSET] = math.copysign(min(_first_distance(check), _room(check, side)), side)


@kernel
def tell(check: Pointer, value: float) -> int:
    """Take the value at OFFSET. Returns CONVERGED, STALLED, or PENDING with a new OFFSET."""
    out_of_line()
    side = math.copysign(1.0, check[OFFSET])
    crosses = check[_CROSSES] != 0.0
    if math.isnan(value) or check[OFFSET] == 0.0:
        # A root may lie at the edge of the domain or the bracket, if the other side confirms it.
        passes = not crosses and not (check[_MET_EDGE] and check[_RESIDUAL])
        check[_MET_EDGE] = True
    else:
        status = _look(check, side, abs(value))
        if status == PENDING:
            return PENDING
        passes = status == CONVERGED
    if side < 0.0 or passes == crosses:
        return CONVERGED if passes else STALLED
    _begin_side(check, -1.0)
    return PENDING


@inline
def _look(check: Pointer, side: float, size: float) -> int:
    """The verdict of one side: step outward until the value has grown, and then bisect to where it does."""
    distance, residual = abs(check[OFFSET]), check[_RESIDUAL]
    is_first = check[_INNER] == 0.0
    has_grown = size > residual * (CROSSING_GROWTH if is_first and check[_CROSSES] else _GROWTH)
    if has_grown and (is_first or residual == 0.0):
        return CONVERGED
    if distance < check[_OUTER]:
        if has_grown:
            check[_OUTER], check[_AT_OUTER] = distance, size
        else:
            check[_INNER], check[_AT_INNER] = distance, size
    inner, outer = check[_INNER], check[_OUTER]

    if not (check[_BISECTING] or size > _MANY_STEPS * residual or outer <= _NOISY_GRAINS * check[_GRAIN]):
        limit = min(check[_REACH], _room(check, side))
        if distance >= limit:
            return STALLED
        check[OFFSET] = side * min(max(_STRIDE * distance, EPSILON * limit), limit)
        return PENDING

    check[_BISECTING] = True
    if check[_AT_OUTER] - check[_AT_INNER] < residual / _NOISE_MARGIN:
        return STALLED
    if outer - inner <= max(check[_GRAIN], _FINEST * inner):
        return CONVERGED
    check[OFFSET] = side * math.sqrt(inner) * math.sqrt(outer)
    return PENDING
