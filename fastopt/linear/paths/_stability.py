"""Stability selection: Meinshausen and Buhlmann (2010), J. R. Stat. Soc. B 72(4)."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._checks import check_count, check_number
from ..._report import count_statuses, describe_counts, frozen, succeeded, table, warn_of_failures
from ..._run.backend import Backend
from ..._run.blocks import Stop
from ..._run.job import Block, write_into
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from .._inputs import read_problem
from ._folds import count_units, deals_singly, random_parts
from ._problem import Problem, read_grid

MAX_SUBSAMPLES = 10**6
_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """``frequency[i, j]`` is the share of subsamples in which column j is non-zero at ``alphas[i]``.

    ``n_selected[i]`` is the mean number of columns selected at that penalty or any larger one. ``status``
    has a row for each subsample.
    """

    alphas: NDArray[np.float64]
    frequency: NDArray[np.float64]
    n_selected: NDArray[np.float64]
    status: NDArray[np.int8]
    feature_names: tuple[Any, ...] | None
    seed: int

    @property
    def success(self) -> bool:
        return bool(succeeded(self.status).all())

    def selected(self, threshold: float = 0.75, false_selections: float = 1.0) -> list[Any]:
        """The columns, by name or position, whose frequency reaches ``threshold``, most frequent first.

        Only as much of the path is used as keeps the expected number of false selections within the given
        one, by the bound q^2 / ((2 threshold - 1) p). It assumes half-samples and exchangeable noise columns.
        """
        scores = self._scores(threshold, false_selections)
        return [self._name(j) for j in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= threshold)]]

    def plot(self, ax: Any = None) -> Any:
        """Draw the frequencies against the penalty, and return the matplotlib axes."""
        from ...plot import selection_frequencies

        return selection_frequencies(self, ax)

    def __repr__(self) -> str:
        scores = self._scores(0.75, 1.0)
        rows = [(self._name(j), scores[j]) for j in np.argsort(-scores, kind="stable")[:_ROWS_SHOWN] if scores[j]]
        return (
            f"{len(self.status):,} subsamples at {len(self.alphas):,} penalties: "
            f"{describe_counts(count_statuses(self.status))}\n{table(('column', 'frequency'), rows)}"
        )

    def _scores(self, threshold: float, false_selections: float) -> NDArray[np.float64]:
        threshold = check_number("threshold", threshold, above=0.5, below=np.nextafter(1.0, 2.0))
        allowed = check_number("false_selections", false_selections, above=0.0) * (2.0 * threshold - 1.0)
        return self.frequency[self.n_selected**2 <= allowed * self.frequency.shape[1]].max(axis=0, initial=0.0)

    def _name(self, j: int) -> Any:
        return self.feature_names[j] if self.feature_names else int(j)


@distributed
def stability_selection(
    X: Any,
    y: ArrayLike,
    alphas: Any = 30,
    *,
    subsamples: int = 100,
    fraction: float = 0.5,
    frequency_weights: bool = False,
    alpha_min_ratio: float = 0.05,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    **options: Any,
) -> Stability:
    """Fit ``lasso_path`` to random subsamples, and count how often it selects each column.

    Parameters
    ----------
    X, y
        An array, data frame or sparse matrix, and a response for each row. Labelled rows are matched by label.
    alphas, alpha_min_ratio
        The penalties; or how many, and the last one over the first.
    subsamples, fraction
        How many subsamples to draw, and the share of the data in each.
    frequency_weights
        True says that ``sample_weight`` counts separate observations, which are then drawn one by one. Otherwise a
        row is drawn with all its weight.
    seed
        Decides the subsamples.
    workers, progress, executor
        The number of threads, whether to show a bar, and an executor to run the subsamples on.
    **options
        Those of ``lasso_path``, such as ``family``, ``l1_ratio`` and ``sample_weight``.

    Returns
    -------
    Stability
        Each column's ``frequency`` at each penalty, and the ``selected()`` columns.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> stability_selection(X, 3 * X[:, 1], seed=1).selected()
    [1]
    """
    data, checked = read_problem("stability_selection", X, y, **options)
    grid = read_grid(alphas, alpha_min_ratio, data)
    count = check_count("subsamples", subsamples, most=MAX_SUBSAMPLES)
    fraction = check_number("fraction", fraction, above=0.0, below=1.0)
    singly = deals_singly(data, frequency_weights)
    size = max(int(fraction * count_units(data, singly)), 1)
    seed, backend = resolve_seed(seed), Backend.read(workers, progress, executor)
    grid = Problem(data, checked, many=False).absolute(grid)
    hits, lock = np.zeros((len(grid.alphas), data.X.shape[1])), threading.Lock()
    statuses, sizes = np.empty((count, len(hits)), np.int8), np.empty((count, len(hits)), np.intp)

    def task(number: int, stop: Stop) -> Block:
        own, rows = random_parts(data, [size], singly, np.random.default_rng([seed, number]))[0].within(data)
        solutions = Problem(own, checked, rows).solve(grid, stop)
        chosen = solutions.coef != 0.0
        return solutions.status[None], np.logical_or.accumulate(chosen).sum(axis=1)[None], chosen.nonzero()

    def keep(tasks: range, block: Block) -> None:
        write_into(statuses, sizes)(tasks, block)
        with lock:
            hits[block[-1]] += 1.0

    backend.each(task, count, keep, ("status", "n_selected"), "subsamples")
    warn_of_failures(statuses, "fits")
    arrays = grid.alphas, hits / count, sizes.mean(axis=0), statuses
    frozen(*arrays)
    return Stability(*arrays, data.names, seed)
