"""What the fitting kernels are told about a task, and what they write back."""

from typing import NamedTuple

from ..core.jit import IntPointer, Pointer, inline
from ..core.pointers import HANDLE_SIZE, shift

# Rows of the table of functions. START gives a closed form or an L-moment estimate. The sketch's passes are always the
# compiled ones, even where the sample's own call Python to be divided among threads.
DERIVATIVES, VALUE, PREPARE, SKETCH_DERIVATIVES, SKETCH_VALUE, QUANTILE, START, WIDEN, EDGE = range(9)
FUNCTIONS = 9

# Rows of the table of parameters. In the data's units a parameter is
# standard * spread^POWER + SHIFT * centre + LOG_SHIFT * log(spread).
LOWER, UPPER, POWER, SHIFT, LOG_SHIFT, FIXED = range(6)
ROWS = 6

# Settings of the search. HELD and SLOPES are sets of parameters. It gives up after RETRIES starts without a regular
# optimum. On a long sample, it ends once so many AGREEING starts have found one alone.
OPTIONS, HELD, SLOPES, STARTS, RETRIES, AGREEING, POLISH = range(7)
BY_EVIDENCE = 0  # In place of a number of STARTS.

# Settings of the sample. Of its COLUMNS, the first MEASURED are in the data's units, and the first OBSERVED suggest
# starting values. The pass stores further columns, up to a WIDTH in all. WEIGHTS is the number of that column.
NEEDED, FRAME, HEADER, COLUMNS, MEASURED, OBSERVED, WIDTH, WEIGHTS = range(7, 15)
SETTINGS = 15

# Bits of OPTIONS.
SIMULATE = 1  # Draw each sample through QUANTILE at the guess.
PREPARED = 2  # The sample is ready, the result holds its frame, and the only start is the guess, in standard units.
USE_GUESS = 4
SKETCHED = 8  # Rows are independent observations, so a few of them can rank the candidate starts.
DIVIDED = 16  # The passes call Python, with the memory that follows the workspace as their context.
SIMPLEX = 32
MOMENTS = 64  # PREPARE writes a start.
CLOSED_FORM = 128
AVERAGED = 256  # The Hessian is averaged over the kinks of the likelihood.
NOISY = 512  # The derivatives are finite differences.
NEEDS_SPREAD = 1024
NEEDS_ALL = 2048  # A missing value is bad data.
TAIL_SHAPE = 4096  # The last parameter is a free extreme-value shape, without covariates.
EXAMINED = 8192  # An end point that derivatives leave in doubt is checked by values.

# A row of results has these, then the estimates, and if there is room their standard form and what ``invert`` gives.
# DESCENTS counts the starts that were followed, and RIVALS the regular maxima that were found below the best.
LOGLIK, COUNT, CENTRE, SPREAD, DESCENTS, RIVALS, NULL = range(7)
ESTIMATES = 7


class Task(NamedTuple):
    """``data`` is the first column. ``guess`` and ``moments`` are starts, with the held parameters set in both."""

    functions: Pointer
    settings: IntPointer
    data: Pointer
    largest: float
    guess: Pointer
    moments: Pointer
    result: Pointer


@inline
def function(functions: Pointer, row: int) -> Pointer:
    return shift(functions, row * HANDLE_SIZE)


@inline
def wants(task: Task, option: int) -> bool:
    return task.settings[OPTIONS] & option != 0
