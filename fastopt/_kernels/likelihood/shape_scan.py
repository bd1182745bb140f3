"""Walk the profile likelihood of an extreme-value shape, and polish every dip in it.

The shape is the last parameter. With it held, the others are easy to fit, so the profile shows each regular
optimum, however shallow, and whether the likelihood only rises toward an edge.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import call, copy, shift
from ..core.status import CONVERGED, NOT_FINITE
from .newton import PATIENT, STARTED, Likelihood, direction, has, newton, point_size, profile_slopes, value_at
from .optima import remember, tie

_STRIDE = 0.2  # In log(shape - lower bound), which crowds the stops where shallow optima hide.
LOWEST_SHAPE, _HIGHEST_SHAPE = -1.0 + 1e-9, 8.0
_MODERATE_SHAPE = 1.5
_FINE, _COARSE = 1e-4, 1e-2  # Tolerances. Once an optimum is known, shallow dips matter less.
_SLACK = 0.2  # The share of an expected change that is added to the tolerance.
_RIDGE, _RIDGE_FOR_EACH_ROW = 4.0, 0.3  # In log-likelihood. Set on simulated mixtures.
_LOOK_AHEAD = 0.3  # In log(shape - lower bound). So far, a profile that bends away is taken to keep its slope.
DOWNWARD, UPWARD = 1, 2  # Bits of the directions of a walk.
_GROWTH = 1.3  # Of the scale, in each attempt to bring the sample inside the support.


class Walk(NamedTuple):
    """``scale`` is the number of that parameter. A plain sample has a function ``widen``, which reads ``summary``."""

    held: int
    scale: int
    is_plain: bool
    widen: Pointer
    summary: Pointer
    directions: int


@inline
def workspace_size(size: int) -> int:
    return 3 * point_size(size) + size


@kernel
def keep_if_better(model: Likelihood, candidate: Pointer, held: int, best: Pointer) -> None:
    """Run Newton's method from ``candidate``, and let a regular optimum replace a worse ``best``."""
    out_of_line()
    size = model.size
    model.tally[STARTED] += 1
    if newton(model, candidate, held, PATIENT, 0.0) == CONVERGED and candidate[size - 1] > LOWEST_SHAPE:
        remember(model, candidate)
        if candidate[size] < best[size] - tie(model, candidate[size]):
            copy(candidate, best, point_size(size))


@kernel
def _fit_others(model: Likelihood, walk: Walk, point: Pointer, tolerance: float) -> bool:
    """Move to the profile at this shape, with the scale first raised if part of the sample is outside the support."""
    held, j = walk.held | 1 << (model.size - 1), walk.scale
    if walk.is_plain:
        call(walk.widen, point, model.n, model.sample, walk.summary)
    for _ in range(2):
        status = newton(model, point, held, PATIENT, tolerance)
        if status != NOT_FINITE or walk.is_plain or has(walk.held, j):
            break
        for _ in range(40):  # One step beyond the first that is feasible, which keeps clear of the edge.
            is_feasible = value_at(model, point) < np.inf
            point[j] = _GROWTH * point[j] if model.lower[j] == 0.0 else point[j] + math.log(_GROWTH)
            if is_feasible:
                break
    return status == CONVERGED


@kernel
def scan(model: Likelihood, walk: Walk, start: Pointer, best: Pointer, work: Pointer) -> tuple[bool, bool, float, bool]:
    """Improve ``best``, whose value is infinite while no regular optimum is known.

    Returns whether the profile was followed down to the bound, whether it was still improving where the walk
    upward ended, the lowest value seen at moderate shapes, and whether it was followed as far as it could matter.
    """
    out_of_line()
    short_loops()
    size = model.size
    last, floor = size - 1, model.lower[size - 1]
    held = walk.held | 1 << last
    point, candidate, origin = work, shift(work, point_size(size)), shift(work, 2 * point_size(size))
    tangent = shift(work, 3 * point_size(size))
    reached_bound, improving, lowest, is_complete = False, False, np.inf, True
    on_profile = best[size] < np.inf and -0.6 < best[last] < 1.0
    if on_profile:
        copy(best, origin, point_size(size))
    else:
        copy(start, origin, size)
        origin[last] = min(max(origin[last], -0.5), 0.5)

    for sign in range(-1 if walk.directions & DOWNWARD else 1, 2 if walk.directions & UPWARD else 0, 2):
        copy(origin, point, point_size(size))
        before, tolerance = 0.0, _COARSE
        for stop in range(100):
            if stop == 0 and on_profile:
                direction(model, point, held, 0.0)
            elif not _fit_others(model, walk, point, tolerance if best[size] < np.inf else _FINE):
                lowest = min(lowest, point[size]) if point[last] < _MODERATE_SHAPE else lowest
                is_complete = False
                break
            shape = point[last]
            lowest = min(lowest, point[size]) if shape < _MODERATE_SHAPE else lowest
            if stop == 0:
                copy(point, origin, point_size(size))
                on_profile = True
            slope, curvature = profile_slopes(model, point, held, last, tangent)
            improving = slope < 0.0
            room = shape - floor
            move = room * math.expm1(sign * _STRIDE * (2.0 if room < 0.1 else 1.0))
            is_last = shape > _HIGHEST_SHAPE or room * model.n < 0.01

            passed_dip = before * sign < 0.0 < slope * sign
            near_dip = abs(slope) < 1.5 * curvature * abs(move)
            known = best[size] < np.inf and abs(best[last] - shape) < 1.5 * abs(move)
            if (passed_dip or near_dip or (is_last and sign > 0 and improving)) and not known:
                copy(point, candidate, size)
                keep_if_better(model, candidate, walk.held, best)
            if is_last:
                reached_bound |= sign < 0
                break
            rise, climb = point[size] - best[size], slope * sign
            ahead = _LOOK_AHEAD * climb * room if curvature > 0.0 else 0.0
            if climb > 0.0 and rise + ahead > _RIDGE + _RIDGE_FOR_EACH_ROW * model.n:
                break  # Far worse than any ridge between two maxima, and still worsening.
            # Where the profile is steep and far below the best, its next stop need only be placed roughly.
            bend = 0.5 * curvature * move * move
            before, expected = slope, min(rise + slope * move + bend, abs(slope * move) + bend)
            tolerance = _COARSE + _SLACK * max(expected, 0.0)
            for j in range(size):
                # The tangent can overshoot a bound: a scale falls steeply as the shape grows.
                point[j] = max(point[j] + move * tangent[j], point[j] - 0.7 * (point[j] - model.lower[j]))
    return reached_bound, improving, lowest, is_complete
