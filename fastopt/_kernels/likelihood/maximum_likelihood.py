"""Blocks of maximum-likelihood fits. A replicate or a cell of a grid runs the same code as a single fit."""

import math
from typing import Any

import numpy as np

from .. import differences
from ..core.jit import (
    Float,
    Int,
    IntVector,
    Matrix,
    Pointer,
    ReadMatrix,
    Statuses,
    Vector,
    Word,
    inline,
    kernel,
    short_loops,
)
from ..core.philox import fill_uniform
from ..core.pointers import as_integers, call, copy, is_set, padded, pointer, shift
from ..core.status import BAD_DATA, CONVERGED, FLAT, UNBOUNDED
from ..simd.vectors import assign
from . import extreme_search, newton, stage
from .information import INDEFINITE, add_valley, invert
from .newton import (
    DISTINCT,
    FAR,
    STARTED,
    TALLY_SIZE,
    Likelihood,
    advance,
    direction,
    evaluate,
    has,
    is_on_bound,
    narrow_valley,
    point_size,
)
from .samples import choose_frame, copy_present, extremes, is_constant, standardise
from .stage import NONSMOOTH
from .task import (
    CENTRE,
    COUNT,
    DERIVATIVES,
    DESCENTS,
    DIVIDED,
    ESTIMATES,
    FIXED,
    FRAME,
    HEADER,
    HELD,
    LOG_SHIFT,
    LOGLIK,
    LOWER,
    MEASURED,
    NEEDED,
    NEEDS_ALL,
    NEEDS_SPREAD,
    NOISY,
    NULL,
    OPTIONS,
    POLISH,
    POWER,
    PREPARE,
    PREPARED,
    QUANTILE,
    RIVALS,
    SHIFT,
    SIMULATE,
    SPREAD,
    UPPER,
    USE_GUESS,
    VALUE,
    Task,
    function,
)

_EXACT_NOISE = 1e-11

_search: Any = None  # Each copy of fit_block gets its own, so that a fit compiles only the search that it runs.


@inline
def workspace_size(size: int) -> int:
    searches = max(stage.workspace_size(size), extreme_search.workspace_size(size))
    return TALLY_SIZE + 2 * size + point_size(size) + newton.workspace_size(size) + searches


@kernel
def _copy_columns(
    columns: ReadMatrix, first: int, n: int, data: Pointer, skip: int, measured: int, centre: float, spread: float
) -> None:
    """Copy all but the first ``skip`` columns, and standardise those that are ``measured`` in the data's units."""
    for j in range(skip, len(columns)):
        source, target = shift(pointer(columns), j * columns.shape[1] + first), shift(data, j * padded(n))
        standardise(source, target, n, centre if j < measured else 0.0, spread if j < measured else 1.0)


@kernel
def _copy_design(design: ReadMatrix, values: Pointer, n: int, data: Pointer) -> None:
    """The rows at which ``values`` are present."""
    for j in range(len(design)):
        source, target, kept = shift(pointer(design), j * design.shape[1]), shift(data, (j + 1) * padded(n)), 0
        if n == design.shape[1]:
            assign(source, target, n)
        for i in range(design.shape[1] if n < design.shape[1] else 0):
            target[min(kept, n - 1)] = source[i] if kept < n else target[n - 1]
            kept += values[i] == values[i]


@inline
def _offset(table: Matrix, j: int, result: Pointer) -> float:
    return table[SHIFT, j] * result[CENTRE] + (math.log(result[SPREAD]) if table[LOG_SHIFT, j] else 0.0)


@inline
def _unit(table: Matrix, j: int, result: Pointer) -> float:
    return result[SPREAD] if table[POWER, j] else 1.0


@kernel
def _report(model: Likelihood, task: Task, table: Matrix, best: Pointer, status: int, in_full: bool) -> int:
    """Polish an optimum, and write it in the data's units."""
    short_loops()
    size, result, held = model.size, task.result, task.settings[HELD]
    is_narrow = narrow_valley(best, size)[1] > 0.0
    smooth, status = status < NONSMOOTH and not is_narrow, status & (NONSMOOTH - 1)
    success = CONVERGED <= status <= FLAT
    for _ in range(task.settings[POLISH] if success and smooth and status != FLAT else 0):
        # A further step gives the last digits, and the information matrix is taken at the estimate itself.
        evaluate(model, best, held)
        decrement, least = direction(model, best, held, 0.0)
        if least > 0.0 and decrement < 1e-4:
            advance(model, best, 1.0, best)
            best[size] -= 0.5 * decrement
    result[LOGLIK] = result[LOGLIK] - best[size] if success or status == UNBOUNDED else np.nan
    for j in range(size):
        x, low, high = best[j], model.lower[j], model.upper[j]
        if is_on_bound(x, low, high):
            x = low if x - low < high - x else high if high != FAR else np.inf
        x = table[FIXED, j] if has(held, j) else x * _unit(table, j, result) + _offset(table, j, result)
        result[ESTIMATES + j] = x if success else np.nan
    if in_full:
        copy(best, shift(result, ESTIMATES + size), size)
        known = success and (smooth or not math.isnan(best[2 * size + 1]))
        matrix = shift(result, ESTIMATES + 2 * size)
        result[NULL] = invert(model, best, held, status == FLAT or is_narrow, matrix) if known else INDEFINITE
        if known and is_narrow and result[NULL] > 0:
            result[NULL] = add_valley(best, size, int(result[NULL]), matrix)
        if status == FLAT and result[NULL] == 0:
            result[NULL] = INDEFINITE  # Not being regular, it earns no standard errors.
    return status


def fit_block(
    functions: Matrix,
    table: Matrix,
    settings: IntVector,
    columns: ReadMatrix,
    offsets: IntVector,
    design: ReadMatrix,
    guesses: ReadMatrix,
    key0: Word,
    key1: Word,
    first_task: Int,
    results: Matrix,
    statuses: Statuses,
    sample: Vector,
    work: Vector,
    stop: IntVector,
    first_row: Int,
    last_row: Int,
) -> None:
    """A fit for these rows of ``results``, to the data between two ``offsets``, or to draws with the same design.

    ``offsets`` and ``guesses`` may serve all tasks at once. Only a lone column may have missing values, and
    it may have covariates in a ``design`` that all samples share. ``sample`` has room for a sketch at its end.
    """
    size, options, handles = table.shape[1], settings[OPTIONS], pointer(functions)
    guess = shift(pointer(work), TALLY_SIZE)
    start, best = shift(guess, size), shift(guess, 2 * size)
    newton_work = shift(best, point_size(size))
    data = shift(pointer(sample), settings[HEADER])
    context = shift(pointer(work), workspace_size(size)) if options & DIVIDED else pointer(sample)
    tally = as_integers(pointer(work))
    for i in range(first_row, last_row):
        if is_set(pointer(stop)):
            return
        result = shift(pointer(results), i * results.shape[1])
        given = shift(pointer(guesses), i * size if len(guesses) > 1 else 0)
        first = offsets[i if len(offsets) > 2 else 0]
        n = offsets[i + 1 if len(offsets) > 2 else 1] - first
        source, largest = shift(pointer(columns), first), 0.0
        for j in range(ESTIMATES, results.shape[1]):
            result[j] = np.nan
        result[DESCENTS] = result[RIVALS] = 0.0
        result[NULL], statuses[i] = INDEFINITE, BAD_DATA

        if not options & PREPARED:
            result[LOGLIK], result[CENTRE], result[SPREAD] = np.nan, 0.0, 1.0
            if options & SIMULATE:
                fill_uniform(key0, key1, first_task + i, data, n)
                _copy_columns(columns, first, n, data, 1, 0, 0.0, 1.0)
                call(function(handles, QUANTILE), given, n, data, start)
                source = data
            least, largest = extremes(source, n)
            if n and not (least <= largest or options & (NEEDS_ALL | SIMULATE)):
                n, source = copy_present(source, data, n), data
                least, largest = extremes(source, n)
            result[COUNT] = n
            if n < settings[NEEDED] or not largest - least < np.inf:
                continue
            if options & NEEDS_SPREAD and is_constant(least, largest):
                continue
            centre, spread = result[CENTRE], result[SPREAD] = choose_frame(source, n, settings[FRAME], least, largest)
            standardise(source, data, n, centre, spread)
            _copy_columns(columns, first, n, data, 1, settings[MEASURED], centre, spread)
            _copy_design(design, shift(pointer(columns), first), n, data)
            largest = (largest - centre) / spread
            for j in range(size):
                start[j] = 0.0
            densities = call(function(handles, PREPARE), guess, n, pointer(sample), start)
            if math.isnan(densities) or not 0.0 < spread < np.inf:
                continue
            result[LOGLIK] = -densities * math.log(spread)

        for j in range(size):
            x = table[FIXED, j] if has(settings[HELD], j) else given[j] if options & USE_GUESS else 0.0
            x = given[j] if options & PREPARED else (x - _offset(table, j, result)) / _unit(table, j, result)
            guess[j] = min(max(x, table[LOWER, j]), table[UPPER, j])
            start[j] = guess[j] if has(settings[HELD], j) else start[j]
        model = Likelihood(
            function(handles, DERIVATIVES),
            function(handles, VALUE),
            context,
            n,
            size,
            shift(pointer(table), LOWER * size),
            shift(pointer(table), UPPER * size),
            differences.NOISE if options & NOISY else _EXACT_NOISE,
            pointer(stop),
            tally,
            newton_work,
        )
        task = Task(handles, pointer(settings), data, largest, guess, start, result)
        for j in range(TALLY_SIZE):
            tally[j] = 0
        status = _search(model, task, best, shift(newton_work, newton.workspace_size(size)))
        result[DESCENTS], result[RIVALS] = tally[STARTED], max(tally[DISTINCT] - 1, 0)
        statuses[i] = _report(model, task, table, best, status, results.shape[1] > ESTIMATES + size)


def load_parts(
    functions: Matrix,
    settings: IntVector,
    columns: ReadMatrix,
    centre: Float,
    spread: Float,
    length: Int,
    samples: Matrix,
    totals: Matrix,
    first: Int,
    last: Int,
) -> None:
    """Prepare parts of one long sample, each ``length`` rows, in its own row of ``samples`` or all in one.

    A row of ``totals`` receives the part's size, its count of densities, and its statistics.
    """
    header = settings[HEADER]
    for part in range(first, last):
        sample = shift(pointer(samples), part * samples.shape[1] if len(samples) > 1 else 0)
        data, row, own = shift(sample, header), part * length, shift(pointer(totals), part * totals.shape[1])
        n = min(length, columns.shape[1] - row)
        _copy_columns(columns, row, n, data, 0, settings[MEASURED], centre, spread)
        for _ in range(2):  # Missing values are looked for only once they have spoilt a sum.
            own[0], own[1] = n, call(function(pointer(functions), PREPARE), own, n, sample, shift(own, 2 + header))
            if len(columns) > 1 or not math.isnan(own[1]):
                break
            n = copy_present(data, data, n)
        copy(sample, shift(own, 2), header)


def pass_parts(handle: Vector, x: Vector, samples: Matrix, totals: Matrix, out: Matrix, first: Int, last: Int) -> None:
    """One pass over parts of a sample. Each row of ``out`` receives the value, then the other outputs."""
    for part in range(first, last):
        own, sample = shift(pointer(out), part * out.shape[1]), shift(pointer(samples), part * samples.shape[1])
        own[0] = call(pointer(handle), pointer(x), int(totals[part, 0]), sample, shift(own, 1))
