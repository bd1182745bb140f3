"""What the fitting kernels are told about a task, and what they write back."""

from typing import NamedTuple

from .jit import IntPointer, Pointer, inline
from .pointers import HANDLE_SIZE, shift

# Rows of the table of functions. START gives a closed form or an L-moment estimate.
DERIVATIVES, VALUE, PREPARE, QUANTILE, START, WIDEN, EDGE = range(7)
FUNCTIONS = 7

# Rows of the table of parameters. In the data's units a parameter is
# standard * spread^POWER + SHIFT * centre + LOG_SHIFT * log(spread). A guess moves with the data BY_MEAN and BY_SD.
LOWER, UPPER, POWER, SHIFT, LOG_SHIFT, FIXED, BY_MEAN, BY_SD = range(8)
ROWS = 8

# Settings. The first MEASURED columns are in the data's units, and the first OBSERVED suggest starting values.
OPTIONS, HELD, SLOPES, STARTS, RETRIES, POLISH, NEEDED, FRAME, HEADER, MEASURED, OBSERVED = range(11)
SETTINGS = 11

# Bits of OPTIONS.
SIMULATE = 1  # Draw each sample through QUANTILE at the guess.
PREPARED = 2  # The sample is ready, the guess is in its standard units, and the result holds its frame.
USE_GUESS = 4
QUICK = 8  # An ordinary descent from the first start ends the search.
SCREENED = 16  # As QUICK, if the end is also near its start.
SIMPLEX = 32
MOMENTS = 64  # PREPARE writes a start.
CLOSED_FORM = 128
AVERAGED = 256  # The Hessian is averaged over the kinks of the likelihood.
NOISY = 512  # The derivatives are finite differences.
NEEDS_SPREAD = 1024
NEEDS_ALL = 2048  # A missing value is bad data.
TAIL_SHAPE = 4096  # The last parameter is a free extreme-value shape, without covariates.

# A row of results has these, then the estimates, and if there is room their standard form and what ``invert`` gives.
LOGLIK, COUNT, CENTRE, SPREAD, RIVALS, NULL = range(6)
ESTIMATES = 6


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
