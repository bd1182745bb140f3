"""The search for any model: descents from scattered starts, until the sample's own evidence says that they suffice."""

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import call, copy
from ..core.status import CONVERGED, FLAT, NOT_FINITE, STALLED
from . import doubts, nonsmooth, shape_scan
from .newton import STARTED, Likelihood, count_members, evaluate, has, point_size
from .proposals import draw_start, moment_start
from .stage import (
    KIND,
    MISLED,
    NONSMOOTH,
    NOTHING,
    REGULAR,
    TRIED,
    USED,
    VERDICT,
    WALKED,
    Stage,
    begin,
    could_stalled_win,
    follow,
    is_contested,
    is_enough,
    is_unanimous,
    place_stage,
    weigh,
)
from .task import (
    AVERAGED,
    BY_EVIDENCE,
    CLOSED_FORM,
    EXAMINED,
    HELD,
    MOMENTS,
    PREPARED,
    SLOPES,
    START,
    STARTS,
    TAIL_SHAPE,
    USE_GUESS,
    Task,
    function,
    wants,
)

# Observations for each coefficient. With fewer, the fit without covariates is always made first, and a walk along the
# shape is always followed by random starts.
_ROWS_TO_SKIP_NESTED, _ROWS_TO_TRUST_WALK = 5, 8

# The stages of a search with covariates. A trial is the whole search if all its descents agree.
_TRIAL, _WITHOUT_SLOPES, _FULL = range(3)

# Sources of starts, in their order, and two ways for a stage to end. The user's start comes last, so that it can
# improve on what the sample finds alone but never take its place. In a local fit it comes first.
_LOCAL, _MOMENTS, _NESTED, _WALK, _RANDOM, _GIVEN, _FINISHED, _GIVEN_UP = range(8)


@kernel
def _next_source(model: Likelihood, task: Task, stage: Stage, held: int, is_trial: bool) -> int:
    """Where the next start comes from. Each source but ``_RANDOM`` gives one at most."""
    out_of_line()
    state, planned = stage.state, task.settings[STARTS]
    has_guess = wants(task, USE_GUESS) and not held & task.settings[SLOPES]
    is_local = planned == 1
    if has(state[USED], _LOCAL) and (wants(task, PREPARED) or state[KIND] == REGULAR):
        return _FINISHED
    has_nested, has_walk = stage.nested[model.size] < np.inf, wants(task, TAIL_SHAPE) and not is_local
    for source, exists in enumerate((has_guess and is_local, wants(task, MOMENTS), has_nested, has_walk)):
        if exists and not has(state[USED], source):
            return source
    if is_trial and state[TRIED] and is_contested(model, stage):
        return _GIVEN_UP
    is_guess_due = has_guess and not (is_local or has(state[USED], _GIVEN))
    if not is_enough(model, task, stage, is_guess_due):
        return _RANDOM
    return _GIVEN if is_guess_due else _FINISHED


@kernel
def _walk_shape(model: Likelihood, task: Task, stage: Stage, held: int) -> bool:
    """An extreme-value fit's rival optima lie along its shape, where scattered starts seldom reach them.

    Returns whether ``stage.point`` is a better optimum.
    """
    out_of_line()
    short_loops()
    size, state, point = model.size, stage.state, stage.point
    scale = size - 2
    while has(task.settings[SLOPES], scale):
        scale -= 1
    was_unanimous = is_unanimous(model, stage)
    moment_start(task, held, stage.start, size)
    copy(stage.best, point, point_size(size))
    known = point[size] = point[size] if state[VERDICT] in (CONVERGED, FLAT) else np.inf
    walk = shape_scan.Walk(held, scale, False, task.functions, task.functions, shape_scan.DOWNWARD | shape_scan.UPWARD)
    is_complete = shape_scan.scan(model, walk, stage.start, point, stage.work)[3]
    is_long = model.n >= _ROWS_TO_TRUST_WALK * (size - count_members(held, size))
    state[WALKED] = is_complete and was_unanimous and is_long
    return point[size] < known


@inline
def _first_stage(model: Likelihood, task: Task) -> int:
    planned = task.settings[STARTS]
    if not task.settings[SLOPES] or planned == 1:
        return _FULL
    return _TRIAL if planned == BY_EVIDENCE and model.n >= _ROWS_TO_SKIP_NESTED * model.size else _WITHOUT_SLOPES


@kernel
def search(model: Likelihood, task: Task, best: Pointer, work: Pointer) -> int:
    """Where descents with covariates disagree, the fit without them is found first, and is one of the starts.

    The large kernels are all called from here, since Numba would optimise them again in each function in between.
    """
    short_loops()
    size, settings = model.size, task.settings
    if wants(task, CLOSED_FORM):
        call(function(task.functions, START), best, model.n, task.data, work)
        model.tally[STARTED] = 1
        return CONVERGED + NONSMOOTH if evaluate(model, best, settings[HELD]) else NOT_FINITE
    stage = place_stage(best, work, size)
    state, point, status = stage.state, stage.point, NOT_FINITE

    for purpose in range(_first_stage(model, task), _FULL + 1):
        held = settings[HELD] | settings[SLOPES] if purpose == _WITHOUT_SLOPES else settings[HELD]
        begin(model, stage)
        source = _next_source(model, task, stage, held, purpose == _TRIAL)
        while source < _FINISHED:
            state[USED] |= 1 << source
            is_ready = True
            if source == _MOMENTS:
                moment_start(task, held, point, size)
            elif source == _WALK:
                is_ready = _walk_shape(model, task, stage, held)
            elif source == _RANDOM:
                is_ready = draw_start(model, task, stage, held)
            else:
                copy(stage.nested if source == _NESTED else task.guess, point, size)
            is_given = source in (_LOCAL, _WALK, _GIVEN)
            if is_ready:
                is_ready = follow(model, task, stage, held, is_given)
            if source == _RANDOM and not is_ready:
                # It counts as tried, so that the search ends. The first may be the sketch's fault.
                state[TRIED] += state[MISLED]
                state[MISLED] = 1
            source = _next_source(model, task, stage, held, purpose == _TRIAL)
        if source == _GIVEN_UP:
            continue

        if could_stalled_win(model, stage):
            copy(stage.stalled, point, size)
            status = nonsmooth.settle(model, point, held, wants(task, AVERAGED), stage.work)
            if wants(task, EXAMINED) and CONVERGED <= status <= FLAT:
                status = doubts.examine(model, point, held, status, True, stage.work)
            if status != doubts.LOWER_FOUND:
                weigh(model, stage, status + NONSMOOTH, False)
            else:
                follow(model, task, stage, held, True)
        status = STALLED if state[KIND] == NOTHING and stage.nested[size] < np.inf else state[VERDICT]
        if CONVERGED <= status & (NONSMOOTH - 1) <= FLAT:
            if purpose != _WITHOUT_SLOPES:
                break
            copy(best, stage.nested, size + 1)
    return status
