"""A local search by Nelder-Mead, with the checks of its end point.

A simplex that has become small proves nothing (McKinnon, 1998), so each stop is checked. A smooth minimum
is proved by quadratic models. Anything else must be reached twice, by descents from different points.
"""

import math

import numpy as np

from ...core.jit import EPSILON, Pointer, inline, kernel, short_loops
from ...core.objective import Objective, evaluate, mirror
from ...core.pointers import copy, shift
from ...core.status import BOUNDARY, CONVERGED, NOT_FINITE, UNBOUNDED
from ...verify import noise
from ...verify.certificate import MINIMUM, MOVED, NOTHING, NULL_SPACE, status_of
from ...verify.values import prove_by_values
from ...verify.walks import is_pole, walk_around
from ..runs import FTOL, per_coordinate
from .first_steps import find_feasible, fit_steps, guess_steps
from .simplex import Simplex, best_vertex, build, descend, place_simplex, simplex_size, spread

_FIRST_CHECK = 0.06  # Size and spread, as shares of the first simplex's, at which the end point is first checked.
_CHECKS = 3
_SPACING = 1e-4  # Of the finite differences in a check, as a share of the simplex.
_MAX_SETBACKS = 12
_GOLDEN = 0.6180339887498949
GOES_ON = -1  # Not a status.

# The workspace: two numbers, then these vectors, the simplex and the room for a check.
_VALUE, _RISE, _NUMBERS = range(3)
_SCALE, _STEPS, _ENDS, _LIMIT, _ORIGIN, _START, _FOUND, _VECTORS = range(8)


@inline
def workspace_size(size: int) -> int:
    return simplex_size(size) + noise.workspace_size(size) + _VECTORS * size + _NUMBERS


@inline
def _vector(work: Pointer, size: int, number: int) -> Pointer:
    return shift(work, _NUMBERS + number * size)


@inline
def _simplex_in(work: Pointer, objective: Objective) -> Simplex:
    short_loops()
    free = 0
    for j in range(objective.size):
        free += objective.lower[j] < objective.upper[j]
    return place_simplex(_vector(work, objective.size, _VECTORS), objective.size, free)


@inline
def _is_loose(options: Pointer, size: int) -> bool:
    short_loops()
    loose = options[FTOL] > 0.0
    for j in range(size):
        loose |= per_coordinate(options, size, 0)[j] > 0.0
    return loose


@inline
def _set_limits(options: Pointer, work: Pointer, size: int, share: float, offset: float, final: bool) -> float:
    """Those at which a stage of a descent ends. Returns the spread of values that is allowed."""
    short_loops()
    xtol, ftol, scale = per_coordinate(options, size, 0), options[FTOL], _vector(work, size, _SCALE)
    for j in range(size):
        _vector(work, size, _LIMIT)[j] = xtol[j] if xtol[j] > 0.0 else (0.01 * offset if final else share) * scale[j]
    if not final:
        return share * work[_RISE]
    return ftol if ftol > 0.0 or not _is_loose(options, size) else 1e-5 * work[_RISE]


@inline
def first_stage(objective: Objective, options: Pointer, work: Pointer) -> tuple[Simplex, Pointer, float]:
    """After ``begin``: the simplex, and the limits and spread that it is to reach."""
    allowed = _set_limits(options, work, objective.size, _FIRST_CHECK, 1.0, _is_loose(options, objective.size))
    return _simplex_in(work, objective), _vector(work, objective.size, _LIMIT), allowed


@kernel
def _descend(objective: Objective, simplex: Simplex, limit: Pointer, allowed: float, x: Pointer) -> tuple[int, float]:
    """Run the simplex, and put its best point in ``x``."""
    size = objective.size
    if size == 2 and simplex.free == 2:
        status = descend(objective, simplex, 2, 2, limit, allowed)
    else:
        status = descend(objective, simplex, size, simplex.free, limit, allowed)
    for j in range(size):
        x[j] = mirror(best_vertex(simplex, size)[j], objective.lower[j], objective.upper[j])
    return status, simplex.values[simplex.order[0]]


@inline
def _is_near(x: Pointer, y: Pointer, size: int, scale: Pointer, factor: float) -> bool:
    short_loops()
    near = True
    for j in range(size):
        near &= abs(x[j] - y[j]) <= factor * scale[j]
    return near


@kernel
def _restart_near(objective: Objective, x: Pointer, steps: Pointer, number: int, origin: Pointer) -> float:
    """Turn ``steps`` a new way, and put a feasible point about that far from ``x`` in ``origin``."""
    short_loops()
    size = objective.size
    for attempt in range(2 * size + 40):
        for j in range(size):
            # An irrational rotation, so that no two restarts line up with each other or with a kink.
            turn = ((61 * number + attempt) * size + j) ** 2 * _GOLDEN % 1.0 - 0.5
            origin[j] = x[j] - math.copysign((0.3 + 2.0 * abs(turn)) * steps[j], turn)
            steps[j] = math.copysign(steps[j], turn)
        value = evaluate(objective, origin)
        if value < np.inf:
            return value
    return np.inf


@kernel
def search(objective: Objective, x: Pointer, options: Pointer, resolution: Pointer, work: Pointer) -> tuple[int, float]:
    """Minimise from ``x``, which receives the best point. Returns the status and the value there.

    Zero tolerances ask for all the accuracy that there is. ``resolution`` receives, for each coordinate and
    then for the value, the distance within which another run's end point is the same minimum.
    """
    status, value = begin(objective, x, work)
    return finish(objective, x, options, resolution, work) if status == GOES_ON else (status, value)


@kernel
def begin(objective: Objective, x: Pointer, work: Pointer) -> tuple[int, float]:
    """Build the first simplex, unless the search ends at once."""
    short_loops()
    size, simplex = objective.size, _simplex_in(work, objective)
    steps, ends = _vector(work, size, _STEPS), _vector(work, size, _ENDS)
    guess_steps(objective, x, steps)
    value = evaluate(objective, x)
    if value == np.inf:
        value = find_feasible(objective, x, steps, _vector(work, size, _ORIGIN))
    if abs(value) == np.inf:
        return (NOT_FINITE if value > 0.0 else UNBOUNDED), value
    if simplex.free == 0:
        return BOUNDARY, value
    work[_VALUE], work[_RISE] = value, fit_steps(objective, x, value, steps, ends)
    for j in range(size):
        _vector(work, size, _SCALE)[j], _vector(work, size, _START)[j] = abs(steps[j]), x[j]
    build(objective, simplex, x, value, steps, ends)
    return GOES_ON, value


@kernel
def finish(objective: Objective, x: Pointer, options: Pointer, resolution: Pointer, work: Pointer) -> tuple[int, float]:
    """After ``begin``: descend and restart until the end point has a certificate. Returns the status and the value."""
    size, simplex = objective.size, _simplex_in(work, objective)
    xtol, ftol, loose = per_coordinate(options, size, 0), options[FTOL], _is_loose(options, size)
    scale, steps, ends = _vector(work, size, _SCALE), _vector(work, size, _STEPS), _vector(work, size, _ENDS)
    limit, origin = _vector(work, size, _LIMIT), _vector(work, size, _ORIGIN)
    start, found = _vector(work, size, _START), _vector(work, size, _FOUND)
    model_work = shift(simplex.vertices, simplex_size(size))
    value, rise, offset = work[_VALUE], work[_RISE], 1.0  # A restart begins about offset * scale from the best point.
    blur = np.nan  # The spread of values around x, once a descent has run its full course there.
    restarts = setbacks = nearby = elsewhere = 0
    while True:
        # Descend in stages, and after each try to prove a smooth minimum.
        share, escaped = _FIRST_CHECK * offset, False
        for stage in range(_CHECKS + 1):
            final = stage == _CHECKS or loose
            allowed = _set_limits(options, work, size, share, offset, final)
            status, reached = _descend(objective, simplex, limit, allowed, found)
            rounding = ftol + 64.0 * EPSILON * abs(reached)
            if status != CONVERGED or final:
                break
            for j in range(size):
                resolution[j] = max(_SPACING * limit[j], 1e3 * EPSILON * abs(found[j]))
            copy(found, origin, size)
            certificate, checked = prove_by_values(objective, origin, reached, resolution, scale, model_work)
            if certificate == MINIMUM and checked <= value + rounding:
                copy(origin, x, size)
                resolution[size] = rounding
                return status_of(certificate, objective, x, checked), checked
            escaped = checked < value and not _is_near(origin, found, size, limit, 2.0)
            if escaped:  # A false convergence: the check has walked clean out of the simplex.
                copy(origin, found, size)
                reached = checked
                break
            share *= 0.01

        # Compare this descent with the best before it. Around a pole the values never settle.
        settled = not escaped and blur + spread(simplex) <= 1e-4 * rise + 2.0 * rounding
        margin = rounding + 4.0 * (blur + spread(simplex)) + 1e-13 * rise * offset
        same_place = loose or _is_near(found, x, size, scale, max(0.03 * offset, 1e-3))
        agrees = settled and abs(reached - value) <= margin + (1e-10 * rise * offset if same_place else 0.0)
        # On a ridge a restart can land nearby by luck, so only a very close landing counts for two.
        weight = 2 if loose or _is_near(found, x, size, scale, 1e-4 * offset) else 1
        nearby = nearby + weight if agrees and same_place else 0
        elsewhere = elsewhere + (not same_place) if agrees else 0
        setbacks += not (escaped or math.isnan(blur) or reached < value - 1e-6 * rise)
        for j in range(size):
            resolution[j] = max(10.0 * abs(found[j] - x[j]), 1e-3 * scale[j], 10.0 * xtol[j])
            origin[j] = found[j] - x[j]  # If the two ends agree in value, a valley runs this way.
        if reached <= value:
            copy(found, x, size)
            value, blur = reached, np.nan if escaped else spread(simplex)
        elif not (same_place or agrees):
            offset = max(0.25 * offset, 0.01)  # That descent left the basin.
        if status != CONVERGED:
            return status, value

        is_confirmed = nearby >= 2 + elsewhere or elsewhere == 3
        gives_up = setbacks > _MAX_SETBACKS + size
        certificate = NOTHING
        if is_confirmed or gives_up:
            if is_confirmed:
                certificate = MINIMUM | (NULL_SPACE if elsewhere == 3 else NOTHING)
            slack = margin if is_confirmed else rounding
            height = 1e-3 * rise
            certificate, value = walk_around(
                certificate, objective, x, value, scale, start, origin, slack, height, model_work
            )
            resolution[size] = slack
            if gives_up or not certificate & MOVED:
                break
            escaped, blur, nearby, elsewhere = True, np.nan, 0, 0

        restarts += 1
        if escaped:
            offset = 1.0
        elif elsewhere == 1 and not same_place:
            offset = max(0.125 * offset, 0.01)  # From closer by, a twin minimum is out of reach and a ridge is not.
        for j in range(size):
            width = objective.upper[j] - objective.lower[j]
            scale[j] = min(max(scale[j], 0.1 * abs(x[j] - start[j])), 0.25 * width)
            steps[j], ends[j] = offset * scale[j], np.nan
        at_origin = _restart_near(objective, x, steps, restarts, origin)
        if escaped:
            copy(x, origin, size)
            at_origin = value
        if at_origin == np.inf:
            break
        build(objective, simplex, origin, at_origin, steps, ends)

    if loose:
        certificate, value = noise.check_under_noise(certificate, objective, x, value, xtol, ftol, scale, model_work)
    elif certificate & MINIMUM and is_pole(objective, x, value, scale, 0.1 * rise):
        certificate = NOTHING
    return status_of(certificate, objective, x, value), value
