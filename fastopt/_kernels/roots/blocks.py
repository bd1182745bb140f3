"""Blocks of root searches. A bracket's ends and the starts have one entry, or one for each task."""

import numpy as np

from ..jit import Int, IntVector, Matrix, Pointer, ReadMatrix, ReadVector, Statuses, Vector, inline
from ..objective import Objective
from ..pointers import BOUND_SIZE, as_integers, call_bound, context_of, is_set, pointer, shift
from ..status import BAD_DATA
from . import real
from .broyden import broyden
from .muller import muller

# The options: two bound functions, whether there is a second, and the settings.
DERIVATIVE, HAS_DERIVATIVE, SETTINGS = BOUND_SIZE, 2 * BOUND_SIZE, 2 * BOUND_SIZE + 1
OPTIONS_SIZE = SETTINGS + real.SETTINGS
ABREAST = 8  # Searches that take turns, so that each fills the others' waits for a result.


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
    x[task], values[task] = (np.nan, np.nan) if bad else (state[real.BEST], state[real.BEST + 1])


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
    for start in range(first, last, ABREAST):
        count, active = min(ABREAST, last - start), True
        found, slopes, states = pointer(work), shift(pointer(work), ABREAST), shift(pointer(work), 2 * ABREAST)
        for i in range(count):
            task = start + i
            state = shift(states, i * real.STATE_SIZE)
            _begin(state, settings, _entry(low, task), _entry(high, task), _entry(x0, task), _entry(x1, task))
        while active:
            if is_set(pointer(stop)):
                return
            active = False
            for i in range(count):
                point = shift(states, i * real.STATE_SIZE + real.NEXT)
                if point[real.PHASE - real.NEXT] != real.DONE:
                    found[i] = call_bound(function, point, start + i, point)
                    if function[HAS_DERIVATIVE]:
                        slopes[i] = call_bound(shift(function, DERIVATIVE), point, start + i, point)
            for i in range(count):
                state = shift(states, i * real.STATE_SIZE)
                if state[real.PHASE] != real.DONE:
                    real.advance(state, settings, found[i], slopes[i])
                    active = True
        for i in range(count):
            _store(shift(states, i * real.STATE_SIZE), start + i, x, values, statuses, calls)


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
    states: Matrix,
    tasks: IntVector,
    points: Vector,
    first: Int,
    found: ReadVector,
    slopes: ReadVector,
) -> int:
    """Tell each of ``tasks`` its value or, with none ``found``, begin it. Returns how many go on.

    Those move to the front of ``tasks``, with their next ``points``.
    """
    settings, kept = shift(pointer(options), SETTINGS), 0
    for i in range(len(tasks)):
        task = tasks[i]
        state = shift(pointer(states), (task - first) * real.STATE_SIZE)
        if len(found):
            real.advance(state, settings, found[i], slopes[i])
        else:
            _begin(state, settings, _entry(low, task), _entry(high, task), _entry(x0, task), _entry(x1, task))
        if state[real.PHASE] == real.DONE:
            _store(state, task, x, values, statuses, calls)
        else:
            tasks[kept], points[kept] = task, state[real.NEXT]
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
        statuses[task] = muller(objective, point, other, options[SETTINGS + real.XTOL], out) if usable else BAD_DATA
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
