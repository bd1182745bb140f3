"""The compiled end of the route to a Python objective."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Pointer
from .pointers import as_integers, copy, shift

# The context: the callback's address, a flag that it clears when it has a value, the value, and the point.
ADDRESS, FAILED, VALUE, POINT = range(4)


class CallbackFailed(Exception):
    """Unwinds the solver, so that the Python side can raise the objective's own exception."""


@intrinsic
def _call_address(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])
        return context.get_dummy_value()

    return types.void(types.int64), generate


def call_python(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    copy(x, shift(context, POINT), n)
    context[FAILED] = 1.0
    _call_address(as_integers(context)[ADDRESS])
    if context[FAILED]:
        raise CallbackFailed
    return context[VALUE]
