"""Many rows: a subsample proposes the steps, and all of X is only multiplied by vectors.

The subsample never decides a status. A point is accepted only on a bound, from all the rows and their weights, on how
far its objective is above the least.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..._compile.cache import load
from ..._kernels.core.status import CONVERGED, FLAT
from ..._kernels.linear import blocks, state
from ..._run.seeds import spread_evenly
from ._basis import Basis, Floats
from ._convex import Convex, Solution

_MOST_PASSES = 60
_MOST_REFUSALS = 4  # Small steps that fail the bound, before the subsample is given up as unlike the rest.
_CHUNK = 1 << 16
_MOST_EXCESS = 1e-13  # Of a smooth objective over its least value, as a share of it.
_MOST_GAP = 1e-9  # The same for a kinked one, whose bound carries the rounding of its residuals.


def minimise(problem: Convex) -> Solution:
    """The same optimum as ``problem.solve()``, which takes over if a shortcut fails."""
    n, size = len(problem.y), problem.X.shape[1] + 1
    count = int(max(30 * size, 300, n / 60) if problem.is_smooth else 0.7 * (size * n) ** (2 / 3))
    if 4 * count > n or n * size < 30_000:
        return problem.solve()
    rows = spread_evenly(count, n)
    pilot = problem.part(rows, ridge=problem.ridge * count / n, tolerance=0.3 if problem.is_smooth else 1e-3).solve()
    found = None
    if pilot.status == CONVERGED and pilot.basis.is_well_conditioned:
        found = _by_passes(problem, pilot, rows) if problem.is_smooth else _by_band(problem, pilot, count)
    return found or problem.solve()


def _by_passes(problem: Convex, pilot: Solution, rows: NDArray[np.intp]) -> Solution | None:
    """BFGS, from the subsample's Hessian."""
    X, n, to_user = problem.X, len(problem.y), pilot.basis.to_user
    options, table, penalty = (
        replace(problem, scale=pilot.scale).options(),
        problem.table(0),
        pilot.basis.ridge(problem.ridge),
    )
    predictor, slopes, kernel = table[state.PREDICTOR, :n], table[state.SLOPE, :n], load(blocks.rescale_and_sum)
    inverse = np.linalg.pinv(n / len(rows) * pilot.hessian, hermitian=True, rcond=1e-15)
    coefficients, step, before, start = pilot.coefficients, None, None, 0.0
    refused = 0
    for count in range(1, _MOST_PASSES):
        user, last_scale = to_user @ coefficients, options[state.SCALE]
        np.matmul(X, user[1:], out=predictor)
        predictor += user[0]
        value = kernel(options, n, table)
        unit = options[state.SCALE] if problem.loss == state.HUBER else 1.0
        gradient = np.append(slopes.sum(), slopes @ X) @ to_user + unit * (penalty @ coefficients)
        if step is not None and (along := step @ (change := gradient - before)) > 0.0:
            turn = np.eye(len(step)) - np.outer(step, change) / along
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / along
        step, before = -inverse @ gradient, gradient
        length = float(np.linalg.norm(step))
        start = start or length
        if max(length, abs(options[state.SCALE] - last_scale)) <= 100.0 * problem.tolerance * unit:
            hessian = weighted_gram(X[rows], table[state.CURVATURE, rows], pilot.basis) + unit * penalty
            # Wild rows can swamp the value, so it counts for no more than typical rows would give.
            if _most_excess(gradient, hessian) <= _MOST_EXCESS * min(value, n * unit * unit):
                scale, iterations = options[state.SCALE], pilot.iterations + count
                return Solution(pilot.basis, coefficients + step, CONVERGED, scale, iterations, step, np.zeros(0), None)
            refused += 1
            if refused == _MOST_REFUSALS:
                break
        coefficients = coefficients + step
        if not length < 10.0 * start:
            break
    return None


def _most_excess(gradient: Floats, hessian: Floats) -> float:
    """What a Newton step on all the rows could gain at most, from their ``gradient`` and the ``hessian`` of some.

    The losses are convex, so the other rows only add curvature, which lessens the gain.
    """
    try:
        whitened = np.linalg.solve(np.linalg.cholesky(hessian), gradient)
    except np.linalg.LinAlgError:
        return np.inf
    return 0.5 * float(whitened @ whitened)


def _by_band(problem: Convex, pilot: Solution, count: int) -> Solution | None:
    """Rows far from the fit enter only through the sign of their residuals, which is checked afterward."""
    X, y, to_user, found = problem.X, problem.y, pilot.basis.to_user, pilot
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    upper = problem.level if problem.loss == state.QUANTILE else y > 0.0

    def residuals_of(solution: Solution) -> Floats:
        user = to_user @ solution.coefficients
        return y - user[0] - X @ user[1:]

    while 2 * count < len(y):
        residuals = residuals_of(found)
        sizes, positive = np.abs(residuals), residuals > 0.0
        kept, duals = sizes <= np.partition(sizes, count)[count], weights * (upper - 1.0 + positive)
        for _ in range(3):
            duals[kept] = 0.0
            linear = -np.append(duals.sum(), duals @ X) @ to_user
            trial = problem.part(np.flatnonzero(kept), max_iter=60).solve(pilot.basis, found.coefficients, linear)
            if trial.status not in (CONVERGED, FLAT):
                break
            after = residuals_of(trial)
            wrong = ((after > 0.0) != positive) & ~kept
            if not wrong.any():
                duals[kept] = trial.duals
                return trial if _closes_the_gap(problem, trial, after, duals, weights * upper) else None
            if np.count_nonzero(wrong) > 0.1 * count:
                break
            kept, found = kept | wrong, trial
        count *= 2
    return None


def _closes_the_gap(problem: Convex, solution: Solution, residuals: Floats, duals: Floats, upper: Floats) -> bool:
    """Whether the ``duals`` of all the rows prove the solution optimal. ``upper`` is each loss's slope above its kink.

    They must balance the penalty, and each must be the slope of its row's loss at its residual.
    """
    weights, basis = 1.0 if problem.weights is None else problem.weights, solution.basis
    losses = upper * residuals - weights * np.minimum(residuals, 0.0)
    pull = basis.ridge(problem.ridge) @ solution.coefficients
    imbalance = pull - np.append(duals.sum(), duals @ problem.X) @ basis.to_user
    objective = losses.sum() + 0.5 * pull @ solution.coefficients
    is_balanced = np.abs(imbalance).max() <= 1e-7 * np.abs(duals).sum()
    return bool(is_balanced and losses.sum() - duals @ residuals <= _MOST_GAP * objective)


def weighted_gram(X: Floats, weights: Floats, basis: Basis) -> Floats:
    """In the basis. A chunk at a time, which stays in the cache."""
    p, height, roots = X.shape[1], max(_CHUNK // X.shape[1], 256), np.sqrt(weights)
    gram, chunk = np.zeros((p + 1, p + 1)), np.empty((min(height, len(X)), p))
    for top in range(0, len(X), height):
        own = roots[top : top + height]
        part = np.subtract(X[top : top + height], basis.means, out=chunk[: len(own)])
        part *= own[:, None]
        gram[1:, 1:] += part.T @ part
        gram[0, 1:] += own @ part
    gram[1:, 0], gram[0, 0] = gram[0, 1:], weights.sum()
    matrix = basis.to_user.copy()
    matrix[0, basis.intercept :] = 0.0
    return matrix.T @ gram @ matrix
