"""A Metropolis chain that cools, or a ladder of them that exchange states, over numbers or a user's own moves."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import evaluate, mirror, value_of_argument
from ..core.philox import uniform
from ..core.pointers import call_bound, copy, is_set, shift
from ..simd.vectors import assign
from .state import (
    ACCEPTANCE,
    BY_CHANGE,
    CHANGE,
    CONTINUOUS,
    COOLING,
    DRAWS,
    MEMBERS,
    MOVE,
    MOVES,
    STAGES,
    TEMPERATURE,
    Run,
    is_due,
    report,
    spent,
)

_SAMPLED = 128  # Moves that calibrate the temperature.
_FINAL_STAGES = 8  # These go on from the best point, and for a user's moves accept no rise.
# After a replica's point and value: the next coordinate, the last move's change, and whether it is the unsaved best.
_AXIS, _RISE, _UNSAVED, _WIDTHS = range(1, 5)


@inline
def workspace_size(size: int, replicas: int) -> int:
    return _SAMPLED + size + replicas * (2 * size + _WIDTHS)


@inline
def jump(stream: Pointer, least: float, width: float) -> float:
    """Of either sign, and as likely to be of any order of size from ``least`` to ``width``."""
    share = 2.0 * uniform(stream) - 1.0
    return math.copysign(width * math.exp(math.log(least / width) * abs(share)), share)


@inline
def _accepts(run: Run, value: float, rise: float, temperature: float) -> bool:
    if rise <= 0.0 or value == np.inf:
        return True
    return rise < 30.0 * temperature and uniform(run.stream) < math.exp(-rise / temperature)


@kernel
def _save(run: Run, x: Pointer) -> None:
    """The best point is copied only when the chain is about to leave it."""
    out_of_line()
    if x[run.objective.size + _UNSAVED]:
        assign(x, run.best, run.objective.size)
        x[run.objective.size + _UNSAVED] = False


@inline
def _arrive(run: Run, x: Pointer, value: float) -> None:
    size = run.objective.size
    x[size] = value
    if value < run.best[size]:
        run.best[size], x[size + _UNSAVED] = value, True


@inline
def _step_numbers(run: Run, x: Pointer, trial: Pointer, temperature: float) -> bool:
    """Most moves are along one axis: within a width that adapts (Corana and others, 1987), or far beyond it."""
    objective, stream, size = run.objective, run.stream, run.objective.size
    widths, j, kind = shift(x, size + _WIDTHS), int(x[size + _AXIS]), uniform(stream)
    for _ in range(size):
        j = j + 1 if j + 1 < size else 0
        if widths[j]:
            break
    low, high, x[size + _AXIS] = objective.lower[j], objective.upper[j], j
    copy(x, trial, size)
    if kind < 0.3:
        trial[j] += widths[j] * (2.0 * uniform(stream) - 1.0)
    elif kind < 0.8:
        trial[j] += (
            jump(stream, min(max(widths[j], 3e-3 * (high - low)), 0.05 * (high - low)), high - low)
            if widths[j]
            else 0.0
        )
    elif kind < 0.94:
        trial[j] = low + (high - low) * uniform(stream)
    else:
        factor = jump(stream, 0.5 / math.sqrt(size), 8.0)
        for i in range(size):
            trial[i] = mirror(
                x[i] + factor * widths[i] * (2.0 * uniform(stream) - 1.0), objective.lower[i], objective.upper[i]
            )
    trial[j] = mirror(trial[j], low, high)
    value = evaluate(objective, trial)
    x[size + _RISE] = rise = value - x[size]
    accepted = _accepts(run, x[size], rise, temperature)
    if kind < 0.3:
        widths[j] = min(max(widths[j] * (1.3 if accepted else 0.82), 1e-14 * (high - low)), high - low)
    if accepted:
        if not rise < 0.0:
            _save(run, x)
        copy(trial, x, size)
        _arrive(run, x, value)
    return accepted


@inline
def _energy(run: Run, x: Pointer) -> float:
    assign(x, run.objective.argument, run.objective.size)
    value = value_of_argument(run.objective)
    return value if value < np.inf else np.inf


@inline
def _step_state(run: Run, x: Pointer, trial: Pointer, temperature: float) -> bool:
    objective, size, options = run.objective, run.objective.size, run.options
    for i in range(DRAWS):
        x[i] = uniform(run.stream)
    by_change = options[MOVES] == BY_CHANGE and x[size] < np.inf
    if by_change:
        objective.budget[0] = 0 if is_set(objective.stop) else objective.budget[0] - 1
        rise = call_bound(shift(options, CHANGE), x, 0, trial)
        value = x[size] + rise
    else:
        assign(x, trial, size)
        call_bound(shift(options, MOVE), trial, 0, trial)
        value = _energy(run, trial)
        rise = value - x[size]
    x[size + _RISE], accepted = rise, _accepts(run, x[size], rise, temperature)
    if accepted:
        if not rise < 0.0:
            _save(run, x)
        if by_change:
            call_bound(shift(options, MOVE), x, 0, x)
        else:
            assign(trial, x, size)
        _arrive(run, x, value)
    return accepted


@kernel
def _walk(run: Run, x: Pointer, trial: Pointer, temperature: float, steps: int, stage: int) -> int:
    """Returns the number of moves accepted."""
    out_of_line()
    short_loops()
    accepted = 0
    while steps > 0 and is_due(run, stage):
        steps -= 1
        if run.options[MOVES] == CONTINUOUS:
            accepted += _step_numbers(run, x, trial, temperature)
        else:
            accepted += _step_state(run, x, trial, temperature)
    _save(run, x)
    return accepted


@kernel
def _calibrate(run: Run, x: Pointer, trial: Pointer, rises: Pointer) -> float:
    """The temperature that would accept the wanted share of a random walk's uphill moves (Ben-Ameur, 2004)."""
    count, logarithms, one, last = 0, 0.0, int(np.int64(1)), int(np.int64(STAGES - 1))
    while count < _SAMPLED and (count < 8 or spent(run) < 0.05 * run.budget) and is_due(run, STAGES // 2):
        _walk(run, x, trial, np.inf, one, last)
        rises[count] = abs(x[run.objective.size + _RISE])
        if 0.0 < rises[count] < np.inf:
            logarithms += math.log(rises[count])
            count += 1
    temperature, wanted = math.exp(logarithms / count) if count else 0.0, run.options[ACCEPTANCE]
    for _ in range(100 if count else 0):
        share = 0.0
        for i in range(count):
            share += math.exp(-rises[i] / temperature) / count
        if abs(share - wanted) < 0.02 * wanted * (1.0 - wanted):
            break
        temperature *= min(max(math.log(share) / math.log(wanted), 0.1), 10.0)
    return temperature


@kernel
def anneal(run: Run, work: Pointer) -> None:
    short_loops()
    objective, options, size, replicas = run.objective, run.options, run.objective.size, int(run.options[MEMBERS])
    trial, first, length = shift(work, _SAMPLED), shift(work, _SAMPLED + size), 2 * size + _WIDTHS
    continuous = options[MOVES] == CONTINUOUS
    for j in range(size if continuous else 0):
        width = objective.upper[j] - objective.lower[j]
        first[size + _WIDTHS + j] = 0.5 * width
        if run.best[j] != run.best[j]:
            run.best[j] = min(objective.lower[j] + width * uniform(run.stream), objective.upper[j])
    run.best[size] = evaluate(objective, run.best) if continuous else _energy(run, run.best)
    assign(run.best, first, size + 1)
    first[size + _AXIS], first[size + _UNSAVED] = 0.0, False
    hottest = options[TEMPERATURE] or _calibrate(run, first, trial, work)
    for replica in range(1, replicas):
        assign(first, shift(first, replica * length), length)

    for stage in range(STAGES):
        before, accepted, temperature = spent(run), 0, hottest * options[COOLING + stage]
        if stage == STAGES - _FINAL_STAGES:
            assign(run.best, first, size + 1)
            replicas = 1
        if replicas == 1:
            temperature = 0.0 if stage >= STAGES - _FINAL_STAGES and not continuous else temperature
            accepted = _walk(run, first, trial, temperature, run.budget, stage)
        while replicas > 1 and is_due(run, stage):
            colder = 0.0
            for replica in range(replicas):  # From the coldest up (Hukushima and Nemoto, 1996).
                x = shift(first, replica * length)
                own = hottest * options[COOLING + (STAGES - _FINAL_STAGES) * (replicas - 1 - replica) // (replicas - 1)]
                accepted += _walk(run, x, trial, own, max(size, 8), stage)
                below = shift(x, -length)
                if replica and uniform(run.stream) < math.exp((below[size] - x[size]) * (1.0 / colder - 1.0 / own)):
                    assign(x, trial, size)
                    assign(below, x, size)
                    assign(trial, below, size)
                    x[size], below[size] = below[size], x[size]
                temperature, colder = temperature if replica else own, own
        report(run, stage, temperature, accepted / np.float64(spent(run) - before))
