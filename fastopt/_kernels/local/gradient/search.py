"""A local search by a gradient method that earns its status.

A regular minimum is proved by a quadratic model. Anything else must be reached again from both sides.
"""

import numpy as np

from ...core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ...core.objective import Objective, evaluate, irregular, mirror
from ...core.pointers import copy
from ...core.status import BOUNDARY, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED, UNBOUNDED
from ...verify.end_point import LOWER_NEARBY, look_around
from ...verify.proof import MOVED, PROVEN, prove_by_products, prove_densely
from ..runs import (
    BFGS,
    BY_DIFFERENCES,
    CONJUGATE,
    COORDINATE,
    EVALUATIONS,
    GRADIENT,
    ITERATIONS,
    LIMITED_BFGS,
    METHOD,
    TABLES,
    per_coordinate,
)
from ..simplex.first_steps import find_feasible, guess_steps
from .descent import descend, descend_within, is_back
from .slopes import gradient, recalibrate, survey
from .state import (
    BEST,
    BLOCK,
    CENTRAL,
    HOME,
    JUST_EVALUATED,
    LATEST,
    LOWER,
    MOST_DENSE,
    REMEMBERED,
    ROUNDING,
    SCALE,
    SLOPE,
    STRIDE,
    TRIAL,
    UPPER,
    WEAKEST,
    XTOL,
    is_dense,
    relative_length,
    rescale,
    variation,
    vector,
)
from .sweeps import sweep

# Steps, as shares of the scale, at which a descent stops: for a first check, for a second, and after a restart.
_FIRST, _SECOND, _LAST = 1e-5, 3e-7, 1e-10
_NEAR, _FAR = 0.01, 0.3  # Distances of restarts, likewise.
_MOST_SETBACKS = 6
_TURNS_TO_FLOOR = 6
_MOST_WALKED = 1000  # Coordinates for which a walk along every axis is affordable.


@kernel
def _advance(
    objective: Objective, work: Pointer, x: Pointer, value: float, share: float, enough: float, has_slope: bool
) -> tuple[int, float]:
    """Run the method, and leave the user's gradient, if there is one, in SLOPE."""
    out_of_line()
    size, method = objective.size, int(work[METHOD])
    work[JUST_EVALUATED] = False
    rescale(objective, work, x)
    if method == COORDINATE:
        status, value = sweep(objective, work, x, value, 1e-3 if share == _FIRST and size > 1 else share, enough)
    if not has_slope if method != COORDINATE else work[GRADIENT] != BY_DIFFERENCES:
        gradient(objective, work, x, value, vector(work, size, SLOPE))
    if method != COORDINATE:
        status, value = descend(objective, work, method, x, value, share, enough, 0)
    work[JUST_EVALUATED] = False
    return status, value


@kernel
def _displace(objective: Objective, work: Pointer, distance: float, out: Pointer) -> float:
    """Move from BEST along WEAKEST, and along every axis by more than counts as back."""
    out_of_line()
    short_loops()
    size = objective.size
    best, weakest, scale = vector(work, size, BEST), vector(work, size, WEAKEST), vector(work, size, SCALE)
    rescale(objective, work, best)
    length = relative_length(work, size, weakest)
    for j in range(size):
        move = irregular(j + 7) * scale[j]
        move = 0.5 * move + weakest[j] / length if 0.0 < length < np.inf else move
        out[j] = mirror(best[j] + distance * move, objective.lower[j], objective.upper[j])
    return evaluate(objective, out)


@kernel
def _find_floor(objective: Objective, work: Pointer, x: Pointer, value: float) -> float:
    """Descend with the most displaced coordinate held. A free descent could cut across a valley that falls away."""
    short_loops()
    size, held = objective.size, 0
    lower, upper = vector(work, size, LOWER), vector(work, size, UPPER)
    best, scale = vector(work, size, BEST), vector(work, size, SCALE)
    for j in range(size):
        lower[j], upper[j] = objective.lower[j], objective.upper[j]
        held = j if abs(x[j] - best[j]) * scale[held] > abs(x[held] - best[held]) * scale[j] else held
    lower[held] = upper[held] = x[held]
    return descend_within(objective, work, x, value, 0.1 * _SECOND, _TURNS_TO_FLOOR)


@kernel
def _confirm(objective: Objective, work: Pointer, x: Pointer, value: float, slack: float) -> tuple[int, float]:
    """Restart on both sides of ``x``. Coming back confirms a minimum, and the same value elsewhere a flat one."""
    out_of_line()
    short_loops()
    size = objective.size
    best = vector(work, size, BEST)
    copy(x, best, size)
    nudge = 1e-12
    for j in range(size):
        nudge = max(nudge, 40.0 * EPSILON * abs(x[j]) / vector(work, size, SCALE)[j])
    jolt = max(_displace(objective, work, nudge, x), _displace(objective, work, -nudge, x)) - value
    verdict = STALLED
    for distance in (_NEAR, _FAR):
        returned = level = 0
        for sign in range(-1, 2, 2):
            rise = _displace(objective, work, sign * distance, x) - value
            if not (rise < np.inf and jolt <= 1e-3 * abs(rise) + slack):  # A wall, or a pole.
                break
            if abs(rise) <= 30.0 * slack and distance == _NEAR:  # Too little to tell.
                level += 1
                continue
            reached = _find_floor(objective, work, x, value + rise)
            if reached < value - slack:
                return LOWER_NEARBY, reached
            work[REMEMBERED], work[HOME] = 0.0, 0.1 * distance
            # The last term allows for the bias of differences where the curvature jumps.
            margin = slack + 1e-6 * min(rise, 3.0 * abs(reached - value) + 1e-7 * variation(work, size))
            status, reached = _advance(objective, work, x, reached, _LAST, value + margin, False)
            back = is_back(work, size, x)
            if status == UNBOUNDED:
                return status, reached
            if reached >= value - slack and rise <= 30.0 * slack:
                break
            if back and abs(reached - value) <= margin:
                returned += 1
            elif reached < value - slack:
                return LOWER_NEARBY, reached
            elif reached <= value + slack:
                level += 1
            else:
                break
            if reached < value and back:
                copy(x, best, size)
                value = reached
        verdict = CONVERGED if returned == 2 else FLAT if level == 2 else STALLED
        if returned == 2 or returned + level < 2:
            break
    copy(best, x, size)
    rescale(objective, work, x)
    if verdict == FLAT:  # Or a plateau.
        if size > _MOST_WALKED:
            return STALLED, value
        status, value = look_around(objective, x, value, vector(work, size, SCALE), slack)
        verdict = status if status in (LOWER_NEARBY, STALLED) else FLAT
    return verdict, value


@kernel
def search(objective: Objective, x: Pointer, options: Pointer, resolution: Pointer, work: Pointer) -> tuple[int, float]:
    """As ``nelder_mead.search``, by the method in ``options``."""
    short_loops()
    size = objective.size
    scale, stride = vector(work, size, SCALE), vector(work, size, STRIDE)
    copy(options, work, TABLES)
    copy(per_coordinate(options, size, 0), vector(work, size, XTOL), size)
    copy(per_coordinate(options, size, 1), vector(work, size, BLOCK), size)
    work[CENTRAL], work[REMEMBERED], work[LATEST], work[JUST_EVALUATED] = False, 0.0, 0.0, True
    guess_steps(objective, x, stride)
    value = evaluate(objective, x)
    if value == np.inf:
        value = find_feasible(objective, x, stride, vector(work, size, TRIAL))
    if abs(value) == np.inf:
        return (NOT_FINITE if value > 0.0 else UNBOUNDED), value
    survey(objective, work, x, value)
    for j in range(size):
        stride[j] = max(stride[j], 0.1 * scale[j])

    dense = is_dense(work[METHOD], size)
    share, slack, setbacks, has_slope = _FIRST if dense else _SECOND, 0.0, 0, True
    radius, verdict = 10.0 * _FIRST, MOVED
    while True:
        before = value
        status, value = _advance(objective, work, x, value, share, -np.inf, has_slope)
        if status != CONVERGED:
            return status, value
        if dense:
            verdict, value = prove_densely(objective, work, x, value)
        else:
            verdict, value = prove_by_products(objective, work, x, value, 20 + objective.budget[ITERATIONS] // 4)
        slack, has_slope = 8.0 * ROUNDING * abs(value), False
        if verdict != PROVEN and value > -np.inf:
            slack += 1e-18 * variation(work, size)
            setbacks += not value < before - 1e3 * slack
            status = LOWER_NEARBY
            if not work[CENTRAL] and not (verdict == MOVED and work[METHOD] == COORDINATE and not setbacks):
                if size <= MOST_DENSE or work[GRADIENT] == BY_DIFFERENCES:
                    if work[GRADIENT] != BY_DIFFERENCES:
                        work[JUST_EVALUATED] = False
                        gradient(objective, work, x, value, vector(work, size, SLOPE))
                    recalibrate(objective, work, x, value)
                if size <= MOST_DENSE and work[METHOD] in (LIMITED_BFGS, CONJUGATE):
                    work[METHOD], work[REMEMBERED] = BFGS, 0.0  # They crawl where a minimum is hard to prove.
                work[CENTRAL], share = True, _SECOND
            elif verdict != MOVED or setbacks > 2:
                setbacks += 1
                status, value = _confirm(objective, work, x, value, slack)
                work[REMEMBERED], share, radius = 0.0, _LAST, 0.1 * _NEAR
        if value == -np.inf:
            return UNBOUNDED, value
        if objective.budget[EVALUATIONS] <= 0:
            return MAX_EVALS, value
        if status != LOWER_NEARBY:
            break
        if setbacks > _MOST_SETBACKS:
            return STALLED, value

    resolution[size], free = slack, 0
    for j in range(size):
        low, high = objective.lower[j], objective.upper[j]
        resolution[j] = max(radius * scale[j], 10.0 * vector(work, size, XTOL)[j])
        free += low < high
        if status == CONVERGED and low < high and x[j] in (low, high):
            status = BOUNDARY
    return (status if free else BOUNDARY), value
