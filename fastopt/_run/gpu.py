"""Run blocks of tasks on a GPU, one task to a thread."""

import threading
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from .._compile.bind.layout import doubles_in
from .._compile.bind.objective import Binding, CompiledObjective
from .._compile.cache import CompiledFunction, load
from .._compile.codegen.device import device_kernel, holder
from .._kernels.core.pointers import BOUND_SIZE, HANDLE_SIZE
from .blocks import NEVER

STREAMS = 8  # Host threads, so that one block's results are unpacked while the GPU runs others.
_THREADS_IN_GROUP = 128
_RESIDENT = 300_000  # The most threads that a GPU runs at once. The driver reserves local memory for them all.
_MOST_LOCAL = 8192  # Doubles.
_MOST_TASKS = 1 << 18
_SPARE = 32  # Doubles after a function's arguments, in case a GPU pads them differently.

_launching = threading.Lock()  # The simulator takes one kernel at a time. On a GPU, a launch returns at once.


class Gpu:
    """The calling thread's GPU, for one call."""

    def __init__(self) -> None:
        from numba import cuda

        if not cuda.is_available():
            raise RuntimeError(f'device="cuda" needs an NVIDIA GPU, and none can be used: {cuda.cuda_error()}')
        self._cuda, self._simulated = cuda, bool(numba.config.ENABLE_CUDASIM)
        self._free = min(cuda.current_context().get_memory_info().free, 1 << 40)
        self._number = cuda.gpus.current.id

    def _local(self, doubles: int) -> int:
        """The local memory for a thread, in steps that spare recompilation; or none, if it would take too much."""
        rounded = 1 << (doubles - 1).bit_length()
        return rounded if rounded <= _MOST_LOCAL and 8 * rounded * _RESIDENT <= self._free // 4 else 0

    def block_size(self, workspace: int, arrays: int) -> int:
        """Tasks that fit in memory, given the doubles that each has as workspace, and in its inputs and results."""
        needed = 8 * (arrays + (0 if self._local(workspace) else workspace))
        if needed > self._free // 2:
            raise MemoryError(f"one task needs {needed / 1e6:,.0f} MB, and the GPU has {self._free / 1e6:,.0f} MB free")
        return max(min(min(self._free // (2 * STREAMS), 1 << 28) // needed, _MOST_TASKS), 1)

    def run(
        self,
        entry: Callable[..., Any],
        arguments: Sequence[Any],
        results: Sequence[NDArray[Any]],
        workspaces: Sequence[int],
        *,
        functions: Sequence[CompiledFunction] = (),
        objectives: Sequence[Any] = (),
        fresh: Sequence[NDArray[Any]] = (),
    ) -> None:
        """Run ``entry`` for each row of ``results``, which are among its ``arguments`` and are written in place.

        It calls ``functions``, and ``objectives`` that are bound at the start of the first argument. Of the results,
        those that are ``fresh`` hold nothing on entry.
        """
        if not all(isinstance(each, CompiledObjective) for each in objectives if each):
            raise TypeError('device="cuda" needs a function that Numba compiles: not a surrogate, nor one in Python')
        cuda, count, sizes = self._cuda, len(results[0]), tuple(accumulate(workspaces))
        called, local = (*functions, *(each.function for each in objectives if each)), self._local(sizes[-1])
        kernel = device_kernel(entry, called, len(sizes), local, self._simulated)
        cuda.select_device(self._number)
        with Binding(load, arguments[0], *objectives):
            stream = cuda.stream()

            def send(value: Any) -> Any:
                if isinstance(value, tuple):
                    return getattr(value, "_make", tuple)(map(send, value))
                if not isinstance(value, np.ndarray):
                    return value
                if any(value is each for each in fresh):
                    return cuda.device_array(value.shape, value.dtype, stream=stream)
                return cuda.to_device(np.require(value, requirements=["C", "W"]), stream=stream)

            options, held = arguments[0].copy(), []
            for slot, each in enumerate(objectives):
                if each and each.args and not self._simulated:
                    context = cuda.device_array(doubles_in(numba.typeof(each.args)) + _SPARE)
                    held.append((context, given := send(each.args)))
                    self._launch(holder(), 1, stream, context, given)
                    address = context.__cuda_array_interface__["data"][0]
                    options[slot * BOUND_SIZE + HANDLE_SIZE :].view(np.uint64)[0] = address
            sent, stop = send((options, *arguments[1:])), send(np.zeros(1, np.int64))
            shared = cuda.device_array((1, 1) if local else (count, sizes[-1]), stream=stream)
            finished = send(np.zeros(count, np.int8))
            self._launch(kernel, count, stream, sent, sizes, shared, stop, finished)
            finished = finished.copy_to_host(stream=stream)
            stream.synchronize()
            if not finished.all():  # The CPU can say what was raised.
                task = int(finished.argmin())
                load(entry)(*arguments, *map(np.zeros, workspaces), NEVER, task, task + 1)
                raise RuntimeError("the function raised an exception on the GPU, though not on the CPU")
            for value, copy in zip(arguments, sent, strict=True):
                if any(value is each for each in results):
                    copy.copy_to_host(value, stream=stream)
            stream.synchronize()

    def _launch(self, kernel: Any, count: int, stream: Any, *arguments: Any) -> None:
        # Spare threads return at once, and without them Numba warns of a small grid.
        groups = max(-(-count // _THREADS_IN_GROUP), 1 if self._simulated else 128)
        with _launching:
            try:
                compiled = kernel.specialize(*arguments)
            except Exception as error:
                raise TypeError(
                    "the function cannot be compiled for a GPU, where it must work with single numbers in loops, and "
                    "can neither make arrays nor draw random numbers. Numba's reason is above"
                ) from error
            compiled[groups, min(count, _THREADS_IN_GROUP), stream](*arguments)
