"""What the search needs to know about the GEV and the GPD beyond their densities.

Each public function has the common signature, and works on a sample whose mean is 1: above its least value for
the GEV, and above zero for the GPD.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from ..core.jit import Pointer, kernel, short_loops
from ..core.pointers import shift
from ..simd.lanes import DOUBLE, Lanes, counted_loop

LARGEST = 0  # A summary holds the largest value, and then scratch space.
_GROUP = 16
SUMMARY_SIZE = 8 + _GROUP


@intrinsic
def _ranked_sums(typing_context: Any, values: Any, count: Any) -> Any:
    """The sums of r x and r^2 x over a group padded with zeros, where r counts ranks from the middle one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        group, end = Lanes.load(builder, args[0], _GROUP), Lanes(builder, args[1])
        ranks = [(0.5 - 0.5 * Lanes(builder, builder.sitofp(end.value, DOUBLE))).repeat(_GROUP)]
        with counted_loop(end.like(0), end, 1, ranks) as i:
            value = Lanes.load(builder, builder.gep(args[0], [i.value]), 1).repeat(_GROUP)
            ranks[0] += group.like(0.0).unless(value < group, 1.0)
        sums = (ranks[0] * group).sum(), (ranks[0] * ranks[0] * group).sum()
        return context.make_tuple(builder, signature.return_type, [total.value for total in sums])

    return types.UniTuple(types.float64, 2)(values, types.int64), generate


@kernel
def _l_moments(sample: Pointer, n: int, summary: Pointer) -> tuple[float, float]:
    """The second and third L-moments (Hosking, 1990), averaged over small interleaved groups.

    Ranks within a group come from vector comparisons, at a tenth of the cost of a sort.
    """
    short_loops()
    values = shift(summary, 8)
    groups = (n + _GROUP - 1) // _GROUP
    second = third = 0.0
    for group in range(groups):
        count, total = n // groups + (group < n % groups), 0.0
        for i in range(_GROUP):
            value = sample[group + i * groups] + i * 1e-13 if i < count else 0.0  # The addition breaks ties.
            values[i] = value
            total += value
        linear, quadratic = _ranked_sums(values, count)
        second += 2.0 * linear / (count - 1.0)
        third += (6.0 * quadratic - 0.5 * (count * count - 1.0) * total) / ((count - 1.0) * (count - 2.0))
    return second / n, third / n


@kernel
def _gev_widen(theta: Pointer, n: int, summary: Pointer) -> None:
    loc, scale, shape = theta[0], theta[1], theta[2]
    gap = summary[LARGEST] - loc if shape < 0.0 else loc
    if abs(shape) * gap > 0.9 * scale:
        # Half the value that 1 + shape * z takes at the extreme observation when the fit is good.
        typical = (n / (1.0 + shape)) ** shape if shape < 0.0 else (math.log(n) + shape) ** -shape
        theta[1] = max(scale, abs(shape) * gap / (1.0 - 0.5 * typical))


@kernel
def _gpd_widen(theta: Pointer, n: int, summary: Pointer) -> None:
    scale, shape = theta[0], theta[1]
    if -shape * summary[LARGEST] > 0.9 * scale:
        theta[0] = max(scale, -shape * summary[LARGEST] / (1.0 - 0.5 * (n / (1.0 + shape)) ** shape))


def gev_start(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    """Estimate as in Hosking, Wallis and Wood (1985), Technometrics 27(3)."""
    second, third = _l_moments(sample, n, summary)
    c = 2.0 / (3.0 + min(max(third / second, -0.25), 0.9)) - math.log(2.0) / math.log(3.0)
    shape = -(7.859 + 2.9554 * c) * c
    shape = shape if abs(shape) > 1e-6 else 1e-6
    gamma = math.gamma(1.0 - shape)
    scale = max(second, 1e-3) * shape / (gamma * (math.exp(shape * math.log(2.0)) - 1.0))
    theta[0], theta[1], theta[2] = 1.0 - scale * (gamma - 1.0) / shape, scale, shape
    _gev_widen(theta, n, summary)
    return 0.0


def gpd_start(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    """Estimate as in Hosking and Wallis (1987), Technometrics 29(3)."""
    second, _ = _l_moments(sample, n, summary)
    shape = min(max(2.0 - 1.0 / max(second, 0.1), -0.8), 0.9)
    theta[0], theta[1] = 1.0 - shape, shape
    _gpd_widen(theta, n, summary)
    return 0.0


def gev_widen(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    """Raise the scale, if need be, until the whole sample is well inside the support."""
    _gev_widen(theta, n, summary)
    return 0.0


def gpd_widen(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    _gpd_widen(theta, n, summary)
    return 0.0


def gev_edge(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    """The best fit with shape -1, a reversed exponential that ends at the largest value. Returns its value."""
    theta[0], theta[1], theta[2] = 1.0, summary[LARGEST] - 1.0, -1.0
    return n * (math.log(theta[1]) + 1.0)


def gpd_edge(theta: Pointer, n: int, sample: Pointer, summary: Pointer) -> float:
    """The best fit with shape -1, which is uniform up to the largest value. Returns its value."""
    theta[0], theta[1] = summary[LARGEST], -1.0
    return n * math.log(theta[0])
