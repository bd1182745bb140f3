"""Starting values for a model of which nothing is known but its bounds.

A parameter is nearly always of the order of 1, of a value in the data, or of a simple function of a column's
mean and standard deviation. Candidates are drawn from those, and the likelihood picks among them.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from ..core.philox import philox, to_uniform
from ..core.pointers import copy, padded, shift
from . import sketch
from .information import reach
from .newton import FAR, Likelihood, count_members, has, hessian_of, is_on_bound, moved, value_at
from .samples import extremes, moments

_MEAN, _DEVIATION, _LEAST, _LARGEST, _LOG_MEAN, _LOG_DEVIATION = range(6)
FEATURES = 6

_MAX_TRIES = 300
_DRAWS_TO_REVIVE = 40
_REVIVED_SHARE = 0.03  # Of the way from a bound to an ordinary draw.
_DRAWS_FOR_A_SWEEP, _FEWEST_DRAWS = 10, 3  # The second is for each parameter.


class Menu(NamedTuple):
    """The sketch's columns, the ``FEATURES`` of each, and the count of random numbers used so far."""

    data: Pointer
    columns: int
    features: Pointer
    draws: IntPointer


@kernel
def describe(menu: Menu, data: Pointer, n: int) -> None:
    """Fill in the features. The extremes are the whole sample's, since the support may depend on them."""
    for column in range(menu.columns):
        own = shift(menu.features, FEATURES * column)
        own[_MEAN], own[_DEVIATION] = moments(shift(menu.data, column * sketch.ROWS), sketch.ROWS)
        own[_LEAST], own[_LARGEST] = extremes(shift(data, column * padded(n)), n)
        own[_DEVIATION] = own[_DEVIATION] or own[_LARGEST] - own[_LEAST]
        own[_LOG_MEAN], own[_LOG_DEVIATION] = math.log(abs(own[_MEAN])), math.log(own[_DEVIATION])


@kernel
def _uniforms(menu: Menu) -> tuple[float, float, float, float]:
    """The same stream for every sample, so that a fit depends on its data alone."""
    out_of_line()
    menu.draws[0] += 1
    a, b, c, d = philox(np.uint64(0), np.uint64(0), 0, menu.draws[0])
    return to_uniform(a), to_uniform(b), to_uniform(c), to_uniform(d)


@inline
def _position(values: Pointer, features: Pointer, choice: float, place: float, jitter: float) -> float:
    """A candidate for a parameter that says where the data lie."""
    row, margin = int(place * (sketch.ROWS - 1)), features[_DEVIATION] * jitter
    value = values[row] + (place * (sketch.ROWS - 1) - row) * (values[row + 1] - values[row])
    outside = features[_LEAST] - margin, features[_LARGEST] + margin
    logarithms = features[_LOG_MEAN], features[_LOG_DEVIATION]
    inside = features[_LEAST] + place * (features[_LARGEST] - features[_LEAST])  # This reaches the sparse tails.
    return (value, value, value, value, inside, inside, features[_MEAN], *outside, *logarithms, 0.0)[int(12.0 * choice)]


@inline
def _magnitude(values: Pointer, features: Pointer, other: Pointer, choice: float, place: float) -> float:
    """A candidate for a scale, a rate, a shape or a slope against the ``other`` column."""
    mean, sd = abs(features[_MEAN]), features[_DEVIATION]
    # The width of a quarter of the sample follows a tight cluster, and ignores outliers.
    first = int(place * (3 * sketch.ROWS // 4))
    quarter = abs(values[first + sketch.ROWS // 4] - values[first])
    constants, scales = (1.0, 0.1, 5.0), (sd, sd, 0.3 * sd, quarter, quarter, mean, sd * sd)
    ratios = sd / other[_DEVIATION], 1.0 / sd, 1.0 / mean, (mean / sd) ** 2
    return (*constants, *scales, *ratios)[int(14.0 * choice)]


@kernel
def _draw(model: Likelihood, menu: Menu, j: int) -> float:
    out_of_line()
    low, high = model.lower[j], model.upper[j] if model.upper[j] != FAR else np.inf
    for _ in range(50):
        kind, choice, amount, rest = _uniforms(menu)
        column, other = int(rest * menu.columns), int(rest * menu.columns**2) % menu.columns
        values, features = shift(menu.data, column * sketch.ROWS), shift(menu.features, FEATURES * column)
        jitter = 0.25 * (1.0 + 0.73 * amount) ** 4  # From a quarter to 2.2, about evenly in its logarithm.
        if high - low < np.inf and kind > 0.45:
            x = low + (high - low) * amount
        elif kind < (0.1 if low >= 0.0 else 0.5):
            x = _position(values, features, choice, amount, jitter)
        else:
            place = rest * 4096.0 - math.floor(rest * 4096.0)
            x = jitter * _magnitude(values, features, shift(menu.features, FEATURES * other), choice, place)
            if int(rest * 128.0) & 1 and low < 0.0:
                x = -x
            if not low < x < high:
                x = low + abs(x) if low > -np.inf else high - abs(x)
        if low < x < high and not is_on_bound(x, low, high):
            return x
    return 0.5 * (low + high)


@kernel
def _improve(model: Likelihood, menu: Menu, point: Pointer, j: int, value: float, draws: int) -> float:
    """Keep the best of some draws of parameter j, and return the value there."""
    out_of_line()
    for _ in range(draws):
        before, point[j] = point[j], _draw(model, menu, j)
        reached = value_at(model, point)
        if reached < value:
            value = reached
        else:
            point[j] = before
    return value


@kernel
def guess(model: Likelihood, menu: Menu, point: Pointer, held: int, sweeps: int) -> bool:
    """Draw a feasible point, then improve it one parameter at a time."""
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
    draws = max(_DRAWS_FOR_A_SWEEP // max(model.size - count_members(held, model.size), 1), _FEWEST_DRAWS)
    for visit in range(sweeps * model.size):
        j = visit % model.size
        value = _improve(model, menu, point, j, value, 0 if has(held, j) else draws)
    return True


@inline
def without_effect(model: Likelihood, optimum: Pointer, held: int) -> int:
    """The parameters, off their bounds, on which the likelihood does not depend at an optimum."""
    size, found = model.size, 0
    for j in range(size):
        bend = abs(hessian_of(optimum, size)[j * size + j]) * reach(model, optimum[j], j) ** 2
        if bend < 1e-6 and not (has(held, j) or is_on_bound(optimum[j], model.lower[j], model.upper[j])):
            found |= 1 << j
    return found


@kernel
def revive(model: Likelihood, menu: Menu, origin: Pointer, point: Pointer, held: int, idle: int) -> bool:
    """Leave an optimum at which a part of the model has vanished, as a peak does when its share is zero.

    No descent can move that part's ``idle`` parameters. So it is given a little weight, and put where it helps most.
    """
    out_of_line()
    short_loops()
    copy(origin, point, model.size)
    for j in range(model.size):
        if has(idle, j):
            point[j] = _draw(model, menu, j)
        elif not has(held, j) and origin[j] < FAR and is_on_bound(origin[j], model.lower[j], model.upper[j]):
            point[j] += _REVIVED_SHARE * (_draw(model, menu, j) - origin[j])
    value = value_at(model, point)
    for j in range(model.size):
        value = _improve(model, menu, point, j, value, _DRAWS_TO_REVIVE if has(idle, j) else 0)
    return value < np.inf


@kernel
def perturb(model: Likelihood, menu: Menu, origin: Pointer, point: Pointer, held: int, width: float) -> bool:
    """Draw a feasible point in a box around an optimum, which is ``width`` conditional standard errors across."""
    out_of_line()
    short_loops()
    size = model.size
    copy(origin, point, size)
    for _ in range(20):
        for j in range(size):
            low, high = model.lower[j], model.upper[j]
            change = width * (_uniforms(menu)[0] - 0.5) / math.sqrt(hessian_of(origin, size)[j * size + j])
            if not has(held, j) and is_on_bound(origin[j], low, high):
                point[j] = _draw(model, menu, j)
            elif not has(held, j) and abs(change) < np.inf:
                point[j] = moved(origin[j], change, low, high)
        if value_at(model, point) < np.inf:
            return True
        width *= 0.85
    return False
