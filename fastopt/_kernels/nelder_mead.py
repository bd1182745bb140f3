"""A local search by Nelder-Mead that earns its status.

A simplex that has become small proves nothing (McKinnon, 1998), so each stop is checked. A smooth minimum
is proved by quadratic models. Anything else must be reached twice, by descents from different points.
"""

import numpy as np

from . import end_point
from .end_point import LOWER_NEARBY, certify_smooth, look_around
from .first_steps import find_feasible, fit_steps, guess_steps
from .jit import EPSILON, Float, Int, IntVector, Matrix, Pointer, ReadVector, Statuses, Vector, inline, kernel, short_loops
from .pointers import as_integers, copy, is_set, pointer, shift
from .simplex import (
    Objective,
    Simplex,
    best_vertex,
    build,
    descend,
    evaluate,
    mirror,
    place_simplex,
    simplex_size,
    spread,
)
from .status import BOUNDARY, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED, UNBOUNDED

_FIRST_CHECK = 0.04  # Size and spread, as shares of the first simplex's, at which the end point is first checked.
_CHECKS = 3
_MAX_DISAGREEMENTS = 8
_GOLDEN = 0.6180339887498949


@inline
def workspace_size(size: int) -> int:
    return simplex_size(size) + end_point.workspace_size(size) + 8 * size + 2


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
def search(
    objective: Objective, x: Pointer, xtol: Pointer, ftol: float, resolution: Pointer, work: Pointer
) -> tuple[int, float]:
    """Minimise from ``x``, which receives the best point. Returns the status and the value there.

    Zero tolerances ask for all the accuracy that there is. ``resolution`` receives, for each coordinate and
    then for the value, the distance within which another run's end point is the same minimum.
    """
    size, free = objective.size, 0
    loose = ftol > 0.0
    for j in range(size):
        free += objective.lower[j] < objective.upper[j]
        loose |= xtol[j] > 0.0
    scale, steps, ends, limit = work, shift(work, size), shift(work, 2 * size), shift(work, 3 * size)
    origin, start, found = shift(work, 4 * size), shift(work, 5 * size), shift(work, 6 * size)
    simplex = place_simplex(shift(work, 7 * size), size, free)
    model_work = shift(work, 7 * size + simplex_size(size))

    guess_steps(objective, x, steps)
    value = evaluate(objective, x)
    if value == np.inf:
        value = find_feasible(objective, x, steps, origin)
    if abs(value) == np.inf:
        return (NOT_FINITE if value > 0.0 else UNBOUNDED), value
    if free == 0:
        return BOUNDARY, value
    rise = fit_steps(objective, x, value, steps, ends)
    for j in range(size):
        scale[j], origin[j], start[j] = abs(steps[j]), x[j], x[j]

    at_origin, offset = value, 1.0
    blur = np.nan  # The spread of values around x, once a descent has run its full course there.
    restarts = disagreements = elsewhere = 0
    while True:
        build(objective, simplex, origin, at_origin, steps, ends)
        share, resume = _FIRST_CHECK * offset, False
        for check in range(_CHECKS + 1):
            final = check == _CHECKS or loose
            for j in range(size):
                limit[j] = xtol[j] if xtol[j] > 0.0 else (_FIRST_CHECK * offset if final else share) * scale[j]
            status, reached = _descend(objective, simplex, limit, ftol if final else share * rise, found)
            slack = ftol + 8.0 * EPSILON * abs(reached)
            if status != CONVERGED or final:
                break
            for j in range(size):
                resolution[j] = max(1e-4 * limit[j], 1e3 * EPSILON * abs(found[j]))
            copy(found, origin, size)
            status, checked = certify_smooth(objective, origin, reached, resolution, scale, model_work)
            if status != STALLED and checked <= value + slack:
                copy(origin, x, size)
                resolution[size] = slack
                return status, checked
            resume = checked < value and not _is_near(origin, found, size, limit, 2.0)
            if resume:  # A false convergence: the check has walked clean out of the simplex.
                copy(origin, found, size)
                status, reached = CONVERGED, checked
                break
            share *= 1e-2

        slack += 1e-13 * rise * offset
        margin = slack + 4.0 * (blur + spread(simplex))
        confirmed = status == CONVERGED and not resume and abs(reached - value) <= margin
        confirmed &= margin - ftol * 9.0 <= 1e-3 * rise + 4.0 * slack  # Not so at a pole, however small the simplex.
        same_place = _is_near(found, x, size, scale, 0.05 * offset)
        for j in range(size):
            resolution[j] = max(10.0 * abs(found[j] - x[j]), 1e-5 * scale[j], 10.0 * xtol[j])
        disagreements += not (confirmed or resume or reached < value - 1e-6 * rise or np.isnan(blur))
        if reached <= value or not abs(reached - value) > margin:
            blur = np.nan if resume else spread(simplex)
        elif not confirmed:
            offset *= 0.25  # That descent left the basin.
        if reached < value:
            copy(found, x, size)
            value = reached
        if status != CONVERGED:
            return status, value

        if confirmed:
            elsewhere += not (same_place or loose)
            if same_place or loose or elsewhere == 2:
                status, value = look_around(objective, x, value, scale, margin)
                if objective.budget[0] <= 0:
                    return MAX_EVALS, value
                if status != LOWER_NEARBY:
                    resolution[size] = margin
                    return (FLAT if status != STALLED and not (same_place or loose) else status), value
                resume, blur = True, np.nan
            offset *= 0.125  # A twin minimum does not come closer with the start, and a ridge does.
        if disagreements == _MAX_DISAGREEMENTS + size:
            return STALLED, value

        restarts += 1
        if resume:
            offset, elsewhere = 1.0, 0
        for j in range(size):
            width = objective.upper[j] - objective.lower[j]
            scale[j] = min(max(scale[j], 0.1 * abs(x[j] - start[j])), 0.25 * width)
            # An irrational rotation, so that no two restarts line up with each other or with a kink.
            turn = (restarts * size + j) ** 2 * _GOLDEN % 1.0 - 0.5
            steps[j] = offset * scale[j] * (turn + np.copysign(0.5, turn))
            origin[j], ends[j] = x[j] if resume else x[j] - steps[j] * (0.3 + 3.0 * abs(turn)), np.nan
        at_origin = value if resume else evaluate(objective, origin)
        for attempt in range(2 * size + 40):
            if at_origin < np.inf:
                break
            for j in range(size):
                turn = ((restarts + attempt) * size + j + 0.5) ** 2 * _GOLDEN % 1.0 - 0.5
                origin[j] = x[j] + 2.0 * turn * steps[j]
            at_origin = evaluate(objective, origin)
        if at_origin == np.inf:
            return (STALLED if objective.budget[0] > 0 else MAX_EVALS), value


def search_block(
    function: Vector,
    context: Vector,
    lower: ReadVector,
    upper: ReadVector,
    xtol: ReadVector,
    ftol: Float,
    max_evals: Int,
    x: Matrix,
    values: Vector,
    statuses: Statuses,
    evaluations: IntVector,
    iterations: IntVector,
    resolution: Matrix,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """Search from rows ``first`` to ``last`` of ``x``, in place."""
    size = x.shape[1]
    budget = as_integers(pointer(work))
    argument = shift(pointer(work), 2)
    objective = Objective(
        pointer(function), pointer(context), size, size, pointer(lower), pointer(upper), pointer(stop), budget, argument
    )
    for run in range(first, last):
        if is_set(objective.stop):
            return
        budget[0], budget[1] = max_evals, 0
        status, value = search(
            objective,
            shift(pointer(x), run * size),
            pointer(xtol),
            ftol,
            shift(pointer(resolution), run * (size + 1)),
            shift(argument, size),
        )
        statuses[run], values[run] = status, value
        evaluations[run], iterations[run] = max_evals - budget[0], budget[1]
