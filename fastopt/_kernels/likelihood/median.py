"""The Laplace estimate, from a median found by counting: no copy, no sort, and vector instructions."""

from ..core.jit import Pointer, kernel, summing
from .samples import extremes, moments, survey


@summing
def _mean_distance(values: Pointer, n: int, centre: float) -> float:
    total = 0.0
    for i in range(n):
        total += abs(values[i] - centre)
    return total / n


@kernel
def median(values: Pointer, n: int) -> float:
    """Secant steps on the count, inside a bracket of data values, with bisection when they are slow."""
    low, high = extremes(values, n)
    pivot, spread = moments(values, min(n, 4096))
    slope, before, wanted = 0.6 * n / spread, -1.0, 0.5 * n
    last = pivot
    for turn in range(4000):
        if low == high:
            break
        if not low <= pivot < high or (turn > 8 and turn & 1):
            pivot = 0.5 * (low + high) if 0.5 * (low + high) < high else low
        count, below, above = survey(values, n, pivot, pivot)
        if count == wanted:
            return 0.5 * (below + above)
        low, high = (above, high) if count < wanted else (low, below)
        if before >= 0 and abs(count - before) > 3:
            slope = (count - before) / (pivot - last)
        last, before = pivot, count
        pivot = max(low, min(pivot + (wanted - count) / slope, high - 1e-15 * abs(high)))
    return low


def laplace_estimate(theta: Pointer, n: int, values: Pointer, summary: Pointer) -> float:
    theta[0] = median(values, n)
    theta[1] = _mean_distance(values, n, theta[0])
    return 0.0
