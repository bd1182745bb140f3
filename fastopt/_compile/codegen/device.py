"""Compile the kernels' own source for a GPU.

A GPU cannot follow a host's function pointer. So an entry point is copied, with every function that it reaches,
and in the copies ``call`` chooses among the few functions that this job uses.
"""

import functools
import math
import operator
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import is_jitted, overload

from ..._kernels.core import pointers
from ..._kernels.core.jit import INLINED, Pointer, out_of_line
from ..._kernels.core.pointers import IDENTITY
from ..bind.adapter import hold_arguments
from ..bind.freeze import names_read
from ..cache import CompiledFunction, load, rebind

# Each copy of the templates below gets its own.
_entry: Any = None
_parts: Any = None
_function: Any = None
_otherwise: Any = None
_identity = _local = 0


def _thread(arguments: Any, sizes: Any, shared: Any, stop: Any, finished: Any) -> None:
    task = cuda.grid(1)
    if task < len(finished):
        # The hardware interleaves the threads' local memory, so that neighbours read it in one transfer.
        memory = cuda.local.array(_local, np.float64) if _local > 1 else shared[task]
        for i in range(sizes[-1]):
            memory[i] = 0.0
        _entry(*(arguments + _parts(memory, sizes) + (stop, task, task + 1)))
        finished[task] = 1  # An exception ends a thread without a word.


def _whole(memory: Any, sizes: Any) -> Any:
    return (memory,)


def _in_two(memory: Any, sizes: Any) -> Any:
    return memory[: sizes[0]], memory[sizes[0] :]


def _called(handle: Pointer, x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    out_of_line()
    return _function(x, n, context, out)


def _chosen(handle: Pointer, x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    if handle[IDENTITY] == _identity:
        return _function(handle, x, n, context, out)
    return _otherwise(handle, x, n, context, out)


@functools.cache
def holder() -> Any:
    """A kernel that puts a function's further arguments in its context."""
    return cuda.jit(hold_arguments)


def _device_function(function: Callable[..., Any], inlined: bool = False) -> Any:
    return cuda.jit(function, device=True, forceinline=inlined)


def _in_order(builtin: Any) -> Callable[..., Any]:
    """On a GPU, ``min`` and ``max`` of two numbers skip a NaN. Of a tuple, they keep to Python's rule."""

    def stand_in(*values: Any) -> Any:
        return builtin(*values)

    @overload(stand_in)
    def _(*values):  # type: ignore[no-untyped-def]
        return (lambda *values: builtin(values)) if len(values) > 1 else lambda *values: builtin(values[0])

    return stand_in


_BUILTINS = {"min": _in_order(min), "max": _in_order(max)}
# NumPy functions that a GPU lacks, even for one number.
_IN_MATH = "sqrt", "exp", "exp2", "expm1", "log1p", "floor", "ceil", "trunc", "fabs", "copysign", "isinf", "isfinite"
_UFUNCS = {getattr(np, name): getattr(math, name) for name in _IN_MATH} | {np.abs: abs, np.power: operator.pow}


class _Copies:
    """Device functions, each of which sees device functions in place of those that it calls."""

    def __init__(self, replaced: dict[Any, Any]) -> None:
        self._made = replaced

    def of(self, value: Any, attributes: frozenset[str] = frozenset()) -> Any:
        if isinstance(value, np.ufunc):
            return _UFUNCS.get(value, value)
        if isinstance(value, ModuleType) and (value is np or value.__name__.startswith("fastopt.")):
            stand_in = ModuleType(value.__name__)
            vars(stand_in).update({name: self.of(getattr(value, name)) for name in attributes & set(dir(value))})
            return stand_in
        if not (is_jitted(value) or (isinstance(value, FunctionType) and value in INLINED)):
            return value
        return self._made.get(value) or self.copy(value)

    def copy(self, original: Any) -> Any:
        function = getattr(original, "py_func", original)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        namespace = {"__name__": function.__module__, **_BUILTINS}
        copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, cells)
        self._made[original] = _device_function(copy, INLINED.get(original, False))
        names, attributes = names_read(function)
        namespace |= {name: self.of(function.__globals__[name], attributes) for name in names}
        for cell, own in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.of(own.cell_contents, attributes)
        return self._made[original]


@functools.lru_cache(maxsize=64)
def _device_entry(entry: Callable[..., Any], functions: tuple[CompiledFunction, ...]) -> Any:
    call, plain = None, _Copies({})
    for function in functions:
        own = _device_function(rebind(_called, "called", _function=plain.copy(function.dispatcher)))
        names = {"_identity": function.handle[IDENTITY], "_function": own, "_otherwise": call}
        call = _device_function(rebind(_chosen, "chosen", **names), True) if call else own
    return _Copies({pointers.call: call}).copy(entry)


def _simulated_entry(entry: Callable[..., Any]) -> Any:
    """Numba's simulator runs a thread in Python, which has no pointers. So the thread calls the CPU's build."""
    return lambda *arguments: load(entry)(*(np.asarray(a) if hasattr(a, "__len__") else a for a in arguments))


@functools.lru_cache(maxsize=64)
def device_kernel(
    entry: Callable[..., Any], functions: tuple[CompiledFunction, ...], parts: int, local: int, simulated: bool
) -> Any:
    """Runs ``entry(*arguments, *workspaces, stop, task, task + 1)`` in each thread.

    The one or two workspaces end at ``sizes``, in ``local`` doubles of a thread's own or else in a row of ``shared``.
    """
    split = _whole if parts == 1 else _in_two
    if simulated:
        names = {"_entry": _simulated_entry(entry), "_parts": split}
    else:
        names = {"_entry": _device_entry(entry, functions), "_parts": _device_function(split, True)}
    return cuda.jit(rebind(_thread, f"{entry.__name__}_thread", _local=max(local, 1), **names))
