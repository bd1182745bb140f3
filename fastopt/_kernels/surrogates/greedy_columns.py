"""Choose columns one at a time by orthogonal least squares (Chen, Cowan and Grant, 1991)."""

import math

import numpy as np

from ..core.jit import Float, IntVector, Matrix, Pointer, Vector, kernel
from ..core.pointers import pointer, shift
from ..simd.vectors import add_multiple, assign, dot

# For each candidate: the squared length of what the chosen ones leave of it, that length when it was last computed
# afresh, the length at which it is lost in rounding, the least at which it may be chosen, and its product with the
# residual. For each row of the data: the residual and the leverage.
NORM, FRESH, FLOOR, LEAST, PULL, BY_CANDIDATE = range(6)
RESIDUAL, LEVERAGE, BY_ROW = range(3)
COUNT, BEST_COUNT, BEST_SCORE, PROGRESS = range(4)
DONE, PAUSED, INEXACT = range(3)

_WORK_BEFORE_A_PAUSE = 10**8


@kernel
def _orthonormalise(column: Pointer, basis: Pointer, count: int, n: int) -> None:
    for _ in range(2):
        for i in range(count):
            add_multiple(column, -dot(shift(basis, i * n), column, n), shift(basis, i * n), n)
    rate = 1.0 / math.sqrt(dot(column, column, n))
    for i in range(n):
        column[i] *= rate


def grow(
    left: Matrix,
    basis: Matrix,
    chosen: IntVector,
    by_candidate: Matrix,
    by_row: Matrix,
    progress: Vector,
    enough: Float,
    patience: Float,
) -> int:
    """Go on until the sum of squares is ``enough``, or leave-one-out has not improved for ``patience`` steps.

    Candidate 0 comes first. ``INEXACT`` asks the caller to take the basis out of ``left``, and to renew the sums.
    """
    count, n = left.shape
    residual, leverage = pointer(by_row), shift(pointer(by_row), LEVERAGE * n)
    for _ in range(1 + _WORK_BEFORE_A_PAUSE // left.size):
        k, pick, gain = int(progress[COUNT]), 0, -1.0
        for j in range(count if k else 0):
            norm = by_candidate[NORM, j]
            if norm > by_candidate[LEAST, j] and by_candidate[PULL, j] ** 2 > gain * norm:
                pick, gain = j, by_candidate[PULL, j] ** 2 / norm
        if k and gain < 0.0:
            return DONE
        column = shift(pointer(basis), k * n)
        assign(shift(pointer(left), pick * n), column, n)
        _orthonormalise(column, pointer(basis), k, n)
        loading, score = dot(column, residual, n), 0.0
        for i in range(n):
            residual[i] -= loading * column[i]
            leverage[i] += column[i] ** 2
            score += (residual[i] / max(1.0 - leverage[i], 1e-9)) ** 2
        chosen[k], progress[COUNT] = pick, k + 1
        by_candidate[FLOOR, pick] = by_candidate[LEAST, pick] = np.inf
        if not k or score < progress[BEST_SCORE]:
            progress[BEST_SCORE], progress[BEST_COUNT] = score, k
        if k + 1 == len(basis) or dot(residual, residual, n) <= enough or k > progress[BEST_COUNT] + patience:
            return DONE
        inexact = False
        for j in range(count):
            overlap = dot(shift(pointer(left), j * n), column, n)
            by_candidate[NORM, j] -= overlap * overlap
            by_candidate[PULL, j] -= loading * overlap
            inexact |= by_candidate[NORM, j] < 1e-7 * by_candidate[FRESH, j] > 1e-7 * by_candidate[FLOOR, j]
        if inexact:
            return INEXACT
    return PAUSED
