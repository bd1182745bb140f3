"""One stage of a search: its descents, the best end point among them, and the rule that says when they suffice."""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import as_integers, copy, is_set, shift
from ..core.status import BOUNDARY, CONVERGED, FLAT, NOT_FINITE, STALLED, UNBOUNDED
from . import descent, doubts, nonsmooth, shape_scan
from .guesses import FEATURES
from .newton import DISTINCT, HOPELESS, JOINABLE, JOINED, KNOWN, STARTED, STEP_LIMIT, Likelihood, hessian_of, point_size
from .optima import remember, tie
from .task import AGREEING, BY_EVIDENCE, EXAMINED, RETRIES, SIMPLEX, STARTS, Task, wants

MAX_COLUMNS = 64
NONSMOOTH = 64  # Added to the status of an optimum that Newton steps must not polish.

# Kinds of end point, from the worst to the best.
NOTHING, _FAILED, _RUNAWAY, _EDGE, REGULAR = range(5)

# The state of a stage. It has the status and the kind of the best end point. It counts the starts that were tried,
# those of them that were drawn at random, those that reached a regular optimum, and the random numbers used. It has the
# set of the other sources of starts that are used up. The flags say that a walk along the shape has left nothing in
# doubt, that the sketch has been made, and that it has offered a start which the whole sample rejects. The last two
# outlast the stage.
VERDICT, KIND, TRIED, DRAWN, REACHED, RANDOM, USED, WALKED, HAS_SKETCH, MISLED = range(10)
_STATE_SIZE = 10

LONG_SAMPLE = 100  # In a shorter one, chance alone often makes a rival maximum.
_AGREEING_IF_SHORT = 8  # What the rule of Boender and Rinnooy Kan asks for one optimum.
_AGREEING_IN_DOUBT = 12
_MOST_STARTS, _MOST_FOR_EACH_AGREEING = 100, 8

# The first few starts may take only so many steps, since with no optimum known nothing else ends a hopeless one.
_HASTY_STARTS, _HASTY_STEPS = 3, 30
_MOST_RESUMPTIONS = 12


class Stage(NamedTuple):
    """The memory of a stage.

    ``best`` and ``point`` are whole points. ``start`` is where the present descent began. ``stalled``, the lowest
    point that Newton's method could not finish, and ``nested``, above which no answer may lie, are parameters with
    their value. ``irregular`` is the lowest value at which any descent ended without a regular optimum.
    """

    best: Pointer
    point: Pointer
    start: Pointer
    stalled: Pointer
    nested: Pointer
    irregular: Pointer
    state: IntPointer
    features: Pointer
    work: Pointer


@inline
def workspace_size(size: int) -> int:
    local = max(descent.workspace_size(size), nonsmooth.workspace_size(size), shape_scan.workspace_size(size))
    local = max(local, doubts.workspace_size(size))
    return point_size(size) + 3 * size + 3 + _STATE_SIZE + FEATURES * MAX_COLUMNS + local


@inline
def place_stage(best: Pointer, work: Pointer, size: int) -> Stage:
    start = shift(work, point_size(size))
    stalled = shift(start, size)
    nested = shift(stalled, size + 1)
    irregular = shift(nested, size + 1)
    state = as_integers(shift(irregular, 1))
    features = shift(irregular, 1 + _STATE_SIZE)
    nested[size] = np.inf
    state[HAS_SKETCH] = state[MISLED] = 0
    return Stage(
        best, work, start, stalled, nested, irregular, state, features, shift(features, FEATURES * MAX_COLUMNS)
    )


@inline
def begin(model: Likelihood, stage: Stage) -> None:
    for slot in range(HAS_SKETCH):
        stage.state[slot] = 0
    stage.state[VERDICT] = NOT_FINITE
    model.tally[KNOWN] = model.tally[DISTINCT] = 0
    stage.best[model.size] = stage.stalled[model.size] = stage.irregular[0] = np.inf


@inline
def _kind(model: Likelihood, point: Pointer, status: int, start: Pointer) -> int:
    size = model.size
    if status == BOUNDARY + NONSMOOTH and math.isnan(hessian_of(point, size)[0]):
        return _EDGE
    status &= NONSMOOTH - 1
    if status == BOUNDARY:
        for j in range(size):
            # A scale on a small lower bound, with the likelihood still climbing as its logarithm, is a collapse.
            is_small = point[j] == model.lower[j] and 0.0 < point[j] < 0.03 * start[j]
            if is_small and point[j] * point[size + 1 + j] > 0.5:
                return _EDGE
    if CONVERGED <= status <= FLAT:
        return REGULAR
    return _RUNAWAY if status == UNBOUNDED else NOTHING if status == NOT_FINITE else _FAILED


@kernel
def weigh(model: Likelihood, stage: Stage, status: int, wins_ties: bool) -> None:
    """Take account of the end point in ``stage.point``, and keep it if it is the best."""
    out_of_line()
    short_loops()
    size, point, best, state = model.size, stage.point, stage.best, stage.state
    kind, margin = _kind(model, point, status, stage.start), tie(model, point[size])
    if kind == REGULAR:
        remember(model, point)
        state[REACHED] += 1
    else:
        stage.irregular[0] = min(stage.irregular[0], point[size])
    if point[size] > stage.nested[size] + margin:
        kind = NOTHING
    if (status == FLAT) != (state[VERDICT] == FLAT):
        wins_ties = status == FLAT  # One end of a ridge can look regular, so among equals FLAT is the truer word.
    to_beat = best[size] + margin if wins_ties else best[size] - margin
    if kind > state[KIND] or (kind == state[KIND] != NOTHING and point[size] < to_beat):
        copy(point, best, point_size(size))
        state[VERDICT], state[KIND] = status, kind


@kernel
def follow(model: Likelihood, task: Task, stage: Stage, held: int, is_given: bool) -> bool:
    """Descend from ``stage.point``, and say whether it was feasible.

    A start that ``is_given`` is followed to its end, and wins a tie, so that a mixture keeps the labels that it had.
    Any other is dropped once it has joined a known optimum, or has no hope of matching one.
    """
    out_of_line()
    short_loops()
    size, point, state, tally = model.size, stage.point, stage.state, model.tally
    copy(point, stage.start, size)
    if wants(task, SIMPLEX):
        nonsmooth.simplex_search(model, point, held, 1e-5, 0, stage.work)
    is_hasty = task.settings[STARTS] == BY_EVIDENCE and not tally[KNOWN] and 0 < state[DRAWN] <= _HASTY_STARTS
    tally[JOINABLE], tally[STEP_LIMIT] = 0 if is_given else tally[KNOWN], _HASTY_STEPS * (is_hasty and not is_given)
    status = STALLED
    for _ in range(_MOST_RESUMPTIONS):
        status = descent.descend(model, point, held, stage.work)
        if status in (NOT_FINITE, JOINED, HOPELESS) or not wants(task, EXAMINED):
            break
        joinable, tally[JOINABLE], tally[STEP_LIMIT] = tally[JOINABLE], 0, 0
        status = doubts.examine(model, point, held, status, False, stage.work)
        tally[JOINABLE] = joinable
        if status != doubts.LOWER_FOUND:
            break
    else:
        status = UNBOUNDED  # Each walk along the profile found something better further out.
    tally[JOINABLE] = tally[STEP_LIMIT] = 0
    if status == NOT_FINITE:
        return False
    tally[STARTED] += 1
    state[TRIED] += 1
    if status == JOINED:
        state[REACHED] += 1
    elif status != HOPELESS:
        if status == STALLED and point[size] < stage.stalled[size]:
            copy(point, stage.stalled, size + 1)
        weigh(model, stage, status, is_given)
    return True


@inline
def is_contested(model: Likelihood, stage: Stage) -> bool:
    """Whether descents have found several regular optima, or none, or something degenerate that is better."""
    return model.tally[DISTINCT] != 1 or stage.irregular[0] < stage.best[model.size]


@inline
def is_unanimous(model: Likelihood, stage: Stage) -> bool:
    """Whether all descents that matter have reached one optimum, which is on no bound and no ridge."""
    return stage.state[VERDICT] == CONVERGED and not is_contested(model, stage)


@kernel
def is_enough(model: Likelihood, task: Task, stage: Stage, is_guess_due: bool) -> bool:
    """The stopping rule, which reads nothing but this sample's own descents.

    With w distinct optima from N descents, Boender and Rinnooy Kan (1987) expect w (N - 1) / (N - w - 2) in all. The
    search goes on until that rounds to w, unless it is unanimous on a long sample.
    """
    out_of_line()
    state, settings = stage.state, task.settings
    if is_set(model.stop):
        return True
    if state[KIND] != REGULAR:
        return state[TRIED] >= max(settings[STARTS] - is_guess_due, settings[RETRIES])
    if settings[STARTS] != BY_EVIDENCE:
        return state[TRIED] + is_guess_due >= settings[STARTS]
    optima, agreeing = model.tally[DISTINCT], settings[AGREEING]
    if not is_unanimous(model, stage):
        needed = max(2 * optima**2 + 3 * optima + 3, agreeing, _AGREEING_IN_DOUBT)
    elif state[WALKED]:
        needed = 1
    else:
        needed = agreeing if model.n >= LONG_SAMPLE else max(agreeing, _AGREEING_IF_SHORT)
    return state[REACHED] >= needed or state[TRIED] >= min(_MOST_FOR_EACH_AGREEING * agreeing, _MOST_STARTS)


@inline
def could_stalled_win(model: Likelihood, stage: Stage) -> bool:
    """Whether the lowest stalled descent is worth finishing without derivatives."""
    best = stage.best[model.size]
    return stage.stalled[model.size] < (best - tie(model, best) if stage.state[KIND] == REGULAR else np.inf)
