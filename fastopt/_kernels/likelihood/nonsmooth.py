"""Optima that Newton's method cannot prove: on a kink, or against the edge of the support."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import Objective, mirror
from ..core.objective import evaluate as value_in_box
from ..core.pointers import as_integers, copy, is_set, shift
from ..core.status import BOUNDARY, CONVERGED, FLAT, STALLED, UNBOUNDED
from ..differences import quadratic_model
from ..local.simplex.simplex import best_vertex, build, descend, place_simplex, simplex_size
from .information import INDEFINITE, invert
from .newton import FAR, Likelihood, evaluate, has, hessian_of, is_on_bound, point_size, rounding

_MAX_RESTARTS = 60
_WIDE_BEND = 4.0  # Two standard errors each way, which spans many kinks.


@inline
def _ellipsoid_size(size: int) -> int:
    return point_size(size) + size * (1 + size)


@inline
def workspace_size(size: int) -> int:
    return 2 + size * (7 + size) + simplex_size(size) + _ellipsoid_size(size)


@inline
def _objective(model: Likelihood, work: Pointer) -> Objective:
    size = model.size
    lower, upper, argument = shift(work, 2), shift(work, 2 + size), shift(work, 2 + 2 * size)
    return Objective(model.value, model.sample, model.n, size, lower, upper, model.stop, as_integers(work), argument)


@kernel
def simplex_search(model: Likelihood, point: Pointer, held: int, precision: float, turn: int, work: Pointer) -> int:
    """Move the parameters and value by Nelder-Mead, to ``precision`` standard errors.

    Each ``turn`` starts from another simplex. The standard errors stay in the workspace for ``settle``.
    """
    out_of_line()
    short_loops()
    size, objective = model.size, _objective(model, work)
    errors, steps, unknown = shift(work, 2 + 3 * size), shift(work, 2 + 4 * size), shift(work, 2 + 5 * size)
    evaluate(model, point, held)
    free = 0
    for j in range(size):
        fixed = has(held, j) or point[j] >= FAR
        free += not fixed
        objective.lower[j], objective.upper[j] = (point[j], point[j]) if fixed else (model.lower[j], model.upper[j])
        if turn == 0:
            error = 1.0 / math.sqrt(abs(hessian_of(point, size)[j * size + j]) + point[size + 1 + j] ** 2)
            usual = max(abs(point[j]), 1.0)
            errors[j] = min(max(error, 1e-12 * abs(point[j])), usual) if 0.0 < error < np.inf else 0.01 * usual
        steps[j], unknown[j] = errors[j] * math.cos(turn * (2.4 + 1.7 * j)), np.nan
    if not (free and abs(point[size]) < np.inf):
        return STALLED
    objective.budget[0] = 1000 * free * free
    simplex = place_simplex(shift(work, 2 + size * (7 + size)), size, free)
    build(objective, simplex, point, point[size], steps, unknown)
    for j in range(size):
        steps[j] = errors[j] * precision
    status = descend(objective, simplex, size, free, steps, 1e-9)
    for j in range(size):
        point[j] = mirror(best_vertex(simplex, size)[j], objective.lower[j], objective.upper[j])
    point[size] = simplex.values[simplex.order[0]]
    return status


@kernel
def _cut_ellipsoids(model: Likelihood, point: Pointer, errors: Pointer, held: int, work: Pointer) -> None:
    """Improve a point by the ellipsoid method (Shor, 1977), which follows a crease that stops a simplex.

    The ellipsoid is the unit ball under ``axes``, about ``centre``. Each slope cuts it in half.
    """
    out_of_line()
    short_loops()
    size, centre = model.size, work
    normal, axes = shift(work, point_size(size)), shift(work, point_size(size) + size)
    copy(point, centre, size)
    for i in range(size * size):
        axes[i] = 3.0 * errors[i // size] if i % (size + 1) == 0 and not has(held, i // size) else 0.0
    growth, squeeze = size / math.sqrt(size * size - 1.0), 1.0 - math.sqrt((size - 1.0) / (size + 1.0))
    for _ in range(80 * size * size):
        for j in range(size):
            if not model.lower[j] <= centre[j] <= model.upper[j]:
                return
        if not evaluate(model, centre, held) or is_set(model.stop):
            return
        if centre[size] < point[size]:
            copy(centre, point, size + 1)
        squares = 0.0
        for j in range(size):
            normal[j] = 0.0
            for i in range(size):
                normal[j] += 0.0 if has(held, i) else axes[i * size + j] * centre[size + 1 + i]
            squares += normal[j] ** 2
        if not squares > 1e-22:  # Its root bounds what is left to gain.
            return
        for i in range(size):
            along = 0.0
            for j in range(size):
                along += axes[i * size + j] * normal[j]
            centre[i] -= along / (math.sqrt(squares) * (size + 1.0))
            for j in range(size):
                axes[i * size + j] = growth * (axes[i * size + j] - squeeze * along * normal[j] / squares)


@kernel
def settle(model: Likelihood, point: Pointer, held: int, averaged: bool, work: Pointer) -> int:
    """Restart Nelder-Mead and the ellipsoid method until they find nothing more, and say what they have reached.

    A kink is ``CONVERGED``, and its Hessian is the curvature over a few standard errors, unless the model's
    own is already ``averaged`` over its kinks. The edge of the support is ``BOUNDARY``, with a NaN Hessian.
    """
    out_of_line()
    short_loops()
    size, objective = model.size, _objective(model, work)
    errors, spacing, scratch = shift(work, 2 + 3 * size), shift(work, 2 + 4 * size), shift(work, 2 + 5 * size)
    idle, value = 0, np.inf
    for turn in range(_MAX_RESTARTS):
        status = simplex_search(model, point, held, 1e-10, turn, work)
        if status in (UNBOUNDED, STALLED):
            return status
        idle = idle + 1 if status == CONVERGED and value - point[size] <= 1e-10 + rounding(model, value) else 0
        value = point[size]
        if idle > min(size, 2):
            break
        if idle == 0 and size > 2:
            _cut_ellipsoids(model, point, errors, held, shift(work, workspace_size(size) - _ellipsoid_size(size)))
    else:
        return STALLED

    objective.budget[0] = 1 << 62
    walled = on_bound = False
    for j in range(size):
        start, low, high = point[j], objective.lower[j], objective.upper[j]
        nudge, gentlest = max(1e-9 * errors[j], 1e-14 * abs(start)), np.inf
        for sign in range(-1, 2, 2):
            point[j] = start + sign * nudge
            rise = value_in_box(objective, point) - value
            gentlest, walled = min(gentlest, abs(rise)), walled or rise == np.inf
        point[j] = low if start - low < 10.0 * nudge else high if high - start < 10.0 * nudge else start
        if not value_in_box(objective, point) <= value + 1e-7:
            point[j] = start
        if 0.01 < gentlest < np.inf:
            point[size] = -np.inf
            return UNBOUNDED  # A spike, which only rounding keeps finite.
        on_bound |= not has(held, j) and is_on_bound(point[j], model.lower[j], model.upper[j])

    evaluate(model, point, held)
    if not (walled or averaged):
        copy(errors, spacing, size)
        quadratic_model(objective, point, value, spacing, _WIDE_BEND, scratch, shift(point, size + 1))
    null = INDEFINITE if walled else invert(model, point, held, False, shift(scratch, size))
    if null == INDEFINITE and not (walled or averaged):
        return STALLED  # A narrowing valley stops a simplex too, and it has no such curvature.
    if null == INDEFINITE:
        for i in range(size * size):
            hessian_of(point, size)[i] = np.nan
    return BOUNDARY if walled else FLAT if null > 0 else BOUNDARY if on_bound else CONVERGED
