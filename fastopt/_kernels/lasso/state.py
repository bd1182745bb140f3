"""A penalised problem with the solver's memory, and the loss at the current point."""

import math
from typing import Annotated, Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from ..core.jit import IntPointer, IntVector, Matrix, Pointer, Vector, inline, kernel, summing
from ..core.pointers import as_integers, pointer, shift
from ..simd import elementary
from ..simd.lanes import DOUBLE, Lanes, counted_loop, register_width
from .cholesky import BLOCK
from .columns import Columns, RowIndices, column_dot, prefetch

# The caller fills these rows of the two tables of memory; the rest start at zero.
L1, L2, SQUARES, GROUP_STARTS = range(4)
RESPONSE, WEIGHTS = range(2)
RESIDUAL = 3  # Which the caller may read afterwards.
ANCHORS = 4
COLUMN_ROWS, OBSERVATION_ROWS = 22 + ANCHORS, 8 + BLOCK + ANCHORS

# Entries of ``counts``.
VERSION, WORKING, ACTIVE, FACTORED, FACTOR_LIMIT, FACTOR_IN_USE, SWEEPS_CRAWL = range(7)
# Entries of ``numbers``.
LOSS, NULL_LOSS, ROUNDING, DEBT, ENERGY = range(5)


class State(NamedTuple):
    z: Columns
    n: int
    groups: int
    binomial: bool
    capacity: int  # Of the factor.
    stop: IntPointer
    counts: IntPointer
    numbers: Pointer
    factor: Pointer
    # For each group.
    l1: Pointer
    l2: Pointer
    squares: Pointer  # The sum of its columns' squared norms.
    first: IntPointer
    size_of: Pointer  # The norm of its coefficients.
    unanchored: Pointer  # The norm of its columns outside the span of the anchors.
    seen: IntPointer  # The version of the residual that its pull belongs to.
    working: IntPointer  # A list of groups: the active ones, and those that may soon enter.
    active: IntPointer  # A list of groups.
    # For each column.
    coef: Pointer
    pull: Pointer  # The column times the residual, which is the negative gradient of the loss.
    descent: Pointer  # The negative gradient of the whole objective.
    earlier_descent: Pointer
    step: Pointer
    direction: Pointer
    earlier_coef: Pointer
    owner: IntPointer
    factored: IntPointer  # A list of the columns in the factor, in its order.
    in_factor: IntPointer
    spare: Pointer  # Two rows.
    lipschitz: Pointer  # For each group, once known.
    anchor_pulls: Pointer  # A row for each anchor.
    width: int
    # For each observation.
    y: Pointer
    weights: Pointer  # An upper bound on the curvature. Gaussian rows are scaled so that it is 1.
    fitted: Pointer
    residual: Pointer
    curvature: Pointer
    factor_curvature: Pointer  # What the factor was built with.
    change: Pointer
    trial: Pointer
    scratch: Pointer  # BLOCK rows.
    anchors: Pointer  # Orthonormal rows that span some earlier residuals.
    stride: int


# Values, row indices and column starts; the tables for columns and observations; the factor; and the counters.
Memory = Annotated[
    tuple[Any, ...],
    types.Tuple([hint.__metadata__[0] for hint in (Vector, RowIndices, IntVector, Matrix, Matrix, Vector, Vector)]),
]


@kernel
def place(memory: Memory, n: int, groups: int, sparse: bool, binomial: bool, stop: IntPointer) -> State:
    values, rows, starts, by_column, by_row, factor, counters = memory
    c, w = pointer(by_column), by_column.shape[1]
    r, h = pointer(by_row), by_row.shape[1]
    state = State(
        Columns(pointer(values), pointer(rows), pointer(starts), sparse), n, groups, binomial,
        int((math.sqrt(8.0 * len(factor) + 1.0) - 1.0) / 2.0), stop,
        as_integers(pointer(counters)), shift(pointer(counters), 8), pointer(factor),
        c, shift(c, w), shift(c, 2 * w), as_integers(shift(c, 3 * w)), shift(c, 4 * w), shift(c, 5 * w),
        as_integers(shift(c, 6 * w)), as_integers(shift(c, 7 * w)), as_integers(shift(c, 8 * w)),
        shift(c, 9 * w), shift(c, 10 * w), shift(c, 11 * w), shift(c, 12 * w), shift(c, 13 * w), shift(c, 14 * w),
        shift(c, 15 * w), as_integers(shift(c, 16 * w)), as_integers(shift(c, 17 * w)), as_integers(shift(c, 18 * w)),
        shift(c, 19 * w), shift(c, 21 * w), shift(c, 22 * w), w,
        r, shift(r, h), shift(r, 2 * h), shift(r, 3 * h), shift(r, 4 * h), shift(r, 5 * h), shift(r, 6 * h),
        shift(r, 7 * h), shift(r, 8 * h), shift(r, (8 + BLOCK) * h), h,
    )  # fmt: skip
    for g in range(groups):
        state.unanchored[g] = math.sqrt(state.squares[g])
        for j in range(state.first[g], state.first[g + 1]):
            state.owner[j] = g
    for i in range(n):
        state.curvature[i] = state.factor_curvature[i] = state.weights[i]
    return state


@intrinsic
def _logistic(typing_context: Any, y: Any, weights: Any, fitted: Any, residual: Any, curvature: Any, n: Any) -> Any:
    """The log-loss, with its residuals and curvatures. The padding has weight zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width, end = 2 * register_width(), Lanes(builder, args[5])
        total = [Lanes(builder, DOUBLE(0.0)).repeat(width)]
        with counted_loop(end.like(0), end, width, total) as row:
            places = [builder.gep(start, [row.value]) for start in args[:5]]
            outcome, weight, eta = (Lanes.load(builder, at, width) for at in places[:3])
            weight *= 4.0
            odds = elementary.exp(-abs(eta))  # Of the less likely class, so nothing overflows or cancels.
            likely = 1.0 / (1.0 + odds)
            unlikely, positive = odds * likely, eta > 0.0
            (weight * (outcome - unlikely).unless(positive, (outcome - 1.0) + unlikely)).store(places[3])
            (weight * likely * unlikely).store(places[4])
            total[0] += weight * (elementary.log1p(odds) - eta * outcome.unless(positive, outcome - 1.0))
        return total[0].sum().value

    return types.float64(y, weights, fitted, residual, curvature, types.int64), generate


@summing
def _squared(y: Pointer, fitted: Pointer, residual: Pointer, n: int) -> float:
    total = 0.0
    for i in range(n):
        residual[i] = y[i] - fitted[i]
    for i in range(n):
        total += residual[i] * residual[i]
    return 0.5 * total


@inline
def set_loss(s: State, fitted: Pointer) -> float:
    """Take the loss, residual and curvature from ``fitted``, which outdates every pull."""
    s.counts[VERSION] += 1
    if s.binomial:
        s.numbers[LOSS] = _logistic(s.y, s.weights, fitted, s.residual, s.curvature, s.n)
    else:
        s.numbers[LOSS] = _squared(s.y, fitted, s.residual, s.n)
    return s.numbers[LOSS]


@inline
def norm(vector: Pointer, first: int, last: int) -> float:
    if last - first == 1:
        return abs(vector[first])
    total = 0.0
    for j in range(first, last):
        total += vector[j] * vector[j]
    return math.sqrt(total)


@inline
def update_pull(s: State, g: int) -> float:
    """Bring a group's pull up to date, and return its norm."""
    if s.seen[g] != s.counts[VERSION]:
        s.seen[g] = s.counts[VERSION]
        for j in range(s.first[g], s.first[g + 1]):
            s.pull[j] = column_dot(s.z, j, s.residual)
    return norm(s.pull, s.first[g], s.first[g + 1])


@inline
def look_ahead(s: State, members: IntPointer, place: int, count: int) -> int:
    """The group at ``place`` in a list, with the data of a later one on its way."""
    prefetch(s.z, s.first[members[min(place + 4, count - 1)]])
    return members[place]


@inline
def has_groups(s: State) -> bool:
    """Whether some group has more than one column."""
    return s.groups < s.first[s.groups]


@inline
def is_active(s: State, g: int, alpha: float) -> bool:
    """Whether the objective is smooth in a group: it is not zero, or it has no corner there."""
    return (s.size_of[g] > 0.0) | (alpha * s.l1[g] == 0.0)
