"""Run blocks of tasks on an executor, which does the scheduling and the retries.

A job is a function from a range of tasks, and their inputs, to pieces of the result. It is pickled once, and each
worker unpickles it once.
"""

import concurrent.futures
import functools
import os
import queue
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

from .._compile.guards import held_across_fork
from .blocks import BRIEF, Bar
from .job import Job, Piece

_BLOCK_SECONDS = 0.5
_BLOCKS_A_SECOND = 100  # From all workers together, which one scheduler handles with ease.
_MOST_INPUT_BYTES = 1 << 23
_SMALL_BYTES = 1 << 14  # A job this small costs less to send with every block than to ask for.
_JOBS_KEPT, _KEPT_SECONDS = 2, 10.0


@dataclass
class Stage:
    """One batch of a call, with the pieces that are finished. ``names`` are those of a block's first arrays."""

    count: int
    names: Sequence[str]
    pieces: list[Piece] = field(default_factory=list)

    def gaps(self) -> list[range]:
        done = sorted((tasks.start, tasks.stop) for tasks, _ in self.pieces)
        edges = zip([0, *(stop for _, stop in done)], [*(start for start, _ in done), self.count], strict=True)
        return [range(first, last) for first, last in edges if first < last]


class Cluster:
    """An executor, for one call. ``earlier`` has the stages of an interrupted run of the same call."""

    def __init__(self, executor: Any, earlier: Iterable[Stage] = ()) -> None:
        self.is_dask = hasattr(executor, "scheduler_info")
        if not (self.is_dask or isinstance(executor, concurrent.futures.Executor)):
            raise TypeError(
                "executor must be a dask.distributed.Client or a concurrent.futures.Executor, "
                f"not {type(executor).__name__}"
            )
        self.executor, self.stages, self._earlier = executor, list[Stage](), iter(earlier)

    def run(
        self,
        job: Job,
        remote: Callable[[range, Any], list[Piece]],
        inputs: Callable[[range], Any],
        workers: int,
        progress: bool | None,
    ) -> None:
        """Have the workers call ``remote(tasks, inputs(tasks))``, and keep each of the pieces that it gives."""
        count, keep = job.count, job.keep
        self.stages.append(stage := Stage(count, job.names, list(next(self._earlier, Stage(0, ())).pieces)))
        for piece in stage.pieces:
            keep(*piece)
        gaps, left = stage.gaps()[::-1], count - sum(len(tasks) for tasks, _ in stage.pieces)
        arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, range] = {}
        seen, wanted, done = set[Any](), 1, count - left
        with ExitStack() as stack:
            bar = stack.enter_context(Bar(count, job.unit, progress))
            send = stack.enter_context((_DaskSender if self.is_dask else _Sender)(self.executor, remote))
            stack.callback(_abandon, running, stage)
            least = send.threads or workers

            def submit(tasks: range, with_job: bool) -> None:
                running[future := send(tasks, inputs(tasks), with_job)] = tasks
                future.add_done_callback(arrived.put)

            while gaps or running:
                # Each thread gets a second block in hand, which also finds any threads that are not yet known.
                threads = max(least, len(seen))
                while gaps and len(running) < 2 * threads:
                    share = max(-(-left // (2 * threads)), wanted // 16)  # So that the threads finish together.
                    size = min(wanted, share, _MOST_INPUT_BYTES // (job.input_bytes or 1) or 1)
                    gap, size = gaps.pop(), size + -size % job.grain
                    gaps += [gap[size:]] * (size < len(gap))
                    submit(gap[:size], not seen and len(running) < least)
                    left -= len(gap[:size])
                try:
                    future = arrived.get(timeout=BRIEF)
                except queue.Empty:
                    continue
                finally:
                    bar.show(done)
                tasks, answer = running.pop(future), send.result(future)
                if answer is None:
                    submit(tasks, True)
                    continue
                stage.pieces += answer.pieces
                for piece in answer.pieces:
                    keep(*piece)
                seen.add(answer.thread)
                done, seconds = done + len(tasks), max(_BLOCK_SECONDS, threads / _BLOCKS_A_SECOND)
                wanted = max(1, int(len(tasks) * min(64.0, seconds / (answer.seconds + 1e-9))))
            bar.show(count)


def _abandon(futures: Iterable[Any], stage: Stage) -> None:
    """Save what has been finished, and cancel the rest."""
    for future in futures:
        if future.done() and not future.cancelled() and future.exception() is None:
            stage.pieces += getattr(future.result(), "pieces", [])
        future.cancel()


class _Answer(NamedTuple):
    pieces: list[Piece]
    seconds: float
    thread: Any


class _Parcel:
    """A pickled job, which the threads of one worker open once between them."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled, self._job, self._lock = pickled, None, threading.Lock()
        self.expiry: threading.Timer | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.pickled,)

    def __sizeof__(self) -> int:
        return len(self.pickled)

    def open(self) -> Any:
        with self._lock:
            if self._job is None:
                self._job = cloudpickle.loads(self.pickled)
            return self._job


_configuring, _keeping = held_across_fork(threading.Lock()), held_across_fork(threading.Lock())
_process = secrets.token_hex(8)  # Tells machines apart.
_parcels: dict[str, _Parcel] = {}


class _Failure(NamedTuple):
    pickled: bytes
    text: str


class WorkerTraceback(Exception):
    """Where in a worker an exception was raised."""


def _answer(tasks: range, given: Any, token: str, parcel: _Parcel | None) -> _Answer | None:
    """None if this worker has not been sent the job. It keeps its first copy, which Dask may drop and send again."""
    parcel = _parcels.setdefault(token, parcel) if parcel else _parcels.get(token)
    if parcel is None:
        return None
    try:
        job, began = parcel.open(), time.perf_counter()
        pieces = job(tasks, given)
        return _Answer(pieces, time.perf_counter() - began, (_process, os.getpid(), threading.get_ident()))
    finally:
        _keep_a_while(token, parcel)


def _keep_a_while(token: str, parcel: _Parcel) -> None:
    """No worker is told that a job has ended."""
    with _keeping:
        _forget(token)
        _parcels[token], parcel.expiry = parcel, threading.Timer(_KEPT_SECONDS, _forget, (token,))
        parcel.expiry.daemon = True
        parcel.expiry.start()
        for older in list(_parcels)[:-_JOBS_KEPT]:
            _forget(older)


def _forget(token: str) -> None:
    if (parcel := _parcels.pop(token, None)) and parcel.expiry:
        parcel.expiry.cancel()


def _answer_or_failure(*arguments: Any) -> _Answer | _Failure | None:
    try:
        return _answer(*arguments)
    except Exception as error:  # An executor's own pickle cannot return a class that a notebook has defined.
        return _Failure(cloudpickle.dumps(error), "".join(traceback.format_exception(error)))


class _Sender(ExitStack):
    """An executor cannot address its workers, so one that lacks the job hands its block back."""

    threads = 0  # Unknown.

    def __init__(self, executor: Any, job: Any) -> None:
        super().__init__()
        try:
            self.executor, self.parcel = executor, _Parcel(cloudpickle.dumps(job))
        except Exception as error:
            raise TypeError(f"with an executor, functions and their arguments must be picklable: {error}") from error
        self.token = secrets.token_hex(16)
        self.callback(_forget, self.token)  # For workers that are threads of this process.

    def __call__(self, tasks: range, given: Any, with_job: bool) -> Any:
        parcel = self.parcel if with_job or len(self.parcel.pickled) < _SMALL_BYTES else None
        return self.executor.submit(_answer_or_failure, tasks, given, self.token, parcel)

    def result(self, future: Any) -> _Answer | None:
        if isinstance(answer := future.result(), _Failure):
            try:
                error = cloudpickle.loads(answer.pickled)
            except TypeError:  # Its class takes other arguments than it keeps.
                error = RuntimeError(answer.text.splitlines()[-1])
            raise error from WorkerTraceback(f"\n{answer.text}")
        return answer


class _DaskSender(_Sender):
    """The job is a task that the blocks depend on. Unlike scattered data, that survives the loss of every worker."""

    def __init__(self, client: Any, job: Any) -> None:
        super().__init__(client, job)
        self.threads = sum(client.nthreads().values())
        self.job = self._submit(functools.partial(_Parcel, self.parcel.pickled), key=f"fastopt_job-{self.token}")
        self.callback(self.job.release)

    def __call__(self, tasks: range, given: Any, with_job: bool) -> Any:
        key = f"fastopt_block-{self.token}{tasks.start:x}"
        return self._submit(functools.partial(_answer, tasks, given, self.token), self.job, key=key)

    def _submit(self, *arguments: Any, key: str) -> Any:
        import dask

        with _configuring, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.executor.submit(*arguments, key=key)

    def result(self, future: Any) -> _Answer | None:
        answer = future.result()
        future.release()
        return answer
