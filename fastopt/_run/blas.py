"""One BLAS thread for each of ours. Both kinds at once spin against each other, and run several times slower."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_limiting = threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting belongs to the whole process, so of calls that overlap only the first changes and restores it."""
    with ExitStack() as stack:
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield
