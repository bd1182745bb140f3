"""The one line search. It uses values alone, since a gradient by differences costs one for each coordinate."""

import math

import numpy as np

from ...core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ...core.objective import Objective, clip, evaluate, place
from ..runs import EVALUATIONS
from .state import DIRECTION, JUST_EVALUATED, STEP, TRIAL, relative_length, vector

_REFINEMENTS = 2


@inline
def vertex(low: float, at_low: float, middle: float, at_middle: float, high: float, at_high: float) -> float:
    """Of the parabola through three points."""
    left, right = (middle - low) * (at_high - at_middle), (high - middle) * (at_low - at_middle)
    return middle + 0.5 * ((high - middle) * right - (middle - low) * left) / (left + right)


@kernel
def line_search(
    objective: Objective, work: Pointer, x: Pointer, value: float, slope: float, t: float, exactness: float
) -> tuple[float, float]:
    """Move ``x`` along DIRECTION, and note the move in STEP. Returns its length, or zero, and the value.

    ``t`` is tried first. A lower point is accepted once a parabola puts the minimum within the share
    ``exactness`` of it, which is the strong Wolfe condition with an interpolated slope.
    """
    out_of_line()
    size = objective.size
    direction, trial, step = vector(work, size, DIRECTION), vector(work, size, TRIAL), vector(work, size, STEP)
    length = relative_length(work, size, direction)
    low, best, high = 0.0, 0.0, np.inf
    at_low, at_best, at_high = value, value, np.inf
    growth, refinements, tried = 4.0, 0, np.nan
    while objective.budget[EVALUATIONS] > 0 and 0.0 < t * length < 1e150:
        place(objective, x, direction, t, trial)
        found, tried = evaluate(objective, trial), t
        if found < at_best:
            if t > best:
                low, at_low = best, at_best
            else:
                high, at_high = best, at_best
            best, at_best = t, found
        elif t > best:
            high, at_high = t, found
        else:
            low, at_low = t, found

        if best == 0.0:
            guess = 0.5 * slope * t * t / (slope * t - (found - value))
            # A steep far side says little about the near one.
            t = clip(max(guess, math.sqrt(0.1 * guess * t)), 0.01 * t, 0.5 * t) if found < np.inf else 0.2 * t
            if not (-slope * t > 0.5 * EPSILON * abs(value) and t * length > 1e-13):
                break
            continue
        if at_best == -np.inf or at_high == at_best or refinements > _REFINEMENTS:
            break
        if at_high < np.inf and (low > 0.0 or high < 3.0 * best):
            guess = vertex(low, at_low, best, at_best, high, at_high)
        else:
            bend = at_best - value - slope * best
            guess = -0.5 * slope * best * best / bend if bend > 0.0 else np.inf
            if low > 0.0 and guess < best:  # Still falling, only not like a parabola.
                break
        if not abs(guess - best) > exactness * guess and guess < np.inf:
            break
        if not value - at_best > 100.0 * EPSILON * abs(value) and guess < np.inf:
            break
        t = clip(guess, low + 0.1 * (best - low), min(growth * best, best + 0.5 * (high - best)))
        refinements += 1 if high < np.inf or t < best else 0
        growth *= 2.0

    work[JUST_EVALUATED] = best == tried
    if best > 0.0:
        if best != tried:
            place(objective, x, direction, best, trial)
        for j in range(size):
            step[j], x[j] = trial[j] - x[j], trial[j]
    return best, at_best
