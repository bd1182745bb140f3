"""One maximum-likelihood fit, and blocks of them. A bootstrap replicate runs the same code as a single fit."""

import math

import numpy as np

from . import newton as newton_method
from . import shape_scan
from .extreme_starts import CENTRE, SPREAD, SUMMARY_SIZE
from .jit import Bool, Float, Int, IntVector, Matrix, Pointer, ReadVector, Statuses, Vector, Word, inline, kernel
from .newton import NONE_HELD, Likelihood, evaluate, hessian_of, newton, point_size
from .philox import fill_uniform
from .pointers import HANDLE_SIZE, as_integers, call, copy, is_set, pointer, shift
from .shape_scan import keep_if_better, scan
from .simplex import Objective, best_vertex, build, descend, mirror, place_simplex, simplex_size
from .status import BAD_DATA, BOUNDARY, CONVERGED, STALLED, UNBOUNDED

# The rows of a family's table of functions.
DERIVATIVES, VALUE, PREPARE, START, WIDEN, EDGE = range(6)

# A first answer stands without a scan only for a sample and a descent as ordinary as this.
_ORDINARY_SIZE = 30
_ORDINARY_SHAPES = -0.7, 1.5
_ORDINARY_SAFEGUARDS = 3

# Data from outside the family, such as a mixture, can have two maxima and still descend in the ordinary way.
# It is spared the scan only if it is so long that agreement with the L-moment shape shows a good fit.
_LONG_SAMPLE = 2000
_AGREEMENT = 0.03

_SIMPLEX_EVALUATIONS = 3000


@inline
def workspace_size(size: int) -> int:
    """A fit leaves its best point first in the workspace."""
    searches = shape_scan.workspace_size(size) + simplex_size(size) + 4 * size + 2
    return 2 * point_size(size) + SUMMARY_SIZE + 2 + newton_method.workspace_size(size) + size + searches


@kernel
def _simplex_search(model: Likelihood, point: Pointer, work: Pointer) -> None:
    """Move the parameters by Nelder-Mead, with steps of about one standard error."""
    size = model.size
    steps, unknown, argument = shift(work, 2), shift(work, 2 + size), shift(work, 2 + 2 * size)
    budget = as_integers(work)
    budget[0], budget[1] = _SIMPLEX_EVALUATIONS, 0
    objective = Objective(
        model.value, model.sample, model.n, size, model.lower, model.upper, model.stop, budget, argument
    )
    if not evaluate(model, point):
        return
    for j in range(size):
        steps[j], unknown[j] = min(1.0, 1.0 / math.sqrt(abs(hessian_of(point, size)[j * size + j]))), np.nan
    simplex = place_simplex(shift(argument, size), size, size)
    build(objective, simplex, point, point[size], steps, unknown)
    for j in range(size):
        steps[j] *= 1e-5
    descend(objective, simplex, size, size, steps, 1e-9)
    for j in range(size):
        point[j] = mirror(best_vertex(simplex, size)[j], model.lower[j], model.upper[j])


@kernel
def _fit(
    model: Likelihood,
    functions: Pointer,
    by_simplex: bool,
    simulated: bool,
    best: Pointer,
    summary: Pointer,
    work: Pointer,
) -> int:
    """Standardise the sample and find its best regular optimum, or failing that the edge."""
    size = model.size
    other, start, work = work, shift(work, point_size(size)), shift(work, point_size(size) + size)
    if not call(shift(functions, START * HANDLE_SIZE), start, model.n, model.sample, summary):
        return BAD_DATA
    call(shift(functions, PREPARE * HANDLE_SIZE), start, model.n, model.sample, summary)

    copy(start, best, size)
    if by_simplex:
        _simplex_search(model, best, work)
    model.tally[1] = 0
    if newton(model, best, NONE_HELD, 0.0) != CONVERGED:
        best[size] = np.inf
    elif (
        model.n >= _ORDINARY_SIZE
        and _ORDINARY_SHAPES[0] < best[size - 1] < _ORDINARY_SHAPES[1]
        and model.tally[1] <= _ORDINARY_SAFEGUARDS
        and (simulated or (model.n > _LONG_SAMPLE and abs(best[size - 1] - start[size - 1]) < _AGREEMENT))
    ):
        return CONVERGED

    reached_bound, improving, lowest = scan(model, shift(functions, WIDEN * HANDLE_SIZE), summary, start, best, work)
    if best[size] < np.inf:
        return CONVERGED
    at_edge = call(shift(functions, EDGE * HANDLE_SIZE), other, model.n, model.sample, summary)
    if reached_bound and at_edge <= lowest:
        copy(other, best, size)
        best[size] = at_edge
        return BOUNDARY

    copy(start, other, size)
    _simplex_search(model, other, work)
    keep_if_better(model, other, best)
    if best[size] < np.inf:
        return CONVERGED
    copy(other, best, size + 1)
    collapsed = best[size - 2] < 1e-12 * start[size - 2]  # The scale, onto tied values.
    return UNBOUNDED if improving or collapsed else STALLED


def fit_block(
    functions: Matrix,
    lower: ReadVector,
    upper: ReadVector,
    by_simplex: Bool,
    shifts: ReadVector,
    powers: ReadVector,
    quantile: Vector,
    truth: Vector,
    centre: Float,
    spread: Float,
    key0: Word,
    key1: Word,
    estimates: Matrix,
    statuses: Statuses,
    n: Int,
    sample: Vector,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """Fit samples drawn through ``quantile`` at ``truth``; or, if ``truth`` is empty, the sample given.

    A sample stands for ``centre + spread * sample``, and a parameter moves with the data's origin where
    ``shifts`` is 1 and with their unit where ``powers`` is 1. ``estimates`` has a column for each task.
    """
    size = len(lower)
    best = pointer(work)
    summary = shift(best, point_size(size))
    tally = as_integers(shift(summary, SUMMARY_SIZE))
    newton_work = shift(summary, SUMMARY_SIZE + 2)
    table = pointer(functions)
    model = Likelihood(
        shift(table, DERIVATIVES * HANDLE_SIZE),
        shift(table, VALUE * HANDLE_SIZE),
        pointer(sample),
        n,
        size,
        pointer(lower),
        pointer(upper),
        pointer(stop),
        tally,
        newton_work,
    )
    for task in range(first, last):
        if is_set(model.stop):
            return
        if len(truth):
            fill_uniform(key0, key1, task, model.sample, n)
            call(pointer(quantile), pointer(truth), n, model.sample, summary)
        status = _fit(
            model,
            table,
            by_simplex,
            len(truth) > 0,
            best,
            summary,
            shift(newton_work, newton_method.workspace_size(size)),
        )
        if status == CONVERGED and not len(truth):
            # One more step gives the last digits, and the information matrix is taken at the estimate itself.
            newton(model, best, NONE_HELD, 0.0)
            evaluate(model, best)
        statuses[task] = status
        for j in range(size):
            estimate = best[j] * (summary[SPREAD] if powers[j] else 1.0) + shifts[j] * summary[CENTRE]
            estimate = estimate * (spread if powers[j] else 1.0) + shifts[j] * centre
            estimates[j, task] = estimate if status in (CONVERGED, BOUNDARY) else np.nan
