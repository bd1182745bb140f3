"""One BLAS thread for each of ours. Both kinds at once spin against each other, and run several times slower."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from .._compile.guards import held_across_fork

_controller = functools.cache(ThreadpoolController)
_lock = held_across_fork(threading.Lock())
_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting belongs to the whole process, so of calls that overlap the last to leave restores it."""
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if first := _limits.pop():
                first.restore_original_limits()
