"""A curve's derivatives by finite differences.

The usual step is a small share of the parameter. Where x has a large offset, as Unix times have, that can be far too
long for a position and far too short for terms that cancel. So each derivative's error is estimated, and a step that
leaves too much is tuned until truncation and rounding balance.
"""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..core.objective import clip, irregular
from ..core.pointers import padded
from ..simd.vectors import add_multiple, assign
from .loss import residuals_at
from .state import (
    ALONG,
    APPROXIMATE,
    BEND,
    CENTRAL,
    DERIVATIVE_ERROR,
    LARGEST,
    LONGEST,
    LOWER,
    MAGNITUDE,
    PRECISION,
    ROUNDING,
    SPACING,
    SPARE,
    START,
    TERMS,
    TRIAL,
    UPPER,
    Curve,
    column,
    column_dot,
    extra,
    vector,
)

_FORWARD_STEP, _CENTRAL_STEP = 3e-8, 4e-6  # About the square root and the cube root of the rounding unit.
# The relative errors that pass untuned. Rounding is irregular, and so misleads a search far more than truncation does.
_FORWARD_ROUNDING, _CENTRAL_ROUNDING, _TRUNCATION = 1e-5, 5e-8, 1e-6
_CANCELLATION = 100.0  # The ratio of a curve's terms to their sum, above which less rounding passes.
_LONGEST_SHARE = 0.1  # Of a parameter, so that a tuned step keeps its sign and stays where f is likely to be defined.
_ROUNDS, _GREATEST_CHANGE = 6, 1e3
_JUMP = 0.5  # A step with this relative error has crossed a jump, if another step changes nothing.
# Noise is measured at two spacings, as shares of the parameters. Both span many single-precision numbers.
_NOISE_SPACINGS = 3e-6, 3e-5
_LEAST_NOISE, _MOST_NOISE = 1e3 * EPSILON, 1e-5  # Less needs no allowance, and more is not rounding.


@kernel
def differences(curve: Curve, point: Pointer) -> None:
    """After ``residuals_at``, fill the derivatives. The residuals are as before."""
    out_of_line()
    size, n, is_central = curve.size, padded(curve.n), curve.work[CENTRAL] != 0.0
    assign(column(curve, size), centre_residuals(curve), n)
    curve.work[APPROXIMATE] = True
    magnitude = curve.work[MAGNITUDE] + _norm(centre_residuals(curve), curve.n)
    terms, coarseness = magnitude, curve.work[PRECISION] / EPSILON
    stretch = coarseness ** (1.0 / 3.0 if is_central else 0.5)
    for j in range(size):
        step = _scale(curve, point, j) * stretch * (_CENTRAL_STEP if is_central else _FORWARD_STEP)
        step = max(min(step, vector(curve, LONGEST)[j] or np.inf), _shortest(point[j]))
        step = min(step, 0.3 * (vector(curve, UPPER)[j] - vector(curve, LOWER)[j]))
        vector(curve, SPACING)[j] = step
        vector(curve, BEND)[j] = _difference(curve, point, j, step, is_central)
        terms += abs(point[j]) * _norm(extra(curve, SPARE + j), curve.n)
    allowed = (_CENTRAL_ROUNDING if is_central else _FORWARD_ROUNDING) * min(coarseness / stretch, 1e3)
    if terms > _CANCELLATION * magnitude:  # Terms that cancel magnify each other's errors.
        allowed *= _CANCELLATION * magnitude / terms
    curve.work[DERIVATIVE_ERROR], curve.work[TERMS] = 0.0, terms
    for j in range(size):
        error = _tune(curve, point, j, curve.work[PRECISION] * terms, allowed)
        if vector(curve, LOWER)[j] < vector(curve, UPPER)[j]:
            curve.work[DERIVATIVE_ERROR] = max(curve.work[DERIVATIVE_ERROR], error)
    assign(extra(curve, SPARE), column(curve, 0), (size + 1) * n)


@inline
def centre_residuals(curve: Curve) -> Pointer:
    """The residuals at the point itself."""
    return extra(curve, SPARE + curve.size)


@inline
def _shortest(value: float) -> float:
    return 64.0 * EPSILON * abs(value)


@kernel
def _norm(values: Pointer, n: int) -> float:
    """Of the finite ones, since a band may reach an x where the curve has no value."""
    out_of_line()
    total = 0.0
    for i in range(n):
        total += values[i] ** 2 if abs(values[i]) < np.inf else 0.0
    return math.sqrt(total)


@inline
def _scale(curve: Curve, point: Pointer, j: int) -> float:
    """The parameter's size, kept near the change in it that would move the curve by its own size."""
    if not (vector(curve, LARGEST)[j] > 0.0 and curve.work[MAGNITUDE] > 0.0):
        return abs(point[j]) or 1.0
    natural = curve.work[MAGNITUDE] / math.sqrt(vector(curve, LARGEST)[j])
    return min(max(abs(point[j]), min(0.01 * natural, abs(vector(curve, START)[j]) or 1.0)), 10.0 * natural)


@kernel
def _difference(curve: Curve, point: Pointer, j: int, step: float, is_central: bool) -> float:
    """Fill one derivative. Returns the norm of the second difference, or NaN if only one side was used."""
    out_of_line()
    start, out = point[j], extra(curve, SPARE + j)
    centre, residuals = centre_residuals(curve), column(curve, curve.size)
    # An x where the curve has no value must not cost the others their derivatives.
    has_gaps = not column_dot(centre, centre, curve.n) < np.inf
    span, sides, bend = 0.0, 0, 0.0
    for i in range(padded(curve.n)):
        out[i] = 0.0
    for sign in (1.0, -1.0):
        point[j] = start + sign * step
        is_inside = step > 0.0 and vector(curve, LOWER)[j] <= point[j] <= vector(curve, UPPER)[j]
        if is_inside and (is_central or not sides) and (residuals_at(curve, point) < np.inf or has_gaps):
            span += abs(point[j] - start)
            sides += 1
            for i in range(curve.n):
                change = centre[i] - residuals[i]
                if sides == 2 and abs(centre[i]) < np.inf:
                    bend += (out[i] + change) ** 2
                out[i] += sign * change
    point[j] = start
    for i in range(curve.n):
        out[i] *= 1.0 / span if span else 0.0
    return math.sqrt(bend) if sides == 2 else np.nan


@kernel
def _tune(curve: Curve, point: Pointer, j: int, noise: float, allowed: float) -> float:
    """Refill one derivative at a better step, if it is truncated or has more of the curve's ``noise`` than allowed.

    Returns a bound on the relative error, which allows that the second difference may be noise in the function.
    """
    out_of_line()
    out = extra(curve, SPARE + j)
    step, bend, slope = vector(curve, SPACING)[j], vector(curve, BEND)[j], _norm(out, curve.n)
    room = min(point[j] - vector(curve, LOWER)[j], vector(curve, UPPER)[j] - point[j])
    longest = min(_LONGEST_SHARE * max(abs(point[j]), _scale(curve, point, j)), room)
    rounding, truncation = _errors(step * slope, bend, noise)
    vector(curve, ROUNDING)[j] = 0.0
    first_is_central = not math.isnan(bend)
    bound = rounding + math.sqrt(truncation) if first_is_central else np.inf
    if not step <= longest or (rounding <= allowed and truncation <= _TRUNCATION):
        return bound

    first = step
    best, best_slope, least = step, slope, rounding + truncation
    for _ in range(_ROUNDS):
        # Rounding falls as 1 / step, and truncation grows as its square.
        change = (rounding / truncation) ** (1.0 / 3.0) if truncation else np.inf
        change = min(max(change, 1.0 / _GREATEST_CHANGE), _GREATEST_CHANGE)
        wanted = max(min(step * change, longest), _shortest(point[j]))
        if not (0.0 < wanted <= 0.3 * step or wanted >= 3.0 * step > 0.0):
            break
        bend = _difference(curve, point, j, wanted, True)
        slope = _norm(out, curve.n)
        rounding, truncation = _errors(wanted * slope, bend, noise)
        if wanted > best and least < 1.0:  # At a point of symmetry, only a changed slope shows a long step.
            truncation = max(truncation, abs(slope / best_slope - 1.0) - 4.0 * least)
        step = wanted
        if math.isnan(bend):
            break
        if (slope == 0.0 and least >= _JUMP) or (best_slope == 0.0 and truncation >= _JUMP):
            best = step if slope == 0.0 else best  # Between its jumps, the function is level.
            break
        if rounding + truncation < 0.5 * least:  # At a kink, no step is better than the first.
            best, best_slope, least = step, slope, rounding + truncation
            bound = rounding + math.sqrt(truncation)
            vector(curve, ROUNDING)[j] = rounding if truncation else 0.0
    if best != step:
        _difference(curve, point, j, best, first_is_central or best != first)
    return bound


@kernel
def measure_precision(curve: Curve, point: Pointer) -> float:
    """The relative rounding error of a function that may work in single precision, or iterate to a tolerance.

    Third differences cancel a smooth function and keep its noise (More and Wild, 2011). Noise shows as the same size
    at two spacings. The points lie to one side of ``point``, which may be on a kink.
    """
    trial, total, least, most = vector(curve, TRIAL), extra(curve, ALONG), np.inf, 0.0
    for spacing in _NOISE_SPACINGS:
        for i in range(curve.n):
            total[i] = 0.0
        for k, weight in enumerate((1.0, -3.0, 3.0, -1.0)):
            for j in range(curve.size):
                low, high = vector(curve, LOWER)[j], vector(curve, UPPER)[j]
                step = spacing * irregular(j) * min(_scale(curve, point, j), high - low)
                step = step if low <= point[j] + 4.0 * step <= high else -step
                trial[j] = clip(point[j] + (k + 1) * step, low, high)
            residuals_at(curve, trial)
            add_multiple(total, weight, column(curve, curve.size), curve.n)
        # The weights magnify noise by the root of 20, and a rounding unit is about 4.5 times the typical error.
        precision = _norm(total, curve.n) / curve.work[TERMS]
        least, most = min(least, precision), max(most, precision)
        if not _LEAST_NOISE < precision < _MOST_NOISE:
            return EPSILON
    return most if most < 4.0 * least else EPSILON


@inline
def _errors(change: float, bend: float, noise: float) -> tuple[float, float]:
    """The relative errors of rounding and of truncation, from the norms of the first and second differences."""
    curvature = bend - 4.0 * noise if bend > 4.0 * noise else 0.0
    change = max(change, 1e-3 * noise, 1e-300)  # A step that changes nothing still has errors to compare.
    return noise / change, (curvature / change) ** 2
