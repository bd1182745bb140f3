"""The compiled end of the route to a Python objective."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Pointer, inline
from .pointers import as_integers, copy, shift

# The context: the callback's address, a flag that it clears when it has a value, the value, the counts of
# coordinates and of further outputs, whether those are wanted, the task's number, the point, and the outputs.
ADDRESS, FAILED, VALUE, SIZE, OUTPUTS, IN_FULL, TASK, POINT = range(8)


class CallbackFailed(Exception):
    """Unwinds the solver, so that the Python side can raise the objective's own exception."""


@intrinsic
def _call_address(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])
        return context.get_dummy_value()

    return types.void(types.int64), generate


@inline
def _call(x: Pointer, n: int, context: Pointer, in_full: float) -> float:
    copy(x, shift(context, POINT), int(context[SIZE]))
    context[FAILED], context[IN_FULL], context[TASK] = 1.0, in_full, n
    _call_address(as_integers(context)[ADDRESS])
    if context[FAILED]:
        raise CallbackFailed
    return context[VALUE]


def call_python(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _call(x, n, context, 0.0)


def call_python_in_full(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    value = _call(x, n, context, 1.0)
    copy(shift(context, POINT + int(context[SIZE])), out, int(context[OUTPUTS]))
    return value
