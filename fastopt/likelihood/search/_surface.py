"""The likelihood of one sample, held ready for local descents. A long one is split among the processors."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from ..._compile.bind.server import Server, callback_memory
from ..._compile.cache import CompiledFunction, load, load_pointer
from ..._kernels.core import callback
from ..._kernels.likelihood import task
from ..._kernels.likelihood.maximum_likelihood import load_parts, pass_parts
from ..._run.blocks import private_memory, resolve_workers, run_interruptibly, run_tasks
from ..data._sample import Floats
from ._problem import Problem, general_kernel
from ._solve import NO_GUESS, Batch, Solutions

_PART = 1 << 15
_SUMMED_PART = 1 << 11  # Parts that leave only their sums stay in the first-level cache.
_ROWS_FOR_A_THREAD = 150_000  # Fewer do not repay starting it.
_NO_COLUMNS, _NO_KEY = np.zeros((1, 0)), np.uint64(0)
_LOCAL_OPTIONS = task.AVERAGED | task.NOISY

Passes = tuple[CompiledFunction, CompiledFunction, Floats]  # Derivatives, value, and their context.


def python_memory(problem: Problem) -> Floats:
    return callback_memory(problem.size, problem.size * (1 + problem.size))


@contextmanager
def passes_from_python(memory: Floats, surface: Callable[[], Surface]) -> Iterator[Passes]:
    """Passes that call Python, which shares the parts of the surface among threads."""

    def one_pass(x: Floats) -> float:
        total = surface().one_pass(x, bool(memory[callback.IN_FULL]))
        memory[callback.POINT + len(x) :] = total[1:]
        return float(total[0])

    with Server(one_pass, (), memory):
        yield load_pointer(callback.call_python_in_full), load_pointer(callback.call_python), memory


class Surface:
    """The parts have a fixed size, so no result depends on the number of ``workers``."""

    def __init__(self, problem: Problem, batch: Batch, frame: Any, workers: int | None = None) -> None:
        centre, spread = frame
        likelihood, rows = problem.likelihood, batch.columns.shape[1]
        self.problem, self.batch = problem, Batch(_NO_COLUMNS, *batch[1:])
        summed = likelihood.is_sufficient
        useful = 1 + rows // (_ROWS_FOR_A_THREAD * (4 if summed else 1))
        self.workers = min(resolve_workers(workers), useful) if useful > 1 else 1
        length = rows if problem.family.whole_sample else min(rows, _SUMMED_PART if summed else _PART)
        parts, size = -(-rows // length), likelihood.sample_size(length)
        self.totals = np.empty((parts, 2 + likelihood.header + problem.size))
        self.samples = np.zeros((0 if summed else parts, size))
        if problem.family.whole_sample:
            problem.set_up(self.samples[0])
        fill = functools.partial(load(load_parts), problem.functions, problem.settings(), batch.columns)

        def worker(stop: Any) -> Any:
            memory = private_memory(size)[None] if summed else self.samples
            return nullcontext(functools.partial(fill, centre, spread, length, memory, self.totals))

        self._in_parts(worker, parts)
        self.sums = self.totals[:, : 2 + likelihood.header].sum(axis=0)
        self.n = int(self.sums[0])
        self.frame = -self.sums[1] * math.log(spread), self.n, centre, spread
        if summed:
            self.samples = self.sums[None, 2:].copy()

    @contextmanager
    def passes(self) -> Iterator[Passes]:
        likelihood = self.problem.likelihood
        if len(self.samples) == 1:
            yield likelihood.derivatives, likelihood.value, self.samples[0]
        else:
            with passes_from_python(python_memory(self.problem), lambda: self) as passes:
                yield passes

    def one_pass(self, x: Floats, in_full: bool) -> Floats:
        """The value, followed by the gradient and the Hessian if it is made ``in_full``."""
        likelihood, size = self.problem.likelihood, self.problem.size
        out = np.zeros((len(self.samples), 1 + size * (1 + size)))
        function = likelihood.derivatives if in_full else likelihood.value
        run = functools.partial(load(pass_parts), function.handle, x, self.samples, self.totals, out)
        self._in_parts(lambda stop: nullcontext(run), len(out))
        with np.errstate(all="ignore"):
            return out.sum(axis=0)

    def descender(self, passes: Passes, polish: int = 0, *, examined: bool = False) -> Callable[[Floats], Solutions]:
        """A function that descends from standard coefficients. An end that is to be reported must be ``examined``."""
        problem, (derivatives, value, context) = self.problem, passes
        functions, settings = problem.functions_with(derivatives, value), problem.settings(polish=polish)
        settings[task.OPTIONS] = settings[task.OPTIONS] & _LOCAL_OPTIONS | task.PREPARED | task.USE_GUESS
        settings[task.OPTIONS] |= task.EXAMINED * examined
        settings[task.SLOPES], settings[task.STARTS] = 0, 1
        offsets, work, size = np.array([0, self.n]), np.zeros(problem.work_size), problem.size
        run = functools.partial(
            general_kernel(), functions, problem.table, settings, self.batch.columns, offsets, NO_GUESS
        )
        brief = not problem.family.whole_sample  # A long sample's passes are made from Python.

        def descend(start: Floats) -> Solutions:
            rows, status = np.empty((1, task.ESTIMATES + size * (2 + size))), np.zeros(1, np.int8)
            rows[0, : task.DESCENTS] = self.frame
            guess = np.ascontiguousarray(start)[None]
            run_interruptibly(
                lambda stop: run(guess, _NO_KEY, _NO_KEY, 0, rows, status, context, work, stop, 0, 1), brief=brief
            )
            return Solutions(problem, rows, status, self.batch)

        return descend

    def _in_parts(self, worker: Any, parts: int) -> None:
        if self.workers == 1:
            with worker(None) as run:
                run(0, parts)
        else:
            run_tasks(worker, parts, workers=self.workers, grain=-(-parts // (4 * self.workers)))
