"""Checks by value of an end point that derivatives leave in doubt.

Derivatives cannot tell a maximum from rounding noise, nor a ridge from a slope that levels out toward infinity, nor
either of those from a valley too narrow for the Hessian's digits. The values nearby, and the profile likelihood of the
least determined parameter, can.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import copy, shift
from ..core.status import CONVERGED, FLAT, NOT_FINITE, STALLED, UNBOUNDED
from .information import INDEFINITE, invert, reach
from .newton import (
    FAR,
    LEVEL,
    PATIENT,
    Likelihood,
    count_members,
    direction,
    evaluate,
    has,
    hessian_of,
    is_idle,
    is_on_bound,
    moved,
    narrow_valley,
    newton,
    point_size,
    profile_slopes,
    rounding,
    value_at,
)

LOWER_FOUND = -1  # In place of a status: the point has moved somewhere better, and the descent should go on.

# The standard error, over a parameter's size or its distance from a bound, that casts doubt on an optimum. Where exact
# derivatives vanish on an asymptote it is in the hundreds. Far out the derivatives lose digits, and at an extreme size
# the value's terms can cancel to noise, which may pass for a modest standard error.
_WEAK = 30.0
_FAR_OUT, _WEAK_IF_FAR_OUT = 1e3, 0.5
_EXTREME, _WEAK_IF_EXTREME = 1e6, 1e-4
_MOST_NOISE = 1e-3  # In log-likelihood. More would show in the reported value and in intervals.
_LEAST_CHANGE = 1e-6  # In log-likelihood. A profile that changes by less is level.
_CLEAR_CHANGE = 0.01  # In log-likelihood. It is more than noise, or an asymptote's last stretch, can give.
_STRIDES = (0.5, 1.0, 2.0, 4.0, 4.0, 4.0)  # Along a profile, in units of the parameter's size at each stop.
_MOST_STOPS = 20
_UNEVEN = 0.381966

# How a walk along a profile ended. One that is BLOCKED met a bound, or could not be followed.
_RISES, _STAYS_LEVEL, _FALLS, _BLOCKED = range(4)


class Probe(NamedTuple):
    """Three whole points, the rate at which the best parameters change along a profile, and what ``invert`` gives."""

    origin: Pointer
    point: Pointer
    before: Pointer
    tangent: Pointer
    matrix: Pointer


@inline
def workspace_size(size: int) -> int:
    return 3 * point_size(size) + size * (1 + size)


@inline
def _place_probe(work: Pointer, size: int) -> Probe:
    each, tangent = point_size(size), shift(work, 3 * point_size(size))
    return Probe(work, shift(work, each), shift(work, 2 * each), tangent, shift(tangent, size))


@inline
def _on_bounds(model: Likelihood, point: Pointer) -> int:
    found = 0
    for j in range(model.size):
        found |= is_on_bound(point[j], model.lower[j], model.upper[j]) << j
    return found


@kernel
def _noise_at(model: Likelihood, point: Pointer, held: int, trial: Pointer) -> float:
    """The largest of three second differences, over very short steps, less all that the curvature could explain."""
    out_of_line()
    short_loops()
    size, centre, noise = model.size, value_at(model, point), 0.0
    held |= _on_bounds(model, point)
    for pair in range(1, 4):
        total, errors = -2.0 * centre, 0.0
        for sign in range(-1, 2, 2):
            length = _UNEVEN if sign > 0 else 1.0 - _UNEVEN  # Rounding errors tend to cancel over equal steps.
            for j in range(size):
                step, error = 1e-10 * abs(point[j]), 1.0 / math.sqrt(abs(hessian_of(point, size)[j * size + j]))
                step = max(1e-4 * error, 64.0 * EPSILON * abs(point[j])) if 1e-4 * error < step else step
                trial[j] = point[j] if has(held, j) else point[j] + sign * step * length / pair
                errors += abs(trial[j] - point[j]) / error if error > 0.0 else 0.0
            total += 2.0 * (1.0 - length) * value_at(model, trial)
        noise = max(noise, abs(total) - errors**2) if abs(total) < np.inf else noise
    return noise


@kernel
def _step_along_profile(model: Likelihood, probe: Probe, held: int, j: int, change: float) -> bool:
    """Move ``probe.point``, which is on the profile of parameter j, to another place on it.

    Returns whether it has arrived. If not, its value is still an upper limit for the profile, or is infinite.
    """
    out_of_line()
    short_loops()
    size, point, before = model.size, probe.point, probe.before
    copy(point, before, point_size(size))
    direction(model, before, held | 1 << j, 0.0)
    profile_slopes(model, before, held | _on_bounds(model, before) | 1 << j, j, probe.tangent)
    for share in (1.0, 0.0):  # If the tangent leads outside the support, parameter j moves alone.
        for i in range(size):
            rate = 1.0 if i == j else share * probe.tangent[i]
            point[i] = moved(before[i], change * rate, model.lower[i], model.upper[i]) if rate else before[i]
        status = newton(model, point, held | 1 << j, PATIENT, 1e-2 * _LEAST_CHANGE)
        if status != NOT_FINITE:
            return status in (CONVERGED, LEVEL)
    point[size] = np.inf
    return False


@kernel
def _walk(model: Likelihood, probe: Probe, held: int, j: int, sign: int, noise: float, is_proved: bool) -> int:
    """Follow the profile of parameter j one way, until it changes by more than noise can explain."""
    out_of_line()
    short_loops()
    size, origin, point = model.size, probe.origin, probe.point
    copy(origin, point, point_size(size))
    is_unbounded = model.lower[j] == -np.inf and model.upper[j] == np.inf
    is_returning = has_risen = False
    for stop in range(_MOST_STOPS):
        if stop >= len(_STRIDES) and not (is_returning or has_risen):
            break
        stride, extent = _STRIDES[min(stop, len(_STRIDES) - 1)], reach(model, point[j], j)
        change = sign * stride * extent
        if change * point[j] < 0.0 and abs(point[j]) > 2.0 and is_unbounded:
            change = change / (1.0 + stride)  # Toward zero it shrinks by the factor by which it would grow.
        has_arrived = _step_along_profile(model, probe, held, j, change)
        # A parameter that has run far out is followed all the way back to an ordinary size.
        is_returning = 1.0 < abs(math.log(reach(model, point[j], j))) < abs(math.log(extent))
        own_noise = _noise_at(model, point, held, probe.tangent) if point[size] < np.inf else 0.0
        noise = max(noise, own_noise)
        tolerance = _LEAST_CHANGE + 10.0 * noise + 100.0 * rounding(model, origin[size])
        if own_noise > _MOST_NOISE and not is_returning:
            return _STAYS_LEVEL
        if point[size] < origin[size] - tolerance:
            # A clear fall just beside a proved optimum lies beyond a ridge, and may lead only to a degenerate edge.
            is_beyond_ridge = is_proved and stop < 2 and point[size] < origin[size] - _CLEAR_CHANGE
            return _BLOCKED if is_beyond_ridge else _FALLS
        # A slight rise must last for two stops, since a few differences can underrate the noise.
        had_risen, has_risen = has_risen, point[size] > origin[size] + tolerance
        if has_risen and (had_risen or not has_arrived or point[size] > origin[size] + _CLEAR_CHANGE + tolerance):
            if not has_arrived:
                return _STAYS_LEVEL if stop > 1 else _BLOCKED
            # A ridge ends where another parameter meets its bound, which says nothing about infinity.
            for i in range(size):
                gap = min(point[i] - model.lower[i], model.upper[i] - point[i])
                if i != j and gap < 1e-4 * min(origin[i] - model.lower[i], model.upper[i] - origin[i]):
                    return _BLOCKED
            return _RISES
    return _STAYS_LEVEL


@inline
def _is_open_ended(model: Likelihood, probe: Probe, j: int, sign: int) -> bool:
    """Whether the model has no limit at this end of parameter j, so that a level profile never arrives."""
    bound = model.upper[j] if sign > 0 else model.lower[j]
    probe.point[j] = bound
    return bound != FAR and (abs(bound) == np.inf or value_at(model, probe.point) == np.inf)


@kernel
def _resolve_valley(model: Likelihood, probe: Probe, held: int, j: int) -> bool:
    """Find the lowest point and the curvature of a profile that rises both ways, by parabolas through its values."""
    out_of_line()
    short_loops()
    size, point = model.size, probe.origin
    step = _STRIDES[0] * reach(model, point[j], j)
    for _ in range(30):
        slope = curvature = 0.0
        for sign in range(-1, 2, 2):
            copy(point, probe.point, point_size(size))
            if not _step_along_profile(model, probe, held, j, sign * step):
                return False
            slope += 0.5 * sign * (probe.point[size] - point[size]) / step
            curvature += (probe.point[size] - point[size]) / step**2
        if not curvature > 0.0:
            return False
        copy(point, probe.point, point_size(size))
        if _step_along_profile(model, probe, held, j, -slope / curvature) and probe.point[size] < point[size]:
            copy(probe.point, point, point_size(size))
        # Half a standard error is far above the noise, and within the range of a parabola.
        wanted = 0.5 / math.sqrt(curvature)
        if 0.7 * wanted < step < 1.4 * wanted and slope * slope < 1e-3 * curvature:
            evaluate(model, point, held)
            narrow_valley(point, size)[0], narrow_valley(point, size)[1] = j, curvature
            return True
        step = min(wanted, 2.0 * step)
    return False


@inline
def _weakest(model: Likelihood, point: Pointer, covariance: Pointer, is_nonsmooth: bool) -> int:
    """The parameter whose standard error casts most doubt on an optimum, or -1 if none casts any.

    Where curvature was taken from values, noise can give a parameter of extreme size any standard error at all.
    """
    size, weakest, worst = model.size, -1, 1.0
    for j in range(size):
        extent = reach(model, point[j], j)
        is_extreme = not 1.0 / _EXTREME < extent < _EXTREME
        weak = _WEAK_IF_EXTREME if is_extreme else _WEAK_IF_FAR_OUT if extent > _FAR_OUT else _WEAK
        doubt = math.sqrt(covariance[j * size + j]) / extent / weak
        doubt = np.inf if is_nonsmooth and is_extreme and doubt > 0.0 else doubt
        if doubt > worst:
            weakest, worst = j, doubt
    return weakest


@inline
def _along_ridge(model: Likelihood, point: Pointer, null: int, matrix: Pointer) -> int:
    """The parameter that changes most, for its size, along a direction with no curvature; or -1.

    One that has no effect at all, such as the slope of a redundant covariate, needs no walk.
    """
    size = model.size
    for k in range(size):
        fastest, most, members = -1, 0.0, 0
        for j in range(size if has(null, k) else 0):
            rate = abs(matrix[j * size + k]) / reach(model, point[j], j)
            members += rate != 0.0
            if rate > most:
                fastest, most = j, rate
        if members > 1 or (members and not is_idle(point, size, k)):
            return fastest
    return -1


@inline
def _furthest_out(model: Likelihood, point: Pointer, held: int) -> int:
    furthest, most = -1, _FAR_OUT
    for j in range(model.size):
        if not has(held, j) and most < abs(point[j]) < FAR:
            furthest, most = j, abs(point[j])
    return furthest


@kernel
def examine(model: Likelihood, point: Pointer, held: int, status: int, is_nonsmooth: bool, work: Pointer) -> int:
    """The status that a descent's end has earned. One that is lost in noise is ``STALLED``, at an infinite value."""
    out_of_line()
    short_loops()
    size, probe = model.size, _place_probe(work, model.size)
    if is_nonsmooth and math.isnan(hessian_of(point, size)[0]):
        return status  # It is on an edge of the support, and claims no maximum.
    j, null = -1, INDEFINITE
    if CONVERGED <= status <= FLAT:
        null = invert(model, point, held, status == FLAT, probe.matrix)
    if null != INDEFINITE:
        j = (
            _along_ridge(model, point, null, probe.matrix)
            if null
            else _weakest(model, point, probe.matrix, is_nonsmooth)
        )
    if status == STALLED:
        j = _furthest_out(model, point, held)
    if (j < 0 and null == 0) or not abs(point[size]) < np.inf:
        return status
    noise = _noise_at(model, point, held, probe.point)
    if noise > _MOST_NOISE + 100.0 * rounding(model, point[size]):
        point[size] = np.inf
        return STALLED
    copy(point, probe.origin, size)
    if j < 0 or not evaluate(model, probe.origin, held):
        return status

    rising = level = endless = 0
    for sign in range(-1, 2, 2):
        outcome = _walk(model, probe, held, j, sign, noise, null == 0)
        if outcome == _FALLS:
            copy(probe.point, point, size + 1)
            return LOWER_FOUND
        rising += outcome == _RISES
        level += outcome == _STAYS_LEVEL
        endless += outcome == _STAYS_LEVEL and _is_open_ended(model, probe, j, sign)
    if rising and endless:
        return UNBOUNDED
    if rising == 2 and null > 0 and count_members(null, size) == 1 and _resolve_valley(model, probe, held, j):
        copy(probe.origin, point, point_size(size))
        return CONVERGED
    return FLAT if level == 2 and status != STALLED else status
