"""Keep a fork or Ctrl-C from breaking a compilation."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

import llvmlite.binding
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_POLL_SECONDS = 0.1  # A waiting thread is not woken by a signal on every platform.


def held_across_fork[Lock: AbstractContextManager[object]](lock: Lock) -> Lock:
    """Make a fork wait for this lock, which the child would otherwise inherit locked, with no thread to release it.

    A fork takes the locks in the reverse of the order in which they were given here.
    """

    def release() -> None:
        lock.__exit__(None, None, None)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.__enter__, after_in_parent=release, after_in_child=release)
    return lock


held_across_fork(llvmlite.binding.ffi.lib._lock)  # The garbage collector takes this one outside any compilation.
held_across_fork(global_compiler_lock)


class _BetweenPasses(event.Listener):
    """Calls ``check`` before each of Numba's passes on the current thread, where an exception is harmless."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check, self._thread = check, threading.current_thread()

    def on_start(self, _: event.Event) -> None:
        if threading.current_thread() is self._thread:
            self._check()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def interrupts_between_passes() -> Iterator[None]:
    """Hold Ctrl-C back until Numba's next pass.

    Raised inside one of LLVM's callbacks, a KeyboardInterrupt would be lost and leave a function without its code.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pending: list[FrameType | None] = []

    def deliver() -> None:
        while pending:
            frame = pending.pop()
            pending.clear()
            handler(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, lambda _, frame: pending.append(frame))
    try:
        with event.install_listener("numba:run_pass", _BetweenPasses(deliver)):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()


def compile_aside[Result](compile: Callable[[], Result]) -> Result:
    """Compile fastopt's own code on another thread, since LLVM can take seconds over one solver without a pause.

    After Ctrl-C that thread gives up at Numba's next pass. The user's code is never compiled in this way: Numba
    imports its module, and would wait for ever if the caller were in the middle of importing it.
    """
    if threading.current_thread() is not threading.main_thread() or global_compiler_lock.is_locked():
        return compile()
    outcome, finished, abandoned = Future[Result](), threading.Event(), threading.Event()

    def check() -> None:
        if abandoned.is_set():
            raise KeyboardInterrupt

    def work() -> None:
        try:
            with event.install_listener("numba:run_pass", _BetweenPasses(check)):
                outcome.set_result(compile())
        except BaseException as error:
            outcome.set_exception(error)
        finished.set()

    try:
        threading.Thread(target=work).start()  # It is no daemon, because LLVM must not be unloaded while it works.
        while not finished.wait(_POLL_SECONDS):
            pass
    finally:
        abandoned.set()
    return outcome.result()
