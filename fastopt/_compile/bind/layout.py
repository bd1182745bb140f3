"""The sizes of Numba's values, which kernels keep in arrays of doubles."""

import functools
from typing import Any

import numba
from numba import types
from numba.core.registry import cpu_target

from ..._kernels.core.pointers import BOUND_SIZE, FUNCTION, HANDLE_SIZE, IDENTITY


@functools.lru_cache(maxsize=256)
def doubles_in(value_type: types.Type) -> int:
    """How many doubles a value of this type fills, in Numba's data model."""
    context: Any = cpu_target.target_context
    return -(-context.get_abi_sizeof(context.get_value_type(value_type)) // 8)


def check_data_model() -> None:
    """Refuse a Numba whose values would overrun the room that ``_kernels.core.pointers`` leaves for them."""
    cpu_target.target_context.refresh()  # This registers the model of a function.
    assumed = (
        ("a function", FUNCTION, IDENTITY),
        ("a pointer", types.CPointer(types.float64), BOUND_SIZE - HANDLE_SIZE),
        ("a tuple of three floats", types.UniTuple(types.float64, 3), 3),
    )
    for name, value_type, room in assumed:
        if (size := doubles_in(value_type)) > room:
            raise RuntimeError(
                f"Numba {numba.__version__} stores {name} in {8 * size} bytes, and fastopt has room for {8 * room}. "
                "Install a version of Numba that fastopt supports"
            )
