"""Newton steps for small dense problems."""

import math

from ..core.jit import Pointer, inline, short_loops

_SMALLEST_PIVOT = 1e-12  # Relative to the diagonal entry; anything less is rounding.


@inline
def factor(matrix: Pointer, size: int, out: Pointer) -> float:
    """L D L' of a symmetric matrix, from its lower triangle. The diagonal of ``out`` holds 1 / D.

    Pivots that are negative or tiny are replaced by positive ones, so ``solve`` always gives a direction
    of descent (Gill and Murray, 1974). Returns the least ratio of pivot to diagonal entry, which does not
    depend on the variables' units, or zero if the matrix is not positive definite.
    """
    return _factor(matrix, size, out, _SMALLEST_PIVOT, False)[0]


@inline
def factor_dropping(matrix: Pointer, size: int, smallest: float) -> tuple[float, int]:
    """In place, so that ``solve`` leaves a dependent variable at zero.

    Returns the least ratio kept, and how many were not.
    """
    return _factor(matrix, size, matrix, smallest, True)


@inline
def _factor(matrix: Pointer, size: int, out: Pointer, smallest: float, drops: bool) -> tuple[float, int]:
    short_loops()
    least, dropped = 1.0, 0
    for i in range(size):
        diagonal = abs(matrix[i * size + i])
        pivot = matrix[i * size + i]
        for j in range(i):
            entry = matrix[i * size + j]
            for k in range(j):
                entry -= out[k * size + i] * out[j * size + k]
            out[j * size + i] = entry  # The upper triangle keeps D L'.
            out[i * size + j] = entry * out[j * size + j]
            pivot -= entry * out[i * size + j]
        if pivot > smallest * diagonal and not (drops and pivot < 1e-250):
            least = min(least, pivot / diagonal)
        elif drops:
            pivot, dropped = math.inf, dropped + 1
        else:
            least = 0.0
            pivot = max(abs(pivot), 1e-6 * diagonal, 1e-300)
        out[i * size + i] = 1.0 / pivot
    return least, dropped


@inline
def solve(factors: Pointer, size: int, vector: Pointer) -> None:
    """Replace ``vector`` by the factored matrix's inverse times it."""
    short_loops()
    for i in range(size):
        entry = vector[i]
        for j in range(i):
            entry -= factors[i * size + j] * vector[j]
        vector[i] = entry
    for back in range(size):
        i = size - 1 - back
        entry = vector[i] * factors[i * size + i]
        for j in range(i + 1, size):
            entry -= factors[j * size + i] * vector[j]
        vector[i] = entry
