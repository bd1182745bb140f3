"""The search for any model: descents from several starts, of which a regular optimum beats a degenerate one."""

import numpy as np

from . import descent, rough
from .guesses import FEATURES, Menu, guess, perturb
from .jit import Pointer, inline, kernel, out_of_line, short_loops
from .newton import (
    PASSES,
    SAFEGUARDS,
    Likelihood,
    evaluate,
    has,
    hessian_of,
    last_step,
    newton,
    point_size,
    rounding,
    value_at,
)
from .pointers import as_integers, call, copy, is_set, padded, shift
from .samples import describe
from .status import BOUNDARY, CONVERGED, FLAT, NOT_FINITE, STALLED, UNBOUNDED
from .task import (
    AVERAGED,
    CLOSED_FORM,
    HELD,
    MOMENTS,
    OBSERVED,
    PREPARED,
    QUICK,
    RETRIES,
    RIVALS,
    SCREENED,
    SIMPLEX,
    SLOPES,
    START,
    STARTS,
    TAIL_SHAPE,
    USE_GUESS,
    Task,
    function,
    wants,
)

MAX_COLUMNS = 64
ROUGH = 8  # Added to the status of an optimum that Newton steps must not polish.

_NOTHING, _FAILED, _RUNAWAY, _EDGE, _REGULAR = range(5)
_TIE = 1e-7
_RIVAL_REACH = 1.5  # How far below the best log-likelihood the profile may be, on the way to a better one.
_VAGUE = 1.35  # Times the usual standard error. Set on simulated records with trends.


@inline
def workspace_size(size: int) -> int:
    searches = descent.workspace_size(size) + rough.workspace_size(size)
    return 3 * point_size(size) + size + 1 + FEATURES * MAX_COLUMNS + searches


@kernel
def _rank(model: Likelihood, point: Pointer, status: int, start: Pointer) -> int:
    short_loops()
    size = model.size
    if status == BOUNDARY + ROUGH and hessian_of(point, size)[0] != hessian_of(point, size)[0]:
        return _EDGE
    status &= ROUGH - 1
    for j in range(size if status == BOUNDARY else 0):
        # A scale on a small lower bound, with the likelihood still climbing as its logarithm, is a collapse.
        if point[j] == model.lower[j] and 0.0 < point[j] < 0.03 * start[j] and point[j] * point[size + 1 + j] > 0.5:
            return _EDGE
    if CONVERGED <= status <= FLAT:
        return _REGULAR
    return _RUNAWAY if status == UNBOUNDED else _NOTHING if status == NOT_FINITE else _FAILED


@kernel
def _search_stage(
    model: Likelihood, task: Task, held: int, runs: int, most: int, nested: Pointer, best: Pointer, work: Pointer
) -> int:
    """At least ``runs`` descents, and up to ``most`` while none is regular. None may end above ``nested``."""
    short_loops()
    size, slopes = model.size, task.settings[SLOPES]
    point, stalled, start = work, shift(work, point_size(size)), shift(work, 2 * point_size(size))
    features = shift(start, size + 1)
    menu = Menu(task.data, task.settings[OBSERVED], features, as_integers(shift(start, size)))
    descent_work = shift(features, FEATURES * MAX_COLUMNS)
    rough_work = shift(descent_work, descent.workspace_size(size))
    best[size] = stalled[size] = np.inf
    verdict, rank, made, menu.draws[0] = NOT_FINITE, _NOTHING, 0, 0

    for run in range(-3, runs + most + 2):
        is_last = made >= (runs if rank == _REGULAR else max(runs, most)) or is_set(model.stop)
        is_last |= wants(task, PREPARED) and run > -3
        if is_last:
            if not stalled[size] < (best[size] - _TIE if rank == _REGULAR else np.inf):
                break
            copy(stalled, point, size)
            status = rough.settle(model, point, held, wants(task, AVERAGED), rough_work) + ROUGH
        else:
            if run == 0:
                for column in range(menu.columns):
                    describe(shift(task.data, column * padded(model.n)), model.n, shift(features, FEATURES * column))
            copy(task.guess if run == -3 else nested if run == -2 else task.moments, point, size)
            for j in range(size if run >= -1 else 0):  # The stage without slopes.
                point[j] = 0.0 if has(held & ~task.settings[HELD], j) else point[j]
            if run < 0:
                ready = (wants(task, USE_GUESS) and not held & slopes, nested[size] < np.inf, wants(task, MOMENTS))[
                    run + 3
                ]
            elif rank == _REGULAR and (run % 3 != 1 if slopes & ~held else run % 4 == 3):
                ready = perturb(model, menu, best, point, held)
            else:
                ready = guess(model, menu, point, held | slopes, 3 - run % 3)
            if not ready:
                made += run >= 0
                continue
            copy(point, start, size)
            if wants(task, SIMPLEX):
                rough.simplex_search(model, point, held, 1e-5, 0, rough_work)
            status = descent.descend(model, point, held, descent_work)
            made += status != NOT_FINITE or run >= 0
            if status == STALLED and point[size] < stalled[size]:
                copy(point, stalled, size + 1)

        own, tie = _rank(model, point, status, start), _TIE + 100.0 * rounding(model, point[size])
        if point[size] > nested[size] + tie:
            own = _NOTHING
        if own == rank == _REGULAR and abs(point[size] - best[size]) > 10.0 * tie:
            task.result[RIVALS] = 1.0
        # One end of a ridge can look regular, so among equals FLAT is the truer word.
        margin = tie if status == FLAT and verdict != FLAT else -tie
        if own > rank or (own == rank != _NOTHING and point[size] < best[size] + margin):
            copy(point, best, point_size(size))
            verdict, rank = status, own
        if is_last:
            break
    return STALLED if rank == _NOTHING and nested[size] < np.inf else verdict


@inline
def _is_ordinary_tail(model: Likelihood, shape: float) -> bool:
    return model.n >= max(30, model.size * (model.size + 4)) and -0.6 < shape < 0.9 and model.tally[SAFEGUARDS] <= 8


@inline
def _has_vague_shape(model: Likelihood, best: Pointer) -> bool:
    """Whether its variance, the last of Newton's factors, is unusually large. A rival maximum makes it so."""
    size, shape = model.size, best[model.size - 1]
    return model.n * last_step(model)[size * (1 + size) - 1] > (_VAGUE * (0.8 + 0.45 * shape)) ** 2 and shape < 0.2


@kernel
def _try_short_tail(model: Likelihood, task: Task, best: Pointer, point: Pointer) -> None:
    """An extreme-value fit's second maximum, where there is one, has a short tail that random starts seldom reach."""
    out_of_line()
    short_loops()
    size, held = model.size, task.settings[HELD]
    scale = size - 2
    while has(task.settings[SLOPES], scale):
        scale -= 1
    copy(best, point, size)
    point[size - 1] = -0.7
    for _ in range(0 if has(held, scale) else 12):
        is_feasible = value_at(model, point) < np.inf
        point[scale] = 1.3 * point[scale] if model.lower[scale] == 0.0 else point[scale] + 0.26
        if is_feasible:
            newton(model, point, held | 1 << (size - 1), 0, 0.3)
            is_close = point[size] < best[size] + _RIVAL_REACH
            if is_close and newton(model, point, held, 0, 0.0) == CONVERGED and point[size] < best[size] - _TIE:
                copy(point, best, point_size(size))
                task.result[RIVALS] = 1.0
            return


@kernel
def search(model: Likelihood, task: Task, best: Pointer, work: Pointer) -> int:
    """With covariates, the model without them is fitted first, and is one of the starts."""
    size, settings = model.size, task.settings
    held, slopes = settings[HELD], settings[SLOPES]
    if wants(task, CLOSED_FORM):
        call(function(task.functions, START), best, model.n, task.data, work)
        return CONVERGED + ROUGH if evaluate(model, best, held) else NOT_FINITE
    nested, work = work, shift(work, point_size(size))
    nested[size], status = np.inf, NOT_FINITE
    screened = wants(task, SCREENED) and wants(task, TAIL_SHAPE)
    for stage in range(0 if wants(task, QUICK) or screened else 1, 3):
        if stage == 1 and not slopes:
            continue
        model.tally[PASSES] = model.tally[SAFEGUARDS] = 0
        runs, most = (settings[STARTS], settings[RETRIES]) if stage else (1, 0)
        status = _search_stage(model, task, held | slopes if stage == 1 else held, runs, most, nested, best, work)
        ordinary = model.tally[SAFEGUARDS] <= 4 and model.tally[PASSES] <= 20 and model.n >= 5 * size
        if stage == 0 and screened:
            ordinary = status == CONVERGED and _is_ordinary_tail(model, best[size - 1])
        is_due = stage == 2 or (stage == 0 and screened and ordinary and _has_vague_shape(model, best))
        if is_due and status == CONVERGED and wants(task, TAIL_SHAPE) and not wants(task, PREPARED):
            _try_short_tail(model, task, best, work)
        if stage == 0 and ordinary and status in (CONVERGED, BOUNDARY):
            break
        if stage == 1 and CONVERGED <= status & (ROUGH - 1) <= FLAT:
            copy(best, nested, size + 1)
    return status
