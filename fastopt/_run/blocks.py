"""Run numbered tasks in blocks on threads. A batch that the user asks for comes here through ``Backend.run``.

Kernels release the GIL and poll a stop flag. The calling
thread only waits, so it is free to draw the progress bar and to take Ctrl-C.
"""

import contextvars
import ctypes
import functools
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import check_count, check_flag

Stop = NDArray[np.int64]  # The flag that kernels poll.

# Given the stop flag, sets up one thread's memory and yields a function that runs tasks first to last.
ThreadSetUp = Callable[[Stop], AbstractContextManager[Callable[[int, int], Any]]]

BRIEF = 0.1  # Seconds for which a caller can be kept from Ctrl-C.
BRIEF_MATRIX = 600  # The rows of a square matrix that a kernel inverts in about that time.
WORTH_A_BLOCK = 5e-3  # Seconds, by an estimate that for a cheap objective is ten times too long.
NEVER = np.zeros(1, np.int64)  # A stop flag that nobody sets.
_BLOCK_SECONDS = 0.02  # Long enough to hide the calls from Python, and short enough to keep the bar moving.
_GROWTH = 64  # From one block to the next, at most, since a few tasks are a poor guide to the rest.
_LEAST_SECONDS = 5e-4  # A shorter block would cost more to set up than it gains in balance.
_BRIEF_OPERATIONS = 2e8  # Multiplications that take LAPACK about BRIEF on one core.
_GRACE_SECONDS = 0.3  # For threads to notice the stop flag. One that is stuck in an objective is left to finish.
_BAR_AFTER = 2.0


def resolve_workers(workers: Any) -> int:
    if workers is not None and workers != -1:
        return check_count("workers", workers, most=4096)
    return os.process_cpu_count() or 1


def check_progress(progress: Any) -> None:
    check_flag("progress", progress, or_none=True)


def private_memory(size: int) -> NDArray[np.float64]:
    """Zeroed workspace that starts a cache line and shares none with another thread's."""
    memory = np.zeros(size + 48)
    first = 16 + -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % 128 // 8
    return memory[first : first + size]


def run_tasks(
    worker: ThreadSetUp,
    count: int,
    *,
    workers: int = 1,
    progress: bool | None = False,
    unit: str = "tasks",
    interruptible: bool = False,
    grain: int = 1,
    least: int = 1,
) -> None:
    """Run tasks 0 to ``count``. The first exception stops them all and is raised here.

    ``interruptible`` says that a task is brief or handles signals itself. One worker then needs no thread.
    Every block starts at a multiple of ``grain``, and none but the last has fewer than ``least`` tasks.
    """
    schedule = _Schedule(worker, count, min(workers, -(-count // max(grain, least))), grain, least)
    with Bar(count, unit, progress) as bar:
        if schedule.workers == 1 and interruptible:
            schedule.work(bar.show)
        else:
            schedule.work_on_threads(bar.show)
        bar.show(count)


def run_interruptibly(task: Callable[[Stop], Any], *, brief: bool) -> Any:
    """Run one task that polls the stop flag: on this thread if it is ``brief``, and otherwise beside it."""
    if brief:
        return task(NEVER)
    results = []
    run_tasks(lambda stop: nullcontext(lambda first, last: results.append(task(stop))), 1)
    return results[0]


def in_background_if_long[**P, R](operations: Callable[..., float]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate dense linear algebra, which cannot be interrupted, so that its caller still hears Ctrl-C.

    ``operations`` estimates the multiplications from the function's arguments. A long call runs on another thread,
    which after Ctrl-C is left to finish.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **options: P.kwargs) -> R:
            is_brief = operations(*args, **options) < _BRIEF_OPERATIONS
            if is_brief or threading.current_thread() is not threading.main_thread():
                return function(*args, **options)
            return run_interruptibly(lambda stop: function(*args, **options), brief=False)

        return call

    return decorate


class _Schedule:
    def __init__(self, worker: ThreadSetUp, count: int, workers: int, grain: int, least: int) -> None:
        self.worker, self.count, self.workers, self.grain, self.least = worker, count, workers, grain, least
        self.stop = np.zeros(1, np.int64)
        self.claimed = self.done = 0
        self.lock = threading.Lock()

    def work(self, report: Callable[[int], None] = lambda done: None) -> None:
        """Take blocks until none is left. Their size follows the clock, which no result depends on."""
        wanted, smallest, finished = 1, 1, 0
        with self.worker(self.stop) as run:
            while not self.stop[0]:
                with self.lock:
                    self.done += finished
                    first = self.claimed
                    # Blocks shrink toward the end, so that the threads finish together.
                    share = max(-((first - self.count) // self.workers), smallest)
                    size = max(min(wanted, share), self.least)
                    self.claimed = last = min(first + size + -size % self.grain, self.count)
                if first == last:
                    return
                report(self.done)
                began = time.perf_counter()
                run(first, last)
                finished = last - first
                rate = finished / (time.perf_counter() - began + 1e-9)
                wanted, smallest = (
                    max(1, int(min(_GROWTH * finished, rate * _BLOCK_SECONDS))),
                    int(rate * _LEAST_SECONDS),
                )

    def work_on_threads(self, report: Callable[[int], None]) -> None:
        outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

        def guarded() -> None:
            try:
                self.work()
            except BaseException as error:
                outcomes.put(error)
            else:
                outcomes.put(None)

        # Threads of our own for each call: a shared pool would not survive a fork, and an executor's
        # threads would keep the interpreter from exiting while an objective is stuck.
        threads = []
        try:
            for _ in range(self.workers):
                thread = threading.Thread(target=contextvars.copy_context().run, args=(guarded,), daemon=True)
                thread.start()
                threads.append(thread)
            running = self.workers
            while running:
                try:
                    error = outcomes.get(timeout=BRIEF)
                except queue.Empty:
                    report(self.done)
                    continue
                if error is not None:
                    raise error
                running -= 1
        finally:
            self.stop[0] = 1
            deadline = time.monotonic() + _GRACE_SECONDS
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0.0))


class Bar(ExitStack):
    """A progress bar that costs nothing, not even an import, until it is due."""

    def __init__(self, total: int, unit: str, wanted: bool | None) -> None:
        super().__init__()
        self.total, self.unit, self.wanted = total, unit, wanted
        self.due = time.monotonic() + (0.0 if wanted else _BAR_AFTER if wanted is None else np.inf)
        self.bar: Any = None

    def show(self, done: int) -> None:
        if self.bar is None and time.monotonic() >= self.due:
            from tqdm.auto import tqdm

            # With disable=None, tqdm draws on a terminal only.
            disable = False if self.wanted or "ipykernel" in sys.modules else None
            bar = tqdm(total=self.total, initial=done, unit=f" {self.unit}", unit_scale=True, disable=disable)
            self.bar = self.enter_context(bar)
        if self.bar is not None:
            self.bar.update(done - self.bar.n)
