"""Find the groups that may enter, without reading most columns.

The residual moves smoothly along the path, so it lies close to the span of a few earlier ones, whose products
with every column are known. The Cauchy-Schwarz inequality bounds what its part outside that span can add.
"""

import math

from ..core.jit import Pointer, kernel, out_of_line, summing
from ..core.pointers import shift
from ..simd.vectors import add_multiple, dot
from .state import ANCHORS, ROUNDING, WORKING, State, has_groups, is_active, look_ahead, norm, update_pull

FREE_ONLY = 1e290  # Stands for an infinite penalty, which leaves only the unpenalised columns.


@summing
def _scaled_copy(factor: float, source: Pointer, target: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = factor * source[i]


@kernel
def _anchor(s: State, residual: Pointer) -> None:
    """Read every column, and put this residual first in the orthonormal anchors, in place of the oldest."""
    out_of_line()
    columns = s.first[s.groups]
    for g in range(s.groups):
        update_pull(s, g)
    for k in range(ANCHORS - 1, -1, -1):
        vector = shift(s.anchors, (k - 1) * s.stride) if k else residual
        products = shift(s.anchor_pulls, (k - 1) * s.width) if k else s.pull
        _scaled_copy(1.0, vector, shift(s.anchors, k * s.stride), s.n)
        _scaled_copy(1.0, products, shift(s.anchor_pulls, k * s.width), columns)
    for k in range(ANCHORS):
        vector, products = shift(s.anchors, k * s.stride), shift(s.anchor_pulls, k * s.width)
        for newer in range(k):
            overlap = dot(vector, shift(s.anchors, newer * s.stride), s.n)
            add_multiple(vector, -overlap, shift(s.anchors, newer * s.stride), s.n)
            add_multiple(products, -overlap, shift(s.anchor_pulls, newer * s.width), columns)
        size = math.sqrt(dot(vector, vector, s.n))
        unit = 1.0 / size if size > (1e-3 if k else 0.0) else 0.0  # A near copy would magnify rounding.
        _scaled_copy(unit, vector, vector, s.n)
        _scaled_copy(unit, products, products, columns)
    for g in range(s.groups):
        outside = s.squares[g] * (1.0 + 1e-6)
        for j in range(s.first[g], s.first[g + 1]):
            for k in range(ANCHORS):
                outside -= s.anchor_pulls[k * s.width + j] ** 2
        s.unanchored[g] = math.sqrt(max(outside, 0.0))


@summing
def _flag_doubtful(s: State, estimate: Pointer, remainder: float, alpha: float, strong: float, flags: Pointer) -> None:
    """A positive flag for each group that is active, is likely to be strong, or cannot be ruled out at ``alpha``."""
    out_of_line()
    for g in range(s.groups):
        likely = abs(estimate[g])
        wanted = (s.size_of[g] > 0.0) | (likely >= strong * s.l1[g])
        wanted |= ~(likely + s.unanchored[g] * remainder < alpha * s.l1[g])
        flags[g] = s.squares[g] * (wanted & ((alpha < FREE_ONLY) | (s.l1[g] + s.l2[g] == 0.0)))


@kernel
def screen(s: State, alpha: float, next_alpha: float, slack: float) -> int:
    """Check every group, and make the working set the strong set. Returns how many must enter at ``alpha``.

    Tibshirani and others (2012), J. R. Stat. Soc. B 74(2).
    """
    out_of_line()
    residual, rest, estimate = s.scratch, shift(s.scratch, s.stride), s.spare
    for i in range(s.n):  # Binomial columns have unit norm in the weights.
        residual[i] = rest[i] = s.residual[i] / math.sqrt(4.0 * s.weights[i]) if s.binomial else s.residual[i]
    _scaled_copy(0.0, s.anchor_pulls, estimate, s.first[s.groups])
    for k in range(ANCHORS):
        overlap = dot(rest, shift(s.anchors, k * s.stride), s.n)
        add_multiple(rest, -overlap, shift(s.anchors, k * s.stride), s.n)
        add_multiple(estimate, overlap, shift(s.anchor_pulls, k * s.width), s.first[s.groups])
    remainder = math.sqrt(dot(rest, rest, s.n)) + 1e-3 * math.sqrt(dot(residual, residual, s.n))
    strong = min(max(2.0 * next_alpha - alpha, 0.5 * next_alpha), alpha)

    # The bounds first and the products after, so that the loop over all groups has no branch to mispredict.
    flags = shift(s.spare, s.width)
    if has_groups(s):
        for g in range(s.groups):
            estimate[g] = norm(estimate, s.first[g], s.first[g + 1])
    _flag_doubtful(s, estimate, remainder, alpha, strong, flags)
    doubtful = 0
    for g in range(s.groups):
        s.working[doubtful] = g
        doubtful += flags[g] > 0.0
    if alpha < FREE_ONLY and doubtful - s.counts[WORKING] > 0.1 * s.groups:
        _anchor(s, residual)
    count = entering = 0
    for place in range(doubtful):
        g = look_ahead(s, s.working, place, doubtful)
        pull = update_pull(s, g)
        if is_active(s, g, alpha) or pull >= strong * s.l1[g]:
            s.working[count] = g
            count += 1
            entering += not is_active(s, g, alpha) and pull > alpha * s.l1[g] * (1.0 + slack) + s.numbers[ROUNDING]
    s.counts[WORKING] = count
    return entering
