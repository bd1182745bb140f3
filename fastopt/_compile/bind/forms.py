"""What a user's function takes and returns, and the checks of what it does return."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._kernels.global_search.state import DRAWS

# A state follows the uniform numbers that choose a move. "fun" sees the state alone, and "move" alters it.
VECTOR, NUMBER, COMPLEX, STATE, INTEGER_STATE = range(5)


def as_value(result: Any, name: str = "fun") -> float:
    """What an objective returned, as a float."""
    if isinstance(result, float):
        return result
    if isinstance(result, tuple) and len(result) > 1:
        raise ValueError(f"{name} must return one number, not a tuple. If that holds a gradient, give jac=True")
    array = np.asanyarray(result)
    if array.size != 1:
        raise ValueError(f"{name} must return one number, not an array of shape {array.shape}")
    if result is None or array.dtype.kind not in "fiubO":
        raise TypeError(f"{name} must return a real number, not {type(result).__name__}")
    return np.nan if np.ma.is_masked(array) else float(array.item())


class Form(NamedTuple):
    """The function takes a ``kind`` of point, held in ``size`` doubles.

    It returns a number, an array of ``shape``, or ``with_value`` both; each is multiplied by ``sign``. If it is
    ``batched``, every array among its arguments has an entry for each task.
    """

    name: str
    size: int
    kind: int = VECTOR
    shape: tuple[int, ...] | None = None
    with_value: bool = False
    sign: float = 1.0
    batched: bool = False

    @property
    def outputs(self) -> int:
        if self.name == "move":
            return self.size
        return 2 if self.kind == COMPLEX else 0 if self.shape is None else math.prod(self.shape)

    @property
    def is_plain(self) -> bool:
        return self.kind < COMPLEX and self[3:] == (None, False, 1.0, False)

    def call(
        self,
        fun: Callable[..., Any],
        x: NDArray[np.float64],
        args: Any,
        out: NDArray[np.float64],
        compiled: bool = False,
    ) -> float:
        """Returns the number, and writes the array. ``x`` may be overwritten."""
        point = self.point(x, compiled)
        return self.take(fun(*point, *args), point[0], x, out)

    def point(self, x: NDArray[np.float64], compiled: bool) -> tuple[Any, ...]:
        """The function's first arguments."""
        if self.kind < STATE:
            is_complex = self.kind == COMPLEX and (compiled or x[1])  # Python's math module takes real points only.
            return (np.complex128(x[0], x[1]) if is_complex else x[0] if self.kind else x,)
        state = x[DRAWS:].view(np.int64 if self.kind == INTEGER_STATE else np.float64)
        return (state,) if self.name == "fun" else (state, x[:DRAWS])

    def take(self, result: Any, state: Any, x: NDArray[np.float64], out: NDArray[np.float64]) -> float:
        if self.name != "move":
            return self.unpack(result, out)
        if result is not None and result is not state:
            raise TypeError("move must alter the state in place, and return nothing")
        out[:] = x
        return 0.0

    def arguments(self, args: tuple[Any, ...], task: Any) -> tuple[Any, ...]:
        return tuple(arg[task] if isinstance(arg, np.ndarray) else arg for arg in args) if self.batched else args

    def evaluate(
        self, fun: Callable[..., Any], args: tuple[Any, ...], x: NDArray[np.float64], task: int, compiled: bool = False
    ) -> NDArray[np.float64]:
        """The value, then the outputs."""
        found = np.empty(1 + self.outputs)
        found[0] = self.call(fun, x.copy(), self.arguments(args, task), found[1:], compiled)
        return found

    def unpack(self, result: Any, out: NDArray[np.float64]) -> float:
        """Write the array of a result, and return its number."""
        if self.kind == COMPLEX:
            out[:] = as_value(np.real(result), self.name), as_value(np.imag(result), self.name)
            return 0.0
        if self.shape is None:
            return self.sign * as_value(result, self.name)
        value, name = 0.0, self.name
        if self.with_value:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(f"with jac=True, {name} must return the value and the gradient")
            value, result, name = as_value(result[0], name), result[1], f"the gradient that {name} returns"
        array = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
        if array.shape != self.shape and not (array.size == len(out) == max(array.shape, default=1) == self.shape[0]):
            raise ValueError(f"{name} must give an array of shape {self.shape}, not {array.shape}")
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"{name} must give real numbers, not {array.dtype}")
        out[:] = array.ravel()
        if self.sign < 0.0:
            out *= self.sign
        return self.sign * value
