"""The distinct minima among many runs, and how many may have been missed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._compile.bind.objective import Floats
from ..._compile.cache import load
from ..._kernels.core.status import FLAT, Status
from ..._kernels.global_search.blocks import SHARES
from ..._kernels.local.distinct import group_points
from ..._report import frozen, short, table
from ._results import Runs
from ._valleys import Rows, Valleys, better_neighbours

_ROWS_SHOWN = 10
_MOST_TESTED = 4096  # The best optima, for the hill-valley test. Neighbours among millions take too long to find.
_NEIGHBOURS = 2


@dataclass(frozen=True, eq=False, repr=False)
class Optima:
    """Distinct checked minima, best first. ``hits`` counts the starts or uniform samples that led to each.

    ``unseen`` estimates the chance that another would lead somewhere new, and ``missing`` the least number of optima
    not listed. ``best_x`` and ``best_fun`` are the best point, checked or not.
    """

    x: Floats
    fun: Floats
    status: NDArray[np.int8]
    hits: NDArray[np.int64]
    unseen: float
    missing: float
    nfev: int
    best_x: Any = None
    best_fun: float = np.nan
    note: str = ""
    seed: int = 0
    compiled: bool = False

    @property
    def complete(self) -> bool:
        """Whether the hits give no sign of further optima. A basin too small to be hit leaves none."""
        return bool(len(self)) and self.missing < 0.5 and not self.note

    @property
    def success(self) -> bool:
        """Whether the best point seen is a listed optimum."""
        return bool(len(self)) and not self.note

    def with_details(self, **details: Any) -> Self:
        return replace(self, **details)

    def to_frame(self) -> Any:
        import pandas

        columns = {f"x{j}": column for j, column in enumerate(self.x.T)}
        return pandas.DataFrame({**columns, "fun": self.fun, "hits": self.hits, "status": self.status})

    def __len__(self) -> int:
        return len(self.fun)

    def __repr__(self) -> str:
        shown = range(min(len(self), _ROWS_SHOWN))
        rows = [(short(self.x[i]), self.fun[i], f"{self.hits[i]:,}", Status(self.status[i])) for i in shown]
        lines = [table(("x", "fun", "hits", "status"), rows), self.note]
        if len(self) > _ROWS_SHOWN:
            lines.insert(1, f"and {len(self) - _ROWS_SHOWN:,} more")
        if self.complete:
            lines.append(f"no sign of further optima: the rarest was hit {self.hits.min():,} times")
        elif self.missing >= 0.5:
            chance = f"{self.unseen:.2%} of further starts would lead somewhere new"
            lines.append(f"probably incomplete: {max(self.missing, 1):,.0f} or more missing, and {chance}")
        return "\n".join(filter(None, lines))


def group_runs(runs: Runs, values: Floats) -> Rows:
    """For each successful run, the best that ended within their resolution of it, and for any other -1.

    A flat minimum has no one position, so ``FLAT`` runs are grouped by value.
    """
    flat, leaders = runs.status == FLAT, np.full(len(runs), -1)
    _group(np.flatnonzero(runs.success & ~flat), runs.x, runs._resolution[:, :-1], values, leaders)
    _group(np.flatnonzero(flat), runs.fun[:, None], runs._resolution[:, -1:], values, leaders)
    return leaders


def list_optima(
    runs: Runs,
    values: Floats,
    sign: float,
    valleys: Valleys | None,
    weights: Rows | None = None,
    unexplored: float = 0.0,
    budget: float = np.inf,
) -> Optima:
    """Group the runs, then merge the groups that have no hill between them, within ``budget`` evaluations."""
    leaders = group_runs(runs, values) + 1
    best = np.flatnonzero(np.bincount(leaders)[1:])
    best = best[np.argsort(values[best], kind="stable")]
    hits, cost = np.bincount(leaders, weights)[best + 1].astype(np.int64), 0
    while valleys is not None:  # A merged group has new neighbours.
        tested = best[: int(min(_MOST_TESTED, (budget - cost) / (_NEIGHBOURS * (len(SHARES) + 1))))]
        if len(tested) < 2:
            break
        points, own, rows = runs.x[tested], values[tested], np.arange(len(tested))
        spreads = np.maximum(np.ptp(points, axis=0), runs._resolution[tested, :-1].max(axis=0)) + 1e-300
        neighbours = better_neighbours((points - points[0]) / spreads, own, rows, _NEIGHBOURS)[0]
        tests, slacks = np.full_like(neighbours, len(SHARES)), runs._resolution[tested, -1]
        parents, made = valleys.parents(points, own, slacks, rows, neighbours, tests, confirms=True)
        for row in (merged := np.flatnonzero(parents >= 0))[::-1]:
            hits[parents[row]] += hits[row]
        best, hits, cost = np.delete(best, merged), np.delete(hits, merged), cost + made
        if not len(merged):
            break

    # Good's (1953) share of the unseen; and of Chao's (1984) count and Boender and Rinnooy Kan's (1987), the larger.
    hits = np.maximum(hits, 1)
    count, total, once, twice = len(hits), hits.sum(), np.count_nonzero(hits == 1), np.count_nonzero(hits == 2)
    chao = max(once * once / (2.0 * (twice + 1)), 0.5 * bool(once or unexplored))
    missing = max(chao, count * (count + 1) / max(total - count - 2, count + 1))
    # Optima may be missing though none was hit just once, and then the chance is below that of a single hit.
    least_hits = min(missing, 1.0) if missing >= 0.5 else 0.0
    unseen = min(max(float(once), least_hits) / max(total, 1) + unexplored, 1.0)
    arrays = runs.x[best], sign * values[best] + 0.0, runs.status[best], hits
    frozen(*arrays)
    return Optima(*arrays, float(unseen if count else 1.0), float(missing), cost)


def _group(rows: Rows, points: Floats, radii: Floats, values: Floats, out: Rows) -> None:
    if not len(rows):
        return
    points, radii = points[rows], np.ascontiguousarray(radii[rows])
    # Irrational weights keep the minima of a lattice apart in the projection.
    weights = np.exp(np.arange(points.shape[1]) / points.shape[1]) / np.maximum(radii.mean(axis=0), 1e-290)
    weights[radii.max(axis=0) == 0.0] = 0.0
    keys = (points - points[0]) @ weights
    order = np.argsort(keys)
    rows, radii = rows[order], radii[order]
    leaders = np.empty(len(rows), np.int64)
    load(group_points)(points[order], radii, keys[order], radii @ weights, np.empty_like(leaders), leaders)

    lowest = np.full(len(rows), np.inf)
    np.minimum.at(lowest, leaders, values[rows])
    is_lowest = values[rows] == lowest[leaders]
    best = np.full(len(rows), len(values))
    np.minimum.at(best, leaders[is_lowest], rows[is_lowest])
    out[rows] = best[leaders]
