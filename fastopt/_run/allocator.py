"""Have a worker's glibc reuse large blocks while a job lasts. Page faults can otherwise take a third of its time."""

import ctypes
import os
import platform

import numpy as np

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As in malloc.h.
_LARGE_BLOCK, _USUAL_BLOCK = 30 << 20, 128 << 10

# Dask starts its workers with this set, which stops glibc from adapting both thresholds.
_FIXED_TRIM = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
_IS_FIXED = _FIXED_TRIM.isdecimal() and platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    if _IS_FIXED:
        _set_thresholds(2 * _LARGE_BLOCK, _LARGE_BLOCK)
    else:
        np.empty(_LARGE_BLOCK, np.uint8)  # Freeing it raises them to the same values.


def release_freed_memory() -> None:
    if _IS_FIXED:
        _set_thresholds(int(_FIXED_TRIM), _USUAL_BLOCK)


def _set_thresholds(trim: int, mmap: int) -> None:
    for option, value in ((_TRIM_THRESHOLD, trim), (_MMAP_THRESHOLD, mmap)):
        ctypes.CDLL(None).mallopt(option, value)
