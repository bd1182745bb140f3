"""One round of independent chains: on threads, an executor or a GPU."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._compile.bind.objective import Binding, Floats
from ..._compile.cache import load
from ..._kernels.global_search import blocks, chain, populations, state
from ..._run.backend import ONE_THREAD, Backend
from ..._run.blocks import BRIEF, Stop, private_memory, run_slices, run_tasks
from ..._run.cluster import Piece, write_into


class Chains(NamedTuple):
    """Each chain has its own ``budget``, and a random stream whose number counts on from ``first``."""

    options: Floats
    functions: list[Any]
    box: tuple[Floats, Floats]
    budget: int
    key: tuple[Any, Any]
    first: int

    @property
    def _workspace(self) -> int:
        method, size = chain if self.options[state.METHOD] == state.ANNEAL else populations, len(self.box[0])
        return blocks.HEADER + size + method.workspace_size(size, int(self.options[state.MEMBERS]))

    def _arguments(self, skipped: int, bests: Floats, traces: Floats) -> tuple[Any, ...]:
        return self.options.copy(), *self.box, self.budget, *self.key, self.first + skipped, bests, traces

    def run_on(self, backend: Backend, bests: Floats, traces: Floats, sign: float) -> None:
        """From the rows of ``bests``, which become each chain's best point and value."""
        if backend.cluster:
            self._on_cluster(backend, bests, traces, sign)
        elif backend.gpu:
            self._on_gpu(backend, bests, traces)
        else:
            self._on_threads(backend, bests, traces)

    def _on_threads(self, backend: Backend, bests: Floats, traces: Floats, skipped: int = 0) -> None:
        kernel, energy = load(blocks.explore_block), self.functions[0]

        def worker(stop: Stop) -> Binding:
            arguments: Any = *self._arguments(skipped, bests, traces), private_memory(self._workspace), stop
            return Binding(functools.partial(kernel, *arguments), arguments[0], *self.functions)

        brief = not energy.compiled or self.budget * (energy.seconds + 1e-7) < BRIEF
        run_tasks(worker, len(bests), unit="chains", interruptible=brief, **backend.options)

    def _on_cluster(self, backend: Any, bests: Floats, traces: Floats, sign: float) -> None:
        width = traces.shape[1]

        def remote(tasks: range, starts: Floats) -> list[Piece]:
            ends, own = np.array(starts), np.empty((len(tasks), width))
            self._on_threads(ONE_THREAD, ends, own, tasks.start)
            return [(tasks, (ends[:, :-1], sign * ends[:, -1], ends[:, -1], own))]

        keep = write_into(bests[:, :-1], np.empty(len(bests)), bests[:, -1], traces)
        options = dict(names=("x", "fun"), unit="chains", input_bytes=bests[0].nbytes, **backend.options)
        backend.cluster.run(remote, len(bests), keep, inputs=lambda tasks: bests[tasks.start : tasks.stop], **options)

    def _on_gpu(self, backend: Any, bests: Floats, traces: Floats) -> None:
        def run(rows: slice) -> None:
            own = bests[rows], traces[rows]
            arguments = self._arguments(rows.start, *own)
            backend.gpu.run(blocks.explore_block, arguments, own, [self._workspace], objectives=self.functions)

        size = backend.gpu.block_size(self._workspace, bests.shape[1] + traces.shape[1])
        run_slices(run, len(bests), size, backend.workers, backend.progress, "chains")
