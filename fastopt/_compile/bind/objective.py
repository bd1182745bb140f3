"""The two routes by which a user's ``fun(x, *args)`` reaches a solver: a compiled pointer, or a callback."""

import functools
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Self

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

from ..._kernels.core import callback
from ..._kernels.core.pointers import BOUND_SIZE
from ..._report import CompilationWarning, warn
from ..cache import CompiledFunction, load_pointer
from ..guards import interrupts_between_passes
from .adapter import compile_adapter, holders
from .forms import Form
from .freeze import jit_as_it_stands
from .layout import doubles_in
from .server import Server, callback_memory

Floats = NDArray[np.float64]

_POINTS_COMPARED = 5
_REMEMBERED = 256
_CACHE_LINE = 16  # Doubles.
_proven: OrderedDict[Any, CompiledFunction] = OrderedDict()


class _UserObjective:
    """A function with ``args``. In a batch, each array among them has an entry for each task."""

    args: tuple[Any, ...]
    form: Form

    @property
    def task_arrays(self) -> list[NDArray[Any]]:
        return [arg for arg in self.args if isinstance(arg, np.ndarray)] if self.form.batched else []

    def for_block(self, arrays: Sequence[NDArray[Any]]) -> Self:
        """The objective for a block of tasks, given their entries of the ``task_arrays``."""
        if not arrays:
            return self
        other, remaining = object.__new__(type(self)), iter(arrays)
        args = tuple(next(remaining) if isinstance(arg, np.ndarray) else arg for arg in self.args)
        vars(other).update(vars(self), args=args)
        return other


class PythonObjective(_UserObjective):
    """Calls ``fun`` as it is, from inside the compiled solver."""

    compiled = False
    suits_threads = False  # It holds the GIL, and may not be thread-safe.
    seconds = 0.0  # Signals are handled inside the callback, so no solve is too long to wait for.

    def __init__(self, fun: Callable[..., Any], args: tuple[Any, ...], form: Form) -> None:
        self._fun, self.args, self.form = fun, args, form
        self.function = load_pointer(callback.call_python_in_full if form.outputs else callback.call_python)

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonObjective, (self._fun, self.args, self.form)

    def open(self) -> tuple[Floats, Callable[[], None]]:
        """A context for one thread, and what to call when that has finished with it."""
        fun, args, form = self._fun, self.args, self.form
        memory = callback_memory(form.size, form.outputs)
        if form.is_plain:
            return memory, Server(fun, args, memory, form).__exit__
        out, slots = memory[callback.POINT + form.size :], memory.data
        shape = out.shape
        is_gradient_or_system = form == Form(form.name, form.size, shape=shape)

        def call(point: Floats) -> float:
            if is_gradient_or_system:
                result = fun(point, *args)
                if type(result) is not np.ndarray or result.shape != shape or result.dtype is not out.dtype:
                    return form.unpack(result, out)
                out[:] = result
                return 0.0
            own = form.arguments(args, int(slots[callback.TASK])) if form.batched else args
            return form.call(fun, point, own, out)

        return memory, Server(call, (), memory).__exit__


class CompiledObjective(_UserObjective):
    """Calls a Numba dispatcher through a small adapter, which is all that a new objective compiles."""

    compiled = True

    def __init__(self, dispatcher: Any, args: tuple[Any, ...], form: Form, x: Floats) -> None:
        # Without TBB or OpenMP, Numba aborts the process when two threads enter a parallel region.
        self.suits_threads = not dispatcher.targetoptions.get("parallel")
        self.args = args = tuple(map(_as_numba_argument, args))
        self._args_type, self._dispatcher, self.form, self._x = _type_of(args), dispatcher, form, x.copy()
        if not (known := _proven.get(key := (dispatcher, self._args_type, form))):
            with interrupts_between_passes():
                self.evaluate(x, 0)  # A mistake shows here, with a clearer message than the adapter's.
                known = _proven[key] = compile_adapter(*key)
                if close := self.open()[1]:  # This compiles the functions that hold the arguments.
                    close()
            if len(_proven) > _REMEMBERED:
                _proven.popitem(last=False)
        self.function: CompiledFunction = known
        arguments = *form.point(x.copy(), compiled=True), *form.arguments(args, 0)
        began = time.perf_counter()
        result = dispatcher(*arguments)
        self.seconds = time.perf_counter() - began
        if type(result) is not float or form.outputs:  # Its shape may depend on the arguments.
            form.take(result, arguments[0], x, np.empty(form.outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledObjective, (self._dispatcher, self.args, self.form, self._x)

    def evaluate(self, x: Floats, task: int) -> Floats:
        return self.form.evaluate(self._dispatcher, self.args, x, task, compiled=True)

    def open(self) -> tuple[Floats, Callable[[], None] | None]:
        """As for the Python route. Each thread holds ``args`` for itself, so none shares a reference count."""
        if self._args_type is None:
            return _NO_CONTEXT, None
        if self._args_type is _floats_type(len(self.args)):
            return np.array(self.args), None  # That is Numba's own form of them.
        memory, (hold, release) = np.zeros(doubles_in(self._args_type) + _CACHE_LINE), holders(self._args_type)
        hold(memory, self.args)
        return memory, functools.partial(release, memory)


_NO_CONTEXT = np.zeros(1)


class Prepared:
    """One of fastopt's own functions, such as a likelihood, which a solver takes in place of a user's."""

    compiled = True
    suits_threads = True
    task_arrays = ()

    def __init__(self, function: CompiledFunction, context: Callable[[], Floats], seconds: float) -> None:
        """``context`` gives one for a thread."""
        self.function, self._context, self.seconds = function, context, seconds
        self.recipe: tuple[Any, ...] = ()  # How another process makes it.

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def for_block(self, arrays: Sequence[NDArray[Any]]) -> Self:
        return self

    def open(self) -> tuple[Floats, None]:
        return self._context(), None


Objective = PythonObjective | CompiledObjective | Prepared


class Binding:
    """Writes bound functions at the start of ``slots``, for one thread to use while it calls ``job``.

    On leaving, it raises what they have raised.
    """

    def __init__(self, job: Callable[..., Any], slots: Floats, *objectives: Objective | None) -> None:
        self._job, self._opened = job, []
        for i, objective in enumerate(objectives):
            if objective is not None:
                self._opened.append(opened := objective.open())
                objective.function.bind(opened[0], slots[i * BOUND_SIZE :])

    def __enter__(self) -> Callable[..., Any]:
        return self._job

    def __exit__(self, kind: object = None, error: BaseException | None = None, traceback: object = None) -> None:
        if error and any(isinstance(arg, np.ndarray) for arg in error.args):  # One may be a view of the workspace.
            error.args = tuple(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in error.args)
        while self._opened:
            _, close = self._opened.pop()
            try:
                if close:
                    close()
            except BaseException:
                self.__exit__()
                raise


def prepare_objective(fun: Any, args: Any, points: Floats, jit: bool | None, *, batch: bool, form: Form) -> Objective:
    """Choose the route. A plain function is compiled only if it agrees with Python at some of ``points``."""
    if isinstance(fun, Prepared):
        return fun
    if hasattr(fun, "_prepare") and jit is not False:  # A surrogate.
        prepared = fun._prepare(form, as_arguments(args))
        prepared.recipe = fun._prepare, (form, ())
        return prepared
    if not callable(fun):
        raise TypeError(f"{form.name} must be callable, not {type(fun).__name__}")
    check_jit(jit)
    args, fun = as_arguments(args), getattr(fun, "_jitted", fun)
    if type(fun) is not FunctionType and is_jitted(fun) and jit in (None, True):
        return CompiledObjective(fun, args, form, points[0])
    if not (batch if jit is None else jit):
        return PythonObjective(fun, args, form)

    tasks = range(0, len(points), -(-len(points) // _POINTS_COMPARED))
    with np.errstate(all="ignore"):
        expected = np.array([form.evaluate(fun, args, points[task], task) for task in tasks])
    try:
        objective = CompiledObjective(jit_as_it_stands(fun), args, form, points[0])
        _check_agreement(np.array([objective.evaluate(points[task], task) for task in tasks]), expected)
    except Exception as error:  # Python has just run it, so whatever went wrong belongs to the compiled copy.
        lines = [line for line in str(error).splitlines() if line.strip() and "Failed in nopython" not in line]
        reason = lines[0].strip() if lines else type(error).__name__
        if jit:
            raise TypeError(f"{form.name} cannot be compiled (jit=True): {reason}") from error
        warn(
            f"{form.name} runs in Python, which is slower, because it cannot be compiled: {reason}", CompilationWarning
        )
        return PythonObjective(fun, args, form)
    return objective


def check_jit(jit: Any) -> None:
    if jit not in (None, True, False):
        raise ValueError(f"jit must be True, False or None, not {jit!r}")


def as_arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def _check_agreement(compiled: Floats, expected: Floats) -> None:
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0.0)])
    typical = np.median(sizes) if len(sizes) else 0.0
    differs = ~np.isclose(compiled, expected, rtol=1e-9, atol=1e-12 * typical, equal_nan=True)
    if differs.any():
        raise ValueError(f"compiled, it gives {compiled[differs][0]} where Python gives {expected[differs][0]}")


def _type_of(args: tuple[Any, ...]) -> Any:
    if all(isinstance(arg, float) for arg in args):  # Numba takes longer to say so than to find a root.
        return _floats_type(len(args))
    return numba.typeof(args)


@functools.cache
def _floats_type(count: int) -> Any:
    return numba.typeof((0.0,) * count) if count else None


def _as_numba_argument(value: Any) -> Any:
    """Lists and pandas objects as arrays, and plain functions compiled."""
    if isinstance(value, float):
        return value
    if isinstance(value, list) or (hasattr(value, "__array__") and not isinstance(value, np.ndarray | np.generic)):
        return np.asarray(value)
    return jit_as_it_stands(value) if isinstance(value, FunctionType) else value
