"""Blocks of global runs and of hill-valley tests, and functions that stand between a solver and its objective."""

import numpy as np

from ..core.jit import Int, IntMatrix, IntVector, Matrix, Pointer, ReadMatrix, ReadVector, Vector, Word, inline
from ..core.objective import Objective, evaluate
from ..core.philox import STREAM_SIZE, open_stream
from ..core.pointers import BOUND_SIZE, as_integers, call_bound, context_of, copy, is_set, pointer, shift
from .chain import anneal
from .populations import evolve
from .state import ANNEAL, METHOD, Run

HEADER = 1 + STREAM_SIZE  # Of a workspace, which goes on with the argument.

# Shares of the way from the worse point to the better. Near the worse, even a shallow minimum shows its rim.
SHARES = (0.4721, 0.0213, 0.1931, 0.7817)


@inline
def _objective(options: Vector, lower: ReadVector, upper: ReadVector, work: Vector, stop: IntVector) -> Objective:
    function, budget, argument = pointer(options), as_integers(pointer(work)), shift(pointer(work), HEADER)
    size = len(lower)
    return Objective(
        function, context_of(function), 0, size, pointer(lower), pointer(upper), pointer(stop), budget, argument
    )


def explore_block(
    options: Vector,
    lower: ReadVector,
    upper: ReadVector,
    budget: Int,
    key0: Word,
    key1: Word,
    offset: Int,
    bests: Matrix,
    traces: Matrix,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    objective, stream = _objective(options, lower, upper, work, stop), shift(pointer(work), 1)
    for task in range(first, last):
        if is_set(objective.stop):
            return
        objective.budget[0] = budget
        open_stream(stream, key0, key1, offset + task)
        run = Run(objective, pointer(options), stream, pointer(bests[task]), pointer(traces[task]), budget)
        if options[METHOD] == ANNEAL:
            anneal(run, shift(objective.argument, objective.size))
        else:
            evolve(run, shift(objective.argument, objective.size))


def values_block(
    options: Vector,
    lower: ReadVector,
    upper: ReadVector,
    points: ReadMatrix,
    values: Vector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    objective = _objective(options, lower, upper, work, stop)
    objective.budget[0] = last - first
    for row in range(first, last):
        values[row] = evaluate(objective, pointer(points[row]))


def valley_block(
    options: Vector,
    lower: ReadVector,
    upper: ReadVector,
    points: ReadMatrix,
    values: ReadVector,
    slacks: ReadVector,
    pairs: IntMatrix,
    tests: IntMatrix,
    confirms: Int,
    parents: IntVector,
    counts: IntVector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """The hill-valley test (Maree and others, 2018): two points share a basin if nothing between them is higher.

    A row of ``pairs`` is a point, then better ones to try, each with its number of ``tests``, or -1. The first to
    pass becomes its parent. With ``confirms``, the function must also still have its old value at the point.
    """
    objective = _objective(options, lower, upper, work, stop)
    trial = shift(objective.argument, objective.size)
    for row in range(first, last):
        own, objective.budget[0] = pairs[row, 0], 1 << 20
        for k in range(1, pairs.shape[1]):
            other = pairs[row, k]
            if other < 0 or is_set(objective.stop):
                break
            level = True
            for test in range(tests[row, k - 1]):
                for j in range(objective.size):
                    trial[j] = points[own, j] + SHARES[test] * (points[other, j] - points[own, j])
                level = evaluate(objective, trial) <= values[own] + slacks[own]
                if not level:
                    break
            if level and (not confirms or abs(evaluate(objective, pointer(points[own])) - values[own]) <= slacks[own]):
                parents[row] = other
                break
        counts[row] = (1 << 20) - objective.budget[0]


# The context of the two functions below is a bound function, a count, and for the first a value and two points.
COUNT, LOWEST, LOWEST_POINT = range(BOUND_SIZE, BOUND_SIZE + 3)


def recording(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    """Remember the lowest point. Ties go to the smaller coordinates, so that the order of the calls cannot matter."""
    size = int(context[COUNT])
    kept, given = shift(context, LOWEST_POINT), shift(context, LOWEST_POINT + size)
    copy(x, given, size)
    value = call_bound(context, x, n, out)
    if value <= context[LOWEST] and value < np.inf:
        j = 0
        while j < size - 1 and given[j] == kept[j]:
            j += 1
        if value < context[LOWEST] or given[j] < kept[j]:
            context[LOWEST] = value
            copy(given, kept, size)
    return value


def with_count(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    """Call a pass over a sample, which takes its length where a search gives the task's number."""
    return call_bound(context, x, int(context[COUNT]), out)
