"""The covariance at an optimum, and the directions in which the data say nothing."""

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import copy
from .newton import FAR, Likelihood, closeness, has, hessian_of, is_on_bound, narrow_valley

INDEFINITE = -1


@inline
def reach(model: Likelihood, x: float, j: int) -> float:
    """A large move for parameter j."""
    below, above = closeness(x, model.lower[j], model.upper[j])
    usual = max(abs(x), 1.0)
    return min(1.0 / (below + above), usual) if 0.0 < below + above < 1e15 else usual


@kernel
def invert(model: Likelihood, point: Pointer, held: int, doubtful: bool, out: Pointer) -> int:
    """Sweep the Hessian, largest relative pivot first (Goodnight, 1979). Returns the parameters left over.

    For each of those, ``out`` has a column that is a null vector. Its other columns are those of a
    generalised inverse, with zeros for parameters that are held or pressed on a bound. If the point is
    ``doubtful``, a parameter that has next to no effect is left over too.
    """
    out_of_line()
    short_loops()
    size = model.size
    hessian = hessian_of(point, size)
    copy(hessian, out, size * size)
    waiting = idle = swept = 0
    noise = 100.0 * model.noise if doubtful else model.noise
    for j in range(size):
        curvature = hessian[j * size + j]
        pinned = is_on_bound(point[j], model.lower[j], model.upper[j])
        # A ridge can end on a bound, and then nothing presses on it.
        pinned &= point[j] >= FAR or not point[size + 1 + j] ** 2 <= 10.0 * model.noise * curvature < np.inf
        if not (has(held, j) or pinned):
            if curvature == 0.0 or (doubtful and abs(curvature) * reach(model, point[j], j) ** 2 < 1e-7):
                idle |= 1 << j
            else:
                waiting |= 1 << j
        if not has(waiting, j):
            for i in range(size):
                out[i * size + j] = out[j * size + i] = 0.0

    while waiting:
        chosen, largest = -1, noise
        for j in range(size):
            if has(waiting, j) and out[j * size + j] > largest * abs(hessian[j * size + j]):
                chosen, largest = j, out[j * size + j] / abs(hessian[j * size + j])
        if chosen < 0:
            break
        inverse = 1.0 / out[chosen * size + chosen]
        for i in range(size):
            if i != chosen:
                ratio = out[i * size + chosen] * inverse
                for j in range(size):
                    out[i * size + j] -= ratio * out[chosen * size + j] if j != chosen else 0.0
                out[i * size + chosen] = -ratio
        for j in range(size):
            out[chosen * size + j] *= inverse
        out[chosen * size + chosen] = inverse
        waiting, swept = waiting ^ (1 << chosen), swept | (1 << chosen)

    for j in range(size):
        for i in range(size if has(waiting, j) else 0):
            entry, own, other = out[i * size + j], abs(hessian[j * size + j]), abs(hessian[i * size + i])
            if has(waiting, i) and not entry * entry <= 100.0 * noise * noise * own * other:
                return INDEFINITE
            out[i * size + j] = -entry if has(swept, i) and entry * entry * other > noise * own else 0.0
            out[j * size + i] = 0.0 if has(swept, i) else out[j * size + i]
        if has(waiting | idle, j):
            out[j * size + j] = 1.0
    return waiting | idle


@inline
def add_valley(point: Pointer, size: int, null: int, matrix: Pointer) -> int:
    """Add the variance along the point's ``narrow_valley`` to what ``invert`` gave. Returns what is left over."""
    j, curvature = int(narrow_valley(point, size)[0]), narrow_valley(point, size)[1]
    if null & (null - 1):
        return null
    k = 0
    while not has(null, k):
        k += 1
    variance = 1.0 / (curvature * matrix[j * size + k] ** 2)
    for row in range(size):
        for column in range(size):
            if k not in (row, column):
                matrix[row * size + column] += variance * matrix[row * size + k] * matrix[column * size + k]
    for row in range(size):
        matrix[k * size + row] = matrix[row * size + k] = variance * matrix[row * size + k]
    return 0
