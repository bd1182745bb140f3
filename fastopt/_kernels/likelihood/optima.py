"""The regular optima that the search of one sample has met."""

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import copy
from .newton import DISTINCT, KNOWN, MOST_KNOWN, Likelihood, known_optimum, rounding


@inline
def tie(model: Likelihood, value: float) -> float:
    """Optima whose values are closer than this are equally good."""
    return 1e-7 + 100.0 * rounding(model, value)


@kernel
def remember(model: Likelihood, point: Pointer) -> None:
    """Count an optimum. Those with one value, such as a mixture's under other labels, are not distinct.

    Once the list is full, a new one takes the place of the worst.
    """
    out_of_line()
    short_loops()
    size, count = model.size, model.tally[KNOWN]
    is_new, worst = True, 0
    for number in range(count):
        value = known_optimum(model, number)[size]
        is_new &= abs(value - point[size]) > 10.0 * tie(model, value)
        worst = number if value > known_optimum(model, worst)[size] else worst
    model.tally[DISTINCT] += is_new
    if count < MOST_KNOWN or is_new:
        copy(point, known_optimum(model, count if count < MOST_KNOWN else worst), size + 1)
        model.tally[KNOWN] = min(count + 1, MOST_KNOWN)
