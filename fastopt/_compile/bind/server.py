"""The Python end of a kernel's callback."""

import ctypes
import functools
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._kernels.core import callback
from .forms import NUMBER, Form, as_value

Floats = NDArray[np.float64]

_CALLBACK = ctypes.CFUNCTYPE(None)


def callback_memory(size: int, outputs: int = 0) -> NDArray[np.float64]:
    memory = np.zeros(callback.POINT + size + outputs)
    memory[callback.SIZE], memory[callback.OUTPUTS] = size, outputs
    return memory


class Server:
    """Answers the callbacks that kernels make with ``memory`` as their context.

    Around a kernel call, it raises what ``fun`` has raised. A generator could not: it would alter a StopIteration.
    """

    def __init__(
        self, fun: Callable[..., Any], args: tuple[Any, ...], memory: Floats, form: Form | None = None
    ) -> None:
        self._errors: list[BaseException] = []
        server = _serve(fun, args, memory, form, self._errors)
        next(server)
        self._entry = _CALLBACK(server.__next__)
        memory.data.cast("B")[:8] = bytes(self._entry)  # The address.

    def __enter__(self) -> None:
        pass

    def __exit__(self, *raised: object) -> None:
        if self._errors:
            error = self._errors.pop()
            raise error from error.__cause__


def _serve(
    fun: Callable[..., Any], args: tuple[Any, ...], memory: Floats, form: Form | None, errors: list[BaseException]
) -> Generator[None]:
    # A generator resumes inside its try block. A function could be interrupted before reaching one, and
    # ctypes would then swallow the KeyboardInterrupt.
    fresh_point, slots = memory[callback.POINT :][: int(memory[callback.SIZE])].copy, memory.data
    name = form.name if form else "fun"
    if form and form.kind == NUMBER:
        fresh_point = functools.partial(memory.__getitem__, callback.POINT)
    try:
        yield
        while True:
            result = fun(fresh_point(), *args)
            slots[callback.VALUE] = result if isinstance(result, float) else as_value(result, name)  # type: ignore[call-overload]
            slots[callback.FAILED] = 0
            yield
    except BaseException as error:
        if isinstance(error, GeneratorExit) and not slots[callback.FAILED]:  # No call is under way: it is being closed.
            raise
        slots[callback.FAILED] = 1  # A signal's handler may have raised after the value was in.
        errors.append(error)
    yield
