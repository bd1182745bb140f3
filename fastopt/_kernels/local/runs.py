"""A block of local searches: the loop that every method shares, and the options that it passes on."""

from typing import Any, NamedTuple

from ..core.jit import Int, IntMatrix, IntPointer, IntVector, Matrix, Pointer, ReadMatrix, Statuses, Vector, inline
from ..core.objective import Objective
from ..core.pointers import BOUND_SIZE, as_integers, context_of, is_set, pointer, shift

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


class Batch(NamedTuple):
    """``tasks`` has each row's number in its batch, if ``numbered``. The bounds have one row, or one for each task."""

    options: Pointer
    lower: Pointer
    upper: Pointer
    shares_bounds: bool
    tasks: IntPointer
    numbered: bool
    counts: IntPointer
    max_evals: int
    stop: IntPointer


@inline
def as_batch(options: Any, lower: Any, upper: Any, tasks: Any, counts: Any, max_evals: int, stop: Any) -> Batch:
    shared, numbered = len(lower) == 1, len(tasks) > 0
    low, high, numbers = pointer(lower), pointer(upper), pointer(tasks)
    return Batch(pointer(options), low, high, shared, numbers, numbered, pointer(counts), max_evals, pointer(stop))


@inline
def objective_of(batch: Batch, run: int, size: int, work: Pointer) -> Objective:
    task = batch.tasks[run] if batch.numbered else run
    box, context = 0 if batch.shares_bounds else task * size, context_of(batch.options)
    low, high = shift(batch.lower, box), shift(batch.upper, box)
    return Objective(batch.options, context, task, size, low, high, batch.stop, as_integers(work), shift(work, COUNTS))


@inline
def open_budget(batch: Batch, run: int, objective: Objective) -> None:
    _turn(shift(batch.counts, run * COUNTS), objective.budget, batch.max_evals)


@inline
def close_budget(batch: Batch, run: int, objective: Objective) -> None:
    _turn(objective.budget, shift(batch.counts, run * COUNTS), batch.max_evals)


@inline
def _turn(source: IntPointer, target: IntPointer, max_evals: int) -> None:
    """From evaluations made to those left, or back."""
    target[EVALUATIONS] = max_evals - source[EVALUATIONS]
    target[ITERATIONS], target[GRADIENTS] = source[ITERATIONS], source[GRADIENTS]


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
    """Search from rows ``first`` to ``last`` of ``x``, in place, with what ``counts`` leaves of the budget."""
    size, batch = x.shape[1], as_batch(options, lower, upper, tasks, counts, max_evals, stop)
    for run in range(first, last):
        if is_set(pointer(stop)):
            return
        objective = objective_of(batch, run, size, pointer(work))
        open_budget(batch, run, objective)
        point, radii = shift(pointer(x), run * size), shift(pointer(resolution), run * (size + 1))
        statuses[run], values[run] = _search(objective, point, batch.options, radii, shift(objective.argument, size))
        close_budget(batch, run, objective)
