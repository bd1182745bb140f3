"""Blocks of root searches. A bracket's ends and the starts have one entry, or one for each task."""

import numpy as np

from ..core.jit import Int, IntVector, Matrix, Pointer, ReadMatrix, ReadVector, Statuses, Vector, inline
from ..core.objective import Objective
from ..core.pointers import BOUND_SIZE, as_integers, call_bound, context_of, is_set, pointer, shift
from ..core.status import BAD_DATA
from . import real
from .broyden import broyden
from .muller import muller

# The options: two bound functions, whether there is a second, and the settings.
DERIVATIVE, HAS_DERIVATIVE, SETTINGS = BOUND_SIZE, 2 * BOUND_SIZE, 2 * BOUND_SIZE + 1
OPTIONS_SIZE = SETTINGS + real.SETTINGS


@inline
def _entry(column: ReadVector, task: int) -> float:
    return column[task if len(column) > 1 else 0]


@inline
def _begin(state: Pointer, settings: Pointer, low: float, high: float, x0: float, x1: float) -> None:
    real.begin(state, settings, low, high, x0, x1)
    if not (abs(low) + abs(high) < np.inf if abs(low) != np.inf else abs(x0) < np.inf):
        state[real.PHASE], state[real.STATUS] = real.DONE, BAD_DATA


@inline
def _store(state: Pointer, task: int, x: Vector, values: Vector, statuses: Statuses, calls: IntVector) -> None:
    statuses[task], calls[task] = state[real.STATUS], state[real.CALLS]
    bad = state[real.STATUS] == BAD_DATA
    x[task], values[task] = (np.nan, np.nan) if bad else (state[real.BEST], state[real.AT_BEST])


def real_block(
    options: Vector,
    low: ReadVector,
    high: ReadVector,
    x0: ReadVector,
    x1: ReadVector,
    x: Vector,
    values: Vector,
    statuses: Statuses,
    calls: IntVector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    function, settings = pointer(options), shift(pointer(options), SETTINGS)
    group = pointer(work)
    for start in range(first, last, real.LANES):
        count, active = min(real.LANES, last - start), True
        for task in range(start, start + count):
            state = shift(group, task - start)
            _begin(state, settings, _entry(low, task), _entry(high, task), _entry(x0, task), _entry(x1, task))
        while active:
            if is_set(pointer(stop)):
                return
            for lane in range(count):
                state = shift(group, lane)
                if state[real.PHASE] != real.DONE:
                    point = shift(state, real.NEXT)
                    state[real.AT_NEXT] = call_bound(function, point, start + lane, point)
                    if function[HAS_DERIVATIVE]:
                        state[real.SLOPE_AT_NEXT] = call_bound(shift(function, DERIVATIVE), point, start + lane, point)
            active = real.advance(group, count, settings)
        for lane in range(count):
            _store(shift(group, lane), start + lane, x, values, statuses, calls)


def real_turn(
    options: Vector,
    low: ReadVector,
    high: ReadVector,
    x0: ReadVector,
    x1: ReadVector,
    x: Vector,
    values: Vector,
    statuses: Statuses,
    calls: IntVector,
    groups: Matrix,
    tasks: IntVector,
    points: Vector,
    first: Int,
    last: Int,
    found: ReadVector,
    slopes: ReadVector,
) -> int:
    """Tell the unfinished searches their values or, with none ``found``, begin them. Returns how many go on.

    Those are listed in ``tasks``, with their next ``points``.
    """
    settings, told, kept = shift(pointer(options), SETTINGS), 0, 0
    for start in range(first, last, real.LANES):
        group = shift(pointer(groups), (start - first) // real.LANES * real.GROUP_SIZE)
        count, before = min(real.LANES, last - start), told
        for task in range(start, start + count):
            state = shift(group, task - start)
            if not len(found):
                _begin(state, settings, _entry(low, task), _entry(high, task), _entry(x0, task), _entry(x1, task))
            elif state[real.PHASE] != real.DONE:
                state[real.AT_NEXT], state[real.SLOPE_AT_NEXT] = found[told], slopes[told]
                told += 1
        if told > before:
            real.advance(group, count, settings)
        for lane in range(count if told > before or not len(found) else 0):
            state = shift(group, lane)
            if state[real.PHASE] == real.DONE:
                _store(state, start + lane, x, values, statuses, calls)
            else:
                tasks[kept], points[kept] = start + lane, state[real.NEXT]
                kept += 1
    return kept


@inline
def _objective(options: Vector, task: int, size: int, work: Vector, stop: IntVector) -> Objective:
    """Its budget and argument take the start of ``work``. It has no bounds."""
    function, budget, argument = pointer(options), as_integers(pointer(work)), shift(pointer(work), 1)
    budget[0] = options[SETTINGS + real.BUDGET]
    return Objective(function, context_of(function), task, size, argument, argument, pointer(stop), budget, argument)


def complex_block(
    options: Vector,
    second: ReadMatrix,
    x: Matrix,
    values: Matrix,
    statuses: Statuses,
    calls: IntVector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    for task in range(first, last):
        if is_set(pointer(stop)):
            return
        objective, other = _objective(options, task, 2, work, stop), complex(second[task, 0], second[task, 1])
        point, out = shift(pointer(x), 2 * task), shift(pointer(values), 2 * task)
        usable = abs(point[0]) + abs(point[1]) + abs(other) < np.inf
        xtol, check = options[SETTINGS + real.XTOL], shift(objective.argument, 2)
        statuses[task] = muller(objective, point, other, xtol, out, check) if usable else BAD_DATA
        calls[task] = options[SETTINGS + real.BUDGET] - objective.budget[0]


def system_block(
    options: Vector,
    x: Matrix,
    values: Matrix,
    statuses: Statuses,
    calls: IntVector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    size, derivative, given = x.shape[1], shift(pointer(options), DERIVATIVE), options[HAS_DERIVATIVE] != 0.0
    for task in range(first, last):
        if is_set(pointer(stop)):
            return
        objective, usable = _objective(options, task, size, work, stop), True
        point, out = shift(pointer(x), size * task), shift(pointer(values), size * task)
        for j in range(size):
            usable &= abs(point[j]) < np.inf
        scratch = shift(objective.argument, size)
        statuses[task] = broyden(objective, derivative, given, point, out, scratch) if usable else BAD_DATA
        calls[task] = options[SETTINGS + real.BUDGET] - objective.budget[0]
