"""A block of local searches: the loop that every method shares, and the options that it passes on."""

from typing import Any

from .jit import Int, IntMatrix, IntVector, Matrix, Pointer, ReadMatrix, Statuses, Vector, inline
from .objective import Objective
from .pointers import BOUND_SIZE, as_integers, context_of, is_set, pointer, shift

# The options: three bound functions, these numbers, then each coordinate's tolerance and block.
FUN, JAC, HESS = (BOUND_SIZE * i for i in range(3))
METHOD, GRADIENT, HAS_HESSIAN, JACOBI, FTOL, TABLES = range(3 * BOUND_SIZE, 3 * BOUND_SIZE + 6)

BFGS, LIMITED_BFGS, CONJUGATE, NEWTON, COORDINATE = range(5)
BY_DIFFERENCES, SEPARATE, WITH_VALUE = range(3)  # Where the gradient comes from.
EVALUATIONS, ITERATIONS, GRADIENTS, COUNTS = range(4)  # The workspace starts with these, as ``Objective.budget``.

_search: Any = None  # Each copy of search_block gets its own.


@inline
def per_coordinate(options: Pointer, size: int, table: int) -> Pointer:
    return shift(options, TABLES + table * size)


def search_block(
    options: Vector,
    lower: ReadMatrix,
    upper: ReadMatrix,
    max_evals: Int,
    tasks: IntVector,
    x: Matrix,
    values: Vector,
    statuses: Statuses,
    counts: IntMatrix,
    resolution: Matrix,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """Search from rows ``first`` to ``last`` of ``x``, in place, with what ``counts`` leaves of the budget.

    ``tasks``, unless empty, has each row's number in its batch. The bounds have one row, or one for each task.
    """
    size, function = x.shape[1], pointer(options)
    budget, argument = as_integers(pointer(work)), shift(pointer(work), COUNTS)
    for run in range(first, last):
        if is_set(pointer(stop)):
            return
        task = tasks[run] if len(tasks) else run
        box = task * size if len(lower) > 1 else 0
        low, high = shift(pointer(lower), box), shift(pointer(upper), box)
        objective = Objective(function, context_of(function), task, size, low, high, pointer(stop), budget, argument)
        budget[EVALUATIONS] = max_evals - counts[run, EVALUATIONS]
        budget[ITERATIONS], budget[GRADIENTS] = counts[run, ITERATIONS], counts[run, GRADIENTS]
        point, radii = shift(pointer(x), run * size), shift(pointer(resolution), run * (size + 1))
        statuses[run], values[run] = _search(objective, point, function, radii, shift(argument, size))
        counts[run, EVALUATIONS] = max_evals - budget[EVALUATIONS]
        counts[run, ITERATIONS], counts[run, GRADIENTS] = budget[ITERATIONS], budget[GRADIENTS]
