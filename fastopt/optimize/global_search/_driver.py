"""What the global methods share: the box, the budget, independent chains, and the polish."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._checks import as_floats, check_count, check_finite, check_flag, check_number
from ..._compile.bind.objective import Floats
from ..._compile.bind.wrappers import Recorder
from ..._inputs.bounds import check_order_of_columns, coordinate_labels, read_bounds
from ..._inputs.labels import align, labels_of
from ..._kernels.core.status import MAX_EVALS, NOT_FINITE, STALLED, UNBOUNDED, Status
from ..._kernels.global_search import state
from ..._report import frozen, warn
from ..._run.backend import Backend
from ..._run.blocks import resolve_workers
from ..._run.seeds import philox_key, resolve_seed
from .._jobs import worth_threads
from ..local._multistart import best_run
from ..local._search import Search
from ._chains import Chains
from ._result import GlobalResult

MAX_COORDINATES = 10_000
_MOST_VALUES = 10**8  # Chains times members times coordinates.
_CHAINS = 4
_POLISH = 0.2  # Its share of the budget.


def read_box(bounds: Any, names: Any = None) -> tuple[Floats, Floats]:
    if bounds is None:
        raise ValueError("a global search needs bounds: a finite (low, high) pair for each coordinate")
    lower, upper = read_bounds(bounds, None, names=names)
    check_count("the number of coordinates", len(lower), most=MAX_COORDINATES)
    with np.errstate(over="ignore"):
        for j in np.flatnonzero(upper - lower > 1e300):
            raise ValueError(f"a global search needs finite bounds, but bounds[{j}] is ({lower[j]}, {upper[j]})")
    return lower, upper


def trial_points(lower: Floats, upper: Floats) -> Floats:
    """Where a compiled function is compared with Python."""
    return lower + (upper - lower) * (np.arange(1, 5 * len(lower) + 1).reshape(5, -1) * 0.6180339887498949 % 1.0)


class Exploration:
    """Chains of one ``method``, with the options that all methods take."""

    def __init__(
        self,
        name: str,
        method: int,
        members: int,
        *,
        chains: Any,
        max_evals: Any,
        target: Any,
        maximize: Any,
        seed: Any,
        workers: Any,
        progress: Any,
        executor: Any = None,
        device: Any = None,
    ) -> None:
        self.backend = Backend.read(workers, progress, executor, device)
        maximize = check_flag("maximize", maximize)
        self.name, self.seed, self.sign = name, resolve_seed(seed), -1.0 if maximize else 1.0
        self.chains = _CHAINS if chains is None else check_count("chains", chains, most=10**5)
        self.max_evals = 0 if max_evals is None else check_count("max_evals", max_evals, most=2**53)
        self.target = -math.inf if target is None else self.sign * check_number("target", target)
        self.options = np.zeros(state.OPTIONS_SIZE)
        self.options[[state.METHOD, state.TARGET, state.MEMBERS]] = method, self.target, members
        self.key, self.nfev, self.made = philox_key(self.seed), 0, 0
        self.rounds: list[tuple[int, Floats, float]] = []

    def run_chains(
        self, functions: list[Any], box: tuple[Floats, Floats], starts: Floats, budget: int, lowest: float
    ) -> Floats:
        """From the rows of ``starts``, which become each chain's best point and value."""
        (count, size), members = (len(starts), len(box[0])), int(self.options[state.MEMBERS])
        if max(count, members) * size > _MOST_VALUES:
            raise ValueError(f"the chains or their members would hold more than {_MOST_VALUES:,} numbers")
        traces = np.empty((count, state.STAGES * state.TRACED))
        chains = Chains(self.options.copy(), functions, box, budget, self.key, self.made)
        chains.run(self.backend.threaded_if(worth_threads(functions, count * budget, size)), starts, traces, self.sign)
        self.rounds.append((self.nfev, traces, lowest))
        self.nfev, self.made = self.nfev + int(traces[:, -state.TRACED + state.EVALUATIONS].sum()), self.made + count
        return starts

    def minimise(self, fun: Any, bounds: Any, args: Any, x0: Any, polish: Any, jit: bool | None) -> GlobalResult:
        x0 = align("x0", x0, "bounds", coordinate_labels(bounds))
        check_order_of_columns(fun, labels_of(x0), bounds)
        lower, upper = read_box(bounds, labels_of(x0) if isinstance(bounds, Mapping) else None)
        search = Search(
            None if polish in (True, False) else polish, lower, upper, max_evals=1, maximize=self.sign < 0.0
        )
        start = np.full(len(lower), np.nan)
        if x0 is not None:
            start = np.atleast_1d(as_floats("x0", x0))
            if start.shape != lower.shape:
                raise ValueError(f"x0 must have an entry for each of {len(lower)} bounds, not the shape {start.shape}")
            check_finite("x0", start)
            search.check_inside("x0", start)
        self.max_evals = self.max_evals or (len(lower) + 2) * (2500 + 10 * len(lower)) * self.chains
        search.prepare(fun, args, trial_points(lower, upper), self.backend.jit(jit), batch=True)
        result = self.explore(search, start, polish is not False)
        if not result.success and (polish is not False or result.status != Status.MAX_EVALS):
            warn(f"{result.status}: {result.message}")
        return result

    def explore(self, search: Search, start: Floats, polish: bool) -> GlobalResult:
        """With a target, single short chains come first, and each round is longer until one reaches it."""
        size, functions, box = search.size, search.functions[:1], (search.lower[0], search.upper[0])
        search.functions[0] = recorder = Recorder(functions[0], size)
        x, value, status, slack, ends = start, math.inf, NOT_FINITE, 0.0, list[Floats]()
        length, count = (4.0 * size, 1) if self.target > -math.inf else (math.inf, self.chains)
        cooling = self.options[state.COOLING :].copy()
        while value > self.target and (left := self.max_evals - self.nfev) > 0:
            is_last = 3.0 * length * count > left
            count = max(min(self.chains if is_last else count, left // 20), 1)
            starts = np.full((count, size + 1), np.nan)
            starts[0, :size] = start if not self.rounds else np.nan
            budget = max(int(left * (1.0 - _POLISH * polish)) // count, 1) if is_last else int(length)
            if not self.options[state.TEMPERATURE]:  # A short chain has no time to cool from far.
                self.options[state.COOLING :] = cooling * (1.0 if is_last else min(length / (2000 * size), 1.0) ** 2)
            bests = self.run_chains(functions, box, starts, budget, value)
            ends.append(bests.copy())
            best = bests[bests[:, size].argmin()]
            if best[size] < value or not self.rounds[1:]:
                x, value = best[:size], best[size]
                status = UNBOUNDED if value == -math.inf else NOT_FINITE if value == math.inf else MAX_EVALS
            if polish and abs(best[size]) < math.inf and (left := self.max_evals - self.nfev) >= count:
                runs = self._polish(search, bests[:, :size].copy(), left if is_last else left // 4)
                row, ends[-1][:, :size], ends[-1][:, size] = best_run(runs), runs.x, runs.fun
                if runs.fun[row] <= value + runs._resolution[row, -1]:
                    x, value, status, slack = runs.x[row], runs.fun[row], runs.status[row], runs._resolution[row, -1]
                if (lowest := recorder.lowest)[0] < value:  # Met while a solver was measuring slopes, say.
                    close = np.abs(lowest[1:] - x) <= runs._resolution[row, :-1]
                    confirmed = close.all() or value - lowest[0] <= runs._resolution[row, -1]
                    x, value, status = lowest[1:], lowest[0], status if confirmed or status == MAX_EVALS else STALLED
            if is_last:
                break
            length = max(2.0 * length, 130.0 * size) if length * size > 200 or length > 100 * size else 400.0 * size
            count = min(1 + (length * size > 10**5), self.chains)
        table = np.concatenate(ends)
        near = np.all(np.abs(table[:, :size] - x) <= 1e-4 * (box[1] - box[0]), axis=1)
        return self.result(
            x.copy(), value, status, search.compiled, table[:, :size], table[:, size], np.where(near, np.inf, slack)
        )

    def _polish(self, search: Search, points: Floats, budget: int) -> Any:
        """Equal shares, and then what is left for the best point if its check is unfinished."""
        search.max_evals = min(budget // (2 * len(points) - 1), search.usual_budget) or 1
        # A few local searches would leave a GPU idle.
        backend = Backend(resolve_workers(None)) if self.backend.gpu else self.backend._replace(progress=False)
        evaluations = len(points) * 100 * search.size**2
        runs = search.run(points, backend.threaded_if(worth_threads(search.functions, evaluations, search.size)))
        row, left = best_run(runs), budget - int(runs.nfev.sum())
        if runs.status[row] in (MAX_EVALS, STALLED) and left > 0:
            search.max_evals = int(runs.nfev[row]) + left
            search.resume(runs, np.array([row]))
        self.nfev += int(runs.nfev.sum())
        return runs

    def result(
        self, x: Any, value: float, status: int, compiled: bool, points: Any, values: Floats, slack: Any
    ) -> GlobalResult:
        hits = int(np.count_nonzero(values <= value + slack + 1e-9 * abs(value))) if abs(value) < math.inf else 0
        values = self.sign * values
        frozen(x, points, values)
        details = (
            self.nfev,
            self.name,
            self.seed,
            points,
            values,
            hits,
            self.sign,
            self.rounds,
            bool(self.options[state.MOVES]),
        )
        return GlobalResult(x, self.sign * float(value) + 0.0, Status(status), compiled, *details)
