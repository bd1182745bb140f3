"""Minimise a sum of convex losses of a linear predictor, with a ridge penalty."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._compile.cache import load, rebind
from ..._kernels.core.pointers import padded
from ..._kernels.core.status import CONVERGED, FLAT
from ..._kernels.linear import blocks, interior, newton, state
from ..._run.blocks import in_background_if_long, run_interruptibly
from ._basis import Basis, Floats
from ._losses import compile_loss

MAX_COLUMNS = 5000
_BRIEF_WORK = 10**7  # Rows times the square of the columns.
_NO_CONTEXT = np.zeros(1)


@functools.cache
def kernel_for(template: Callable[..., Any], smooth: bool) -> Any:
    solver = newton.newton if smooth else interior.interior_point
    return load(rebind(template, f"{template.__name__}_{solver.__name__}", _solve=solver))


class Solution(NamedTuple):
    """``coefficients`` are in the ``basis``. ``step`` is the last one, and ``hessian`` the last lower triangle.

    ``duals`` has the slope of each row's loss in its residual, for the losses with a kink.
    """

    basis: Basis
    coefficients: Floats
    status: int
    scale: float
    iterations: int
    step: Floats
    hessian: Floats
    duals: Floats | None


@dataclass(frozen=True)
class Convex:
    """The sum of the weighted losses, plus ``ridge`` / 2 times the squares of X's coefficients.

    The mean weight is 1.
    """

    X: Floats
    y: Floats
    weights: Floats | None
    intercept: bool
    loss: int
    ridge: float = 0.0
    level: float = 0.0
    rule: int = state.FIXED
    scale: float = 0.0
    tolerance: float = 1e-10
    max_iter: int = 500

    @property
    def is_smooth(self) -> bool:
        return self.loss < state.QUANTILE

    def part(self, rows: Any, **changes: Any) -> Convex:
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            **changes,
        )

    def options(self) -> Floats:
        options = np.zeros(state.OPTIONS_SIZE)
        options[state.LOSS : state.ITERATIONS] = (
            self.loss,
            self.rule,
            self.level,
            self.scale,
            self.tolerance,
            self.max_iter,
        )
        if self.is_smooth:
            compile_loss(self.loss).bind(_NO_CONTEXT, options)
        return options

    def table(self, size: int) -> Floats:
        """The kernel's rows, with room for a basis of that size."""
        n = len(self.y)
        table = np.zeros(((state.SMOOTH_ROWS if self.is_smooth else state.INTERIOR_ROWS) + size, padded(n)))
        table[state.RESPONSE, :n], table[state.WEIGHT, :n] = self.y, 1.0 if self.weights is None else self.weights
        return table

    def solve(self, basis: Basis | None = None, start: Floats | None = None, linear: Floats | None = None) -> Solution:
        """With every row in the kernel, in a ``basis`` of their own unless one is given."""
        own, basis = basis is None, basis or Basis(self.X, self.weights, self.intercept, self.ridge > 0.0)
        n, size, options = len(self.y), basis.size, self.options()
        table, work = self.table(size), np.zeros(state.work_size(size))
        columns = basis.columns(table[len(table) - size :, :n], None if own else self.X)
        if start is None:
            fitted = self.loss in (state.SQUARED, state.HUBER, state.QUANTILE)
            start = columns @ (self.y * table[state.WEIGHT, :n]) / n if fitted else np.zeros(size)
        coefficients, linear = start.copy(), np.zeros(size) if linear is None else linear
        arguments = options, n, table, basis.ridge(self.ridge), linear, coefficients, work
        run = functools.partial(kernel_for(blocks.solve_one, self.is_smooth), *arguments)
        status = run_interruptibly(run, brief=n * size * size < _BRIEF_WORK)
        if self.loss == state.QUANTILE and status == CONVERGED and self.tolerance < 1e-8:
            status = self._to_vertex(columns, coefficients, table[:, :n], linear)
        hessian = work[2 * size :][: size * size].reshape(size, size)
        return Solution(
            basis,
            coefficients,
            status,
            options[state.SCALE],
            int(options[state.ITERATIONS]),
            work[size : 2 * size],
            hessian,
            None if self.is_smooth else table[interior.DUAL, :n],
        )

    @in_background_if_long(lambda self, columns, *_: 10 * len(columns) ** 3)
    def _to_vertex(self, columns: Floats, coefficients: Floats, table: Floats, linear: Floats) -> int:
        """Make the residuals that the interior point has all but reached exactly zero."""
        residuals, weights = self.y - coefficients @ columns, table[state.WEIGHT]
        touching = table[state.CURVATURE] * np.abs(residuals).mean() > 1e2 * weights
        if not residuals.any() or not touching.any():
            return CONVERGED if not residuals.any() or not len(columns) else FLAT
        change, _, rank, _ = np.linalg.lstsq(columns[:, touching].T, residuals[touching], rcond=1e-9)
        moved = change @ columns
        after = residuals - moved
        # In differences, which keep their digits beside large residuals.
        rise = -self.level * moved - (np.minimum(after, 0.0) - np.minimum(residuals, 0.0))
        if weights @ rise + linear @ change <= 1e-13 * (weights @ np.abs(residuals)):
            coefficients += change
        return CONVERGED if rank == len(columns) else FLAT
