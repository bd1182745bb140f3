"""Compiler settings, and the annotations from which entry points take their signatures."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

# Never "nnan" or "ninf": NaN and infinity carry meaning in every solver.
# Every option is spelled out, because a callee inherits from its caller those that are not.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "forceinline": False,
    "no_cfunc_wrapper": True,
}

Int = Annotated[int, types.int64]
Float = Annotated[float, types.float64]
Bool = Annotated[bool, types.boolean]
Word = Annotated[Any, types.uint64]
Pointer = Annotated[Any, types.CPointer(types.float64)]
IntPointer = Any
Vector = Annotated[NDArray[np.float64], types.float64[::1]]
Matrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
IntVector = Annotated[NDArray[np.int64], types.int64[::1]]
IntMatrix = Annotated[NDArray[np.int64], types.int64[:, ::1]]
Statuses = Annotated[NDArray[np.int8], types.int8[::1]]
ReadVector = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
ReadMatrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]

EPSILON = 2.0**-52


INLINED: dict[Any, bool] = {}  # Every kernel, and whether it is copied into its callers.


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Make a function callable from compiled code."""
    INLINED[function] = options.get("forceinline", False)
    return register_jitable(**{**OPTIONS, **options})(function)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that is copied into its callers. Numba compiles anew any ``kernel`` that it calls."""
    return kernel(function, forceinline=True)


def summing[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets its loops use vector instructions."""
    return kernel(function, fastmath={"contract", "reassoc"})


def on_gpu(builder: Any) -> bool:
    """For an intrinsic, whether the code that it writes is for a GPU."""
    return builder.module.triple.startswith("nvptx")


def _function_attribute(name: str, *, cpu_only: bool = False) -> Any:
    def mark(typing_context: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if not (cpu_only and on_gpu(builder)):
                builder.function.attributes.add(name)
            return context.get_dummy_value()

        return types.void(), generate

    return intrinsic(mark)


# Says that a function's loops are too short to repay the vectoriser's overlap tests and remainder loops.
# It passes to every function that inlines this one.
short_loops = _function_attribute("noimplicitfloat", cpu_only=True)

# Keeps one copy of a function that is called from many places, which shortens the first compilation.
out_of_line = _function_attribute("noinline")
