"""Raw memory and function pointers: the few operations that each target binds in its own way.

Solvers index their workspace through pointers, which carry no reference count and no test for negative
indices. Every function that a solver calls by pointer has the signature ``float(x, n, context, out)``.
"""

from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Int, Pointer, ReadVector, Vector, inline, on_gpu, short_loops

_POINTER = types.CPointer(types.float64)
SIGNATURE = types.float64(_POINTER, types.int64, _POINTER, _POINTER)
FUNCTION = types.FunctionType(SIGNATURE)
HANDLE_SIZE = 8  # Doubles set aside for one function value; Numba uses three.
IDENTITY = HANDLE_SIZE - 1  # A number by which a GPU tells one function from another.
BOUND_SIZE = HANDLE_SIZE + 1  # A bound function is a handle, then the address of its context.


@intrinsic
def pointer(typing_context: Any, array: Any) -> Any:
    """The first element of an array, which the caller keeps alive."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def view(typing_context: Any, start: Any, count: Any) -> Any:
    """The array of ``count`` elements at a pointer. Each target has its own ``carray``, and this serves both."""
    kind = types.Array(start.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, width = context.make_array(kind)(context, builder), ir.IntType(64)(start.dtype.bitwidth // 8)
        context.populate_array(array, data=args[0], shape=[args[1]], strides=[width], itemsize=width, meminfo=None)
        return array._getvalue()

    return kind(start, types.int64), generate


@intrinsic
def shift(typing_context: Any, start: Any, count: Any) -> Any:
    """The pointer ``count`` elements after ``start``."""
    return start(start, types.int64), lambda context, builder, _, args: builder.gep(args[0], [args[1]])


@intrinsic
def as_integers(typing_context: Any, start: Any) -> Any:
    """The same memory, as 64-bit integers."""
    target = ir.IntType(64).as_pointer()
    return types.CPointer(types.int64)(start), lambda context, builder, _, args: builder.bitcast(args[0], target)


@intrinsic
def address_of(typing_context: Any, start: Any) -> Any:
    return types.int64(start), lambda context, builder, _, args: builder.ptrtoint(args[0], ir.IntType(64))


@intrinsic
def is_set(typing_context: Any, flag: Any) -> Any:
    """Read a flag that another thread may set. Nothing stops a GPU's thread."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if on_gpu(builder):
            return ir.IntType(1)(0)
        value = builder.load_atomic(args[0], "monotonic", 8)
        return builder.icmp_signed("!=", value, ir.Constant(value.type, 0))

    return types.boolean(flag), generate


@intrinsic
def deposit(typing_context: Any, where: Any, value: Any) -> Any:
    """Store any Numba value in raw memory, which takes a reference to it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not on_gpu(builder):
            context.nrt.incref(builder, value, args[1])
        builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.void(where, value), generate


def reader(value_type: Any, *, take: bool = False) -> Any:
    """An intrinsic that reads what ``deposit`` stored; with ``take``, the memory gives up its reference."""

    def read(typing_context: Any, where: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            stored = context.get_value_type(value_type).as_pointer()
            value = builder.load(builder.bitcast(args[0], stored), align=8)
            if not (take or on_gpu(builder)):
                context.nrt.incref(builder, value_type, value)
            return value

        return value_type(where), generate

    return intrinsic(read)


_function_at, pointer_at = reader(FUNCTION), reader(_POINTER)


def resolve(function: Annotated[Any, FUNCTION], handle: Vector) -> None:
    """Store a dispatcher's address, so that the 20 us it takes to find are spent once."""
    deposit(pointer(handle), function)


@inline
def call(handle: Pointer, x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    """Call a resolved function. Its exceptions unwind the solver and reach Python."""
    return _function_at(handle)(x, n, context, out)


def call_once(handle: Vector, x: Vector, n: Int, context: Vector, out: Vector) -> float:
    return call(pointer(handle), pointer(x), n, pointer(context), pointer(out))


@inline
def context_of(bound: Pointer) -> Pointer:
    return pointer_at(shift(bound, HANDLE_SIZE))


@inline
def call_bound(bound: Pointer, x: Pointer, n: int, out: Pointer) -> float:
    return call(bound, x, n, context_of(bound), out)


@inline
def copy(source: Pointer, target: Pointer, count: int) -> None:
    short_loops()
    for i in range(count):
        target[i] = source[i]


def bind(handle: Vector, context: ReadVector, slot: Vector) -> None:
    copy(pointer(handle), pointer(slot), HANDLE_SIZE)
    deposit(shift(pointer(slot), HANDLE_SIZE), pointer(context))


@inline
def padded(count: Any) -> Any:
    """The room for one column of data: whole vectors, so that the last one can be read and masked."""
    return (count + 7) & -8
