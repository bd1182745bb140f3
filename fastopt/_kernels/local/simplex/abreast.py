"""A block of Nelder-Mead searches whose first descents run side by side, in the lanes of vectors.

With a cheap objective, a lone descent spends most of its time in branches that cannot be predicted. Here one pass
without branches moves every simplex, and the objective is called for each in turn. A simplex that is all but done,
or must shrink, goes back to the usual search. No lane affects another, so no result depends on the block.
"""

import numpy as np

from ...core.jit import Int, IntMatrix, IntVector, Matrix, Pointer, ReadMatrix, Statuses, Vector, inline, short_loops
from ...core.objective import Objective, mirror
from ...core.pointers import as_integers, call, is_set, padded, pointer, shift
from .. import runs
from . import nelder_mead
from .nelder_mead import GOES_ON, begin, finish, first_stage
from .simplex import Simplex, shrink

LANES = 8

# The table's rows, then points with their values: the trial, the one before it and the ranked vertices; then the
# limits and the spread that is allowed. A lane with no trial yet has a pull of zero.
VERDICT, PULL, STEPS, POINTS = range(4)
MOVING, LEVEL, STUCK = 0.0, 1.0, 2.0
_IDLE = -1


@inline
def point_row(size: int, number: int) -> int:
    return POINTS + number * (size + 1)


@inline
def lane_size(size: int) -> int:
    """Of one lane's search."""
    return padded(runs.COUNTS + size + nelder_mead.workspace_size(size))


def workspace_size(size: int, abreast: bool) -> int:
    return 2 * LANES + (LANES * (point_row(size, size + 4) + lane_size(size)) if abreast else lane_size(size))


@inline
def _enter(column: Pointer, size: int, simplex: Simplex, limit: Pointer, allowed: float) -> None:
    short_loops()
    column[PULL * LANES] = column[STEPS * LANES] = 0.0
    for rank in range(size + 2):
        row, vertex = shift(column, point_row(size, 2 + rank) * LANES), simplex.order[min(rank, size)]
        point = shift(simplex.vertices, vertex * size) if rank <= size else limit
        for j in range(size):
            row[j * LANES] = point[j]
        row[size * LANES] = simplex.values[vertex] if rank <= size else allowed


@inline
def _leave(column: Pointer, objective: Objective, simplex: Simplex) -> None:
    short_loops()
    size = objective.size
    for rank in range(size + 1):
        row = shift(column, point_row(size, 2 + rank) * LANES)
        for j in range(size):
            simplex.vertices[rank * size + j] = row[j * LANES]
        simplex.values[rank], simplex.order[rank] = row[size * LANES], rank
    objective.budget[runs.ITERATIONS] += int(column[STEPS * LANES])
    if column[VERDICT * LANES] == STUCK:
        shrink(objective, simplex)


@inline
def _try_each(objective: Objective, table: Pointer, spare: Pointer, size: int, memory: Pointer, stride: int) -> int:
    """Evaluate the trial of each lane that is moving. Returns a bit for each that is not.

    A lane with no evaluation to spare may still finish its step.
    """
    short_loops()
    ended, trials = 0, shift(table, POINTS * LANES)
    for lane in range(LANES):
        if (table[VERDICT * LANES + lane] != MOVING) | (spare[lane] < (table[PULL * LANES + lane] == 1.0)):
            ended |= 1 << lane
            continue
        for j in range(size):
            objective.argument[j] = mirror(trials[j * LANES + lane], objective.lower[j], objective.upper[j])
        spare[lane] -= 1.0
        as_integers(memory)[lane * stride] -= 1
        trials[size * LANES + lane] = call(
            objective.function, objective.argument, 0, objective.context, objective.argument
        )
    return ended


def simplex_block(
    step: Vector,
    options: Vector,
    lower: ReadMatrix,
    upper: ReadMatrix,
    max_evals: Int,
    tasks: IntVector,
    x: Matrix,
    values: Vector,
    statuses: Statuses,
    counts: IntMatrix,
    resolution: Matrix,
    work: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """As ``runs.search_block``. ``step`` is the handle of the pass, for starts that share their bounds; or empty."""
    size, function, width = x.shape[1], pointer(options), LANES if len(step) else 1
    memory, stride = pointer(work), lane_size(size)
    spare = shift(memory, width * stride)  # Evaluations that each lane may still make.
    owners, table = as_integers(shift(spare, LANES)), shift(spare, 2 * LANES)
    batch = runs.as_batch(options, lower, upper, tasks, counts, max_evals, stop)
    for lane in range(LANES):
        owners[lane], spare[lane] = _IDLE, -1.0
    busy, ended, shared = 0, -1, runs.objective_of(batch, first, size, memory)
    while not is_set(pointer(stop)):
        for lane in range(width if ended else 0):
            own, column = shift(memory, lane * stride), shift(table, lane)
            search = shift(own, runs.COUNTS + size)
            while ended >> lane & 1 and (owners[lane] != _IDLE or first < last) and not is_set(pointer(stop)):
                run = first if owners[lane] == _IDLE else owners[lane]
                objective, point = runs.objective_of(batch, run, size, own), shift(pointer(x), run * size)
                if owners[lane] == _IDLE:
                    first += 1
                    runs.open_budget(batch, run, objective)
                    status, value = begin(objective, point, search)
                else:
                    status, value = GOES_ON, np.nan
                if status == GOES_ON:
                    simplex, limit, allowed = first_stage(objective, function, search)
                    if owners[lane] != _IDLE:
                        _leave(column, objective, simplex)
                        owners[lane], spare[lane], busy = _IDLE, -1.0, busy - 1
                    elif len(step) and simplex.free == size:
                        _enter(column, size, simplex, limit, allowed)
                        # It is for the usual search to see a simplex run away or collapse.
                        owners[lane], spare[lane], busy = run, min(objective.budget[0] - 1, 200 * size**2), busy + 1
                        break
                    status, value = finish(
                        objective, point, function, shift(pointer(resolution), run * (size + 1)), search
                    )
                statuses[run], values[run] = status, value
                runs.close_budget(batch, run, objective)
        if not busy:
            return
        call(pointer(step), table, LANES, table, table)
        if size == 2:  # Unrolled.
            ended = _try_each(shared, table, spare, 2, memory, stride)
        else:
            ended = _try_each(shared, table, spare, size, memory, stride)
