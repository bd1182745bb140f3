"""Moving least squares (Lancaster and Salkauskas, 1981).

The points are sorted into strips of the first coordinate, and within each by the second, so that the neighbours of a
query are a few runs of memory.
"""

import math

import numpy as np

from ..core.jit import Int, IntVector, Pointer, ReadMatrix, Vector, inline, kernel, out_of_line
from ..core.pointers import BOUND_SIZE, as_integers, call, is_set, padded, pointer, pointer_at, shift
from ..linalg import ldl
from ..linear.state import Model, combine, curvature, work_size
from ..simd.vectors import assign, dot

# A context has the pass for exp, these numbers, the address of the shared table, and then scratch.
# LACKING counts the terms that even all the points cannot determine, and SKIP is a point to leave out.
COUNT, SIZE, DEGREE, TERMS, STRIPS, THETA, LACKING, SKIP, SIGN, ADDRESS = range(BOUND_SIZE, BOUND_SIZE + 10)
_HEADER = 24
_NEGLIGIBLE = 32.0  # The logarithm of a weight, below the nearest point's.
_DEPENDENT = 1e-10


@inline
def context_size(count: int, size: int, terms: int) -> int:
    return _HEADER + padded(size + terms * (terms + 1) + work_size(terms)) + (3 + max(terms, size + 1)) * padded(count)


@inline
def _first_above(values: Pointer, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if values[middle] > limit else (middle + 1, high)
    return low


@kernel
def _gather(context: Pointer, table: Pointer, query: Pointer, radius: float, columns: Pointer) -> int:
    """Fill the squared distances, the responses and the monomials about the query. Returns how many rows."""
    out_of_line()
    count, size, strips = int(context[COUNT]), int(context[SIZE]), int(context[STRIPS])
    starts, key = shift(table, (size + 1) * count), min(size - 1, 1)
    first, last = (
        int(min(max((query[0] - radius) * strips, 0.0), strips - 1.0)),
        int(min(max((query[0] + radius) * strips, 0.0), strips - 1.0)),
    )
    total = 0
    for copying in range(2):  # The total sets the stride, so it comes first.
        stride, filled = padded(total), 0
        for strip in range(first, last + 1):
            aside = max(strip / strips - query[0], query[0] - (strip + 1) / strips, 0.0) if size > 1 else 0.0
            chord, keys = math.sqrt(max(radius * radius - aside * aside, 0.0)), shift(table, key * count)
            low = _first_above(keys, int(starts[strip]), int(starts[strip + 1]), query[key] - chord)
            length = _first_above(keys, low, int(starts[strip + 1]), query[key] + chord) - low
            for j in range(size if copying else 0):
                source, target, centre = (
                    shift(table, j * count + low),
                    shift(columns, (4 + j) * stride + filled),
                    query[j],
                )
                for i in range(length):
                    target[i] = source[i] - centre
            if copying:
                assign(shift(table, size * count + low), shift(columns, stride + filled), length)
                if low <= context[SKIP] < low + length:
                    columns[4 * stride + filled + int(context[SKIP]) - low] = 1e30
            filled += length
        total = filled
    term = 4 + size
    for i in range(total):
        columns[i], columns[3 * stride + i] = 0.0, 1.0
    for j in range(size):
        own = shift(columns, (4 + j) * stride)
        for i in range(total):
            columns[i] += own[i] * own[i]
        for k in range(j + 1 if context[DEGREE] == 2.0 else 0):
            other, product = shift(columns, (4 + k) * stride), shift(columns, term * stride)
            for i in range(total):
                product[i] = own[i] * other[i]
            term += 1
    return total


@kernel
def local_value(context: Pointer, table: Pointer, x: Pointer) -> float:
    """Where the neighbours cannot determine the polynomial, the weights widen until they can.

    The table has the coordinates, the responses, the strips' starts, and each coordinate's input, origin and rate.
    """
    out_of_line()
    count, size, terms = int(context[COUNT]), int(context[SIZE]), int(context[TERMS])
    query, scaling = shift(context, _HEADER), shift(table, (size + 1) * count + int(context[STRIPS]) + 1)
    zeros, work = shift(query, size), shift(query, size + terms * (terms + 1))
    columns, found = shift(query, padded(size + terms * (terms + 1) + work_size(terms))), shift(work, terms)
    for j in range(size):
        query[j] = (x[int(scaling[3 * j])] - scaling[3 * j + 1]) * scaling[3 * j + 2]
    theta, nearest = context[THETA], 0.0
    while True:
        n = _gather(context, table, query, math.sqrt(nearest + _NEGLIGIBLE / theta), columns)
        closest = np.inf
        for i in range(n):
            if columns[i] < closest:
                closest = columns[i]
                if theta * (closest - nearest) < 3.0:
                    break
        if theta * (closest - nearest) > 3.0 and closest < 1e50:
            nearest = closest
            continue
        if not closest < 1e50:
            if nearest > 1e40:
                return np.nan
            nearest = 4.0 * nearest + _NEGLIGIBLE / theta
            continue
        stride, nearest = padded(n), min(nearest, closest)
        work[0], work[1] = theta, nearest
        for i in range(n if nearest else 0):
            work[1] = min(work[1], columns[i])
        call(context, work, n, columns, work)
        response, misses, basis = shift(columns, stride), shift(columns, 2 * stride), shift(columns, 3 * stride)
        model = Model(context, terms, n, columns, basis, zeros, zeros, work, as_integers(context))
        gram = curvature(model, columns, np.float64(0.0))
        least, dropped = ldl.factor_dropping(gram, terms, _DEPENDENT)
        if (dropped <= context[LACKING] and least > 100.0 * _DEPENDENT) or theta < 1e-3:
            break
        theta *= 0.5
    context[LACKING] = dropped if context[THETA] < 1e-3 else context[LACKING]
    value = 0.0
    for turn in range(1 if least > 1e-3 else 3):  # Refinement wins back what the normal equations lose.
        if turn:
            combine(model, found, misses)
        for i in range(n):
            response[i] -= misses[i] if turn else 0.0
            misses[i] = response[i] * columns[i]
        for j in range(terms):
            found[j] = dot(shift(basis, j * stride), misses, n)
        ldl.solve(gram, terms, found)
        value += found[0]
    return value


def local_objective(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return context[SIGN] * local_value(context, pointer_at(shift(context, ADDRESS)), x)


def left_out(
    context: Vector, X: ReadMatrix, rows: IntVector, values: Vector, stop: IntVector, first: Int, last: Int
) -> None:
    """The prediction at each of the sorted ``rows``, from the others."""
    for i in range(first, last):
        if is_set(pointer(stop)):
            return
        context[SKIP] = rows[i]
        values[i] = local_value(pointer(context), pointer_at(shift(pointer(context), ADDRESS)), pointer(X[i]))
