"""A likelihood with a quadratic penalty on one function of its parameters.

Whatever the penalty's strength, its minimum is an exact point of that function's profile likelihood.
"""

from ..core.jit import Pointer, inline
from ..core.pointers import BOUND_SIZE, call, context_of, shift

# The context: three bound functions, these slots, then room for the function's gradient and Hessian.
DERIVATIVES, VALUE, FUNCTION = range(0, 3 * BOUND_SIZE, BOUND_SIZE)
SIZE, TARGET, WIDTH, REACHED, SLOPES = range(3 * BOUND_SIZE, 3 * BOUND_SIZE + 5)


@inline
def _call_bound(context: Pointer, slot: int, x: Pointer, n: int, out: Pointer) -> float:
    return call(shift(context, slot), x, n, context_of(shift(context, slot)), out)


@inline
def _excess(x: Pointer, context: Pointer) -> float:
    context[REACHED] = _call_bound(context, FUNCTION, x, int(context[SIZE]), shift(context, SLOPES))
    return (context[REACHED] - context[TARGET]) / context[WIDTH]


def penalised_value(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _call_bound(context, VALUE, x, n, out) + 0.5 * _excess(x, context) ** 2


def penalised_derivatives(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    size, slopes, width = int(context[SIZE]), shift(context, SLOPES), context[WIDTH]
    value, excess = _call_bound(context, DERIVATIVES, x, n, out), _excess(x, context)
    for i in range(size):
        out[i] += excess * (slopes[i] / width)
        for j in range(size):
            entry = size + i * size + j
            out[entry] += (slopes[i] / width) * (slopes[j] / width) + excess * (slopes[entry] / width)
    return value + 0.5 * excess * excess
