"""The search for any model: descents from scattered starts, until the sample's own evidence says that they suffice."""

import numpy as np

from . import shape_scan
from .jit import Pointer, inline, kernel, out_of_line, short_loops
from .newton import STARTED, Likelihood, count_members, evaluate, has, point_size
from .pointers import call, copy
from .proposals import follow_random_start, moment_start
from .stage import (
    KIND,
    REGULAR,
    ROUGH,
    TRIED,
    VERDICT,
    WALKED,
    Stage,
    begin,
    conclude,
    follow,
    is_contested,
    is_enough,
    is_unanimous,
    place_stage,
)
from .status import CONVERGED, FLAT, NOT_FINITE, STALLED
from .task import (
    BY_EVIDENCE,
    CLOSED_FORM,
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


@inline
def _walk_shape(model: Likelihood, task: Task, stage: Stage, held: int) -> None:
    """An extreme-value fit's rival optima lie along its shape, where scattered starts seldom reach them."""
    size, state, point = model.size, stage.state, stage.point
    scale = size - 2
    while has(task.settings[SLOPES], scale):
        scale -= 1
    was_unanimous = is_unanimous(model, stage)
    moment_start(task, held, stage.start, size)
    copy(stage.best, point, point_size(size))
    known = point[size] = point[size] if state[VERDICT] in (CONVERGED, FLAT) else np.inf
    walk = shape_scan.Walk(held, scale, False, task.functions, task.functions)
    is_complete = shape_scan.scan(model, walk, stage.start, point, stage.work)[3]
    if point[size] < known:
        follow(model, task, stage, held, True)  # For the checks that give it a status.
    is_long = model.n >= _ROWS_TO_TRUST_WALK * (size - count_members(held, size))
    state[WALKED] = is_complete and was_unanimous and is_long


@inline
def _follow_given(model: Likelihood, task: Task, stage: Stage, held: int) -> None:
    copy(task.guess, stage.point, model.size)
    follow(model, task, stage, held, True)


@kernel
def _search_stage(model: Likelihood, task: Task, stage: Stage, held: int, is_trial: bool) -> int:
    """Search with these parameters ``held``. A trial gives up as soon as its descents disagree.

    The user's start comes last, so that it can improve on what the sample finds alone but never take its place. In a
    local fit it comes first.
    """
    out_of_line()
    short_loops()
    size, state, planned = model.size, stage.state, task.settings[STARTS]
    begin(model, stage)
    has_guess = wants(task, USE_GUESS) and not held & task.settings[SLOPES]
    if has_guess and planned == 1:
        _follow_given(model, task, stage, held)
        has_guess = False
        if wants(task, PREPARED) or state[KIND] == REGULAR:
            return conclude(model, task, stage, held)
    state[TRIED] += has_guess and planned != BY_EVIDENCE  # It is one of those planned.

    if wants(task, MOMENTS):
        moment_start(task, held, stage.point, size)
        follow(model, task, stage, held, False)
    if stage.nested[size] < np.inf:
        copy(stage.nested, stage.point, size)
        follow(model, task, stage, held, False)
    if wants(task, TAIL_SHAPE) and planned != 1:
        _walk_shape(model, task, stage, held)
    while not (is_trial and state[TRIED] and is_contested(model, stage)):
        if not is_enough(model, task, stage):
            follow_random_start(model, task, stage, held)
        elif has_guess:
            _follow_given(model, task, stage, held)
            has_guess = False
        else:
            return conclude(model, task, stage, held)
    return STALLED


@inline
def _is_success(status: int) -> bool:
    return CONVERGED <= status & (ROUGH - 1) <= FLAT


@kernel
def search(model: Likelihood, task: Task, best: Pointer, work: Pointer) -> int:
    """Where descents with covariates disagree, the fit without them is found first, and is one of the starts."""
    size, settings = model.size, task.settings
    held, slopes = settings[HELD], settings[SLOPES]
    if wants(task, CLOSED_FORM):
        call(function(task.functions, START), best, model.n, task.data, work)
        model.tally[STARTED] = 1
        return CONVERGED + ROUGH if evaluate(model, best, held) else NOT_FINITE
    stage = place_stage(best, work, size)
    if slopes and settings[STARTS] != 1:
        if settings[STARTS] == BY_EVIDENCE and model.n >= _ROWS_TO_SKIP_NESTED * size:
            status = _search_stage(model, task, stage, held, True)
            if _is_success(status):
                return status
        if _is_success(_search_stage(model, task, stage, held | slopes, False)):
            copy(best, stage.nested, size + 1)
    return _search_stage(model, task, stage, held, False)
