"""Newton steps on the active set, where the objective is smooth.

For the Gaussian Lasso the Cholesky factor is the exact Hessian, and one step is the solution. The log-loss,
a ridge term and groups all change the Hessian as the path goes on, so there the factor preconditions conjugate
gradients, and is rebuilt once slow steps have cost as much as rebuilding would. Where the active set is too large
to factor, the diagonal preconditions instead.
"""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops, summing
from ..core.pointers import is_set, shift
from ..simd.vectors import dot
from . import cholesky
from .cholesky import BLOCK
from .columns import add_column, add_weighted_column, column_dots
from .state import (
    ACTIVE,
    DEBT,
    ENERGY,
    FACTOR_IN_USE,
    FACTOR_LIMIT,
    FACTORED,
    LOSS,
    NULL_LOSS,
    VERSION,
    WORKING,
    State,
    has_groups,
    is_active,
    look_ahead,
    norm,
    set_loss,
    update_pull,
)

_MAX_HALVINGS = 40


@kernel
def measure(s: State, alpha: float) -> tuple[float, int, int, bool]:
    """List the active groups, and find the descent in each.

    Returns its largest entry, the active columns, their stored values, and whether a group wants to leave.
    """
    out_of_line()
    count = columns = stored = 0
    largest, leaving = 0.0, False
    for place in range(s.counts[WORKING]):
        g = s.working[place]
        s.active[count] = g
        count += is_active(s, g, alpha)
    s.counts[ACTIVE] = count
    for place in range(count):
        g = look_ahead(s, s.active, place, count)
        first, last, size = s.first[g], s.first[g + 1], s.size_of[g]
        pull = update_pull(s, g)
        restoring = alpha * (s.l2[g] + (s.l1[g] / size if size > 0.0 else 0.0))
        for j in range(first, last):
            s.descent[j] = s.pull[j] - restoring * s.coef[j]
            largest = max(largest, abs(s.descent[j]))
        columns += last - first
        stored += s.z.starts[last] - s.z.starts[first]
        leaving |= last - first > 1 and pull + s.squares[g] * size < alpha * s.l1[g]
    return largest, columns, stored, leaving


@inline
def _penalty_curvature(s: State, alpha: float, i: int, j: int) -> float:
    g = s.owner[i]
    size = s.size_of[g]
    entry = alpha * s.l2[g] * (i == j)
    if size > 0.0 and s.first[g + 1] - s.first[g] > 1:
        entry += alpha * s.l1[g] / size * ((i == j) - (s.coef[i] / size) * (s.coef[j] / size))
    return entry


@kernel
def grow_factor(s: State, alpha: float, size: int) -> None:
    """Extend the factor to the first ``size`` columns of ``factored``."""
    out_of_line()
    for done in range(s.counts[FACTORED], size, BLOCK):
        added = min(BLOCK, size - done)
        for i in range(BLOCK * s.stride):
            s.scratch[i] = 0.0
        for new in range(added):
            add_weighted_column(s.z, s.factored[done + new], 1.0, s.factor_curvature, shift(s.scratch, new * s.stride))
        for i in range(done + added):
            old = s.factored[i]
            products = column_dots(s.z, old, s.scratch, s.stride)
            for new in range(max(i - done, 0), added):
                j = s.factored[done + new]
                bend = _penalty_curvature(s, alpha, old, j) if s.owner[old] == s.owner[j] else 0.0
                cholesky.row(s.factor, done + new)[i] = products[new] + bend
        cholesky.extend(s.factor, done, added)
        if is_set(s.stop):
            break
    s.counts[FACTORED] = size


@kernel
def shrink_factor(s: State, place: int) -> None:
    out_of_line()
    cholesky.remove(s.factor, s.counts[FACTORED], place, s.spare, shift(s.spare, s.width))
    s.in_factor[s.factored[place]] = False
    s.counts[FACTORED] -= 1
    for i in range(place, s.counts[FACTORED]):
        s.factored[i] = s.factored[i + 1]


@kernel
def update_factor(s: State, alpha: float, columns: int, stored: int) -> bool:
    """Match the factor to the active set, or set it aside. Returns whether the preconditioner changed."""
    out_of_line()
    # Costs are in multiplications at the speed of a pass over the data; the factor's own run three times as fast.
    grouped = has_groups(s)
    patience = 3.0 if grouped or not s.counts[FACTOR_IN_USE] else 1.0  # A new factor may not last, or not pay.
    rebuild = s.numbers[DEBT] > patience * columns * (stored + columns * columns / 3.0) / 6.0
    if rebuild:
        s.counts[FACTOR_LIMIT] = max(s.counts[FACTOR_LIMIT], columns + columns // 4)
    upkeep = columns * columns * (columns / 100.0 + 4.0)
    if grouped:  # The Hessian of a group changes so fast that the factor is rebuilt often.
        upkeep *= 10.0
    wanted = columns <= s.capacity and (upkeep <= 20.0 * stored or columns <= s.counts[FACTOR_LIMIT])
    changed = wanted != (s.counts[FACTOR_IN_USE] > 0)
    s.counts[FACTOR_IN_USE] = wanted
    if not wanted:
        return changed
    if rebuild:
        for place in range(s.counts[FACTORED]):
            s.in_factor[s.factored[place]] = False
        for i in range(s.n):
            s.factor_curvature[i] = s.curvature[i] + 1e-12 * s.weights[i] * s.binomial
        s.counts[FACTORED], s.numbers[DEBT] = 0, 0.0
    for place in range(s.counts[FACTORED] - 1, -1, -1):
        if not is_active(s, s.owner[s.factored[place]], alpha):
            shrink_factor(s, place)
            changed = True
    size = s.counts[FACTORED]
    if size == columns:
        return changed
    for place in range(s.counts[ACTIVE]):
        g = s.active[place]
        for j in range(s.first[g], s.first[g + 1]):
            if not s.in_factor[j]:
                s.factored[size], s.in_factor[j] = j, True
                size += 1
    grow_factor(s, alpha, size)
    return True


@kernel
def choose_direction(s: State, alpha: float, restart: bool) -> float:
    """Preconditioned Polak-Ribiere. Returns the share of the last step's predicted gain that remains."""
    out_of_line()
    short_loops()
    if s.counts[FACTOR_IN_USE]:
        for place in range(s.counts[FACTORED]):
            s.spare[place] = s.descent[s.factored[place]]
        cholesky.solve(s.factor, s.counts[FACTORED], s.spare)
        for place in range(s.counts[FACTORED]):
            s.step[s.factored[place]] = s.spare[place]
    else:
        typical = 1.0
        if s.binomial:
            typical = dot(s.curvature, s.weights, s.n) / (4.0 * dot(s.weights, s.weights, s.n)) * s.n + 1e-12
        for place in range(s.counts[ACTIVE]):
            g = s.active[place]
            first, last, size = s.first[g], s.first[g + 1], s.size_of[g]
            radial = typical * s.squares[g] / (last - first) + alpha * s.l2[g]
            across, along = radial, 0.0
            if last - first > 1 and size > 0.0:
                across += alpha * s.l1[g] / size
                for j in range(first, last):
                    along += s.coef[j] * s.descent[j]
                along *= (1.0 / radial - 1.0 / across) / (size * size)
            for j in range(first, last):
                s.step[j] = s.descent[j] / across + along * s.coef[j]

    energy = overlap = onward = 0.0
    for place in range(s.counts[ACTIVE]):
        g = s.active[place]
        for j in range(s.first[g], s.first[g + 1]):
            energy += s.step[j] * s.descent[j]
            overlap += s.step[j] * s.earlier_descent[j]
            onward += s.direction[j] * s.descent[j]
    remaining = 0.0 if restart else energy / s.numbers[ENERGY]
    momentum = 0.0 if restart else (energy - overlap) / s.numbers[ENERGY]
    if not (0.0 < momentum < 1e3 and momentum * onward > -0.5 * energy):
        momentum = 0.0
    s.numbers[ENERGY] = energy
    for place in range(s.counts[ACTIVE]):
        g = s.active[place]
        for j in range(s.first[g], s.first[g + 1]):
            s.direction[j], s.earlier_descent[j] = s.step[j] + momentum * s.direction[j], s.descent[j]
    return remaining


@summing
def _weighted_square(values: Pointer, weights: Pointer, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += weights[i] * values[i] * values[i]
    return total


@kernel
def advance(s: State, alpha: float, exact: bool) -> float:
    """Move along ``direction``, with a group that would pass through zero stopping there.

    Returns the step's length, or zero if the objective cannot be lowered. With ``exact`` the direction is a
    Newton step on a quadratic, so the active pulls follow without reading the columns again.
    """
    out_of_line()
    for i in range(s.n):
        s.change[i] = 0.0
    slope = bend = 0.0
    nearest, crossings = np.inf, s.spare
    for place in range(s.counts[ACTIVE]):
        g = look_ahead(s, s.active, place, s.counts[ACTIVE])
        size, square, outward = s.size_of[g], 0.0, 0.0
        for j in range(s.first[g], s.first[g + 1]):
            add_column(s.z, j, s.direction[j], s.change)
            slope += s.direction[j] * s.descent[j]
            square += s.direction[j] * s.direction[j]
            outward += s.direction[j] * s.coef[j]
        bend += alpha * s.l2[g] * square
        has_corner = alpha * s.l1[g] > 0.0
        if has_corner and s.first[g + 1] - s.first[g] > 1:
            bend += alpha * s.l1[g] / size * max(square - (outward / size) ** 2, 0.0)
        crossings[place] = -size * size / outward if has_corner and outward < 0.0 else np.inf
        nearest = min(nearest, crossings[place])
    distance = slope / (bend + _weighted_square(s.change, s.curvature, s.n))
    if exact or not distance < np.inf:
        distance = min(distance, nearest)
    if not 0.0 < distance < np.inf:
        return 0.0

    loss = s.numbers[LOSS]
    for attempt in range(_MAX_HALVINGS):
        for i in range(s.n):
            s.trial[i] = s.fitted[i] + distance * s.change[i]
        penalty_change = 0.0
        for place in range(s.counts[ACTIVE]):
            g = s.active[place]
            for j in range(s.first[g], s.first[g + 1]):
                s.step[j] = s.coef[j] + distance * s.direction[j]
                if crossings[place] <= distance:
                    add_column(s.z, j, -s.step[j], s.trial)
                    s.step[j] = 0.0
            before, after = s.size_of[g], norm(s.step, s.first[g], s.first[g + 1])
            penalty_change += alpha * (after - before) * (s.l1[g] + 0.5 * s.l2[g] * (after + before))
        rounding = 1e-14 * math.sqrt(loss * s.numbers[NULL_LOSS])
        if set_loss(s, s.trial) + penalty_change <= loss + rounding:
            for i in range(s.n):
                s.fitted[i] = s.trial[i]
            for place in range(s.counts[ACTIVE]):
                g = s.active[place]
                for j in range(s.first[g], s.first[g + 1]):
                    s.coef[j] = s.step[j]
                    s.pull[j] -= distance * s.descent[j]
                s.size_of[g] = norm(s.coef, s.first[g], s.first[g + 1])
                s.seen[g] = s.counts[VERSION] if exact else 0
            return distance
        # Along a dependence among the columns the first corner is a tiny way off, and nothing beyond it helps.
        to_corner = nearest < distance and (attempt >= 2 or nearest > 0.1 * distance)
        distance = nearest if to_corner else 0.4 * distance
    set_loss(s, s.fitted)
    return 0.0
