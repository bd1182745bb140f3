"""The description of a batch of numbered tasks, which ``Backend.run`` runs on threads, an executor or a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from .blocks import Stop

if TYPE_CHECKING:
    from .gpu import Gpu

Block = Sequence[Any]  # The results of a range of tasks: arrays with a row for each task, then anything else.
Piece = tuple[range, Block]
Keep = Callable[[range, Block], None]


class Worker(NamedTuple):
    """What a block runs with: the flag that its kernels poll, and the GPU to launch them on, if there is one."""

    stop: Stop
    gpu: Gpu | None = None


@dataclass(slots=True)
class Job:
    """For each range of tasks, the backend calls ``keep(tasks, run(tasks, read(tasks), worker))``.

    ``read`` and ``keep`` run in the calling process, on any thread. ``run`` may be pickled and run elsewhere, and
    more than once. So it must not refer to the whole batch's arrays or alter its inputs, and a task's result must not
    depend on the range that it falls in.
    """

    count: int
    unit: str  # What the progress bar calls the tasks.
    run: Callable[[range, Any, Worker], Block]
    keep: Keep
    read: Callable[[range], Any] = lambda tasks: None
    names: Sequence[str] = ()  # Those of a block's first arrays, for ``Unfinished.results``.
    grain: int = 1  # Every range starts at a multiple of this.
    least: int = 1  # Fewer tasks than this are not worth a range of their own.
    most: int = 1 << 16  # The longest range, which bounds temporary memory. It is a multiple of the grain.
    brief: bool = False  # Whether a task is short or handles signals itself, so that it may run on the calling thread.
    input_bytes: int = 0  # What ``read`` gives for one task.
    load: Callable[[], object] = lambda: None  # Compiles the CPU's kernels, before any thread needs them.
    gpu_doubles: tuple[int, int] = (0, 0)  # One task's workspace on a GPU, and its inputs and results.


def rows_of(*arrays: NDArray[Any]) -> Callable[[range], list[NDArray[Any]]]:
    """A ``read`` that gives the tasks' rows of each array. An array with one row serves all tasks."""
    return lambda tasks: [array if len(array) == 1 else array[tasks.start : tasks.stop] for array in arrays]


def write_into(*outputs: NDArray[Any]) -> Keep:
    """A ``keep`` that copies a block's first arrays into the tasks' rows of the ``outputs``."""

    def keep(tasks: range, block: Block) -> None:
        rows = slice(tasks.start, tasks.stop)
        for output, values in zip(outputs, block, strict=False):
            output[rows] = values

    return keep
