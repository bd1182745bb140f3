"""The ``executor`` option of a public function, and what is left of a call that it did not finish."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from .blocks import resolve_workers
from .cluster import Cluster, Stage
from .seeds import resolve_seed


class Unfinished:
    """The finished part of an interrupted call, found in the ``unfinished`` attribute of the exception.

    Of the ``count`` tasks, ``tasks`` has the numbers of those that are done, and ``results`` a row for each of them.
    It holds a copy of the call's arguments, and can be pickled.
    """

    def __init__(self, call: bytes, seed: int | None, stages: list[Stage]) -> None:
        self._call, self.seed, self._stages = call, seed, stages
        self._latest = [stage for stage in stages if stage.pieces and stage.names][-1]
        self._latest.pieces.sort(key=lambda piece: piece[0].start)
        self.count = self._latest.count

    @property
    def tasks(self) -> NDArray[np.int64]:
        return np.concatenate([np.arange(tasks.start, tasks.stop) for tasks, _ in self._latest.pieces])

    @property
    def results(self) -> dict[str, NDArray[Any]]:
        blocks = [block for _, block in self._latest.pieces]
        return {name: np.concatenate([block[i] for block in blocks]) for i, name in enumerate(self._latest.names)}

    def resume(self, executor: Any = None) -> Any:
        """Run the rest, on an executor or on this machine's threads, and return what the call would have."""
        function, args, options = cloudpickle.loads(self._call)
        if executor is not None:
            return _run(function, args, options, Cluster(executor, self._stages))
        with ThreadPoolExecutor(resolve_workers(options.get("workers"))) as threads:
            return self.resume(threads)

    def __repr__(self) -> str:
        return f"{sum(len(tasks) for tasks, _ in self._latest.pieces):,} of {self.count:,} tasks finished"


def distributed[Function: Callable[..., Any]](function: Function) -> Function:
    """``function`` gets a ``Cluster`` for its ``executor``, and a seed that a second run can repeat."""

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if options.get("executor") is None:
            return function(*args, **options)
        if options.get("device") not in (None, "cpu"):
            raise ValueError("give an executor or a device, not both")
        if "seed" in inspect.signature(function).parameters:
            options["seed"] = resolve_seed(options.get("seed"))
        return _run(call, args, options, Cluster(options.pop("executor")))

    return call  # type: ignore[return-value]


def _run(call: Any, args: tuple[Any, ...], options: dict[str, Any], cluster: Cluster) -> Any:
    try:
        return call.__wrapped__(*args, executor=cluster, **options)
    except BaseException as error:
        if any(stage.pieces and stage.names for stage in cluster.stages):
            with contextlib.suppress(TypeError):  # A spent generator of folds, say. The error itself matters more.
                left = Unfinished(cloudpickle.dumps((call, args, options)), options.get("seed"), cluster.stages)
                error.unfinished = left  # type: ignore[attr-defined]
                error.add_note(f"fastopt: {left}. They are in this exception's `unfinished`, which can resume().")
        raise
