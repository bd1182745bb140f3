"""Starting values for a model of which nothing is known but its bounds.

A parameter is nearly always of the order of 1, of a value in the data, or of a simple function of a column's
mean and standard deviation. Candidates are drawn from those, and the likelihood picks among them.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import IntPointer, Pointer, kernel, out_of_line, short_loops
from .newton import FAR, Likelihood, has, hessian_of, is_on_bound, moved, value_at
from .philox import philox, to_uniform
from .pointers import copy, padded, shift

MEAN, DEVIATION, LEAST, LARGEST = range(4)
FEATURES = 4

_MAX_TRIES = 300
_DRAWS_PER_VISIT = 4


class Menu(NamedTuple):
    """The data columns, the ``FEATURES`` of each, and the count of random numbers used so far."""

    data: Pointer
    columns: int
    features: Pointer
    draws: IntPointer


@kernel
def _uniforms(menu: Menu) -> tuple[float, float, float, float]:
    """The same stream for every sample, so that a fit depends on its data alone."""
    out_of_line()
    menu.draws[0] += 1
    a, b, c, d = philox(np.uint64(0), np.uint64(0), 0, menu.draws[0])
    return to_uniform(a), to_uniform(b), to_uniform(c), to_uniform(d)


@kernel
def _draw(model: Likelihood, menu: Menu, j: int) -> float:
    out_of_line()
    low, high = model.lower[j], model.upper[j] if model.upper[j] != FAR else np.inf
    for _ in range(50):
        kind, u, v, w = _uniforms(menu)
        column, other = int(w * menu.columns), int(w * menu.columns**2) % menu.columns
        own = shift(menu.features, FEATURES * column)
        mean, sd, jitter = abs(own[MEAN]), own[DEVIATION], math.exp(2.2 * v - 1.4)
        if high - low < np.inf and kind > 0.45:
            x = low + (high - low) * v
        elif kind < (0.1 if low >= 0.0 else 0.4):
            value = menu.data[column * padded(model.n) + int(v * model.n)]
            beyond = own[LEAST] - sd * jitter, own[LARGEST] + sd * jitter
            x = (value, value, value, value, own[MEAN], *beyond, math.log(sd), math.log(mean), 0.0)[int(10.0 * u)]
        else:
            ratio = sd / menu.features[FEATURES * other + DEVIATION]
            sizes = 1.0, ratio, 0.1, 5.0, sd, sd, 0.3 * sd, mean, 1 / sd, 1 / mean, sd * sd, (mean / sd) ** 2
            x = jitter * sizes[int(12.0 * u)]
            if (w * 64.0) % 1.0 < 0.5 and low < 0.0:
                x = -x
            if not low < x < high:
                x = low + abs(x) if low > -np.inf else high - abs(x)
        if low < x < high and not is_on_bound(x, low, high):
            return x
    return 0.5 * (low + high)


@kernel
def guess(model: Likelihood, menu: Menu, point: Pointer, held: int, sweeps: int) -> bool:
    """Draw a feasible point, then improve it one parameter at a time. Fewer sweeps leave more variety."""
    out_of_line()
    short_loops()
    value = np.inf
    for _ in range(_MAX_TRIES):
        for j in range(model.size):
            point[j] = point[j] if has(held, j) else _draw(model, menu, j)
        value = value_at(model, point)
        if value < np.inf:
            break
    else:
        return False
    for visit in range(sweeps * model.size):
        j = visit % model.size
        for _ in range(0 if has(held, j) else _DRAWS_PER_VISIT):
            before, point[j] = point[j], _draw(model, menu, j)
            reached = value_at(model, point)
            if reached < value:
                value = reached
            else:
                point[j] = before
    return True


@kernel
def perturb(model: Likelihood, menu: Menu, origin: Pointer, point: Pointer, held: int) -> bool:
    """Draw a feasible point about as far from an optimum as a single observation could pin it down."""
    out_of_line()
    short_loops()
    size, width = model.size, 3.0
    copy(origin, point, size)
    for _ in range(20):
        for j in range(size):
            low, high = model.lower[j], model.upper[j]
            change = width * (_uniforms(menu)[0] - 0.5) * math.sqrt(model.n / hessian_of(origin, size)[j * size + j])
            if not has(held, j) and is_on_bound(origin[j], low, high):
                point[j] = _draw(model, menu, j)
            elif not has(held, j) and abs(change) < np.inf:
                point[j] = moved(origin[j], change, low, high)
        if value_at(model, point) < np.inf:
            return True
        width *= 0.85
    return False
