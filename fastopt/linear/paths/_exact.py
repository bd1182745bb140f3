"""Penalties that the data decide: the knots of the Lasso path, and the one that meets a bound on the norm."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import check_number
from ..._compile.cache import load
from ..._kernels.core.status import CONVERGED, STALLED
from ..._kernels.lasso.knots import END_OF_KNOT, LOG_IS_FULL, follow_knots, knot_gaps
from ..._report import warn_of_failures
from ..._run.blocks import Stop, run_interruptibly
from .._inputs import read_problem
from ._folds import count_units
from ._path import LassoPath, as_path
from ._problem import MAX_OUTPUT, Grid, Problem, Solutions

MAX_KNOT_RANK = 10_000
_BRIEF_WORK = 10**7
_SHARES = 0.3, 0.1, 0.01, 1e-4, 1e-7, 1e-10  # Of the largest penalty; a bound still slack at the last is slack.


def lasso_knots(X: Any, y: ArrayLike, **options: Any) -> LassoPath:
    """The Gaussian Lasso at every penalty where a column enters or leaves, down to zero.

    Between knots the coefficients are linear in alpha, so this is the whole path, as least-angle regression
    gives it.

    Parameters
    ----------
    X, y
        An array, data frame or sparse matrix, and a response for each row. Labelled rows are matched by label.
    **options
        Those of ``lasso_path``, such as ``sample_weight``, except for ``family``, ``l1_ratio`` and ``groups``.

    Returns
    -------
    LassoPath
        Its ``alphas`` are the knots.

    Examples
    --------
    >>> lasso_knots([[1.0], [-1.0]], [2.0, -2.0]).alphas
    array([2., 0.])
    """
    data, checked = read_problem("lasso_knots", X, y, **options)
    if checked.binomial or options.get("groups") is not None or checked.l1_ratio != 1.0:
        raise ValueError("only the Gaussian Lasso has knots: family, l1_ratio and groups must keep their defaults")
    rank, p = min(data.X.shape), data.X.shape[1]
    if rank > MAX_KNOT_RANK or rank * p > MAX_OUTPUT:
        raise ValueError(f"X of shape {data.X.shape} has too many knots to list: use lasso_path")
    problem = Problem(data, checked)
    design, memory = problem.design, problem.memory(rank + 2)
    progress = np.array([np.inf, 1e-14 * math.sqrt(problem.null_loss), 0.0])
    sizes = len(design.y), problem.n_groups, design.sparse
    logs, brief = [], rank * len(design.values) < _BRIEF_WORK

    def follow(stop: Stop) -> None:
        ended = LOG_IS_FULL
        while ended == LOG_IS_FULL:
            columns, values = np.empty(64 * (rank + 4), np.int64), np.empty(64 * (rank + 4))
            ended, written = load(follow_knots)(memory, *sizes, columns, values, progress, stop)
            logs.append((columns[:written], values[:written]))

    run_interruptibly(follow, brief=brief)
    columns, values = map(np.concatenate, zip(*logs, strict=True))
    ends = columns == END_OF_KNOT
    scaled = np.zeros((np.count_nonzero(ends), problem.n_groups))
    scaled[np.cumsum(ends)[~ends], columns[~ends]] = values[~ends]
    alphas, gaps = values[ends], np.full(len(scaled), np.inf)
    arguments = problem.memory(0), *sizes, problem.null_loss, alphas, scaled, gaps
    run_interruptibly(lambda stop: load(knot_gaps)(*arguments, stop), brief=brief)
    statuses = np.where(gaps <= checked.tol, CONVERGED, STALLED).astype(np.int8)
    coef = scaled[:, :p]
    coef /= problem.units
    intercept = problem.offset + scaled[:, p:].sum(axis=1) - coef @ problem.means
    solutions = Solutions(alphas, coef, intercept, gaps, statuses, np.ones(len(alphas), np.int64))
    warn_of_failures(solutions.status, "knots")
    return as_path(solutions, data)


def lasso_constrained(X: Any, y: ArrayLike, bound: float, **options: Any) -> LassoPath:
    """Minimise the loss subject to ``|w|_1 <= bound``.

    Parameters
    ----------
    X, y
        An array, data frame or sparse matrix, and a response for each row. Labelled rows are matched by label.
    bound : float
        On the norm that ``lasso_path`` penalises under the same ``options``: by default that of the standardised
        coefficients, and with ``standardize=False`` that of ``coef`` itself.
    **options
        Those of ``lasso_path``, such as ``family`` and ``sample_weight``, except for ``l1_ratio``.

    Returns
    -------
    LassoPath
        One point, at the equivalent penalty.

    Examples
    --------
    >>> lasso_constrained([[1.0], [-1.0]], [2.0, -2.0], 1.5).coef
    array([[1.5]])
    """
    from scipy.optimize import brentq

    data, checked = read_problem("lasso_constrained", X, y, **options)
    if checked.l1_ratio != 1.0:
        raise ValueError("the constrained form has no ridge term: l1_ratio must be 1")
    if check_number("bound", bound) < 0.0:
        raise ValueError(f"bound must not be negative, and is {bound}")
    problem = Problem(data, checked)
    tried: dict[float, Solutions] = {}

    def excess(alpha: float) -> float:
        if alpha not in tried:
            tried[alpha] = problem.solve(Grid(np.array([alpha])))
        scaled = tried[alpha].coef[0, checked.order] * problem.units
        return problem.norm_weights @ np.sqrt(np.add.reduceat(scaled**2, checked.group_starts[:-1])) - bound

    alpha = high = largest = float(problem.absolute(Grid(np.ones(1), relative=True)).alphas[0])
    for share in _SHARES:
        if excess(alpha) < 0.0:
            high, alpha = alpha, share * largest
    if excess(alpha) > 0.0 > excess(high):
        alpha = brentq(excess, alpha, high, xtol=1e-13 * alpha, rtol=1e-13)
    elif excess(alpha) < 0.0 and count_units(data, singly=False) > data.X.shape[1] and excess(0.0) <= 0.0:
        alpha = 0.0
    excess(alpha)
    warn_of_failures(tried[alpha].status, "penalties")
    return as_path(tried[alpha], data)
