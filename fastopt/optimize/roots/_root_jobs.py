"""Root searches on their way to the kernels, and how they ended."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats, check_finite
from ..._compile.bind.forms import COMPLEX, NUMBER, Form
from ..._compile.bind.objective import Floats, Objective, prepare_objective
from ..._compile.cache import load
from ..._kernels.core.status import BAD_DATA, Status
from ..._kernels.roots import blocks, broyden, confirm, real
from ..._run.backend import Backend
from ..._run.blocks import BRIEF, BRIEF_MATRIX, WORTH_A_BLOCK
from ..._run.job import Block, Job, Worker, rows_of, write_into
from .._batches import Batch, trial
from .._jobs import launch, objective_job, suit_threads
from ..local._results import OneOrMany

MAX_UNKNOWNS = 2000
BUDGET = 1000  # Evaluations for each unknown.
_IN_LOCKSTEP = 4096  # Searches whose state stays in the cache while NumPy evaluates them together.
_NAN, _INFINITY = np.full(1, np.nan), np.full(1, np.inf)
_NAMES = "x", "fun", "status"
_OPEN_BRACKET = -_INFINITY, _INFINITY


@dataclass(frozen=True, eq=False, repr=False)
class RootResult(OneOrMany):
    """``x``, ``fun``, ``status``, ``success`` and ``nfev``: arrays for a batch. ``fun`` is the value at ``x``."""

    _TASKS = "root searches"
    _MESSAGES = {  # noqa: RUF012
        Status.CONVERGED: "a root, checked",
        Status.FLAT: "a root, but not an isolated one",
        Status.STALLED: "no root could be confirmed: the point may be a pole, a jump, a plateau or a minimum of |fun|",
        Status.MAX_EVALS: "max_evals was reached before a root was confirmed",
        Status.NOT_FINITE: "fun is not a number at the start, or at a point of the bracket",
    }


class RootJob:
    """The user's functions and options, on their way to one of the kernels."""

    def __init__(self, fun: Any, fprime: Any, jit: bool | None, backend: Backend) -> None:
        self.given = {"fun": fun} if fprime is None else {"fun": fun, "fprime": fprime}
        self.jit, self.backend = jit, backend
        self.options = np.zeros(blocks.OPTIONS_SIZE)
        self.options[blocks.HAS_DERIVATIVE] = fprime is not None

    def solve_real(self, batch: Batch, given: dict[str, NDArray[Any]], method: str) -> RootResult:
        columns = {name: batch.flat(array) if array.ndim else array.reshape(1) for name, array in given.items()}
        low, high = (columns["bracket[0]"], columns["bracket[1]"]) if "bracket[0]" in given else _OPEN_BRACKET
        x0, x1 = columns.get("x0", _NAN), columns.get("x1", _NAN)
        if "bracket[0]" in given and batch.shape and np.isinf(low).any():
            low = np.where(np.isinf(low), np.nan, low)  # The kernel would take it for no bracket.
        first = x0 if "x0" in given else high
        points = np.broadcast_to(first, batch.count)[:, None] if batch.shape else first[:, None]
        functions = self._prepare(batch.args, points, bool(batch.shape), [{}, {}], 1, NUMBER, batch.batched)
        results = _results(batch.count, ())
        if batch.count > 8 and not all(function.compiled for function in functions) and self._vectorises(batch, points):
            self._run_in_lockstep(batch, [low, high, x0, x1], results)
        else:
            self._run(blocks.real_block, functions, [low, high, x0, x1], results, real.GROUP_SIZE)
        if not batch.shape and results[2][0] == BAD_DATA:
            ends = " and ".join(
                f"fun({end[0]}) = {trial(self.given['fun'], end[0], *batch.args)}" for end in (low, high)
            )
            raise ValueError(f"the bracket has no sign change: {ends}")
        return RootResult.of(batch.shape, *results, method, functions)

    def solve_complex(self, batch: Batch, given: dict[str, NDArray[Any]]) -> RootResult:
        starts = [batch.flat(array).astype(complex) for array in given.values()]
        x, second = starts[0], starts[-1]
        if len(starts) == 1:
            second = x + 0.01 * np.where(x == 0.0, 1.0, np.abs(x))
        _, _, status, calls = _results(batch.count, ())
        values = np.full(batch.count, np.nan, complex)
        x_pairs, *pairs = (array.view(float).reshape(-1, 2) for array in (x, second, values))
        functions = self._prepare(batch.args, x_pairs, bool(batch.shape), [{}], 2, COMPLEX, batch.batched)
        results, needed = (x_pairs, pairs[1], status, calls), 3 + confirm.CHECK_SIZE
        self._run(blocks.complex_block, functions, pairs[:1], results, needed, starts_at_x=True)
        if not (x.imag.any() or values.imag.any() or any(array.dtype.kind == "c" for array in given.values())):
            x, values = x.real, values.real
        return RootResult.of(batch.shape, x, values, status, calls, "muller", functions)

    def solve_systems(self, x0: Floats, args: Any) -> RootResult:
        shape, size = x0.shape[:-1], x0.shape[-1]
        if not x0.size or size > MAX_UNKNOWNS:
            advice = "For a batch of problems in one unknown, pass the arrays that fun reads through args"
            raise ValueError(f"a system takes from 1 to {MAX_UNKNOWNS:,} unknowns, not {size:,}. {advice}")
        if not shape:
            check_finite("x0", x0)
        x, *_ = results = _results(math.prod(shape), (size,))
        x[:] = x0.reshape(-1, size)
        functions = self._prepare(args, x, bool(shape), [{"shape": (size,)}, {"shape": (size, size)}], size)
        self._run(
            blocks.system_block, functions, [], results, 1 + size + broyden.workspace_size(size), starts_at_x=True
        )
        return RootResult.of(shape, *results, "broyden", functions)

    def _prepare(
        self, args: Any, points: Floats, batch: bool, shapes: list[Any], size: int, kind: int = 0, batched: bool = False
    ) -> list[Objective]:
        return [
            prepare_objective(
                fun, args, points, self.jit, batch=batch, form=Form(name, size, kind, batched=batched, **own)
            )
            for (name, fun), own in zip(self.given.items(), shapes, strict=False)
        ]

    def _run(
        self,
        entry: Any,
        functions: list[Objective],
        inputs: list[Floats],
        results: tuple[Any, ...],
        workspace: int,
        starts_at_x: bool = False,
    ) -> None:
        """Fill the ``results``. A kernel that ``starts_at_x`` reads its starts from the first of them."""
        options, count, point = self.options, len(results[0]), results[0].shape[1:]

        def solve(tasks: range, own: list[Objective], worker: Worker, *rows: Floats) -> Block:
            found = _results(len(tasks), point)
            if starts_at_x:
                found[0][:], found[1][:], rows = rows[-1], np.nan, rows[:-1]
            launch(entry, options, rows, found, workspace, own, worker)
            return found

        job = objective_job(solve, functions, [*inputs, *results[:starts_at_x]], results, "roots", names=_NAMES)
        seconds = sum(function.seconds for function in functions) * options[blocks.SETTINGS + real.BUDGET]
        job.load, job.brief = functools.partial(load, entry), seconds < BRIEF and math.prod(point) <= BRIEF_MATRIX
        if job.brief and all(function.compiled for function in functions):
            job.least += int(WORTH_A_BLOCK / (4 * math.prod(point) ** 2 * (functions[0].seconds + 1e-7)))
        self.backend.threaded_if(count > 1 and count * seconds > BRIEF and suit_threads(functions)).run(job)

    def _vectorises(self, batch: Batch, points: Floats) -> bool:
        """Whether each function takes arrays, and gives what it gives for their entries."""
        tasks, form = np.linspace(0, batch.count - 1, 7).astype(int), Form("", 1, NUMBER, batched=batch.batched)
        for fun in self.given.values():
            together = trial(fun, points[tasks, 0], *form.arguments(batch.args, tasks))
            if together is None or together.shape != tasks.shape:
                return False
            with np.errstate(all="ignore"):
                apart = [form.evaluate(fun, batch.args, points[task], task)[0] for task in tasks]
            if not np.allclose(together, apart, rtol=1e-9, atol=0.0, equal_nan=True):
                return False
        return True

    def _run_in_lockstep(self, batch: Batch, inputs: list[Floats], results: tuple[Any, ...]) -> None:
        """Advance many searches together, so that each step calls the function once, on arrays."""
        options, functions = self.options, self.given
        arrays = {i: arg for i, arg in enumerate(batch.args) if batch.batched and isinstance(arg, np.ndarray)}
        positions, shared = list(arrays), [None if i in arrays else arg for i, arg in enumerate(batch.args)]

        def run(part: range, given: list[Any], worker: Worker) -> Block:
            kernel, ends, size = load(blocks.real_turn), _results(len(part), ()), len(part)
            groups = np.zeros((-(-size // real.LANES), real.GROUP_SIZE))
            tasks, points, found, args = np.empty(size, np.int64), np.empty(size), [np.zeros(0)], list(shared)
            while count := kernel(options, *given[:4], *ends, groups, tasks, points, 0, size, found[0], found[-1]):
                for i, array in zip(positions, given[4:], strict=True):
                    args[i] = array[tasks[:count]]
                values = ((name, fun(points[:count].copy(), *args)) for name, fun in functions.items())
                found = [np.ascontiguousarray(as_floats(name, value)).reshape(count) for name, value in values]
            return ends

        read = rows_of(*inputs, *arrays.values())
        job = Job(batch.count, "roots", run, write_into(*results), read, _NAMES, _IN_LOCKSTEP, most=_IN_LOCKSTEP)
        job.brief, job.input_bytes = True, 8 * (len(inputs) + len(arrays))
        self.backend._replace(chosen=False).threaded_if(False).run(job)  # Threads would only wait for the GIL.


def _results(count: int, point: tuple[int, ...]) -> tuple[Floats, Floats, NDArray[np.int8], NDArray[np.int64]]:
    return np.empty((count, *point)), np.empty((count, *point)), np.zeros(count, np.int8), np.zeros(count, np.int64)
