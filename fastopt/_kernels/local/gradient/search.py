"""A local search by a gradient method, with the checks of its end point.

A regular minimum is proved by a quadratic model. Anything else must be reached again from both sides.
"""

import numpy as np

from ...core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ...core.objective import Objective, clip, evaluate, irregular, mirror, place
from ...core.pointers import copy
from ...core.status import CONVERGED, NOT_FINITE, UNBOUNDED
from ...verify.certificate import ASYMPTOTE, MINIMUM, MOVED, NOTHING, NULL_SPACE, status_of
from ...verify.curvature import MOST_WALKED, noise_and_height, prove_by_products, prove_densely
from ...verify.noise import check_under_noise
from ...verify.profile import follow_valley
from ...verify.walks import walk_around
from ..runs import (
    BFGS,
    BY_DIFFERENCES,
    CONJUGATE,
    COORDINATE,
    EVALUATIONS,
    FTOL,
    GRADIENT,
    ITERATIONS,
    LIMITED_BFGS,
    METHOD,
    TABLES,
    per_coordinate,
)
from ..simplex.first_steps import find_feasible, guess_steps
from .descent import descend, descend_within, hold, is_back
from .slopes import gradient, recalibrate, survey
from .state import (
    BEST,
    BLOCK,
    CENTRAL,
    HOME,
    JUST_EVALUATED,
    LATEST,
    MOST_DENSE,
    REMEMBERED,
    ROUNDING,
    SCALE,
    SLOPE,
    START,
    STRIDE,
    TRIAL,
    VALLEY,
    WEAKEST,
    XTOL,
    hessian_of,
    is_dense,
    memory_of,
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
def _hold_most_displaced(objective: Objective, work: Pointer, x: Pointer) -> None:
    """Hold the coordinate that is furthest from BEST. A free descent could cut across a valley that falls away."""
    short_loops()
    size, held = objective.size, 0
    best, scale = vector(work, size, BEST), vector(work, size, SCALE)
    for j in range(size):
        held = j if abs(x[j] - best[j]) * scale[held] > abs(x[held] - best[held]) * scale[j] else held
    hold(objective, work, x, held)


@kernel
def _confirm(objective: Objective, work: Pointer, x: Pointer, value: float, slack: float) -> tuple[int, float]:
    """Restart on both sides of ``x``. Coming back confirms a minimum, and the same value elsewhere a flat one.

    Returns a certificate and the value. VALLEY receives the way to a point elsewhere that is as low.
    """
    out_of_line()
    short_loops()
    size = objective.size
    best = vector(work, size, BEST)
    copy(x, best, size)
    nudge = 1e-12
    for j in range(size):
        nudge = max(nudge, 40.0 * EPSILON * abs(x[j]) / vector(work, size, SCALE)[j])
    jolt = max(_displace(objective, work, nudge, x), _displace(objective, work, -nudge, x)) - value
    certificate = NOTHING
    for distance in (_NEAR, _FAR):
        returned = level = too_close = 0
        for sign in range(-1, 2, 2):
            rise = _displace(objective, work, sign * distance, x) - value
            if not (rise < np.inf and jolt <= 1e-3 * abs(rise) + slack):  # A wall, or a pole.
                break
            if abs(rise) <= 30.0 * slack and distance == _NEAR:  # Too little to tell.
                level, too_close = level + 1, too_close + 1
                continue
            _hold_most_displaced(objective, work, x)
            turns = int(np.int64(_TURNS_TO_FLOOR))  # A literal would compile another copy.
            reached = descend_within(objective, work, x, value + rise, 0.1 * _SECOND, turns)
            if reached < value - slack:
                return MOVED, reached
            work[REMEMBERED], work[HOME] = 0.0, 0.1 * distance
            # The last term allows for the bias of differences where the curvature jumps.
            margin = slack + 1e-6 * min(rise, 3.0 * abs(reached - value) + 1e-7 * variation(work, size))
            status, reached = _advance(objective, work, x, reached, _LAST, value + margin, False)
            back = is_back(work, size, x)
            if status == UNBOUNDED:
                return ASYMPTOTE, reached
            if reached >= value - slack and rise <= 30.0 * slack:
                break
            if back and abs(reached - value) <= margin:
                returned += 1
            elif reached < value - slack:
                return MOVED, reached
            elif reached <= value + slack:
                level += 1
                for j in range(size):
                    vector(work, size, VALLEY)[j] = x[j] - best[j]
            else:
                break
            if reached < value and back:
                copy(x, best, size)
                value = reached
        # A far restart may leave the basin, which does not undo what two near ones have shown.
        if returned == 2:
            certificate = MINIMUM
        elif level == 2 and not too_close:
            certificate = MINIMUM | NULL_SPACE
        if returned == 2 or returned + level < 2:
            break
    copy(best, x, size)
    rescale(objective, work, x)
    return certificate, value


@kernel
def _examine(
    objective: Objective, work: Pointer, x: Pointer, value: float, slack: float, height: float, is_last: bool
) -> tuple[int, float]:
    """Certify a point that no quadratic model fits: by restarts, by following its valley, and by walks."""
    size = objective.size
    start, valley, scale = vector(work, size, START), vector(work, size, VALLEY), vector(work, size, SCALE)
    copy(vector(work, size, WEAKEST), valley, size)
    certificate, value = _confirm(objective, work, x, value, slack)
    if certificate in (MINIMUM, ASYMPTOTE):
        return certificate, value
    if size > MOST_WALKED:
        return certificate & MOVED, value
    if not certificate & NULL_SPACE or _came_along_valley(work, size, x):
        found, value = follow_valley(objective, work, x, value, slack)
        certificate = found or certificate
    if certificate == ASYMPTOTE or (certificate == MOVED and not is_last):
        return certificate, value
    scratch = memory_of(work, size)
    return walk_around(certificate & ~MOVED, objective, x, value, scale, start, valley, slack, height, scratch)


@kernel
def _is_level_ahead(objective: Objective, work: Pointer, x: Pointer, ceiling: float) -> bool:
    """Whether the value stays below ``ceiling`` when the whole journey, which goes in VALLEY, is made once more."""
    short_loops()
    size = objective.size
    valley, trial = vector(work, size, VALLEY), vector(work, size, TRIAL)
    for j in range(size):
        valley[j] = x[j] - vector(work, size, START)[j]
    place(objective, x, valley, 1.0, trial)
    return evaluate(objective, trial) <= ceiling


@kernel
def _came_along_valley(work: Pointer, size: int, x: Pointer) -> bool:
    """Whether the coordinates that VALLEY moves have come a good part of their scales that way, as to an asymptote."""
    short_loops()
    along = total = 0.0
    for j in range(size):
        scale = vector(work, size, SCALE)[j]
        runs = vector(work, size, VALLEY)[j] / scale
        along += runs * clip((x[j] - vector(work, size, START)[j]) / scale, -1.0, 1.0)
        total += abs(runs)
    return abs(along) > 0.4 * total


@kernel
def _prepare_second_attempt(objective: Objective, work: Pointer, x: Pointer, value: float) -> None:
    """After a failed proof: measure the scales again, and change to central differences."""
    size, by_values = objective.size, work[GRADIENT] == BY_DIFFERENCES
    if size <= MOST_DENSE or by_values:
        if not by_values:
            work[JUST_EVALUATED] = False
            gradient(objective, work, x, value, vector(work, size, SLOPE))
        recalibrate(objective, work, x, value)
    if size <= MOST_DENSE and work[METHOD] in (LIMITED_BFGS, CONJUGATE):
        work[METHOD], work[REMEMBERED] = BFGS, 0.0  # These two are slow where a minimum is hard to prove.
    work[CENTRAL] = True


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
    copy(x, vector(work, size, START), size)
    survey(objective, work, x, value)
    for j in range(size):
        stride[j] = max(stride[j], 0.1 * scale[j])

    dense = is_dense(work[METHOD], size)
    share, slack, setbacks, has_slope = _FIRST if dense else _SECOND, 0.0, 0, True
    radius, certificate, has_followed = 10.0 * _FIRST, NOTHING, False
    while objective.budget[EVALUATIONS] > 0:
        before = value
        status, value = _advance(objective, work, x, value, share, -np.inf, has_slope)
        if status != CONVERGED:
            return status, value
        if dense:
            certificate, value = prove_densely(objective, work, x, value)
        else:
            certificate, value = prove_by_products(objective, work, x, value, 20 + objective.budget[ITERATIONS] // 4)
        slack, has_slope = 8.0 * ROUNDING * abs(value), False
        if certificate == MINIMUM or value == -np.inf:
            break
        slack, height = noise_and_height(work, size, value)
        moved = certificate & MOVED != 0
        if certificate != NOTHING and not moved:
            if certificate == MINIMUM | NULL_SPACE and _came_along_valley(work, size, x):
                found, value = follow_valley(objective, work, x, value, slack)
                certificate = found or certificate
            if certificate != MOVED:
                break
        setbacks += not value < before - 1e3 * slack
        if not work[CENTRAL] and not (moved and work[METHOD] == COORDINATE and not setbacks):
            _prepare_second_attempt(objective, work, x, value)
            share = _SECOND
        elif not has_followed and _is_level_ahead(objective, work, x, value + slack):
            certificate, value = follow_valley(objective, work, x, value, slack)
            has_followed, work[REMEMBERED] = True, 0.0
        elif not moved or setbacks > 2:
            setbacks += 1
            certificate, value = _examine(objective, work, x, value, slack, height, setbacks > _MOST_SETBACKS)
            work[REMEMBERED], share, radius = 0.0, _LAST, 0.1 * _NEAR
            if not certificate & MOVED:
                break
        if certificate == ASYMPTOTE or setbacks > _MOST_SETBACKS:
            break

    xtol = vector(work, size, XTOL)
    if dense and (xtol[0] > 0.0 or work[FTOL] > 0.0):
        room = hessian_of(work, size)
        certificate, value = check_under_noise(certificate, objective, x, value, xtol, work[FTOL], scale, room)
    resolution[size] = slack
    for j in range(size):
        resolution[j] = max(radius * scale[j], 10.0 * xtol[j])
    return status_of(certificate, objective, x, value), value
