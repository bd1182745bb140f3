"""Where a search's random starts come from. Each is then followed on the whole sample."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import call, padded, shift
from ..core.status import CONVERGED
from . import sketch
from .guesses import Menu, describe, guess, perturb, revive, without_effect
from .newton import PATIENT, STEP_LIMIT, Likelihood, count_members, has, newton, value_at
from .stage import DRAWN, HAS_SKETCH, KIND, LONG_SAMPLE, MISLED, RANDOM, REGULAR, TRIED, Stage, is_unanimous
from .task import (
    COLUMNS,
    HEADER,
    HELD,
    OBSERVED,
    PREPARE,
    SKETCH_DERIVATIVES,
    SKETCH_VALUE,
    SKETCHED,
    SLOPES,
    STARTS,
    WEIGHTS,
    WIDTH,
    Task,
    function,
    wants,
)

# A start is drawn around the best optimum, or else afresh and improved by a number of sweeps. Fewer sweeps leave more
# variety. The order was set on simulated mixtures, clusters and periodic signals.
_AROUND_BEST = -1
_SWEEPS = (3, 1, 2, _AROUND_BEST, 1, 0, 1, _AROUND_BEST)

# While all descents on a long sample agree, the sketch ranks the candidates, and some starts are first led downhill
# on it, until the decrement falls to a tolerance other than zero.
_SKETCH_SWEEPS = (2, _AROUND_BEST, 2, 1, 1, 1)
_SKETCH_TOLERANCES = (0.5, 0.0, 0.0, 8.0, 8.0, 0.0)
_SKETCH_STEPS, _SKETCH_ATTEMPTS = 15, 3

_WIDTH = 2.7  # Of the box around an optimum, in the standard errors that a single observation would give.


@inline
def moment_start(task: Task, held: int, point: Pointer, size: int) -> None:
    """It has the values of fixed parameters, and zero for any slopes that this stage alone holds."""
    for j in range(size):
        point[j] = 0.0 if has(held & ~task.settings[HELD], j) else task.moments[j]


@kernel
def _sketch_of(model: Likelihood, task: Task, stage: Stage) -> tuple[Menu, Likelihood]:
    """The menu of values, and the sketch's likelihood. They are made when first needed, in memory after the sample."""
    settings, n = task.settings, model.n
    sample = shift(task.data, settings[WIDTH] * padded(n))
    rows = shift(sample, settings[HEADER])
    menu = Menu(rows, settings[OBSERVED], stage.features, shift(stage.state, RANDOM))
    if not stage.state[HAS_SKETCH]:
        stage.state[HAS_SKETCH] = 1
        work = shift(rows, settings[WIDTH] * sketch.ROWS)
        sketch.select(task.data, n, settings[COLUMNS], settings[WEIGHTS], task.largest, rows, work)
        describe(menu, task.data, n)
        if wants(task, SKETCHED):
            call(function(task.functions, PREPARE), stage.point, sketch.ROWS, sample, stage.work)
    derivatives, value = function(task.functions, SKETCH_DERIVATIVES), function(task.functions, SKETCH_VALUE)
    return menu, Likelihood(derivatives, value, sample, sketch.ROWS, *model[4:])


@inline
def _trusts_sketch(model: Likelihood, task: Task, stage: Stage) -> bool:
    """The sketch is blind to narrow features, so at the first sign of any the whole sample takes its place."""
    state = stage.state
    is_worthwhile = wants(task, SKETCHED) and model.n >= LONG_SAMPLE and task.settings[STARTS] <= 1
    is_smooth = not state[MISLED] and (not state[TRIED] or is_unanimous(model, stage))
    return is_worthwhile and is_smooth and state[TRIED] < len(_SKETCH_SWEEPS)


@kernel
def draw_start(model: Likelihood, task: Task, stage: Stage, held: int) -> bool:
    """Set ``stage.point``, unless no feasible point can be found."""
    out_of_line()
    short_loops()
    size, state, point, slopes = model.size, stage.state, stage.point, task.settings[SLOPES]
    menu, small = _sketch_of(model, task, stage)
    judge, sweeps, tolerance = model, _SWEEPS[state[DRAWN] % len(_SWEEPS)], 0.0
    if _trusts_sketch(model, task, stage):
        judge, sweeps, tolerance = small, _SKETCH_SWEEPS[state[TRIED]], _SKETCH_TOLERANCES[state[TRIED]]
    free_slopes = count_members(slopes & ~held, size)
    if free_slopes:  # A fresh start has no slopes, so half of the starts vary those of the best optimum.
        sweeps = _AROUND_BEST if state[DRAWN] % 2 == 0 else max(sweeps, 1)
    state[DRAWN] += 1

    idle = without_effect(model, stage.best, held | slopes) if state[KIND] == REGULAR else 0
    if idle and state[DRAWN] % 2 == 0:
        return revive(model, menu, stage.best, point, held, idle)
    if sweeps == _AROUND_BEST and state[KIND] == REGULAR:
        # The moves of many slopes add up, so each is made smaller.
        return perturb(judge, menu, stage.best, point, held, _WIDTH * math.sqrt(model.n / max(free_slopes / 3, 1)))
    for attempt in range(_SKETCH_ATTEMPTS + 1):
        moment_start(task, held, point, size)
        if not guess(judge, menu, point, held | slopes, 2 if sweeps == _AROUND_BEST else sweeps):
            return False
        if not tolerance or attempt == _SKETCH_ATTEMPTS:
            break
        model.tally[STEP_LIMIT] = _SKETCH_STEPS
        status = newton(small, point, held | slopes, PATIENT, tolerance)
        model.tally[STEP_LIMIT] = 0
        if status == CONVERGED and value_at(small, point) < np.inf:
            break
    return True
