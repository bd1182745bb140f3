"""Block-coordinate search. A block of one coordinate takes Brent's method, and a larger one L-BFGS."""

import math

import numpy as np

from ...core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops
from ...core.objective import Objective, clip, evaluate
from ...core.pointers import copy
from ...core.status import CONVERGED, MAX_EVALS, UNBOUNDED
from ..runs import EVALUATIONS, ITERATIONS, JACOBI
from .descent import descend_within, has_run_away, is_back, is_small
from .line_search import line_search, vertex
from .state import (
    BLOCK,
    DIRECTION,
    JUST_EVALUATED,
    LOWER,
    RESIDUAL,
    ROUNDING,
    SCALE,
    STRIDE,
    SWEPT,
    UPPER,
    rescale,
    vector,
)

_GOLDEN = 0.3819660112501051
_TURNS_IN_A_BLOCK = 50


@kernel
def _value_at(objective: Objective, x: Pointer, j: int, position: float) -> float:
    out_of_line()
    x[j] = position
    return evaluate(objective, x)


@kernel
def _brent(objective: Objective, x: Pointer, value: float, j: int, stride: float, tolerance: float) -> float:
    """Minimise along axis j: stride downhill to a bracket, then Brent's (1973, chapter 5) parabolas and sections."""
    out_of_line()
    low, high = objective.lower[j], objective.upper[j]
    best = second = third = x[j]
    at_second = at_third = np.inf
    stride = stride if best < high else -stride
    for turn in range(200):
        trial = clip(best + stride, objective.lower[j], objective.upper[j])
        found = _value_at(objective, x, j, trial) if trial != best else np.inf
        if found < value:
            low, high = (best, high) if stride > 0.0 else (low, best)
            second, at_second, best, value = best, value, trial, found
            stride *= 2.0 + 0.25 * turn
            if value == -np.inf or abs(best) > 1e150:
                low = high = best
                break
            continue
        low, high = (low, trial) if stride > 0.0 else (trial, high)
        if turn > 0:
            third, at_third = trial, found
            break
        second, at_second, stride = trial, found, -stride

    move = earlier = high - low
    while objective.budget[EVALUATIONS] > 0 and earlier < np.inf:
        least = tolerance + 4.0 * EPSILON * abs(best)
        if max(best - low, high - best) <= 2.0 * least or at_second == value == at_third:
            break
        trial = vertex(second, at_second, best, value, third, at_third)
        wider = high - best if high - best > best - low else low - best
        if best in (objective.lower[j], objective.upper[j]):
            move = math.copysign(least, wider)  # One step inward settles whether the bound is the minimum.
        elif low < trial < high and abs(trial - best) < 0.5 * abs(earlier):
            earlier, move = move, trial - best
            if min(trial - low, high - trial) < 2.0 * least:
                move = math.copysign(least, wider)
        else:
            earlier, move = wider, _GOLDEN * wider
        trial = best + math.copysign(max(abs(move), least), move)
        found = _value_at(objective, x, j, trial)
        if found < value:
            low, high = (best, high) if trial > best else (low, best)
            third, at_third, second, at_second, best, value = second, at_second, best, value, trial, found
        else:
            low, high = (low, trial) if trial > best else (trial, high)
            if found <= at_second:
                third, at_third, second, at_second = second, at_second, trial, found
            elif found <= at_third:
                third, at_third = trial, found
    x[j] = best
    return value


@kernel
def _minimise_block(objective: Objective, work: Pointer, x: Pointer, value: float, block: int, share: float) -> float:
    short_loops()
    size, members, j = objective.size, 0, 0
    lower, upper, stride = vector(work, size, LOWER), vector(work, size, UPPER), vector(work, size, STRIDE)
    for i in range(size):
        inside = vector(work, size, BLOCK)[i] == block and objective.lower[i] < objective.upper[i]
        lower[i], upper[i] = (objective.lower[i], objective.upper[i]) if inside else (x[i], x[i])
        members, j = (members + 1, i) if inside else (members, j)
    if members == 1:
        start, tolerance = x[j], 0.01 * share * vector(work, size, SCALE)[j]
        value = _brent(objective, x, value, j, max(stride[j], 10.0 * tolerance, 1e3 * EPSILON * abs(start)), tolerance)
        stride[j] = max(abs(x[j] - start), 0.1 * stride[j])
    elif members:
        value = descend_within(objective, work, x, value, 0.01 * share, _TURNS_IN_A_BLOCK)
    return value


@kernel
def sweep(
    objective: Objective, work: Pointer, x: Pointer, value: float, share: float, enough: float
) -> tuple[int, float]:
    """As ``descend``. Jacobi updates start from one point, and a line search keeps their sum from overshooting."""
    out_of_line()
    short_loops()
    size, blocks = objective.size, 0
    start, move = vector(work, size, SWEPT), vector(work, size, RESIDUAL)
    for j in range(size):
        blocks = max(blocks, int(vector(work, size, BLOCK)[j]) + 1)
    while objective.budget[EVALUATIONS] > 0:
        copy(x, start, size)
        before, promised = value, 0.0
        for block in range(blocks):
            reached = _minimise_block(objective, work, x, value, block, share)
            for j in range(size):
                move[j] = x[j] - start[j] if vector(work, size, BLOCK)[j] == block else move[j]
            if work[JACOBI] and reached > -np.inf:
                promised += value - reached
                copy(start, x, size)
            else:
                value = reached
        if promised > 0.0:
            copy(move, vector(work, size, DIRECTION), size)
            value = line_search(objective, work, x, value, -2.0 * promised, 1.0, 0.4)[1]
        objective.budget[ITERATIONS] += 1
        rescale(objective, work, x)
        if has_run_away(work, size, value):
            return UNBOUNDED, value
        gain = before - value
        if size == 1 or (value <= enough and is_back(work, size, x)):
            break
        if gain <= ROUNDING * abs(value) or is_small(work, size, move, gain, share):
            break
    work[JUST_EVALUATED] = False
    return (CONVERGED if objective.budget[EVALUATIONS] > 0 else MAX_EVALS), value
