"""A standardised problem, and the calls that solve it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats, check_count, check_number
from ..._compile.cache import load
from ..._kernels.core.status import UNBOUNDED
from ..._kernels.lasso import state
from ..._kernels.lasso.columns import DEVIATION, MEAN, NORM
from ..._kernels.lasso.path import solve_path
from ..._run.blocks import Stop, run_interruptibly
from .._inputs import Data, Options, refuse_column
from ..convex._separation import separates
from ._design import dense_design, sparse_design, tall_design

MAX_ALPHAS = 10**5
MAX_OUTPUT = 2 * 10**9  # Penalties times columns.
_LARGEST_FACTOR = 4000
_RIDGE_AS_LASSO = 1e-3  # A ridge has no penalty that zeroes everything, so its grid is that of this l1_ratio.


class Grid(NamedTuple):
    """Falling penalties. ``relative`` ones are shares of the smallest that leaves every coefficient zero."""

    alphas: NDArray[np.float64]
    relative: bool = False


class Solutions(NamedTuple):
    alphas: NDArray[np.float64]
    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    gap: NDArray[np.float64]
    status: NDArray[np.int8]
    n_iter: NDArray[np.int64]


def read_grid(alphas: Any, min_ratio: Any, data: Data) -> Grid:
    """``alphas`` is None, a count as an integer, or the penalties."""
    if alphas is None or isinstance(alphas, int | np.integer):
        count = 100 if alphas is None else check_count("alphas", alphas, most=MAX_ALPHAS)
        default = 1e-4 if data.n_observations > data.X.shape[1] else 1e-2
        ratio = default if min_ratio is None else check_number("alpha_min_ratio", min_ratio, above=0.0, below=1.0)
        grid = Grid(ratio ** np.linspace(0.0, 1.0, count), relative=True)
    else:
        given = np.atleast_1d(as_floats("alphas", alphas))
        if given.ndim != 1 or not 0 < given.size <= MAX_ALPHAS or not np.all((given >= 0.0) & (given < 1e250)):
            raise ValueError(f"alphas must be a count, or from 1 to {MAX_ALPHAS:,} finite penalties, none negative")
        grid = Grid(np.sort(given)[::-1])
    if len(grid.alphas) * data.X.shape[1] > MAX_OUTPUT:
        raise ValueError(f"alphas times the columns of X is the size of the result, and the limit is {MAX_OUTPUT:,}")
    return grid


class Problem:
    """The data in ``rows``, standardised by its own means and deviations. ``many`` says that a path will follow."""

    def __init__(
        self, data: Data, options: Options, rows: NDArray[np.intp] | None = None, *, many: bool = True
    ) -> None:
        self.options = options
        if data.weights is not None and not data.weights.all():
            if rows is None:
                data.check_finite()  # Rows of no weight are left out below, but are still predicted.
            rows = np.flatnonzero(data.weights) if rows is None else rows[data.weights[rows] > 0.0]
        y = data.y if rows is None else data.y[rows]
        if not len(y) or (options.binomial and y.min() == y.max()):
            raise ValueError(f"a fold or sample_weight leaves {'only one class' if len(y) else 'no rows'} to fit")
        weights = np.ones(len(y)) if data.weights is None else data.weights if rows is None else data.weights[rows]
        weights = weights / weights.max()
        weights /= weights.sum()

        centre, self.offset = options.fit_intercept, 0.0
        if options.binomial:
            share = float(weights @ y) if centre else 0.5
            self.null_loss = -share * math.log(share) - (1.0 - share) * math.log1p(-share)
        else:
            self.offset = float(y[0] + weights @ (y - y[0])) if centre else 0.0
            y = (y - self.offset) * np.sqrt(weights)
            self.null_loss = 0.5 * float(y @ y)
            if y.any() and not 1e-250 < self.null_loss < 1e250:
                raise ValueError("y is too large or too small to square: rescale it")

        p, order = data.X.shape[1], options.order if np.any(options.order[1:] < options.order[:-1]) else None
        is_tall = (
            not (data.sparse or options.binomial)
            and len(y) >= 2 * p
            and p <= (_LARGEST_FACTOR if many or options.l1_ratio == 0.0 else 200)
        )
        design = tall_design(data, rows, order, y, weights, centre) if is_tall and len(y) * p > 10_000 else None
        if design is None:
            build = sparse_design if data.sparse else dense_design
            design = build(data.X, rows, order, y, weights, centre, options.binomial)
        for j in np.flatnonzero(~np.isfinite(design.table[NORM]))[:1]:
            refuse_column(int(options.order[j]), data.names)
        self.design, self.means = design, design.table[MEAN]
        self.curvature_bound = 0.25 * weights if options.binomial else 1.0
        self._weigh_penalties()

    def _weigh_penalties(self) -> None:
        """The solver's coefficients are the user's times ``units``. The penalty sees them times ``ratio``."""
        options, design = self.options, self.design
        norms = design.table[NORM]
        live = norms > 0.0
        self.units = np.where(live, norms, 1.0)
        ratio = (design.table[DEVIATION] if options.standardize else 1.0) / self.units
        self.squares, sizes = live.astype(float), np.diff(options.group_starts)
        if options.grouped:
            # A group's norm needs one ratio for all its members, so their columns take up the difference.
            ratio = np.where(live, np.where(ratio > 0.0, ratio, 1.0), np.inf)
            common = np.minimum.reduceat(ratio, options.group_starts[:-1])
            common[np.isinf(common)] = 1.0
            shrink = np.where(live, np.repeat(common, sizes) / ratio, 1.0)
            for j in np.flatnonzero(shrink != 1.0):
                design.values[design.starts[j] : design.starts[j + 1]] *= shrink[j]
            self.units, ratio = self.units / shrink, common
            self.squares = np.add.reduceat(live * shrink**2, options.group_starts[:-1])
        self.norm_weights = options.factors * np.sqrt(sizes) * ratio
        self.ridge_weights = options.factors * np.minimum(ratio, 1e140) ** 2

    def memory(self, capacity: int) -> tuple[Any, ...]:
        """What ``_kernels.lasso.state.place`` takes, with room to factor ``capacity`` columns."""
        design, ratio, groups = self.design, self.options.l1_ratio, len(self.squares)
        n, width = len(design.y), len(design.starts)
        by_column = np.zeros((state.COLUMN_ROWS, width))
        by_column[state.L1, :groups] = ratio * self.norm_weights
        by_column[state.L2, :groups] = (1.0 - ratio) * self.ridge_weights
        by_column[state.SQUARES, :groups], by_column[state.SQUARES, groups] = self.squares, 1.0
        starts = by_column[state.GROUP_STARTS].view(np.int64)
        starts[: groups + 1], starts[groups + 1 :] = self.options.group_starts, width - 1
        by_row = np.zeros((state.OBSERVATION_ROWS, (n + 15) & -16))
        by_row[state.RESPONSE, :n], by_row[state.WEIGHTS, :n] = design.y, self.curvature_bound
        return *design[:3], by_column, by_row, np.empty(capacity * (capacity + 1) // 2), np.zeros(16)

    @property
    def n_groups(self) -> int:
        """With the intercept's column, if it has one."""
        return len(self.squares) + len(self.design.starts) - 1 - len(self.units)

    def absolute(self, grid: Grid) -> Grid:
        """The penalties themselves, so that other rows of the data can be given the same ones."""
        return Grid(grid.alphas * self.solve(Grid(np.ones(1), relative=True)).alphas[0]) if grid.relative else grid

    def solve(self, grid: Grid, stop: Stop | None = None) -> Solutions:
        """The path. Without a ``stop`` flag from a worker thread, this call listens for Ctrl-C itself."""
        options, design = self.options, self.design
        count, p, n = len(grid.alphas), len(self.units), len(design.y)
        results = Solutions(
            grid.alphas.copy(),
            np.zeros((count, p)),
            np.full(count, self.offset),
            np.full(count, np.inf),
            np.zeros(count, np.int8),
            np.zeros(count, np.int64),
        )
        quadratic = options.l1_ratio == 1.0 and not (options.binomial or options.grouped)
        capacity = min(
            p + 1, _LARGEST_FACTOR, 2 * n + 64 if options.l1_ratio == 1.0 and not options.grouped else 6 * n + 64
        )
        grid_weights = np.append(max(options.l1_ratio, _RIDGE_AS_LASSO) * self.norm_weights, 0.0)
        memory = self.memory(capacity)
        arguments = (
            *(memory, n, self.n_groups, design.sparse, options.binomial, self.null_loss),
            *(quadratic, results.alphas, grid.relative, grid_weights),
            *(options.tol, options.max_iter, options.order, self.units, self.means, *results[1:]),
        )
        kernel = load(solve_path)
        if stop is None:
            run_interruptibly(lambda flag: kernel(*arguments, flag), brief=len(design.values) * count < 2 * 10**6)
        else:
            kernel(*arguments, stop)
        # Separated classes leave some row fitted all but exactly, with a tiny gap and no optimum.
        if options.binomial and np.abs(memory[4][state.RESIDUAL, :n]).min() < 1e-5 + 100.0 * options.tol:
            free = np.repeat(self.norm_weights == 0.0, np.diff(options.group_starts))
            for points, columns in ((results.alphas > 0.0, free), (results.alphas == 0.0, np.ones(p, bool))):
                if points.any() and columns.any() and separates(design, columns):
                    results.status[points] = UNBOUNDED
        return results
