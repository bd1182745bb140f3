"""The exact Lasso path, by following it from knot to knot.

Efron, Hastie, Johnstone and Tibshirani (2004), Ann. Statist. 32(2), with the Lasso modification: between knots
the coefficients are linear in alpha, and at each knot one column enters or leaves.
"""

import math

import numpy as np

from ..core.jit import Bool, Float, Int, IntVector, Matrix, Vector
from ..core.pointers import is_set, pointer
from ..simd.vectors import add_multiple
from . import cholesky
from .active_set import grow_factor, shrink_factor
from .columns import add_column, column_dot
from .descent import duality_gap
from .screening import screen
from .state import FACTORED, NULL_LOSS, ROUNDING, WORKING, Memory, place, set_loss

# The entries of the log: a column and its coefficient, or the end of a knot and its alpha.
END_OF_KNOT = -1
FINISHED, LOG_IS_FULL = 1, 2


def follow_knots(
    memory: Memory,
    n: Int,
    size: Int,
    sparse: Bool,
    columns: IntVector,
    values: Vector,
    progress: Vector,
    stop: IntVector,
) -> tuple[int, int]:
    """Write knots to the log until alpha is zero or the log is full. Returns which, and the entries written.

    ``progress`` lets a call with a fresh log carry on. It holds the current alpha, at first infinite; the size
    of a pull that is only rounding; and whether the current point has yet to be written.
    """
    s = place(memory, n, size, sparse, False, pointer(stop))
    signs, rates, barred = s.size_of, s.descent, s.seen
    alpha, written = progress[0], 0
    if alpha == np.inf:
        set_loss(s, s.fitted)
        for j in range(size):
            if s.l1[j] == 0.0 and s.squares[j] > 0.0:
                s.factored[s.counts[FACTORED]], s.in_factor[j] = j, True
                grow_factor(s, 0.0, s.counts[FACTORED] + 1)
                if cholesky.is_dependent(s.factor, s.counts[FACTORED] - 1):
                    shrink_factor(s, s.counts[FACTORED] - 1)
        for i in range(s.counts[FACTORED]):
            s.spare[i] = column_dot(s.z, s.factored[i], s.residual)
        cholesky.solve(s.factor, s.counts[FACTORED], s.spare)
        for i in range(s.counts[FACTORED]):
            s.coef[s.factored[i]] = s.spare[i]
            add_column(s.z, s.factored[i], -s.spare[i], s.residual)
        alpha = 0.0
        for j in range(size):
            s.pull[j] = column_dot(s.z, j, s.residual)
            if s.l1[j] > 0.0 and abs(s.pull[j]) > progress[1]:
                alpha = max(alpha, abs(s.pull[j]) / s.l1[j])
        progress[2] = 1.0

    while not is_set(s.stop):
        active = s.counts[FACTORED]
        if progress[2]:
            if written + active + 1 > len(values):
                progress[0] = alpha
                return LOG_IS_FULL, written
            for i in range(active):
                columns[written + i], values[written + i] = s.factored[i], s.coef[s.factored[i]]
            columns[written + active], values[written + active] = END_OF_KNOT, alpha
            written += active + 1
        if alpha == 0.0:
            break

        # How the coefficients and the pulls change as alpha falls by one.
        for i in range(active):
            s.step[i] = s.l1[s.factored[i]] * signs[s.factored[i]]
        cholesky.solve(s.factor, active, s.step)
        for i in range(n):
            s.change[i] = 0.0
        fall, event, leaves = alpha, -1, False
        for i in range(active):
            j = s.factored[i]
            add_column(s.z, j, s.step[i], s.change)
            if s.step[i] * signs[j] < 0.0 and -s.coef[j] / s.step[i] < fall:
                fall, event, leaves = max(-s.coef[j] / s.step[i], 0.0), i, True
        for j in range(size):
            rates[j] = column_dot(s.z, j, s.change)
            final_pull = s.pull[j] - alpha * rates[j]  # Where it would stand at alpha = 0, and so its sign on entry.
            if not (s.in_factor[j] or barred[j]) and s.l1[j] > 0.0 and abs(final_pull) > 100.0 * progress[1]:
                closing = s.l1[j] - math.copysign(1.0, final_pull) * rates[j]
                if closing > 1e-12 * s.l1[j] and max(alpha - abs(final_pull) / closing, 0.0) < fall:
                    fall, event, leaves = max(alpha - abs(final_pull) / closing, 0.0), j, False

        add_multiple(s.pull, -fall, rates, size)
        for i in range(active):
            s.coef[s.factored[i]] += fall * s.step[i]
        progress[2], alpha = fall > 1e-13 * alpha, alpha - fall
        if leaves:
            s.coef[s.factored[event]] = 0.0
            shrink_factor(s, event)
            for j in range(size):
                barred[j] = False
        elif event >= 0:
            s.factored[active], s.in_factor[event], signs[event] = event, True, math.copysign(1.0, s.pull[event])
            grow_factor(s, 0.0, active + 1)
            if cholesky.is_dependent(s.factor, active):  # It adds nothing until an active column leaves.
                shrink_factor(s, active)
                barred[event] = True
    return FINISHED, written


def knot_gaps(
    memory: Memory,
    n: Int,
    size: Int,
    sparse: Bool,
    null_loss: Float,
    alphas: Vector,
    coef: Matrix,
    gaps: Vector,
    stop: IntVector,
) -> None:
    """Each knot's duality gap, from its coefficients alone, so that no rounding along the path can hide."""
    s = place(memory, n, size, sparse, False, pointer(stop))
    s.numbers[NULL_LOSS], s.numbers[ROUNDING] = null_loss, 1e-13 * math.sqrt(null_loss)
    for knot in range(len(alphas)):
        if is_set(s.stop):
            return
        for i in range(n):
            s.fitted[i] = 0.0
        for j in range(size):
            s.coef[j], s.size_of[j] = coef[knot, j], abs(coef[knot, j])
            if s.coef[j]:
                add_column(s.z, j, s.coef[j], s.fitted)
        set_loss(s, s.fitted)
        screen(s, alphas[knot], alphas[knot], 0.0)
        gaps[knot] = duality_gap(s, alphas[knot], s.working, s.counts[WORKING]) / null_loss if null_loss else 0.0
