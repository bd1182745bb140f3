"""How one search ended, and how each of many did."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..._kernels.core.status import CONVERGED, FLAT, Status
from ..._report import count_statuses, describe_counts, frozen, short, succeeded, warn, warn_of_failures

_STATUSES = tuple(Status)
MESSAGES = {
    Status.CONVERGED: "a local optimum, checked",
    Status.BOUNDARY: "a local optimum on a bound or at the edge of the region where fun is finite",
    Status.FLAT: "a local optimum, but other points nearby have the same value",
    Status.UNBOUNDED: "fun keeps improving without reaching an optimum",
    Status.MAX_EVALS: "max_evals was reached, or a callback stopped the search, before an optimum was confirmed",
    Status.STALLED: "no optimum could be confirmed: the point may lie on a plateau, a pole or a sharp ridge",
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
        return MESSAGES[self.status]

    def __repr__(self) -> str:
        route = "compiled" if self.compiled else "in Python"
        return f"{self.status}: {self.message}\nx     {short(self.x)}\nfun   {self.fun:.10g} ({route})"


@dataclass(frozen=True, eq=False, repr=False)
class OneOrMany:
    """How one search ended, or each of a batch."""

    x: Any
    fun: Any
    status: Any
    nfev: Any
    method: str
    compiled: bool

    _TASKS: ClassVar[str]
    _MESSAGES: ClassVar[dict[Status, str]]

    @classmethod
    def of(
        cls, shape: tuple[int, ...], x: Any, fun: Any, status: Any, nfev: Any, method: str, functions: list[Any]
    ) -> Self:
        """From arrays with a row for each task. Warns of failures."""
        compiled = False not in [function.compiled for function in functions if function]
        if shape:
            arrays = [array.reshape(shape + array.shape[1:]) for array in (x, fun, status, nfev)]
            frozen(*arrays)
            warn_of_failures(status, cls._TASKS)
            return cls(arrays[0], arrays[1], arrays[2], arrays[3], method, compiled)
        if x.ndim > 1:
            frozen(x, fun)
        point, value = (x[0], fun[0]) if x.ndim > 1 else (x.item(), fun.item())
        result = cls(point, value, _STATUSES[code := status.item()], nfev.item(), method, compiled)
        if not CONVERGED <= code <= FLAT:
            warn(f"{result.status}: {result.message}")
        return result

    @property
    def success(self) -> Any:
        return self.status.success if isinstance(self.status, Status) else succeeded(self.status)

    @property
    def message(self) -> str:
        if isinstance(self.status, Status):
            return self._MESSAGES[self.status]
        return f"{self.status.size:,} {self._TASKS}: {describe_counts(count_statuses(self.status))}"

    def __repr__(self) -> str:
        route = f"{self.method}, {'compiled' if self.compiled else 'in Python'}"
        if not isinstance(self.status, Status):
            return f"{self.message} ({route})\nx     {short(self.x.ravel())}"
        x, fun = (short(value) if np.ndim(value) else f"{value:.12g}" for value in (self.x, self.fun))
        return f"{self.status}: {self.message}\nx     {x}\nfun   {fun}\nnfev  {self.nfev:,} ({route})"


METHODS = ("bfgs", "l-bfgs-b", "cg", "newton", "coordinate", "nelder-mead")  # In the kernels' order.


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """How each search ended: arrays with a row for each start."""

    x: NDArray[np.float64]
    fun: NDArray[np.float64]
    status: NDArray[np.int8]
    _counts: NDArray[np.int64] = field(repr=False)
    _resolution: NDArray[np.float64] = field(repr=False)
    _method: NDArray[np.int8] = field(repr=False)

    @classmethod
    def blank(cls, x: NDArray[np.float64]) -> Self:
        """Room for the runs from the rows of ``x``, which becomes their own."""
        (count, size), (status, method) = x.shape, np.zeros((2, len(x)), np.int8)
        return cls(x, np.empty(count), status, np.zeros((count, 3), np.int64), np.zeros((count, size + 1)), method)

    @property
    def success(self) -> NDArray[np.bool_]:
        return succeeded(self.status)

    @property
    def nfev(self) -> NDArray[np.int64]:
        return self._counts[:, 0]

    @property
    def nit(self) -> NDArray[np.int64]:
        return self._counts[:, 1]

    @property
    def njev(self) -> NDArray[np.int64]:
        return self._counts[:, 2]

    @property
    def method(self) -> NDArray[np.str_]:
        """The method that gave each row."""
        return np.array(METHODS)[self._method]

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.x, self.fun, self.status, self._counts, self._resolution, self._method

    def outcome(self, row: int) -> tuple[NDArray[np.float64], float, Status]:
        """One run's point, value and status."""
        return self.x[row], float(self.fun[row]), _STATUSES[self.status[row]]

    def __len__(self) -> int:
        return len(self.fun)

    def __repr__(self) -> str:
        return f"{len(self):,} runs: {describe_counts(count_statuses(self.status))}"
