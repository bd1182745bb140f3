"""Every optimum in a box: samples clustered by the hill-valley test, and a local search from each new cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import check_count
from ..._compile.bind.objective import Floats
from ..._compile.bind.wrappers import Recorder
from ..._inputs.bounds import check_order_of_columns
from ..._kernels.core.status import UNBOUNDED
from ..._kernels.global_search.blocks import SHARES
from ..._report import warn
from ..._run.backend import Backend
from ..._run.blocks import Bar
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from .._jobs import worth_threads
from ..local._optima import Optima, group_runs, list_optima
from ..local._results import Runs
from ..local._search import Search
from ..local._valleys import Valleys, better_neighbours
from ._driver import read_box, trial_points

_FIRST_ROUND, _LARGEST_ROUND, _LARGEST_IN_MANY_DIMENSIONS = 64, 1 << 13, 1 << 11
_MOST_COORDINATES = 1000
_NEIGHBOURS = 3
_MOST_PARENTS = 4096  # The best optima, which take part in each round.
_FOR_MERGING = 0.01  # A share of the budget.


@distributed
def find_optima(
    fun: Callable[..., Any],
    bounds: Any = None,
    *,
    max_evals: int | None = None,
    args: Any = (),
    maximize: bool = False,
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> Optima:
    """List the distinct local minima of ``fun(x, *args)`` inside finite ``bounds``, best first.

    Every evaluation counts toward ``max_evals``, by default 50,000 for each coordinate. If that cannot cover all
    the minima, the lowest come first. The other options are those of ``multistart``.
    """
    backend = Backend.read(workers, progress, executor)
    check_order_of_columns(fun, None, bounds)
    lower, upper = read_box(bounds)
    check_count("the number of coordinates", len(lower), most=_MOST_COORDINATES)
    budget = 50_000 * len(lower) if max_evals is None else check_count("max_evals", max_evals, most=2**53)
    search, seed = Search(None, lower, upper, maximize=maximize), resolve_seed(seed)
    search.prepare(fun, args, trial_points(lower, upper), jit, batch=True)
    optima = Survey(search, budget, seed, backend._replace(progress=False)).run(progress)
    if not len(optima) or optima.note:
        warn(optima.note or "no optimum could be confirmed")
    return optima


class Survey:
    """Rounds of growing size. All that they choose follows from the seed and the values, so threads cannot alter it."""

    def __init__(self, search: Search, budget: int, seed: int, backend: Backend) -> None:
        self.search, self.budget, self.seed, self.backend = search, budget, seed, backend
        self.lower, self.upper = search.lower[0], search.upper[0]
        self.widths = np.where(self.upper > self.lower, self.upper - self.lower, 1.0)
        search.functions[0] = self.recorder = Recorder(search.functions[0], search.size)
        self.valleys = Valleys(self.recorder, self.lower, self.upper)
        self.rng, self.left = np.random.default_rng(seed), budget - int(_FOR_MERGING * budget)
        self.runs = Runs.blank(np.zeros((0, search.size)))
        self.known = np.zeros(0, np.int64)  # A run for each of the best optima.
        self.hits = np.zeros(0, np.int64)  # For each run, the uniform samples that led to it.
        self.unexplored: list[tuple[int, int]] = []  # For each round, uniform samples that led nowhere, and all.

    def run(self, progress: bool | None) -> Optima:
        count, largest = _FIRST_ROUND, _LARGEST_ROUND if self.search.size <= 6 else _LARGEST_IN_MANY_DIMENSIONS
        useless = 12 * self.search.size + 40 + max(0.02 * self.budget, min(0.15 * self.budget, 600))
        with Bar(self.budget, "evaluations", progress) as bar:
            while self.left > (useless if self.unexplored else 0):
                self._round(max(min(count, self.left // 8), 1))
                count = min(2 * count, largest)
                bar.show(self.budget - self.left)
        spare = self.left + int(_FOR_MERGING * self.budget)
        lost, sampled = np.array(self.unexplored).T
        late = np.cumsum(sampled) >= 0.75 * sampled.sum()
        share = lost[late].sum() / max(sampled[late].sum(), 1)
        lowest, sign = self.recorder.lowest, self.search.sign
        optima = list_optima(self.runs, self.runs.fun, sign, self.valleys, self.hits, share, spare)
        if lowest[0] == np.inf:
            note = "fun is NaN or infinite at every point tried"
        elif lowest[0] == -np.inf or (self.runs.status == UNBOUNDED).any():
            note = "fun is unbounded"
        else:
            slack = self.runs._resolution[:, -1].max(initial=0.0) + 1e-6 * np.ptp([*optima.fun[:99], sign * lowest[0]])
            listed = len(optima) and sign * optima.fun[0] - lowest[0] <= slack + 1e-9 * abs(lowest[0])
            note = "" if listed else "the best point seen, best_x, could not be confirmed as an optimum"
        best = dict(best_x=lowest[1:].copy(), best_fun=sign * float(lowest[0]), note=note, seed=self.seed)
        return optima.with_details(nfev=self.budget - spare + optima.nfev, compiled=self.search.compiled, **best)

    def _backend_for(self, evaluations: float) -> Backend:
        return self.backend.threaded_if(worth_threads([self.recorder], evaluations, self.search.size))

    def _round(self, count: int) -> None:
        began, known = self.left, self.known
        places = (self.runs.x[known] - self.lower) / self.widths
        uniform = count if len(known) < 2 else (count + 1) // 2
        drawn = np.vstack([self.rng.random((uniform, len(self.lower))), self._offspring(places, count - uniform)])
        fresh = np.clip(self.lower + drawn * self.widths, self.lower, self.upper)
        points = np.vstack([self.runs.x[known], fresh])
        values = np.append(self.runs.fun[known], self.valleys.values(fresh, self._backend_for(count)))
        self.left -= len(fresh)

        # Each sample joins a better neighbour with no hill between them. Those that cannot are the starts.
        order = len(known) + np.argsort(values[len(known) :], kind="stable")
        order = order[values[order] < np.inf]
        ranked = np.append(values[: len(known)] - self.runs._resolution[known, -1], values[len(known) :])
        places = (points - self.lower) / self.widths
        neighbours, distances = better_neighbours(places, ranked, order, _NEIGHBOURS, len(known))
        edge = count ** (-1.0 / max(int(np.sum(self.upper > self.lower)), 1))
        tests = np.where(distances < 1e-7, 0, np.minimum(1.0 + distances / edge, len(SHARES))).astype(np.int64)
        affordable = np.cumsum(np.sum(tests * (neighbours >= 0), axis=1)) <= 0.9 * self.left
        order, neighbours = order[affordable], neighbours[affordable]
        distances, tests = distances[affordable], tests[affordable]
        slacks = 1e-14 * np.abs(values)
        found, cost = self.valleys.parents(points, values, slacks, order, neighbours, tests, self._backend_for(count))
        self.left -= cost
        parents, heads = np.arange(len(points)), order[found < 0]
        parents[order] = np.where(found < 0, order, found)

        run_of = np.append(known, np.full(len(fresh), -1))
        radii = np.clip(distances[found < 0, 0], 1e-4, 2.0 * edge)
        started = self._descend(points[heads], radii, max(2 * (began - self.left), 30 * (len(self.lower) + 3) ** 2))
        run_of[heads[: len(started)]] = started
        while (parents[parents] != parents).any():
            parents = parents[parents]
        own = slice(len(known), len(known) + uniform)
        reached = run_of[parents[own]][values[own] < np.inf]
        self.hits += np.bincount(reached[reached >= 0], minlength=len(self.hits))
        self.unexplored.append((int(np.sum(reached < 0)), len(reached)))

    def _offspring(self, optima: Floats, count: int) -> Floats:
        """Points that mix the coordinates of good optima, or lie about as far from one as its neighbours do."""
        if not count:
            return optima[:0]
        from scipy.spatial import KDTree

        rng, size = self.rng, optima.shape[1]
        first, second = (len(optima) * rng.random((2, count)) ** 3).astype(int)
        distances, nearest = KDTree(optima).query(optima, min(2 * size + 1, len(optima)))
        other = rng.integers(1, nearest.shape[1], size=count)
        mixed = np.where(rng.random((count, size)) < 0.5, optima[first], optima[second])
        reach = (distances[first, other] * rng.uniform(0.3, 1.2, count))[:, None] / np.sqrt(size)
        beside = optima[first] + reach * rng.normal(size=(count, size))
        beyond = optima[first] + (optima[first] - optima[nearest[first, other]]) * rng.uniform(0.4, 2.0, (count, 1))
        kind = rng.random((count, 1))
        return np.where(kind < 0.4, mixed, np.where(kind < 0.8, beside, beyond)).clip(0.0, 1.0)

    def _descend(self, starts: Floats, radii: Floats, allowance: int) -> NDArray[np.int64]:
        """Search from as many starts as the allowance covers, and return the numbers of their runs.

        Each is first held near its start, or a long step could leave a small basin for a large one.
        """
        search, size, made = self.search, self.search.size, len(self.runs)
        if not len(starts):
            return np.zeros(0, np.int64)
        done, floor, parts = 0, max(self.left - allowance, 0), [self.runs]
        most, typical = 150 * (size + 3) ** 2, 15.0 * (size + 2)
        while done < len(starts) and self.left > floor:
            count = max(min(self.left // most, int((self.left - floor) / typical), len(starts) - done), 1)
            x, reach = starts[done : done + count].copy(), radii[done : done + count, None] * self.widths
            search.lower, search.upper = np.maximum(x - reach, self.lower), np.minimum(x + reach, self.upper)
            search.max_evals, backend = min(most, self.left), self._backend_for(count * typical)
            runs = search.run(x, backend)
            fenced = ((runs.x <= search.lower) & (runs.x > self.lower)) | (
                (runs.x >= search.upper) & (runs.x < self.upper)
            )
            rows = np.flatnonzero(fenced.any(axis=1))
            search.lower, search.upper = self.lower[None], self.upper[None]
            runs.status[rows] = 0  # A fence is not a bound.
            search.resume(runs, rows, backend)
            self.left, done, typical = self.left - int(runs.nfev.sum()), done + count, float(runs.nfev.mean())
            parts.append(runs)
        self.runs = Runs(*map(np.concatenate, zip(*(part.arrays() for part in parts), strict=True)))
        self.hits = np.append(self.hits, np.zeros(done, np.int64))
        leaders = group_runs(self.runs, self.runs.fun)
        known = np.unique(leaders[leaders >= 0])
        self.known = known[np.argsort(self.runs.fun[known], kind="stable")[:_MOST_PARENTS]]
        return np.where(self.runs.success[made:], np.arange(made, made + done), -1)
