"""The search for a plain GEV or GPD: one descent, then the profile of the shape, then the edge."""

import math

import numpy as np

from . import rough, shape_scan
from .extreme_starts import LARGEST, SUMMARY_SIZE
from .jit import Pointer, inline, kernel, short_loops
from .many_starts import ROUGH
from .newton import SAFEGUARDS, Likelihood, hessian_of, last_step, newton, point_size
from .pointers import call, copy, shift
from .shape_scan import keep_if_better, scan
from .status import BOUNDARY, CONVERGED, STALLED, UNBOUNDED
from .task import EDGE, QUICK, SCREENED, SIMPLEX, START, USE_GUESS, WIDEN, Task, function, wants

# A first answer stands without a scan only for a sample and a descent as ordinary as this.
_ORDINARY_SIZE = 30
_ORDINARY_SHAPES = -0.7, 1.5
_ORDINARY_SAFEGUARDS = 3

# Data from outside the family, such as a mixture, can have two maxima and still descend in the ordinary way.
# It is spared the scan only if agreement with the L-moment estimate shows a good fit.
_SCREENED_SAMPLE, _LONG_SAMPLE = 500, 2000
_AGREEMENT = 0.03
_SQUARED_ERRORS = 8.0
_EXCESS_ERROR = 1.4  # Times the usual. These limits were set on simulated mixtures.


@inline
def workspace_size(size: int) -> int:
    return point_size(size) + size + SUMMARY_SIZE + shape_scan.workspace_size(size) + rough.workspace_size(size)


@inline
def _looks_in_family(model: Likelihood, best: Pointer, start: Pointer) -> bool:
    """Whether the optimum just found is near the L-moment estimate, and as sharp in the shape as is usual."""
    short_loops()
    size, squared_errors = model.size, 0.0
    for i in range(size):
        for j in range(size):
            squared_errors += (best[i] - start[i]) * hessian_of(best, size)[i * size + j] * (best[j] - start[j])
    shape, variance = best[size - 1], last_step(model)[size * (1 + size) - 1]  # The last of the factors.
    error = math.sqrt(model.n * variance) / (0.8 + 0.45 * shape if size == 3 else 1.0 + shape)
    if size == 3:
        # For a GEV, the value gives the mean of the Gumbel residuals, which two clusters push up.
        residual = (best[size] / model.n - math.log(best[1]) - 1.0) / (1.0 + shape)
        error += 2.5 * math.sqrt(model.n) * (residual - np.euler_gamma)
        error -= min(0.2 + 1.4 * shape, 0.3)  # A rival maximum hides best behind a short tail.
    return squared_errors < _SQUARED_ERRORS and error < _EXCESS_ERROR


@kernel
def search(model: Likelihood, task: Task, best: Pointer, work: Pointer) -> int:
    """The best regular optimum, or failing that the edge."""
    size = model.size
    other, start = work, shift(work, point_size(size))
    summary, work = shift(start, size), shift(start, size + SUMMARY_SIZE)
    summary[LARGEST] = task.largest
    call(function(task.functions, START), start, model.n, task.data, summary)

    copy(start, best, size)
    if wants(task, SIMPLEX):
        rough.simplex_search(model, best, 0, 1e-5, 0, work)
    model.tally[SAFEGUARDS] = 0
    regular = newton(model, best, 0, 0, 0.0) == CONVERGED and best[size - 1] > shape_scan.LOWEST_SHAPE
    best[size] = best[size] if regular else np.inf
    ordinary = (
        regular
        and model.n >= _ORDINARY_SIZE
        and _ORDINARY_SHAPES[0] < best[size - 1] < _ORDINARY_SHAPES[1]
        and model.tally[SAFEGUARDS] <= _ORDINARY_SAFEGUARDS
    )
    screened = ordinary and (wants(task, SCREENED) or model.n > _SCREENED_SAMPLE)
    if ordinary and (
        wants(task, QUICK)
        or (model.n > _LONG_SAMPLE and abs(best[size - 1] - start[size - 1]) < _AGREEMENT)
        or (screened and _looks_in_family(model, best, start))
    ):
        return CONVERGED

    if wants(task, USE_GUESS):
        copy(task.guess, other, size)
        keep_if_better(model, other, best)
    reached_bound, improving, lowest = scan(model, function(task.functions, WIDEN), summary, start, best, work)
    if best[size] < np.inf:
        return CONVERGED
    at_edge = call(function(task.functions, EDGE), other, model.n, task.data, summary)
    if reached_bound and at_edge <= lowest:
        copy(other, best, size)
        for i in range(size, point_size(size)):
            best[i] = at_edge if i == size else np.nan
        return BOUNDARY + ROUGH

    copy(start, other, size)
    rough.simplex_search(model, other, 0, 1e-5, 0, work)
    keep_if_better(model, other, best)
    if best[size] < np.inf:
        return CONVERGED
    copy(other, best, size)
    best[size] = -np.inf
    collapsed = best[size - 2] < 1e-12 * start[size - 2]  # The scale, onto tied values.
    return UNBOUNDED if improving or collapsed else STALLED
