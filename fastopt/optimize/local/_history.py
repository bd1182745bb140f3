"""Follow a search from outside, through its calls of the objective, so that no solver pays for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.bind.forms import as_value
from ..._kernels.local.runs import ITERATIONS
from ..._report import Tabular, frozen, short
from ..._run.blocks import Stop

_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class History(Tabular):
    """A row for the start, then the best point after each iteration, with the evaluations made by then."""

    x: NDArray[np.float64]
    fun: NDArray[np.float64]
    nfev: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.fun)

    def to_frame(self) -> Any:
        """A pandas data frame with every row."""
        import pandas

        return pandas.DataFrame({"nfev": self.nfev, "fun": self.fun, **{f"x{j}": c for j, c in enumerate(self.x.T)}})

    def _report(self) -> Any:
        rows = np.unique(np.linspace(0, len(self) - 1, _ROWS_SHOWN).round().astype(int))
        return [], {"": rows, "nfev": self.nfev[rows], "fun": self.fun[rows], "x": list(map(short, self.x[rows]))}, []


class Watcher:
    """Stands in for ``fun``, and notices when the kernel's count of iterations has moved."""

    def __init__(self, fun: Any, sign: float, keep: bool, callback: Callable[..., Any] | None) -> None:
        for name, function in (("fun", fun), ("callback", callback or fun)):
            if not callable(function):
                raise TypeError(f"{name} must be callable, not {type(function).__name__}")
        self._fun, self._sign, self._keep, self._callback = fun, sign, keep, callback
        self._rows: list[tuple[NDArray[np.float64], float, int]] = []
        self._best: Any = None
        self._calls, self._iterations, self._stopped = 0, 0, False

    def attach(self, counts: NDArray[np.int64], stop: Stop) -> None:
        self._counts, self._stop = counts, stop

    def __call__(self, x: NDArray[np.float64], *args: Any) -> Any:
        self._catch_up(self._counts[ITERATIONS])
        self._stop[0] |= self._stopped
        point, result = x.copy(), self._fun(x, *args)
        value = as_value(result[0] if isinstance(result, tuple | list) else result)
        self._calls += 1
        if self._best is None:
            self._rows.append((point, value, 1))
        if self._best is None or self._sign * value < self._sign * self._best[1] or np.isnan(self._best[1]):
            self._best = point, value
        return result

    def finish(self, x: NDArray[np.float64], value: float, iterations: int) -> History | None:
        """The last row is the result, with whatever its check has added."""
        self._best = x, value
        self._catch_up(iterations)
        if not self._keep:
            return None
        self._rows[-1] = x, value, self._calls
        columns = list(map(np.array, zip(*self._rows, strict=True)))
        frozen(*columns)
        return History(*columns)

    def _catch_up(self, iterations: int) -> None:
        while self._iterations < iterations:
            self._iterations += 1
            if self._keep:
                self._rows.append((self._best[0], self._best[1], self._calls))
            if self._callback and not self._stopped:
                try:
                    self._callback(self._best[0].copy(), self._best[1])
                except StopIteration:
                    self._stopped = True
