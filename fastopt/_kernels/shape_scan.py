"""The thorough search: walk the profile likelihood of the shape, and polish every dip in it.

The shape is the last parameter. With it held, the others are easy to fit, so the profile shows each regular
optimum, however shallow, and whether the likelihood only rises toward an edge.
"""

import math

import numpy as np

from .jit import Pointer, inline, kernel
from .newton import PATIENT, Likelihood, newton, point_size, profile_slopes
from .pointers import call, copy, shift
from .status import CONVERGED

_STRIDE = 0.2  # In log(shape - lower bound), which crowds the stops where shallow optima hide.
LOWEST_SHAPE, _HIGHEST_SHAPE = -1.0 + 1e-9, 8.0
_MODERATE_SHAPE = 1.5
_FINE, _COARSE = 1e-4, 1e-2  # Tolerances. Once an optimum is known, shallow dips matter less.


@inline
def workspace_size(size: int) -> int:
    return 2 * point_size(size) + 2 * size


@kernel
def keep_if_better(model: Likelihood, candidate: Pointer, best: Pointer) -> None:
    """Run Newton's method from ``candidate``, and let a regular optimum replace a worse ``best``."""
    size = model.size
    regular = newton(model, candidate, 0, PATIENT, 0.0) == CONVERGED and candidate[size - 1] > LOWEST_SHAPE
    if regular and candidate[size] < best[size]:
        copy(candidate, best, point_size(size))


@kernel
def scan(
    model: Likelihood, widen: Pointer, summary: Pointer, start: Pointer, best: Pointer, work: Pointer
) -> tuple[bool, bool, float]:
    """Improve ``best``, whose value is infinite while no regular optimum is known.

    Returns whether the profile was followed down to the bound, whether it was still improving where the walk
    upward ended, and the lowest value seen at moderate shapes.
    """
    size = model.size
    held, floor = size - 1, model.lower[size - 1]
    point, candidate = work, shift(work, point_size(size))
    tangent, origin = shift(candidate, point_size(size)), shift(candidate, point_size(size) + size)
    reached_bound, improving, lowest = False, False, np.inf
    copy(start, origin, size)
    origin[held] = min(max(origin[held], -0.5), 0.5)

    for direction in range(-1, 2, 2):
        copy(origin, point, size)
        before = 0.0
        for stop in range(100):
            call(widen, point, model.n, model.sample, summary)
            status = newton(model, point, 1 << held, PATIENT, _COARSE if best[size] < np.inf else _FINE)
            shape = point[held]
            if shape < _MODERATE_SHAPE and point[size] < lowest:
                lowest = point[size]
            if status != CONVERGED:
                break
            if stop == 0:
                copy(point, origin, size)
            slope, curvature = profile_slopes(model, point, held, tangent)
            improving = slope < 0.0
            room = shape - floor
            move = room * math.expm1(direction * _STRIDE * (2.0 if room < 0.1 else 1.0))
            last = shape > _HIGHEST_SHAPE or room * model.n < 0.01

            passed_dip = before * direction < 0.0 < slope * direction
            near_dip = abs(slope) < 1.5 * curvature * abs(move)
            known = best[size] < np.inf and abs(best[held] - shape) < 1.5 * abs(move)
            if (passed_dip or near_dip or (last and direction > 0 and improving)) and not known:
                copy(point, candidate, size)
                keep_if_better(model, candidate, best)
            if last:
                reached_bound |= direction < 0
                break
            if slope * direction > 0.0 and point[size] > best[size] + 4.0 + 0.15 * model.n:
                break  # Far worse than any ridge between two maxima, and still worsening.
            before = slope
            for j in range(size):
                # The tangent can overshoot a bound: a scale falls steeply as the shape grows.
                point[j] = max(point[j] + move * tangent[j], point[j] - 0.7 * (point[j] - model.lower[j]))
    return reached_bound, improving, lowest
