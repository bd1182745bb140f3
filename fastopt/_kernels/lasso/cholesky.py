"""The Cholesky factor of the active columns' cross-products, updated as columns enter and leave.

L is stored by rows, row i holding its i + 1 entries. Golub and Van Loan (2013), section 6.5.
"""

import math

from ..core.jit import Pointer, inline, kernel
from ..core.pointers import shift
from ..simd.vectors import add_multiple, dot, four_dots

BLOCK = 4  # Rows appended for one reading of the factor and of the active columns.

# Added to the diagonal, this keeps the factor stable when columns are dependent. A step then runs along the
# dependence until some coefficient is zero.
_JITTER = 1e-12
_DEPENDENT = 1e-9


@inline
def row(factor: Pointer, i: int) -> Pointer:
    return shift(factor, (i * (i + 1)) >> 1)


@kernel
def extend(factor: Pointer, size: int, added: int) -> None:
    """Turn up to four new rows, which hold their matrix entries, into rows of L."""
    last = size + added - 1
    a, b = row(factor, size), row(factor, min(size + 1, last))
    c, d = row(factor, min(size + 2, last)), row(factor, last)
    for i in range(size + added):
        known = row(factor, i)
        sums = four_dots(known, a, b, c, d, i)
        if i >= size:
            known[i] = math.sqrt(max(known[i] - sums[i - size], 0.0) + _JITTER * known[i] + 1e-300)
        inverse = 1.0 / known[i]
        for new in range(max(i + 1 - size, 0), added):
            entries = row(factor, size + new)
            entries[i] = (entries[i] - sums[new]) * inverse


@inline
def is_dependent(factor: Pointer, i: int) -> bool:
    """Whether a column of unit norm is, to rounding, a combination of those before it."""
    return row(factor, i)[i] ** 2 < _DEPENDENT


@kernel
def remove(factor: Pointer, size: int, gone: int, cosines: Pointer, sines: Pointer) -> None:
    """Delete a row and column. Each later row moves up, and Givens rotations clear its last entry."""
    for i in range(gone + 1, size):
        source, target = row(factor, i), row(factor, i - 1)
        for j in range(gone):
            target[j] = source[j]
        carried = source[gone]
        for j in range(gone + 1, i):
            entry = source[j]
            target[j - 1] = cosines[j] * entry + sines[j] * carried
            carried = cosines[j] * carried - sines[j] * entry
        diagonal = math.sqrt(source[i] * source[i] + carried * carried)
        cosines[i], sines[i], target[i - 1] = source[i] / diagonal, carried / diagonal, diagonal


@kernel
def solve(factor: Pointer, size: int, vector: Pointer) -> None:
    """Replace ``vector`` by the inverse of L L' times it."""
    for i in range(size):
        entries = row(factor, i)
        vector[i] = (vector[i] - dot(entries, vector, i)) * (1.0 / entries[i])
    for back in range(size):
        i = size - 1 - back
        entries = row(factor, i)
        vector[i] *= 1.0 / entries[i]
        add_multiple(vector, -vector[i], entries, i)
