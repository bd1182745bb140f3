"""Cyclic coordinate descent, and the duality gap."""

import math

from ..core.jit import IntPointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import is_set
from .columns import add_column, add_weighted_column, column_dot
from .state import (
    LOSS,
    NULL_LOSS,
    ROUNDING,
    VERSION,
    WORKING,
    State,
    is_active,
    look_ahead,
    norm,
    set_loss,
    update_pull,
)


@inline
def _trace_bound(s: State, g: int) -> float:
    """The most that the trace of a group's Hessian can be."""
    return s.squares[g] * (0.25 if s.binomial else 1.0)


@kernel
def _bound_curvature(s: State, g: int) -> float:
    """The lesser of two bounds on the largest eigenvalue of a group's Hessian: Gershgorin's, and the trace."""
    out_of_line()
    largest = 0.0
    for j in range(s.first[g], s.first[g + 1]):
        for i in range(s.n):
            s.scratch[i] = 0.0
        add_weighted_column(s.z, j, 1.0, s.weights, s.scratch)
        total = 0.0
        for other in range(s.first[g], s.first[g + 1]):
            total += abs(column_dot(s.z, other, s.scratch))
        largest = max(largest, total)
    return min(largest, _trace_bound(s, g))


@kernel
def sweep(s: State, alpha: float, slack: float, zeros: bool, others: bool) -> float:
    """Soft-threshold the working groups in turn: the ``zeros``, the ``others`` or both.

    Friedman, Hastie and Tibshirani (2010), J. Stat. Softw. 33(1). A group, or the log-loss, takes the step of
    a quadratic upper bound. A group enters only if its pull passes the threshold by the share ``slack``.
    Returns the largest move, as the change in the column's own pull.
    """
    out_of_line()
    largest = 0.0
    for place in range(s.counts[WORKING]):
        g = look_ahead(s, s.working, place, s.counts[WORKING])
        if not (others if is_active(s, g, alpha) else zeros):
            continue
        threshold, first, last = alpha * s.l1[g], s.first[g], s.first[g + 1]
        if update_pull(s, g) <= threshold * (1.0 + slack) + s.numbers[ROUNDING] and s.size_of[g] == 0.0:
            continue
        if last - first > 1 and s.lipschitz[g] == 0.0:
            s.lipschitz[g] = _bound_curvature(s, g)
        bend = s.lipschitz[g] if last - first > 1 else _trace_bound(s, g)
        for j in range(first, last):
            s.spare[j - first] = s.pull[j] + bend * s.coef[j]
        reach = norm(s.spare, 0, last - first)
        shrink = (reach - threshold) / (reach * (bend + alpha * s.l2[g])) if reach > threshold else 0.0
        for j in range(first, last):
            change = shrink * s.spare[j - first] - s.coef[j]
            s.coef[j] = shrink * s.spare[j - first]
            largest = max(largest, abs(change) * bend)
            if s.binomial:
                add_column(s.z, j, change, s.fitted)
                add_weighted_column(s.z, j, -change, s.weights, s.residual)
            else:
                add_column(s.z, j, -change, s.residual)
            if s.size_of[g] == 0.0:
                s.direction[j] = s.earlier_descent[j] = 0.0
        s.size_of[g] = norm(s.coef, first, last)
        s.counts[VERSION] += 1
    if largest:
        for i in range(0 if s.binomial else s.n):
            s.fitted[i] = s.y[i] - s.residual[i]
        set_loss(s, s.fitted)
    return largest


@kernel
def sweep_while_quick(s: State, alpha: float, slack: float, allowed: float, most: int) -> int:
    """Sweep until the gap should be within ``allowed``. Returns the sweeps made, negated if they began to crawl."""
    short_loops()
    total = math.sqrt(s.numbers[NULL_LOSS])
    for place in range(s.counts[WORKING]):
        total += s.size_of[s.working[place]]
    before = math.inf
    for count in range(1, most + 1):
        moved = sweep(s, alpha, slack, count & (count - 1) == 0 or count == 3, True)
        if moved * total <= 2.0 * allowed + s.numbers[ROUNDING] * total:
            return count
        if count % 4 == 0:
            if moved > 0.4 * before or is_set(s.stop):
                break
            before = moved
    return -count


@kernel
def duality_gap(s: State, alpha: float, members: IntPointer, count: int) -> float:
    """An upper bound on the distance to the least objective, if no other group's pull passes its threshold.

    The dual point is the residual, scaled until it is feasible, and the gap is a sum of Fenchel-Young terms.
    An unpenalised column admits no pull at all, so what remains of it is charged over a generous distance.
    """
    out_of_line()
    short_loops()
    scale = 1.0
    for place in range(count):
        g = members[place]
        pull = norm(s.pull, s.first[g], s.first[g + 1]) - s.numbers[ROUNDING]
        if s.l2[g] == 0.0 and 0.0 < alpha * s.l1[g] < scale * pull:
            scale = alpha * s.l1[g] / pull
    gap = (1.0 - scale) * s.numbers[LOSS] * (1.0 if s.binomial else 1.0 - scale)
    for place in range(count):
        g = members[place]
        l1, l2, size = alpha * s.l1[g], alpha * s.l2[g], s.size_of[g]
        pull, work = norm(s.pull, s.first[g], s.first[g + 1]), 0.0
        for j in range(s.first[g], s.first[g + 1]):
            work += s.pull[j] * s.coef[j]
        excess = max(scale * pull - l1 - s.numbers[ROUNDING], 0.0)
        if l1 + l2 > 0.0:
            term = (l1 + 0.5 * l2 * size) * size - scale * work + (0.5 * excess * excess / l2 if l2 else 0.0)
            gap += max(term, 0.0)
        else:
            gap += excess * (size + math.sqrt(2.0 * s.numbers[NULL_LOSS]))
    return gap
