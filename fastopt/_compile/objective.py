"""The two routes by which a user's ``fun(x, *args)`` reaches a solver: a compiled pointer, or a callback."""

import ctypes
import functools
import itertools
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numba
import numpy as np
from numba import carray
from numba.extending import is_jitted
from numpy.typing import NDArray

from .._kernels import callback
from .._kernels.jit import Pointer, Vector
from .._kernels.pointers import SIGNATURE, deposit, pointer, reader
from .._report import CompilationWarning, warn
from .cache import CompiledFunction, load_pointer, rebind
from .freeze import jit_as_it_stands

Kernel = Callable[..., None]

_CALLBACK = ctypes.CFUNCTYPE(None)
_adapter_numbers = itertools.count()


def as_value(result: Any) -> float:
    """What an objective returned, as a float."""
    if isinstance(result, float):
        return result
    array = np.asanyarray(result)
    if array.size != 1:
        raise ValueError(f"fun must return one number, not an array of shape {array.shape}")
    if result is None or array.dtype.kind not in "fiubO":
        raise TypeError(f"fun must return a real number, not {type(result).__name__}")
    return np.nan if np.ma.is_masked(array) else float(array.item())


def callback_memory(size: int, outputs: int = 0) -> NDArray[np.float64]:
    memory = np.zeros(callback.POINT + size + outputs)
    memory[callback.SIZE], memory[callback.OUTPUTS] = size, outputs
    return memory


class Server:
    """Answers the callbacks that kernels make with ``memory`` as their context.

    Around a kernel call, it raises what ``fun`` has raised. A generator could not: it would alter a StopIteration.
    """

    def __init__(self, fun: Callable[..., Any], args: tuple[Any, ...], memory: NDArray[np.float64]) -> None:
        self._errors: list[BaseException] = []
        server = _serve(fun, args, memory, self._errors)
        next(server)
        self._entry = _CALLBACK(server.__next__)
        memory[:1].view(np.uintp)[callback.ADDRESS] = ctypes.c_void_p.from_buffer(self._entry).value or 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, *raised: object) -> None:
        if self._errors:
            error = self._errors.pop()
            raise error from error.__cause__


def _serve(
    fun: Callable[..., Any], args: tuple[Any, ...], memory: NDArray[np.float64], errors: list[BaseException]
) -> Generator[None, None, None]:
    # A generator resumes inside its try block. A function could be interrupted before reaching one, and
    # ctypes would then swallow the KeyboardInterrupt.
    fresh_point, slots = memory[callback.POINT :][: int(memory[callback.SIZE])].copy, memory.data
    try:
        while True:
            yield
            result = fun(fresh_point(), *args)
            slots[callback.VALUE] = result if isinstance(result, float) else as_value(result)  # type: ignore[call-overload]
            slots[callback.FAILED] = 0
    except BaseException as error:
        if not slots[callback.FAILED]:  # No call is under way: the generator is being closed.
            raise
        errors.append(error)
    yield


class PythonObjective:
    """Calls ``fun`` as it is, from inside the compiled solver."""

    compiled = False
    suits_threads = False  # It holds the GIL, and may not be thread-safe.
    seconds = 0.0  # Signals are handled inside the callback, so no solve is too long to wait for.

    def __init__(self, fun: Callable[..., Any], args: tuple[Any, ...], size: int) -> None:
        self._fun, self._args, self._size = fun, args, size
        self._function = load_pointer(callback.call_python)

    @contextmanager
    def bind(self, kernel: Kernel) -> Iterator[Kernel]:
        """``kernel`` with its first two arguments, the function and its context, set up for one thread."""
        memory = callback_memory(self._size)
        server = Server(self._fun, self._args, memory)

        def run(*arguments: Any) -> None:
            with server:
                kernel(self._function.handle, memory, *arguments)

        yield run


class CompiledObjective:
    """Calls a Numba dispatcher through a small adapter, which is all that a new objective compiles."""

    compiled = True

    def __init__(self, dispatcher: Any, args: tuple[Any, ...], x: NDArray[np.float64]) -> None:
        # Without TBB or OpenMP, Numba aborts the process when two threads enter a parallel region.
        self.suits_threads = not dispatcher.targetoptions.get("parallel")
        self._args = tuple(map(_as_numba_argument, args))
        self._args_type = numba.typeof(self._args) if args else None
        self.evaluate = lambda point: dispatcher(point.copy(), *self._args)
        result = self.evaluate(x)
        as_value(result)
        self._function = _adapter(dispatcher, self._args_type, len(x), isinstance(result, np.ndarray))
        began = time.perf_counter()
        self.evaluate(x)
        self.seconds = time.perf_counter() - began

    @contextmanager
    def bind(self, kernel: Kernel) -> Iterator[Kernel]:
        """As for the Python route. Each thread holds ``args`` for itself, so none shares a reference count."""
        memory = np.zeros(_doubles_needed(self._args))
        with ExitStack() as cleanup:
            if self._args_type is not None:
                hold, release = _holders(self._args_type)
                hold(memory, self._args)
                cleanup.callback(release, memory)
            yield functools.partial(kernel, self._function.handle, memory)


Objective = PythonObjective | CompiledObjective


def prepare_objective(
    fun: Callable[..., Any], args: Any, points: NDArray[np.float64], jit: bool | None, *, batch: bool
) -> Objective:
    """Choose the route. A plain function is compiled only if it agrees with Python at ``points``."""
    if not callable(fun):
        raise TypeError(f"fun must be callable, not {type(fun).__name__}")
    if jit not in (None, True, False):
        raise ValueError(f"jit must be True, False or None, not {jit!r}")
    args = args if isinstance(args, tuple) else (args,)
    if is_jitted(fun) and jit in (None, True):
        return CompiledObjective(fun, args, points[0])
    if not (batch if jit is None else jit):
        return PythonObjective(fun, args, points.shape[1])

    with np.errstate(all="ignore"):
        expected = np.array([as_value(fun(point.copy(), *args)) for point in points])
    try:
        objective = CompiledObjective(jit_as_it_stands(fun), args, points[0])
        _check_agreement(np.array([as_value(objective.evaluate(point)) for point in points]), expected)
    except Exception as error:  # Python has just run it, so whatever went wrong belongs to the compiled copy.
        lines = [line for line in str(error).splitlines() if line.strip() and "Failed in nopython" not in line]
        reason = lines[0].strip() if lines else type(error).__name__
        if jit:
            raise TypeError(f"fun cannot be compiled (jit=True): {reason}") from error
        warn(f"fun runs in Python, which is slower, because it cannot be compiled: {reason}", CompilationWarning)
        return PythonObjective(fun, args, points.shape[1])
    return objective


def _check_agreement(compiled: NDArray[np.float64], expected: NDArray[np.float64]) -> None:
    typical = np.median(np.abs(expected[np.isfinite(expected)])) if np.isfinite(expected).any() else 0.0
    differs = ~np.isclose(compiled, expected, rtol=1e-9, atol=1e-12 * typical, equal_nan=True)
    if differs.any():
        raise ValueError(f"compiled, it gives {compiled[differs][0]} where Python gives {expected[differs][0]}")


def _as_numba_argument(value: Any) -> Any:
    """Lists and pandas objects as arrays, and plain functions compiled."""
    if isinstance(value, list) or (hasattr(value, "__array__") and not isinstance(value, np.ndarray | np.generic)):
        return np.asarray(value)
    return jit_as_it_stands(value) if isinstance(value, type(as_value)) else value


def _doubles_needed(value: Any) -> int:
    """More than Numba's form of a value takes: an array has five words and two for each dimension."""
    if isinstance(value, tuple):
        return 1 + sum(map(_doubles_needed, value))
    return 32 + 2 * getattr(value, "ndim", 0)


# Each copy of the templates below gets its own.
_fun: Any = None
_read_args: Any = None
_size = 0


def _return_number(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _fun(carray(x, _size), *_read_args(context))


def _return_element(x: Pointer, n: int, context: Pointer, out: Pointer) -> float:
    return _fun(carray(x, _size), *_read_args(context)).item()


def _hold(memory: Vector, args: Any) -> None:
    deposit(pointer(memory), args)


def _release(memory: Vector) -> None:
    _read_args(pointer(memory))


@functools.lru_cache(maxsize=256)
def _adapter(dispatcher: Any, args_type: Any, size: int, returns_array: bool) -> CompiledFunction:
    template = _return_element if returns_array else _return_number
    read_args = reader(args_type or numba.types.Tuple(()))
    adapter = rebind(template, f"adapter_{next(_adapter_numbers)}", _fun=dispatcher, _read_args=read_args, _size=size)
    return CompiledFunction(numba.njit(SIGNATURE)(adapter))


@functools.lru_cache(maxsize=256)
def _holders(args_type: Any) -> tuple[Any, Any]:
    release = rebind(_release, f"release_{next(_adapter_numbers)}", _read_args=reader(args_type, take=True))
    return numba.njit(_hold), numba.njit(release)
