"""One round of independent chains."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._compile.bind.objective import Floats
from ..._compile.cache import load
from ..._kernels.global_search import blocks, chain, populations, state
from ..._run.backend import Backend
from ..._run.blocks import BRIEF
from ..._run.job import Block, Worker
from .._jobs import launch, objective_job


class Chains(NamedTuple):
    """Each chain has its own ``budget``, and a random stream whose number counts on from ``first``."""

    options: Floats
    functions: list[Any]
    box: tuple[Floats, Floats]
    budget: int
    key: tuple[Any, Any]
    first: int

    def run(self, backend: Backend, bests: Floats, traces: Floats, sign: float) -> None:
        """Start from the rows of ``bests``, which become each chain's best point and value."""
        (options, functions, box, budget, key, first), size, width = self, len(self.box[0]), traces.shape[1]
        method = chain if options[state.METHOD] == state.ANNEAL else populations
        workspace = blocks.HEADER + size + method.workspace_size(size, int(options[state.MEMBERS]))

        def solve(tasks: range, own: list[Any], worker: Worker, starts: Floats) -> Block:
            ends, stages = np.array(starts), np.empty((len(tasks), width))
            inputs = *box, budget, *key, first + tasks.start
            launch(blocks.explore_block, options, inputs, (ends, stages), workspace, own, worker)
            return ends[:, :-1], sign * ends[:, -1], stages  # An interrupted job shows values with the user's sign.

        job = objective_job(solve, functions, [bests], [bests[:, :-1], bests[:, -1], traces], "chains")
        job.names, job.gpu_doubles = ("x", "fun"), (workspace, size + 1 + width)
        job.load = functools.partial(load, blocks.explore_block)
        job.brief = not functions[0].compiled or budget * (functions[0].seconds + 1e-7) < BRIEF
        backend.run(job)
        bests[:, -1] *= sign
