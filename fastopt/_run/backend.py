"""Where a call's tasks run: on threads, an executor or a GPU."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .._checks import check_choice
from .blas import single_threaded_blas
from .blocks import NEVER, check_progress, resolve_workers, run_each
from .cluster import Block, Cluster, Keep, Piece

if TYPE_CHECKING:
    from .gpu import Gpu


class Backend(NamedTuple):
    workers: int = 1
    progress: bool | None = False
    cluster: Cluster | None = None
    gpu: Gpu | None = None

    @classmethod
    def read(cls, workers: Any, progress: Any, cluster: Cluster | None = None, device: Any = None) -> Backend:
        check_progress(progress)
        if device is None or check_choice("device", device, ("cpu", "cuda")) == "cpu":
            return cls(resolve_workers(workers), progress, cluster)
        if not importlib.util.find_spec("numba_cuda"):
            raise ImportError('device="cuda" needs the "cuda" extra of fastopt, which installs numba-cuda')
        from .gpu import STREAMS, Gpu

        return cls(min(resolve_workers(workers), STREAMS), progress, None, Gpu())

    @property
    def is_local(self) -> bool:
        return not (self.cluster or self.gpu)

    def jit(self, asked: bool | None) -> bool | None:
        """On a GPU, a function that cannot be compiled is an error."""
        return True if self.gpu and asked is None else asked

    @property
    def options(self) -> dict[str, Any]:
        """Those that every way of running tasks takes."""
        return {"workers": self.workers, "progress": self.progress}

    def each(self, task: Callable[[int, Any], Block], count: int, keep: Keep, names: Sequence[str], unit: str) -> None:
        """Keep the block of each ``task(number, stop)``, for tasks that take long enough to be called from Python."""

        def here(number: int, stop: Any) -> None:
            keep(range(number, number + 1), task(number, stop))

        def remote(tasks: range, _: None) -> list[Piece]:
            with single_threaded_blas():
                return [(range(number, number + 1), task(number, NEVER)) for number in tasks]

        if self.cluster:
            self.cluster.run(remote, count, keep, names=names, unit=unit, **self.options)
        else:
            with single_threaded_blas():
                run_each(here, count, unit=unit, **self.options)


ONE_THREAD = Backend()
