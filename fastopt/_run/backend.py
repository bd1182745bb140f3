"""The one runner of jobs, which chooses between threads, an executor and a GPU."""

import functools
import importlib.util
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._checks import check_choice
from .blas import single_threaded_blas
from .blocks import NEVER, Stop, check_progress, resolve_workers, run_tasks
from .cluster import Cluster
from .job import Block, Job, Keep, Piece, Worker

if TYPE_CHECKING:
    from .gpu import Gpu


class Backend(NamedTuple):
    """Where a call's jobs run. No result depends on it."""

    workers: int = 1
    progress: bool | None = False
    cluster: Cluster | None = None
    gpu: Gpu | None = None
    chosen: bool = False  # Whether the user chose the number of workers.

    @classmethod
    def read(cls, workers: Any, progress: Any, cluster: Cluster | None = None, device: Any = None) -> Backend:
        """Check a public function's options. Its ``distributed`` decorator has turned the executor into a cluster."""
        check_progress(progress)
        if device is None or check_choice("device", device, ("cpu", "cuda")) == "cpu":
            return cls(resolve_workers(workers), progress, cluster, None, workers is not None)
        if not importlib.util.find_spec("numba_cuda"):
            raise ImportError('device="cuda" needs the "cuda" extra of fastopt, which installs numba-cuda')
        from .gpu import STREAMS, Gpu

        return cls(min(resolve_workers(workers), STREAMS), progress, None, Gpu(), workers is not None)

    @property
    def is_local(self) -> bool:
        return not (self.cluster or self.gpu)

    def jit(self, asked: bool | None) -> bool | None:
        """On a GPU, a function that cannot be compiled is an error."""
        return True if self.gpu and asked is None else asked

    def threaded_if(self, worthwhile: bool) -> Backend:
        """This backend, but with one local thread unless more are ``worthwhile`` or the user chose them."""
        return self if worthwhile or self.chosen or not self.is_local else Backend(1, self.progress)

    def run(self, job: Job) -> None:
        """Run all the tasks of a job. The first exception stops the rest, and is raised here."""
        if job.brief and job.count <= min(job.least, job.most) and self.is_local and not self.progress:
            tasks = range(job.count)  # One brief block needs no schedule.
            job.keep(tasks, job.run(tasks, job.read(tasks), Worker(np.zeros(1, np.int64))))
            return
        run, grain, most, gpu = job.run, job.grain, job.most, self.gpu
        if gpu:  # A launch takes as many tasks as fit in memory.
            most = gpu.block_size(*job.gpu_doubles)
            most = grain = most + -most % grain

        def split(tasks: range) -> list[range]:
            return [tasks[i : i + most] for i in range(0, len(tasks), most)]

        def here(stop: Stop, first: int, last: int) -> None:
            worker = Worker(stop, gpu)
            for tasks in split(range(first, last)):
                if not stop[0]:
                    job.keep(tasks, run(tasks, job.read(tasks), worker))

        def remote(tasks: range, inputs: list[Any]) -> list[Piece]:
            worker = Worker(NEVER)
            return [(part, run(part, given, worker)) for part, given in zip(split(tasks), inputs, strict=True)]

        if self.cluster:
            self.cluster.run(job, remote, lambda tasks: [*map(job.read, split(tasks))], self.workers, self.progress)
            return
        if not gpu:
            job.load()
        run_tasks(
            lambda stop: nullcontext(functools.partial(here, stop)),
            job.count,
            workers=self.workers,
            progress=self.progress,
            unit=job.unit,
            interruptible=job.brief and not gpu,
            grain=grain,
            least=job.least,
        )

    def each(self, task: Callable[[int, Stop], Block], count: int, keep: Keep, names: Sequence[str], unit: str) -> None:
        """Run a job whose tasks are long enough to be called one by one from Python, as ``task(number, stop)``."""

        def run(tasks: range, _: None, worker: Worker) -> Block:
            with single_threaded_blas():
                return task(tasks.start, worker.stop)

        with single_threaded_blas():  # Holding the limit here spares local tasks the cost of setting it.
            self.run(Job(count, unit, run, keep, names=names, most=1))


ONE_THREAD = Backend()
