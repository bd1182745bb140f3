"""Jobs whose kernels call the user's objectives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile.bind.objective import Binding
from .._compile.bind.wrappers import Recorder
from .._compile.cache import load
from .._run.blocks import private_memory
from .._run.job import Block, Job, Worker, rows_of, write_into

_WORTH_THREADS = 1.5e-3  # Seconds of work that repay the start of a few threads.
# Seconds: of a timed evaluation, what the call from Python takes; and a solver's own work, in all and by coordinate.
_CALL, _STEP, _COORDINATE = 1e-6, 3e-8, 5e-9


def suit_threads(objectives: Sequence[Any]) -> bool:
    return all(each.suits_threads for each in objectives if each)


def worth_threads(objectives: Sequence[Any], evaluations: float, size: int) -> bool:
    """Whether so many evaluations, at points of this size, are quicker on several threads."""
    seconds = sum(max(each.seconds - _CALL, 0.0) for each in objectives if each) + _STEP + _COORDINATE * size
    return evaluations * seconds > _WORTH_THREADS and suit_threads(objectives)


def for_tasks(objectives: Sequence[Any], rows: Any) -> list[Any]:
    """The objectives for some rows of their batch, which become tasks 0, 1 and so on."""
    arrays = [array[rows] for array in objectives[0].task_arrays]
    return [each and each.for_block(arrays) for each in objectives] if arrays else list(objectives)


def objective_job(
    solve: Callable[..., Block],
    objectives: Sequence[Any],
    inputs: Sequence[NDArray[Any]],
    outputs: Sequence[NDArray[Any]],
    unit: str,
    **options: Any,
) -> Job:
    """A job in which ``solve(tasks, objectives, worker, *inputs)`` gives the tasks' rows of the ``outputs``.

    It sees only those tasks' rows of the inputs and of the objectives' batched arguments. The ``options`` are a job's.
    """
    arrays, split, store = [*inputs, *objectives[0].task_arrays], len(inputs), write_into(*outputs)
    template = for_tasks(objectives, slice(1))  # This is what travels to an executor, without the batch's arrays.
    is_recorded = isinstance(objectives[0], Recorder)

    def run(tasks: range, given: list[NDArray[Any]], worker: Worker) -> Block:
        own = [each and each.for_block(given[split:]) for each in template]
        block = solve(tasks, own, worker, *given[:split])
        return (*block, own[0].records) if is_recorded else block

    def keep(tasks: range, block: Block) -> None:
        store(tasks, block)
        if is_recorded:
            objectives[0].records += block[-1]

    size = sum(array.nbytes // len(array) for array in arrays if len(array) > 1)
    return Job(len(outputs[0]), unit, run, keep, rows_of(*arrays), input_bytes=size, **options)


def launch(
    entry: Callable[..., Any],
    options: NDArray[np.float64],
    inputs: Sequence[Any],
    results: Sequence[NDArray[Any]],
    workspace: int,
    objectives: Sequence[Any],
    worker: Worker,
) -> None:
    """Run a kernel for each row of ``results``, with the objectives bound at the start of a copy of ``options``."""
    arguments = options.copy(), *inputs, *results
    if worker.gpu:
        worker.gpu.run(entry, arguments, results, [workspace], objectives=objectives)
        return
    work = private_memory(workspace)
    with Binding(load(entry), arguments[0], *objectives) as kernel:
        kernel(*arguments, work, worker.stop, 0, len(results[0]))
