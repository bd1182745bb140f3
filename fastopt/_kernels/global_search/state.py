"""What every global method is told, and how it reports."""

from typing import NamedTuple

from ..core.jit import Pointer, inline
from ..core.objective import Objective
from ..core.pointers import BOUND_SIZE, copy

ANNEAL, CROSSOVER, DIFFERENTIAL, COLONY = range(4)
CONTINUOUS, BY_ENERGY, BY_CHANGE = range(3)  # How a neighbour is valued. The last two are for the user's moves.
# The options: three bound functions, these numbers, then each stage's temperature as a share of the first.
ENERGY, CHANGE, MOVE = (BOUND_SIZE * i for i in range(3))
METHOD, MOVES, TARGET, TEMPERATURE, ACCEPTANCE, MEMBERS, COOLING = range(3 * BOUND_SIZE, 3 * BOUND_SIZE + 7)
STAGES = 64
OPTIONS_SIZE = COOLING + STAGES
DRAWS = 4  # A user's state follows this many uniform numbers, which choose its neighbour.

# Each stage of a run leaves a row with these.
EVALUATIONS, LOWEST, HEAT, ACCEPTED, TRACED = range(5)


class Run(NamedTuple):
    """``best`` is a point and then its value. It holds the start on entry, or NaN."""

    objective: Objective
    options: Pointer
    stream: Pointer
    best: Pointer
    trace: Pointer
    budget: int


@inline
def spent(run: Run) -> int:
    return run.budget - run.objective.budget[0]


@inline
def is_due(run: Run, stage: int) -> bool:
    """Whether the stage has evaluations left, and the target is still to be reached."""
    return spent(run) * STAGES < (stage + 1.0) * run.budget and run.best[run.objective.size] > run.options[TARGET]


@inline
def keep_if_best(run: Run, x: Pointer, value: float) -> None:
    size = run.objective.size
    if value < run.best[size]:
        copy(x, run.best, size)
        run.best[size] = value


@inline
def report(run: Run, stage: int, temperature: float, accepted: float) -> None:
    row = stage * TRACED
    run.trace[row + EVALUATIONS], run.trace[row + LOWEST] = spent(run), run.best[run.objective.size]
    run.trace[row + HEAT], run.trace[row + ACCEPTED] = temperature, accepted
