"""SciPy's LAPACK without the GIL. Its Python wrappers hold that, so Ctrl-C would wait for a large factorisation."""

import ctypes
import functools
from typing import Any

from numba.extending import get_cython_function_address

from .._compile.bind.objective import Floats


@functools.cache
def _routine(name: str, count: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)


def on_lower_triangle(name: str, matrix: Floats, *flags: bytes) -> bool:
    """Apply dpotrf, dpotri or dtrtri in place to a square matrix in Fortran order, and say whether it succeeded."""
    assert matrix.flags.f_contiguous
    size, info = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    _routine(name, 5 + len(flags))(b"L", *flags, size, matrix.ctypes.data, size, ctypes.byref(info))
    return not info.value
