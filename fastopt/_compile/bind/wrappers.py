"""Objectives that stand for another compiled function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._kernels.global_search import blocks
from ..cache import CompiledFunction, load_pointer
from .objective import Floats, Objective, Prepared


class Recorder:
    """Stands in for an objective, and remembers the lowest point that any solver has shown it."""

    task_arrays = ()

    def __init__(self, objective: Objective, size: int) -> None:
        self._objective, self._size, self.function = objective, size, load_pointer(blocks.recording)
        self.compiled, self.suits_threads, self.seconds = objective.compiled, objective.suits_threads, objective.seconds
        self.records: list[Floats] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Recorder, (self._objective, self._size)

    def for_block(self, arrays: Sequence[Floats]) -> Recorder:
        """A recorder with records of its own, which the block returns from wherever it has run."""
        return Recorder(self._objective, self._size)

    def open(self) -> tuple[Floats, Callable[[], Any]]:
        memory, (context, close) = np.zeros(blocks.LOWEST_POINT + 2 * self._size + 8), self._objective.open()
        self._objective.function.bind(context, memory)
        memory[blocks.COUNT], memory[blocks.LOWEST] = self._size, np.inf
        self.records.append(memory[blocks.LOWEST :][: 1 + self._size])
        return memory, lambda context=context: close and close()

    @property
    def lowest(self) -> Floats:
        """The value, then the point."""
        return min(self.records, key=lambda record: record.tolist())


def counted_pass(function: CompiledFunction, sample: Floats, count: int, seconds: float) -> Prepared:
    """A pass over a ``sample`` of that length, as an objective."""
    memory = np.zeros(blocks.COUNT + 1)
    function.bind(sample, memory)
    memory[blocks.COUNT] = count
    return Prepared(load_pointer(blocks.with_count), lambda: (memory, sample)[0], seconds)  # It keeps the sample alive.
