"""The Nelder-Mead iteration.

Steps follow Lagarias, Reeds, Wright and Wright (1998), SIAM J. Optim. 9(1), with the dimension-adapted
coefficients of Gao and Han (2012), Comput. Optim. Appl. 51(1). The simplex moves freely, and a vertex outside
the bounds is mirrored into them for evaluation alone, so a bound can never flatten it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.jit import EPSILON, IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from ...core.objective import Objective, evaluate, mirror, value_of_argument
from ...core.pointers import as_integers, copy, shift
from ...core.status import CONVERGED, MAX_EVALS, UNBOUNDED

_RUNAWAY = 1e100  # A descent that goes this many times its tolerance has no minimum to find.


class Simplex(NamedTuple):
    """``free + 1`` vertices, one more than the coordinates that can move. ``order`` ranks them, best first."""

    free: int
    vertices: Pointer
    values: Pointer
    order: IntPointer
    work: Pointer


@inline
def simplex_size(size: int) -> int:
    return (size + 1) * (size + 2) + size


@inline
def place_simplex(memory: Pointer, size: int, free: int) -> Simplex:
    values = shift(memory, (size + 1) * size)
    order = shift(values, size + 1)
    return Simplex(free, memory, values, as_integers(order), shift(order, size + 1))


@inline
def best_vertex(simplex: Simplex, size: int) -> Pointer:
    return shift(simplex.vertices, simplex.order[0] * size)


@inline
def spread(simplex: Simplex) -> float:
    return simplex.values[simplex.order[simplex.free]] - simplex.values[simplex.order[0]]


@inline
def _insert(simplex: Simplex, vertex: int, place: int) -> None:
    """Rank a vertex among the first ``place``, behind its equals."""
    short_loops()
    value = simplex.values[vertex]
    for _ in range(place):
        if value >= simplex.values[simplex.order[place - 1]]:
            break
        simplex.order[place] = simplex.order[place - 1]
        place -= 1
    simplex.order[place] = vertex


@kernel
def build(objective: Objective, simplex: Simplex, x: Pointer, value: float, steps: Pointer, known: Pointer) -> None:
    """A right-angled simplex at ``x``. ``known[j]`` is the value one step along axis j, or NaN."""
    size = objective.size
    copy(x, simplex.vertices, size)
    simplex.values[0], simplex.order[0] = value, 0
    count = 0
    for j in range(size):
        if objective.lower[j] < objective.upper[j]:
            count += 1
            vertex = shift(simplex.vertices, count * size)
            copy(x, vertex, size)
            vertex[j] += steps[j]
            simplex.values[count] = evaluate(objective, vertex) if math.isnan(known[j]) else known[j]
            _insert(simplex, count, count)


@inline
def _is_within(simplex: Simplex, size: int, free: int, limit: Pointer, factor: float) -> bool:
    short_loops()
    best = best_vertex(simplex, size)
    for rank in range(free):
        vertex = shift(simplex.vertices, simplex.order[free - rank] * size)
        outside = False
        for j in range(size):
            outside |= abs(vertex[j] - best[j]) > factor * limit[j] + 4.0 * EPSILON * abs(best[j])
        if outside:
            return False
    return True


@kernel
def shrink(objective: Objective, simplex: Simplex) -> None:
    short_loops()
    out_of_line()
    size, factor = objective.size, 1.0 - 1.0 / max(simplex.free, 2)
    best = best_vertex(simplex, size)
    for rank in range(1, simplex.free + 1):
        index = simplex.order[rank]
        vertex = shift(simplex.vertices, index * size)
        for j in range(size):
            # A factor near 1 would round back to the same vertex once the gap is a few ulp.
            gap = vertex[j] - best[j]
            vertex[j] = best[j] + gap * (factor if abs(gap) > 1e3 * EPSILON * abs(best[j]) else 0.5)
        simplex.values[index] = evaluate(objective, vertex)
        _insert(simplex, index, rank)


@inline
def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """The two rules below also serve whole vectors, with another function in this one's place."""
    return if_true if condition else if_false


@inline
def second_pull(reflected: Any, lowest: Any, next_worst: Any, worst: Any, free: int) -> Any:
    """How far beyond the centroid to try next, in lengths of the reflection: 1 if that is simply taken."""
    expansion, contraction = 1.0 + 2.0 / max(free, 2), 0.75 - 0.5 / max(free, 2)
    shorter = choose(reflected < worst, contraction, -contraction)
    return choose(reflected < lowest, expansion, choose(reflected < next_worst, 1.0, shorter))


@inline
def is_taken(pull: Any, value: Any, reflected: Any, worst: Any) -> Any:
    """Of the second trial. NaN fails every comparison, so it never is."""
    return choose(pull > 1.0, value < reflected, choose(pull > 0.0, value <= reflected, value < worst))


@inline
def _value_along(objective: Objective, size: int, total: Pointer, share: float, worst: Pointer, pull: float) -> float:
    """The value on the line from the worst vertex through the centroid of the others."""
    short_loops()
    for j in range(size):
        middle = total[j] * share
        objective.argument[j] = mirror(middle + pull * (middle - worst[j]), objective.lower[j], objective.upper[j])
    return value_of_argument(objective)


@inline
def descend(objective: Objective, simplex: Simplex, size: int, free: int, limit: Pointer, allowed: float) -> int:
    """Iterate until every vertex is within ``limit`` of the best and their values within ``allowed``.

    A simplex 1e12 times smaller than that has also ``CONVERGED``, whatever its values: only a check of the
    end point can tell what that is worth. Constant ``size`` and ``free`` unroll the loops.
    """
    vertices, values, order = simplex.vertices, simplex.values, simplex.order
    total = simplex.work
    share = 1.0 / free
    until_review = 0

    while True:
        lowest, last = values[order[0]], order[free]
        worst = shift(vertices, last * size)
        if lowest == -np.inf:
            return UNBOUNDED
        if objective.budget[0] <= 0:
            return MAX_EVALS
        level = values[last] - lowest <= allowed + 2.0 * EPSILON * abs(lowest)
        if level and _is_within(simplex, size, free, limit, 1.0):
            return CONVERGED
        if until_review == 0:
            if _is_within(simplex, size, free, limit, 1e-12):
                return CONVERGED
            for j in range(size):
                if abs(worst[j]) > _RUNAWAY * limit[j] > 0.0:
                    return UNBOUNDED
        objective.budget[1] += 1

        # Summed afresh now and then, so that rounding cannot build up in the running total.
        afresh = free <= 2 or until_review == 0
        until_review = until_review - 1 if until_review else max(free, 32)
        for j in range(size):
            if afresh:
                others = vertices[order[0] * size + j]
                for rank in range(1, free):
                    others += vertices[order[rank] * size + j]
            else:
                others = total[j] - worst[j]
            middle = others * share
            objective.argument[j] = mirror(middle + (middle - worst[j]), objective.lower[j], objective.upper[j])
            total[j] = others
        value, pull = value_of_argument(objective), 1.0

        second = second_pull(value, lowest, values[order[free - 1]], values[last], free)
        if second != 1.0:
            other = _value_along(objective, size, total, share, worst, second)
            if is_taken(second, other, value, values[last]):
                value, pull = other, second
            elif second < 1.0:
                shrink(objective, simplex)
                until_review = 0
                continue
        values[last] = value
        for j in range(size):
            others = total[j]
            middle = others * share
            worst[j] = moved = middle + pull * (middle - worst[j])
            total[j] = others + moved
        _insert(simplex, last, free)
