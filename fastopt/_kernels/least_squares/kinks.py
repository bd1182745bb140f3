"""Finish a descent at a kink of the loss, as where the knot of a hinge lies on an observation.

No gradient vanishes there. The point is a minimum if zero is a weighted mean of the gradients around it, and otherwise
the shortest such mean leads downhill along the kink: this is gradient sampling (Burke, Lewis and Overton, 2005).
Gradients are whitened by the Gauss-Newton matrix, so that the squared length of one is the gain that it promises.
"""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import clip, irregular
from ..core.pointers import copy, shift
from ..simd.vectors import add_multiple, dot
from .linearise import linearise
from .loss import loss_at
from .state import (
    BUNDLE,
    BUNDLE_SIZE,
    BUNDLE_WEIGHTS,
    CALLS,
    CENTRAL,
    DAMPED,
    ENTRY,
    FACTORS,
    LAST_VARIANCE,
    LOWER,
    NEWTON,
    SLOPE,
    TRACED,
    TRIAL,
    UPPER,
    Curve,
    matrix,
    varying,
    vector,
)

# How far away gradients are sampled, in standard errors. Differences need room for their own steps.
_EXACT_RADIUS, _APPROXIMATE_RADIUS = 1e-6, 2e-4
_SHORT = 5.0  # A mean gradient of this many radii counts as zero, since the samples vary by about one.
_MOST_SAMPLES, _MOST_FAILURES = 300, 24
_SUFFICIENT = 0.1  # The share of its promised gain that a step must achieve.
_MOST_TRANSFERS = 500


@kernel
def _step_from(curve: Curve, point: Pointer, whitened: Pointer, length: float) -> None:
    """Fill TRIAL with the point at ``length`` times a whitened step."""
    short_loops()
    size, factors, trial = curve.size, matrix(curve, DAMPED), vector(curve, TRIAL)
    for i in range(size - 1, -1, -1):
        trial[i] = length * whitened[i] * math.sqrt(factors[i * size + i])
        for j in range(i + 1, size):
            trial[i] -= factors[j * size + i] * trial[j]
    for i in range(size):
        trial[i] = clip(point[i] + trial[i], vector(curve, LOWER)[i], vector(curve, UPPER)[i])


@inline
def _whiten_slope(curve: Curve, out: Pointer) -> None:
    size, factors = curve.size, matrix(curve, DAMPED)
    for i in range(size):
        out[i] = vector(curve, SLOPE)[i] - dot(shift(factors, i * size), out, i)
    for i in range(size):
        out[i] *= math.sqrt(factors[i * size + i])


@kernel
def _shortest_mean(curve: Curve, count: int, mean: Pointer) -> float:
    """Fill ``mean`` and return its length, by moving weight from the worst gradient to the best."""
    short_loops()
    size, weights = curve.size, shift(curve.work, BUNDLE_WEIGHTS)
    for i in range(size):
        mean[i] = 0.0
    for k in range(count):
        add_multiple(mean, weights[k], vector(curve, BUNDLE + k), size)
    for _ in range(_MOST_TRANSFERS):
        best, worst, least, most = 0, 0, np.inf, -np.inf
        for k in range(count):
            along = dot(vector(curve, BUNDLE + k), mean, size)
            if along < least:
                best, least = k, along
            if along > most and weights[k]:
                worst, most = k, along
        if not most - least > 1e-3 * dot(mean, mean, size):
            break
        gaining, losing, distance = vector(curve, BUNDLE + best), vector(curve, BUNDLE + worst), 0.0
        for i in range(size):
            distance += (gaining[i] - losing[i]) ** 2
        moved = min((most - least) / distance, weights[worst])
        weights[best] += moved
        weights[worst] -= moved
        add_multiple(mean, moved, gaining, size)
        add_multiple(mean, -moved, losing, size)
    return math.sqrt(dot(mean, mean, size))


@inline
def _make_room(curve: Curve, count: int, mean: Pointer) -> int:
    """Returns the new count. A full bundle is replaced by its mean."""
    if count < BUNDLE_SIZE:
        return count
    copy(mean, vector(curve, BUNDLE), curve.size)
    curve.work[BUNDLE_WEIGHTS] = 1.0
    return 1


@kernel
def follow_kink(curve: Curve, point: Pointer, loss: float, limit: float) -> tuple[bool, float]:
    """After ``linearise`` near ``point``, move it to a minimum. Returns whether one was confirmed, and the loss."""
    out_of_line()
    size, work, trial, mean = curve.size, curve.work, vector(curve, TRIAL), vector(curve, NEWTON)
    direction = vector(curve, ENTRY)
    radius = math.sqrt(work[LAST_VARIANCE]) * (_EXACT_RADIUS if curve.options[TRACED] else _APPROXIMATE_RADIUS)
    copy(matrix(curve, FACTORS), matrix(curve, DAMPED), size * size)
    count, failures, length = 0, 0, np.inf
    for sample in range(_MOST_SAMPLES):
        # A sample lies where the last step failed, and a little to the side, so as not to be on the kink itself.
        for i in range(size):
            direction[i] = (mean[i] / length if count else 0.0) + irregular(i + sample * size) / math.sqrt(size)
        _step_from(curve, point, direction, radius)
        work[CENTRAL] = False
        if failures > _MOST_FAILURES or work[CALLS] >= limit or loss_at(curve, trial) == np.inf:
            break
        if linearise(curve, trial, varying(False)) < 0:
            break
        count = _make_room(curve, count, mean)
        _whiten_slope(curve, vector(curve, BUNDLE + count))
        work[BUNDLE_WEIGHTS + count] = count == 0
        count += 1
        length = _shortest_mean(curve, count, mean)
        if length <= _SHORT * radius:
            return True, loss

        # Bisect, on a logarithmic scale, for a long step that gains enough. If the shortest fails, sample again.
        good, bad, share, lowest = 0.0, 2.0, radius / length, loss
        while good < 0.5 * bad:
            _step_from(curve, point, mean, share)
            found = loss_at(curve, trial)
            if found < min(lowest, loss - _SUFFICIENT * share * length**2):
                good, lowest = share, found
            elif not good:
                break
            else:
                bad = share
            share = 1.0 if bad > 1.0 else math.sqrt(good * bad)
        failures += 1
        if good:
            _step_from(curve, point, mean, good)
            copy(trial, point, size)
            count, failures, loss = 0, 0, lowest
    return False, loss
