"""Look further than derivatives reach, by holding one parameter at other values and refitting the rest."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line
from ..core.objective import clip
from ..core.pointers import copy
from .loss import loss_at
from .marquardt import DRIFT, marquardt
from .state import (
    BEST_TRIAL,
    CALLS,
    EARLIER,
    ENTRY,
    LAST_VARIANCE,
    LOWER,
    MAGNITUDE,
    PREDICTORS,
    START,
    TOLERANCE,
    TRACED,
    TRIAL,
    UPPER,
    Curve,
    column,
    varying,
    vector,
)

_WALK_STEPS, _SCAN_STEPS = 40, 10  # The steps of one refit.
# A walk multiplies or divides its parameter by a stride. From a stationary point it is short, because a curve that has
# saturated soon loses its derivatives.
LONG_STRIDE, SHORT_STRIDE, _MOST_STRIDES = 3.0, 1.5, 40
_STEADY = 0.1  # Successive ratios of gains that agree to this share form a geometric series.
# The rest of that series is negligible below this share of the variance, which is 0.03 standard errors, or, for data
# without noise, below this relative change in the curve.
_NEGLIGIBLE_GAIN, _NEGLIGIBLE_CHANGE = 1e-3, 1e-7
_FIRST_OFFSET, _MOST_SWEEPS = 0.3, 50  # A scan begins at this share of its parameter.
_GAPS = 4.0  # A jump that is moved by this many mean spacings of x is likely to pass an observation.


@kernel
def _refit(curve: Curve, j: int, value: float, steps: float, limit: float) -> float:
    """The least loss from TRIAL with parameter j held at ``value``. NaN if that is out of bounds or of budget."""
    out_of_line()
    trial, lower, upper = vector(curve, TRIAL), vector(curve, LOWER), vector(curve, UPPER)
    low, high = lower[j], upper[j]
    if not (low <= value <= high and curve.work[CALLS] < limit):
        return np.nan
    trial[j] = lower[j] = upper[j] = value
    limit = min(limit, curve.work[CALLS] + steps * (1 if curve.options[TRACED] else 2 * curve.size))
    loss = marquardt(curve, trial, 1.0, varying(False), limit, varying(True), varying(False))[1]
    lower[j], upper[j] = low, high
    return loss


@kernel
def _extrapolate(curve: Curve, point: Pointer, j: int, factor: float, loss: float) -> None:
    """Fill TRIAL with a guess at the best fit once parameter j is multiplied by ``factor``.

    The others may go on from EARLIER as powers of it, or be settling as its reciprocal does, or stay where they are.
    """
    earlier, guess, lowest = vector(curve, EARLIER), vector(curve, BEST_TRIAL), np.inf
    power = abs(math.log(factor) / math.log(abs(point[j] / earlier[j])))
    copy(point, vector(curve, TRIAL), curve.size)
    for share in (1.0, min(factor, 1.0 / factor), 0.0):
        for i in range(curve.size):
            growth = factor if i == j else (point[i] / earlier[i]) ** (share * power)
            value = point[i] * growth if 0.0 < growth < np.inf else point[i]
            guess[i] = clip(value, vector(curve, LOWER)[i], vector(curve, UPPER)[i])
        found = loss_at(curve, guess)
        if found < lowest:
            lowest = found
            copy(guess, vector(curve, TRIAL), curve.size)
        if found <= loss + curve.work[TOLERANCE]:
            return


@kernel
def _walk(curve: Curve, point: Pointer, j: int, factor: float, loss: float, limit: float) -> tuple[bool, float]:
    """Multiply parameter j by ``factor`` while the loss does not rise. Returns whether it levels off, and the loss."""
    trial, work = vector(curve, TRIAL), curve.work
    last_gain, last_ratio, was_level = np.nan, np.nan, False
    for _ in range(_MOST_STRIDES):
        if work[CALLS] >= limit:
            break
        _extrapolate(curve, point, j, factor, loss)
        tolerance, found = work[TOLERANCE], _refit(curve, j, point[j] * factor, _WALK_STEPS, limit)
        gain = loss - found
        if not gain >= -tolerance:
            break
        copy(point, vector(curve, EARLIER), curve.size)
        copy(trial, point, curve.size)
        loss, ratio, is_level = found, gain / last_gain, gain <= tolerance
        negligible = _NEGLIGIBLE_GAIN * work[LAST_VARIANCE] + (_NEGLIGIBLE_CHANGE * work[MAGNITUDE]) ** 2
        is_steady = 0.0 < ratio < 1.0 and abs(ratio - last_ratio) <= _STEADY * ratio
        if (is_level and was_level) or (is_steady and gain * ratio / (1.0 - ratio) <= negligible):
            return True, loss
        last_gain, last_ratio, was_level = gain, ratio, is_level
    return False, loss


@kernel
def runs_away(curve: Curve, point: Pointer, j: int, stride: float, loss: float, limit: float) -> tuple[bool, float]:
    """Whether the best fit lies where parameter j is infinite or zero, going on as it has from EARLIER.

    The loss must level off in that direction and be higher in the other: along a ridge it is level in both. Toward
    zero it must also be higher beyond, or zero is an ordinary value. Returns the loss too, since ``point`` keeps any
    real progress.
    """
    out_of_line()
    size, entry, trial, start = curve.size, vector(curve, ENTRY), vector(curve, TRIAL), vector(curve, START)[j]
    grows, tolerance = drift(curve, point, j) > 0.0, curve.work[TOLERANCE]
    factor = stride if grows else 1.0 / stride
    copy(point, entry, size)
    is_unbounded, lowest = _walk(curve, point, j, factor, loss, limit)
    margin = 10.0 * curve.work[TOLERANCE]
    if is_unbounded:
        # Turn back, as far as the start, until the loss changes. If it falls, the walk stepped over a minimum.
        rise, back = np.nan, 1.0 / SHORT_STRIDE if grows else SHORT_STRIDE
        copy(point, trial, size)
        for _ in range(_MOST_STRIDES):
            rise = _refit(curve, j, trial[j] * back, _WALK_STEPS, limit) - lowest
            if not abs(rise) <= margin or (abs(trial[j]) < abs(start)) == grows:
                break
        if rise < -margin:
            lowest = loss  # Nothing that it found is kept, since it may have left the basin of the start.
        is_unbounded = rise > margin
    if is_unbounded and not grows:
        copy(point, trial, size)
        is_unbounded = _refit(curve, j, -point[j], _WALK_STEPS, limit) > lowest + margin
    if is_unbounded or lowest < loss - tolerance:
        return is_unbounded, lowest
    copy(entry, point, size)
    return False, loss


@inline
def drift(curve: Curve, point: Pointer, j: int) -> float:
    """The logarithm of a parameter's growth since EARLIER, or zero if that is slight. A change of sign is growth."""
    ratio = point[j] / vector(curve, EARLIER)[j] if point[j] else 1.0
    change = math.log(ratio) if 0.0 < ratio < np.inf else math.log(DRIFT)
    return change if abs(change) >= math.log(DRIFT) else 0.0


@inline
def _range_around(curve: Curve, value: float) -> float:
    """The range of a predictor that contains ``value``, or zero. Such a value may be a position."""
    for k in range(int(curve.options[PREDICTORS])):
        x, low, high = column(curve, curve.size + 1 + k), np.inf, -np.inf
        for i in range(curve.n):
            low = x[i] if x[i] < low else low
            high = x[i] if x[i] > high else high
        if low <= value <= high and low < high:
            return high - low
    return 0.0


@kernel
def _refit_beside(curve: Curve, point: Pointer, j: int, offset: float, limit: float) -> float:
    out_of_line()
    copy(point, vector(curve, TRIAL), curve.size)
    value = clip(point[j] + offset, vector(curve, LOWER)[j], vector(curve, UPPER)[j])
    return _refit(curve, j, value, _SCAN_STEPS, limit)


@kernel
def scan(curve: Curve, point: Pointer, j: int, needs_walls: bool, loss: float, limit: float) -> tuple[bool, float]:
    """Seek a lower loss along a parameter that derivatives leave open, such as the position of a jump.

    Offsets are halved down to the spacing of the observations, and the sweep is repeated from any better point. Returns
    whether the loss rises on both sides of the final ``point``, and that loss. Unless the caller ``needs_walls``, a
    loss that is level on one side, and no lower on the other, is taken for an exact trade-off.
    """
    out_of_line()
    size, best, margin = curve.size, vector(curve, BEST_TRIAL), 10.0 * curve.work[TOLERANCE]
    span, nearby = _range_around(curve, point[j]), _FIRST_OFFSET * (abs(point[j]) or 1.0)
    widest = 0.5 * span or nearby
    nearby = min(max(nearby, _GAPS * span / curve.n), widest)
    is_level, is_lower = False, False
    if not needs_walls:
        for sign in (-1.0, 1.0):
            found = _refit_beside(curve, point, j, sign * nearby, limit)
            is_level |= abs(found - loss) <= margin and vector(curve, TRIAL)[j] != point[j]
            is_lower |= found < loss - margin
    if is_level and not is_lower:
        return False, loss

    for _ in range(_MOST_SWEEPS):
        offset, lowest, rises_below, rises_above = widest, loss, False, False
        while offset * curve.n > widest and lowest == loss:
            is_level = True
            for sign in (-1.0, 1.0):
                found = _refit_beside(curve, point, j, sign * offset, limit)
                is_level &= not abs(found - loss) > margin
                rises_below |= sign < 0.0 and found > loss + margin
                rises_above |= sign > 0.0 and found > loss + margin
                if found < lowest - margin:
                    lowest = found
                    copy(vector(curve, TRIAL), best, size)
            offset = 0.0 if is_level else 0.5 * offset
        if lowest == loss:
            return rises_below and rises_above, loss
        copy(best, point, size)
        loss = lowest
    return False, loss
