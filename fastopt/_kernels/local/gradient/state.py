"""The workspace of a search: the caller's options, a few numbers, named vectors, then matrices."""

from ...core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops, summing
from ...core.objective import Objective
from ...core.pointers import shift
from ...verify import noise
from ..runs import BFGS, METHOD, NEWTON, TABLES

# CENTRAL says whether differences are central. REMEMBERED counts the steps in a quasi-Newton memory, and LATEST is the
# newest one's slot. JUST_EVALUATED says that the last point evaluated was accepted, so its gradient is at hand.
# A restart has returned once it is within the share HOME of each scale. FIRST_VARIATION is ``variation`` at the start.
# LONGEST_STEP limits the first trial of a line search, in scales.
CENTRAL, REMEMBERED, LATEST, JUST_EVALUATED, HOME, FIRST_VARIATION, LONGEST_STEP = range(TABLES, TABLES + 7)
_HEADER = TABLES + 7

# Steps are measured in each coordinate's SCALE, which follows its magnitude but is at least LEAST. So that a large
# offset does not coarsen it, it is at most the UNIT measured at ORIGIN plus the distance travelled from there.
SCALE, LEAST, UNIT, ORIGIN = range(4)
# COMPLIANCE estimates the reciprocal of the Hessian's diagonal. FREE is 0 where a bound holds, and otherwise 1.
SLOPE, COMPLIANCE, FREE, DIRECTION, TRIAL, STEP, CHANGE, XTOL = range(4, 12)
SPACING, ENDS, RESIDUAL, PRODUCT, WEAKEST, BEST, SWEPT, BLOCK, LOWER, UPPER, STRIDE, START, VALLEY = range(12, 25)
_VECTORS = 25

PAIRS = 10  # Of L-BFGS.
MOST_DENSE = 60  # Coordinates for which a check forms the whole Hessian.

VISIBLE = 1e5 * EPSILON  # A change of value, relative to the value, that can be measured well.
ROUNDING = 8.0 * EPSILON


@inline
def is_dense(method: float, size: int) -> bool:
    return size <= MOST_DENSE or method == NEWTON


@inline
def _memory_size(method: float, size: int) -> int:
    return max(size * size if method == BFGS or size <= MOST_DENSE else 0, 2 * PAIRS * (size + 1))


@inline
def _check_size(method: float, size: int) -> int:
    """Room for the Hessian and its factors, which the check under noise takes over."""
    return noise.workspace_size(size) if is_dense(method, size) else 0


@inline
def workspace_size(method: int, size: int) -> int:
    return _HEADER + _VECTORS * size + _memory_size(method, size) + _check_size(method, size)


@inline
def vector(work: Pointer, size: int, name: int) -> Pointer:
    return shift(work, _HEADER + name * size)


@inline
def memory_of(work: Pointer, size: int) -> Pointer:
    """What a quasi-Newton method has learnt."""
    return vector(work, size, _VECTORS)


@inline
def hessian_of(work: Pointer, size: int) -> Pointer:
    """Followed by room for its factors."""
    return shift(memory_of(work, size), _memory_size(work[METHOD], size))


@kernel
def rescale(objective: Objective, work: Pointer, x: Pointer) -> None:
    out_of_line()
    size = objective.size
    scale, least = vector(work, size, SCALE), vector(work, size, LEAST)
    unit, origin = vector(work, size, UNIT), vector(work, size, ORIGIN)
    for j in range(size):
        scale[j] = min(max(abs(x[j]), least[j]), unit[j] + abs(x[j] - origin[j]))


@kernel
def relative_length(work: Pointer, size: int, step: Pointer) -> float:
    """The largest move of a coordinate, in units of its scale."""
    out_of_line()
    short_loops()
    scale, longest = vector(work, size, SCALE), 0.0
    for j in range(size):
        if not abs(step[j]) <= longest * scale[j]:
            longest = abs(step[j]) / scale[j]
            if longest != longest:
                break
    return longest


@summing
def variation(work: Pointer, size: int) -> float:
    """About how much the value changes when every coordinate moves by its scale."""
    scale, compliance, total = vector(work, size, SCALE), vector(work, size, COMPLIANCE), 0.0
    for j in range(size):
        total += scale[j] * scale[j] / compliance[j]
    return min(total, 1e300)
