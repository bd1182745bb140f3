"""The residuals and the loss at a point."""

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, summing
from ..core.pointers import call, call_bound, copy, is_set
from .state import BUDGET, CALLS, THRESHOLD, TRACED, Curve, column


@kernel
def residuals_at(curve: Curve, point: Pointer) -> float:
    """Fill the weighted residuals and, from a formula, the derivatives. Returns the sum of squares."""
    out_of_line()
    copy(point, curve.argument, curve.size)
    curve.work[CALLS] = curve.options[BUDGET] if is_set(curve.stop) else curve.work[CALLS] + 1.0
    if curve.options[TRACED]:
        return call(curve.options, curve.argument, curve.n, curve.columns, curve.argument)
    return call_bound(curve.options, curve.argument, curve.n, curve.argument)


@summing
def huber_loss(residuals: Pointer, n: int, threshold: float) -> float:
    """Doubled, so that it is the sum of squares of small residuals."""
    total = 0.0
    for i in range(n):
        inner = min(abs(residuals[i]), threshold)
        total += inner * (2.0 * abs(residuals[i]) - inner)
    return total


@inline
def loss_at(curve: Curve, point: Pointer) -> float:
    squares, threshold = residuals_at(curve, point), curve.work[THRESHOLD]
    if not squares < np.inf:
        return np.inf
    return huber_loss(column(curve, curve.size), curve.n, threshold) if threshold else squares
