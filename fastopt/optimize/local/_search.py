"""Local searches from an array of starts: what ``minimize``, ``minimize_scalar`` and ``multistart`` share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats, check_choice, check_count, check_flag, check_number
from ..._compile.bind.forms import Form
from ..._compile.bind.objective import Binding, Floats, prepare_objective
from ..._compile.cache import load, rebind
from ..._compile.codegen.simplex_step import compile_step
from ..._kernels.core.status import MAX_EVALS, STALLED, UNBOUNDED, Status
from ..._kernels.local import runs
from ..._kernels.local.gradient import search as smooth
from ..._kernels.local.gradient import state
from ..._kernels.local.simplex import abreast, nelder_mead
from ..._report import frozen, succeeded
from ..._run.backend import ONE_THREAD, Backend
from ..._run.blocks import BRIEF, BRIEF_MATRIX, WORTH_A_BLOCK, private_memory
from ..._run.job import Block, Worker
from .._jobs import for_tasks, launch, objective_job
from ._results import METHODS, Runs

_MOST_COORDINATES = dict(zip(METHODS, (5000, 10**7, 10**7, 2000, 10**5, 1000), strict=True))
_MOST_FOR_BFGS, _MOST_FOR_FALLBACK = 200, 50  # As the default method chooses.
_SETTLED = bytes(set(Status) - {Status.STALLED, Status.MAX_EVALS})
MOST_ABREAST = 7  # Coordinates. A step in a lane moves every vertex.
_NO_TASKS, _NO_STEP = np.zeros(0, np.int64), np.zeros(0)


@functools.cache
def _entry(simplex: bool) -> Any:
    name, search = ("simplex_block", nelder_mead.search) if simplex else ("smooth_block", smooth.search)
    return rebind(runs.search_block, name, _search=search)


class Search:
    """Local methods with their checked options. The bounds have one row, or one for each start."""

    def __init__(
        self,
        method: Any,
        lower: Floats,
        upper: Floats,
        *,
        max_evals: Any = None,
        xtol: Any = None,
        ftol: Any = None,
        jac: Any = None,
        hess: Any = None,
        blocks: Any = None,
        update: Any = "gauss-seidel",
        maximize: bool = False,
    ) -> None:
        self.size = size = lower.shape[-1]
        self.lower, self.upper = lower.reshape(-1, size), upper.reshape(-1, size)
        maximize = check_flag("maximize", maximize)
        self.sign, self.jac, self.hess = -1.0 if maximize else 1.0, None if jac is False else jac, hess
        self.functions: list[Any] = []  # Of fun, jac and hess: each an objective, or None.
        self.is_batch = False
        self.watch: Callable[[NDArray[np.int64], NDArray[np.int64]], None] | None = None
        self.usual_budget, self.first_share = 1000 * size * (size + 8), 0.25 if max_evals is None else 1.0
        self.max_evals = self.usual_budget if max_evals is None else check_count("max_evals", max_evals)

        self.options = options = np.zeros(runs.TABLES + 2 * size)
        if self.jac is not None:
            options[runs.GRADIENT] = runs.WITH_VALUE if jac is True else runs.SEPARATE
        if hess is not None:
            options[runs.HAS_HESSIAN] = True
        if ftol is not None:
            options[runs.FTOL] = check_number("ftol", ftol, above=0.0)
        if xtol is not None:
            given = as_floats("xtol", xtol)
            if given.shape not in ((), (size,)) or not np.all((given > 0.0) & (given < np.inf)):
                raise ValueError(f"xtol must be a positive number, or one for each of {size} coordinates")
            options[runs.TABLES :][:size] = given

        jacobi = check_choice("update", update, ("gauss-seidel", "jacobi")) == "jacobi"
        self.falls_back = method is None and size <= _MOST_FOR_FALLBACK
        if method is None:
            method = self._default(blocks is not None or jacobi, xtol is not None or ftol is not None)
        names = method if isinstance(method, list | tuple) and method else [method]
        self.methods = [check_choice("method", name, METHODS) for name in names]
        for name in self.methods:
            if size > _MOST_COORDINATES[name]:
                raise ValueError(f"{name} takes at most {_MOST_COORDINATES[name]:,} coordinates, not {size:,}")
        if "coordinate" in self.methods:
            options[runs.JACOBI], options[runs.TABLES + size :] = jacobi, _number_blocks(blocks, size)
        elif blocks is not None or jacobi:
            raise ValueError(f'blocks and update belong to method="coordinate", not {method!r}')

    def _default(self, has_blocks: bool, has_tolerances: bool) -> str:
        if has_blocks:
            return "coordinate"
        if self.hess is not None and self.size <= _MOST_COORDINATES["newton"]:
            return "newton"
        if has_tolerances and self.jac is None and self.size <= _MOST_FOR_FALLBACK:
            self.falls_back = False
            return "nelder-mead"  # Tolerances suggest noise, which differences cannot bear.
        return "bfgs" if self.size <= _MOST_FOR_BFGS else "l-bfgs-b"

    def check_inside(self, name: str, points: Floats) -> None:
        outside = (points < self.lower[0]) | (points > self.upper[0])
        if outside.any():
            position = np.argwhere(outside)[0]
            limits = f"({self.lower[0, position[-1]]}, {self.upper[0, position[-1]]})"
            raise ValueError(f"{name}{position.tolist()} = {points[tuple(position)]} is outside its bounds {limits}")

    def prepare(self, fun: Any, args: Any, points: Floats, jit: bool | None, *, batch: bool, **form: Any) -> None:
        """Choose the routes of ``fun`` and its derivatives."""
        size, joint = self.size, self.jac is True
        self.is_batch = batch
        wanted = (
            (fun, "fun", (size,) if joint else None),
            (None if joint else self.jac, "jac", (size,)),
            (self.hess, "hess", (size, size)),
        )
        for function, name, shape in wanted:
            objective = None
            if function is not None or name == "fun":
                own = Form(name, size, shape=shape, with_value=joint and name == "fun", sign=self.sign, **form)
                objective = prepare_objective(function, args, points, jit, batch=batch, form=own)
            self.functions.append(objective)

    @property
    def compiled(self) -> bool:
        return all(function.compiled for function in self.functions if function)

    def run(self, x: Floats, backend: Backend = ONE_THREAD) -> Runs:
        """Search from each row of ``x``, which becomes the result's. Values keep the sign of a minimisation."""
        first, *others = self.methods
        starts = x.copy() if others or self.falls_back else x
        budget = max(int(self.max_evals * self.first_share), 1) if self.falls_back else self.max_evals
        found = self._run(first, x, np.zeros((len(x), runs.COUNTS), np.int64), budget, _NO_TASKS, backend)
        for method in others:
            self.retry(found, method, np.arange(len(x)), starts, backend, fresh_budget=True)
        if self.falls_back and found.status.tobytes().strip(_SETTLED):
            # From the start, in case the first method has strayed; then from its end, if that is still the best.
            for points in (starts, found.x):
                rows = (found.status == STALLED) | (found.status == MAX_EVALS)
                rows &= (found.nfev < self.max_evals) & (found._method != METHODS.index("nelder-mead"))
                self.retry(found, "nelder-mead", np.flatnonzero(rows), points, backend)
        return found

    def retry(
        self,
        found: Runs,
        method: str,
        rows: NDArray[np.int64],
        points: Floats,
        backend: Backend,
        fresh_budget: bool = False,
    ) -> None:
        """Search again for some ``rows``, and keep what is better: lower, or as low and checked."""
        if not len(rows):
            return
        spent = found._counts[rows]
        other = self._run(method, points[rows], spent * (not fresh_budget), self.max_evals, rows, backend)
        found._counts[rows] = other._counts + spent * fresh_budget
        was_checked, is_checked = succeeded(found.status[rows]), other.success
        slack = np.maximum(found._resolution[rows, -1], other._resolution[:, -1])
        with np.errstate(invalid="ignore"):
            gain = np.nan_to_num(found.fun[rows] - other.fun)
        better = np.where(was_checked == is_checked, gain > 0.0, np.where(is_checked, gain >= -slack, gain > slack))
        better |= (other.status == UNBOUNDED) & (found.status[rows] != UNBOUNDED)
        if not fresh_budget:  # A budget that runs out in the second search is the reason for the failure.
            spent_up = ~(better | was_checked) & (other.nfev >= self.max_evals)
            found.status[rows[spent_up]] = MAX_EVALS
        for kept, new in zip(found.arrays(), other.arrays(), strict=True):
            if kept is not found._counts:
                kept[rows[better]] = new[better]

    def resume(self, found: Runs, rows: NDArray[np.int64], backend: Backend = ONE_THREAD) -> None:
        """Go on from the ends of some ``rows``, with what is left of their budgets, while they are unconfirmed."""
        for method in self.methods[:1] + ["nelder-mead"] * self.falls_back:
            rows = rows[~succeeded(found.status[rows]) & (found.nfev[rows] < self.max_evals)]
            self.retry(found, method, rows, found.x, backend)

    def finish(self, found: Runs) -> Runs:
        """Restore the sign of the values, and freeze them."""
        if self.sign < 0.0:
            np.subtract(0.0, found.fun, out=found.fun)
        frozen(*found.arrays())
        return found

    def _run(
        self,
        method: str,
        x: Floats,
        counts: NDArray[np.int64],
        budget: int,
        tasks: Any,
        backend: Backend,
    ) -> Runs:
        (count, size), number = x.shape, METHODS.index(method)
        results = x, np.empty(count), np.zeros(count, np.int8), counts, np.zeros((count, size + 1))
        simplex = method == "nelder-mead"
        needed = nelder_mead.workspace_size(size) if simplex else state.workspace_size(number, size)
        needed, options = needed + size + runs.COUNTS, self.options.copy()
        options[runs.METHOD] = number

        is_abreast = simplex and self.is_batch and self.compiled and 1 < size <= MOST_ABREAST and len(self.lower) == 1
        sign, watch = self.sign, self.watch

        def kernel() -> Callable[..., None]:
            if not simplex:
                return load(_entry(simplex))
            return functools.partial(load(abreast.simplex_block), compile_step(size).handle if is_abreast else _NO_STEP)

        def solve(part: range, own: list[Any], worker: Worker, starts: Any, spent: Any, *box: Floats) -> Block:
            length = len(part)
            ends = np.array(starts), np.empty(length), np.zeros(length, np.int8), np.array(spent)
            arrays, inputs = (*ends, np.zeros((length, size + 1))), (*box, budget, _NO_TASKS)
            if worker.gpu:
                launch(_entry(simplex), options, inputs, arrays, needed, own, worker)
            else:
                slots, work = (
                    options.copy(),
                    private_memory(abreast.workspace_size(size, is_abreast) if simplex else needed),
                )
                if watch:
                    watch(work[: runs.COUNTS].view(np.int64), worker.stop)
                with Binding(kernel(), slots, *own) as search:
                    search(slots, *inputs, *arrays, work, worker.stop, 0, length)
            if sign < 0.0:  # An interrupted job shows values with the user's sign.
                np.negative(arrays[1], out=arrays[1])
            return arrays

        box = [side[tasks] if len(tasks) and len(side) > 1 else side for side in (self.lower, self.upper)]
        functions = for_tasks(self.functions, tasks) if len(tasks) else self.functions
        job = objective_job(solve, functions, [x, counts, *box], results, "starts", load=kernel)
        job.gpu_doubles = needed, 2 * size + 6
        job.names = () if len(tasks) else ("x", "fun", "status")  # A second try has only some of the user's tasks.
        seconds = sum(function.seconds for function in self.functions if function)
        if self.compiled:
            # One evaluation is a poor guide to the rest, so a user's batch goes to threads, where Ctrl-C is heard.
            is_inner = count == 1 or (backend.workers == 1 and backend.progress is False)
            job.brief = is_inner and (seconds + 1e-9 * size * size) * budget < BRIEF
            job.least = 1 + int(WORTH_A_BLOCK / (4 * (size + 3) ** 2 * (seconds + 1e-7))) * job.brief
        else:
            job.brief = method != "newton" or size <= BRIEF_MATRIX or watch is not None
        backend.run(job)
        if sign < 0.0:
            np.negative(results[1], out=results[1])
        return Runs(*results, np.full(count, number, np.int8))


def _number_blocks(blocks: Any, size: int) -> NDArray[np.int64]:
    """The block that each coordinate belongs to."""
    if blocks is None:
        return np.arange(size)
    numbers = np.full(size, -1)
    try:
        members = [np.atleast_1d(np.arange(size)[list(b) if isinstance(b, tuple | set) else b]) for b in blocks]
    except (IndexError, TypeError) as error:
        raise ValueError(f"blocks must be lists of coordinates from 0 to {size - 1}: {error}") from error
    for number, block in enumerate(members):
        if (numbers[block] >= 0).any():
            raise ValueError(f"coordinate {block[numbers[block] >= 0][0]} is in more than one of the blocks")
        numbers[block] = number
    if (numbers < 0).any():
        raise ValueError(f"coordinate {numbers.argmin()} is in none of the blocks; equal bounds would fix it")
    return numbers
