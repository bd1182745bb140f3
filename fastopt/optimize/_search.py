"""Local searches from an array of starts: what ``minimize`` and ``multistart`` share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_choice, check_count, check_number
from .._compile.cache import load
from .._compile.objective import Objective
from .._kernels.nelder_mead import search_block, workspace_size
from .._kernels.status import Status
from .._report import count_statuses, describe_counts, frozen, short, succeeded
from .._run.blocks import BRIEF, private_memory, run_tasks

METHODS = ("nelder-mead",)
MAX_DIMENSION = 1000

_MESSAGES = {
    Status.CONVERGED: "a local minimum, checked",
    Status.BOUNDARY: "a local minimum on a bound or at the edge of the region where fun is finite",
    Status.FLAT: "a local minimum, but other points nearby have the same value",
    Status.UNBOUNDED: "fun keeps falling without reaching a minimum",
    Status.MAX_EVALS: "max_evals was reached before a minimum was confirmed",
    Status.STALLED: "no minimum could be confirmed: the point may lie on a plateau, a pole or a sharp ridge",
    Status.NOT_FINITE: "fun is NaN or infinite at the start and at the points tried around it",
}


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """The best point found, and how its search ended. ``compiled`` tells whether ``fun`` ran compiled."""

    x: NDArray[np.float64]
    fun: float
    status: Status
    compiled: bool

    @property
    def success(self) -> bool:
        return self.status.success

    @property
    def message(self) -> str:
        return _MESSAGES[self.status]

    def __repr__(self) -> str:
        route = "compiled" if self.compiled else "in Python"
        return f"{self.status}: {self.message}\nx     {short(self.x)}\nfun   {self.fun:.10g} ({route})"


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """How each search ended: arrays with a row for each start."""

    x: NDArray[np.float64]
    fun: NDArray[np.float64]
    status: NDArray[np.int8]
    nfev: NDArray[np.int64]
    nit: NDArray[np.int64]
    _resolution: NDArray[np.float64] = field(repr=False)

    @property
    def success(self) -> NDArray[np.bool_]:
        return succeeded(self.status)

    def outcome(self, row: int) -> tuple[NDArray[np.float64], float, Status]:
        """One run's point, value and status."""
        return self.x[row], float(self.fun[row]), Status(self.status[row])

    def __len__(self) -> int:
        return len(self.fun)

    def __repr__(self) -> str:
        return f"{len(self):,} runs: {describe_counts(count_statuses(self.status))}"


class Search:
    """A local method with its checked options."""

    def __init__(
        self, method: Any, lower: NDArray[np.float64], upper: NDArray[np.float64], max_evals: Any, xtol: Any, ftol: Any
    ) -> None:
        size = len(lower)
        if method is not None:
            check_choice("method", method, METHODS)
        if size > MAX_DIMENSION:
            raise ValueError(f"Nelder-Mead takes at most {MAX_DIMENSION:,} coordinates, not {size:,}")
        self.lower, self.upper = lower, upper
        self.max_evals = 1000 * size * (size + 8) if max_evals is None else check_count("max_evals", max_evals)
        self.ftol = 0.0 if ftol is None else check_number("ftol", ftol, above=0.0)
        self.xtol = np.zeros(size)
        if xtol is not None:
            given = as_floats("xtol", xtol)
            if given.shape not in ((), (size,)) or not np.all((given > 0.0) & (given < np.inf)):
                raise ValueError(f"xtol must be a positive number, or one for each of {size} coordinates")
            self.xtol += given

    def check_inside(self, name: str, points: NDArray[np.float64]) -> None:
        outside = (points < self.lower) | (points > self.upper)
        if outside.any():
            position = np.argwhere(outside)[0]
            limits = f"({self.lower[position[-1]]}, {self.upper[position[-1]]})"
            raise ValueError(f"{name}{position.tolist()} = {points[tuple(position)]} is outside its bounds {limits}")

    def run(
        self, objective: Objective, x: NDArray[np.float64], workers: int = 1, progress: bool | None = False
    ) -> Runs:
        """Search from each row of ``x``, which becomes the result's."""
        count, size = x.shape
        kernel = load(search_block)
        results = (
            x,
            np.empty(count),
            np.zeros(count, np.int8),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.zeros((count, size + 1)),
        )
        options = self.lower, self.upper, self.xtol, self.ftol, self.max_evals

        @contextmanager
        def worker(stop: NDArray[np.int64]) -> Iterator[Callable[[int, int], None]]:
            work = private_memory(workspace_size(size))
            with objective.bind(kernel) as bound:
                yield functools.partial(bound, *options, *results, work, stop)

        brief = count == 1 and objective.seconds * self.max_evals < BRIEF
        run_tasks(
            worker,
            count,
            workers=workers,
            progress=progress,
            unit="starts",
            interruptible=brief or not objective.compiled,
        )
        frozen(*results)
        return Runs(*results)
