"""The search for a plain GEV or GPD: one descent, then the profile of the shape, then the edge."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel
from ..core.pointers import call, copy, shift
from ..core.status import BOUNDARY, CONVERGED, STALLED, UNBOUNDED
from . import nonsmooth, shape_scan
from .extreme_starts import LARGEST, SUMMARY_SIZE
from .newton import SAFEGUARDS, STARTED, Likelihood, last_step, newton, point_size
from .optima import remember
from .samples import survey
from .shape_scan import DOWNWARD, UPWARD, Walk, keep_if_better, scan
from .stage import NONSMOOTH
from .task import EDGE, SIMPLEX, START, USE_GUESS, WIDEN, Task, function, wants

# A first answer stands without a walk only for a sample and a descent as ordinary as this.
_ORDINARY_SIZE = 30
_ORDINARY_SHAPES = -0.7, 1.5
_ORDINARY_SAFEGUARDS = 4
_ORDINARY_ERROR = 2.0  # Times the usual standard error of the shape.

_SMALL_EXCESS = 0.1  # Of the scale. About this share of a GPD's values lie below it.


@inline
def workspace_size(size: int) -> int:
    return point_size(size) + size + SUMMARY_SIZE + shape_scan.workspace_size(size) + nonsmooth.workspace_size(size)


@inline
def _reduced(z: float, shape: float) -> float:
    return math.log1p(shape * z) / shape if shape else z


@inline
def _toward_clusters(model: Likelihood, task: Task, best: Pointer) -> int:
    """The directions in which the shape may have a rival, because the fit does not account for an end of the sample.

    A second maximum puts an end of the support beside a cluster at one end of the data. The first fit, which spans
    that cluster, then expects about a tenth of the values to lie beyond it, where a good fit expects one at most.
    """
    n, size = model.n, model.size
    loc, scale, shape = best[0] if size == 3 else 0.0, best[size - 2], best[size - 1]
    most_beyond = 0.42 * math.sqrt(n) - 0.7  # Between the two, with room on each side in simulated mixtures.
    fits_top = n * math.exp(-_reduced((task.largest - loc) / scale, shape)) < most_beyond
    if size == 3:  # The sample's least value is 0.
        fits_bottom = n * math.exp(-math.exp(-_reduced(-loc / scale, shape))) < most_beyond
    else:  # A GPD's support has a fixed lower end, so a cluster there shows as too many small values.
        expected = _SMALL_EXCESS * n
        fits_bottom = survey(task.data, n, 0.0, _SMALL_EXCESS * scale)[0] < expected + 2.5 * math.sqrt(expected)
    return (0 if fits_top else DOWNWARD) | (0 if fits_bottom else UPWARD)


@inline
def _screen(model: Likelihood, task: Task, best: Pointer) -> int:
    """The directions in which the optimum that was just found leaves room for a rival."""
    size, shape = model.size, best[model.size - 1]
    variance = last_step(model)[size * (1 + size) - 1]  # The last of Newton's factors.
    # Root n times the asymptotic error: exact for the GPD, and a line through the GEV's.
    usual = 0.8 + 0.45 * shape if size == 3 else 1.0 + shape
    is_ordinary = (
        model.n >= _ORDINARY_SIZE
        and model.tally[SAFEGUARDS] <= _ORDINARY_SAFEGUARDS
        and _ORDINARY_SHAPES[0] < shape < _ORDINARY_SHAPES[1]
        and model.n * variance < (_ORDINARY_ERROR * usual) ** 2
    )
    return _toward_clusters(model, task, best) if is_ordinary else DOWNWARD | UPWARD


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
        nonsmooth.simplex_search(model, best, 0, 1e-5, 0, work)
    model.tally[STARTED] += 1
    regular = newton(model, best, 0, 0, 0.0) == CONVERGED and best[size - 1] > shape_scan.LOWEST_SHAPE
    best[size] = best[size] if regular else np.inf
    if regular:
        remember(model, best)
    reached_bound, improving, lowest = False, False, np.inf
    if directions := _screen(model, task, best) if regular else DOWNWARD | UPWARD:
        walk = Walk(0, size - 2, True, function(task.functions, WIDEN), summary, directions)
        reached_bound, improving, lowest, _ = scan(model, walk, start, best, work)
    if wants(task, USE_GUESS):
        copy(task.guess, other, size)
        keep_if_better(model, other, 0, best)
    if best[size] < np.inf:
        return CONVERGED
    at_edge = call(function(task.functions, EDGE), other, model.n, task.data, summary)
    if reached_bound and at_edge <= lowest:
        copy(other, best, size)
        for i in range(size, point_size(size)):
            best[i] = at_edge if i == size else np.nan
        return BOUNDARY + NONSMOOTH

    copy(start, other, size)
    nonsmooth.simplex_search(model, other, 0, 1e-5, 0, work)
    keep_if_better(model, other, 0, best)
    if best[size] < np.inf:
        return CONVERGED
    copy(other, best, size)
    best[size] = -np.inf
    collapsed = best[size - 2] < 1e-12 * start[size - 2]  # The scale, onto tied values.
    return UNBOUNDED if improving or collapsed else STALLED
