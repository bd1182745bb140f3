"""The Cholesky factor of the active columns' cross-products, updated as columns enter and leave.

L is stored by rows, row i holding its i + 1 entries. Golub and Van Loan (2013), section 6.5.
"""

import math

from ..jit import Pointer, inline, kernel
from ..pointers import shift
from .columns import add_multiple, inner, inner_four

BLOCK = 4  # Rows appended for one reading of the factor and of the active columns.

# A dependent column gets this pivot. A step then runs along the dependence until some coefficient is zero.
SMALLEST_PIVOT = 1e-11


@inline
def row(factor: Pointer, i: int) -> Pointer:
    return shift(factor, (i * (i + 1)) >> 1)


@kernel
def extend(factor: Pointer, size: int, added: int) -> bool:
    """Turn up to four new rows, which hold their matrix entries, into rows of L. False if one is dependent."""
    last = size + added - 1
    a, b = row(factor, size), row(factor, min(size + 1, last))
    c, d = row(factor, min(size + 2, last)), row(factor, last)
    independent = True
    for i in range(size + added):
        known = row(factor, i)
        sums = inner_four(known, a, b, c, d, i)
        if i >= size:
            least = SMALLEST_PIVOT * known[i] + 1e-300
            independent &= known[i] - sums[i - size] > least
            known[i] = math.sqrt(max(known[i] - sums[i - size], least))
        inverse = 1.0 / known[i]
        for new in range(max(i + 1 - size, 0), added):
            entries = row(factor, size + new)
            entries[i] = (entries[i] - sums[new]) * inverse
    return independent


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
        vector[i] = (vector[i] - inner(entries, vector, i)) * (1.0 / entries[i])
    for back in range(size):
        i = size - 1 - back
        entries = row(factor, i)
        vector[i] *= 1.0 / entries[i]
        add_multiple(-vector[i], entries, vector, i)
