"""Give a user's compiled function the common signature. Its further arguments wait in the context."""

import functools
import itertools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from ..._kernels.core.jit import Pointer, Vector, inline
from ..._kernels.core.pointers import SIGNATURE, as_integers, deposit, pointer, reader, shift, view
from ..._kernels.global_search.state import DRAWS
from ..cache import CompiledFunction, rebind
from .forms import COMPLEX, INTEGER_STATE, NUMBER, STATE, VECTOR, Form
from .freeze import enters_python

_numbers = itertools.count()

# Each copy of the templates below gets its own.
_fun: Any = None
_read_args: Any = None
_cast: Any = None
_view: Any = None
_size = _outputs = 0
_sign = 1.0


def _number(result: Any) -> float:
    raise NotImplementedError  # These three exist in compiled code only.


def _flat(result: Any) -> Any:
    raise NotImplementedError


def _entries(args: Any, task: int) -> Any:
    raise NotImplementedError


@overload(_number)
def _number_for(result):  # type: ignore[no-untyped-def]
    return (lambda result: result.item()) if isinstance(result, types.Array) else lambda result: result


@overload(_flat)
def _flat_for(result):  # type: ignore[no-untyped-def]
    if isinstance(result, types.Array):
        return lambda result: result.ravel()
    if isinstance(result, types.UniTuple) and isinstance(result.dtype, types.Number):
        return lambda result: result  # No array is made, so this runs on a GPU too.
    return (lambda result: (result,)) if isinstance(result, types.Number) else lambda result: np.array(result).ravel()


@overload(_entries)
def _entries_for(args, task):  # type: ignore[no-untyped-def]
    if not len(args):
        return lambda args, task: ()
    if isinstance(args[0], types.Array):
        return lambda args, task: (args[0][task], *_entries(args[1:], task))
    return lambda args, task: (args[0], *_entries(args[1:], task))


@numba.njit
def _write(result: Any, out: Pointer, count: int, sign: float) -> float:
    values = _flat(result)
    if len(values) != count:
        raise ValueError("a function returned arrays of different sizes at different points")
    for i in range(count):
        out[i] = sign * values[i]
    return 0.0


def _value(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _sign * _number(_fun(_view(x, _size), *_read_args(context)))


def _array(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _write(_fun(_view(x, _size), *_read_args(context)), out, _outputs, _sign)


def _value_and_array(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    value, array = _fun(_view(x, _size), *_read_args(context))
    return _sign * _number(value) + _write(array, out, _outputs, _sign)


def _of_number(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _sign * _number(_fun(x[0], *_read_args(context, n)))


def _of_complex(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    result = complex(_number(_fun(complex(x[0], x[1]), *_read_args(context, n))))
    out[0], out[1] = result.real, result.imag
    return 0.0


def _of_state(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _sign * _number(_fun(_view(_cast(shift(x, DRAWS)), _size - DRAWS), *_read_args(context, n)))


def _of_change(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    state = _view(_cast(shift(x, DRAWS)), _size - DRAWS)
    return _sign * _number(_fun(state, _view(x, DRAWS), *_read_args(context, n)))


def _of_move(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    _fun(view(_cast(shift(x, DRAWS)), _size - DRAWS), view(x, DRAWS), *_read_args(context, n))
    return 0.0


def _of_copied_move(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    state = view(_cast(shift(x, DRAWS)), _size - DRAWS)
    moved = state.copy()
    _fun(moved, _view(x, DRAWS), *_read_args(context, n))
    for i in range(len(state)):
        state[i] = moved[i]
    return 0.0


@numba.njit
def _copied(start: Pointer, count: int) -> Any:
    return view(start, count).copy()


def _can_keep_arrays(value_type: Any, is_slot: bool = False) -> bool:
    """Whether a function could store an array in a value of this type, which ``is_slot`` if it can be replaced."""
    match value_type:
        case types.BaseTuple():
            return any(_can_keep_arrays(item, is_slot) for item in value_type)
        case types.ListType():
            return _can_keep_arrays(value_type.item_type, is_slot=True)
        case types.DictType():
            return _can_keep_arrays(value_type.value_type, is_slot=True)
        case types.Array():
            return is_slot and value_type.ndim == 1
        case types.Dispatcher():
            return enters_python(value_type.dispatcher)
    plain = types.Number, types.Boolean, types.NoneType, types.UnicodeType, types.Record, types.NumPyRandomGeneratorType
    return value_type is not None and not isinstance(value_type, plain)


@inline
def _unchanged(start: Pointer) -> Pointer:
    return start


def hold_arguments(memory: Vector, args: Any) -> None:
    deposit(pointer(memory), args)


def _release(memory: Vector) -> None:
    _read_args(pointer(memory))


def compile_adapter(dispatcher: Any, args_type: Any, form: Form) -> CompiledFunction:
    read = read_args = reader(args_type or types.Tuple(()))
    if form.batched:
        read_args = numba.njit(lambda context, task: _entries(read(context), task), forceinline=True)
    elif form.kind != VECTOR:
        read_args = numba.njit(lambda context, task: read(context), forceinline=True)
    of_vector = _value if form.shape is None else _value_and_array if form.with_value else _array
    template = {NUMBER: _of_number, COMPLEX: _of_complex}.get(form.kind, of_vector)
    # A point is a view of the solver's workspace, which is reused and then freed. A function that may keep it gets a
    # copy instead. Copying for every function would take longer than a cheap objective does.
    copies = _can_keep_arrays(args_type) or enters_python(dispatcher)
    if form.kind >= STATE:
        template = {"fun": _of_state, "change": _of_change, "move": _of_copied_move if copies else _of_move}[form.name]
    cast = as_integers if form.kind == INTEGER_STATE else _unchanged
    names = {"_fun": dispatcher, "_read_args": read_args, "_size": form.size, "_outputs": form.outputs}
    adapter = rebind(
        template, f"adapter_{next(_numbers)}", _sign=form.sign, _cast=cast, _view=_copied if copies else view, **names
    )
    return CompiledFunction(numba.njit(SIGNATURE)(adapter))


@functools.lru_cache(maxsize=256)
def holders(args_type: Any) -> tuple[Any, Any]:
    """Functions that put arguments in a context, and that let go of them."""
    release = rebind(_release, f"release_{next(_numbers)}", _read_args=reader(args_type, take=True))
    return numba.njit(hold_arguments), numba.njit(release)
