"""Many rows: a subsample does most of the work, and all of X is only multiplied by vectors."""

from dataclasses import replace

import numpy as np

from .._compile.cache import load
from .._kernels.linear import blocks, state
from .._kernels.status import CONVERGED, FLAT
from .._run.seeds import spread_evenly
from ._basis import Basis, Floats
from ._convex import Convex, Solution

_MOST_PASSES = 60
_CHUNK = 1 << 16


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
        found = _by_passes(problem, pilot, n / count) if problem.is_smooth else _by_band(problem, pilot, count)
    return found or problem.solve()


def _by_passes(problem: Convex, pilot: Solution, ratio: float) -> Solution | None:
    """BFGS, from the subsample's Hessian."""
    X, n, to_user = problem.X, len(problem.y), pilot.basis.to_user
    options, table, penalty = (
        replace(problem, scale=pilot.scale).options(),
        problem.table(0),
        pilot.basis.ridge(problem.ridge),
    )
    predictor, slopes, kernel = table[state.PREDICTOR, :n], table[state.SLOPE, :n], load(blocks.rescale_and_sum)
    inverse = np.linalg.pinv(ratio * pilot.hessian, hermitian=True, rcond=1e-15)
    coefficients, step, before, start = pilot.coefficients, None, None, 0.0
    for count in range(1, _MOST_PASSES):
        user, last_scale = to_user @ coefficients, options[state.SCALE]
        np.matmul(X, user[1:], out=predictor)
        predictor += user[0]
        kernel(options, n, table)
        unit = options[state.SCALE] if problem.loss == state.HUBER else 1.0
        gradient = np.append(slopes.sum(), slopes @ X) @ to_user + unit * (penalty @ coefficients)
        if step is not None and (along := step @ (change := gradient - before)) > 0.0:
            turn = np.eye(len(step)) - np.outer(step, change) / along
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / along
        step, before = -inverse @ gradient, gradient
        length, coefficients = float(np.linalg.norm(step)), coefficients + step
        start = start or length
        if max(length, abs(options[state.SCALE] - last_scale)) <= 100.0 * problem.tolerance * unit:
            iterations = pilot.iterations + count
            return pilot._replace(
                coefficients=coefficients, scale=options[state.SCALE], iterations=iterations, hessian=np.zeros(0)
            )
        if not length < 10.0 * start:
            break
    return None


def _by_band(problem: Convex, pilot: Solution, count: int) -> Solution | None:
    """Rows far from the fit enter only through the sign of their residuals, which is checked afterward."""
    X, y, to_user, found = problem.X, problem.y, pilot.basis.to_user, pilot
    weights = 1.0 if problem.weights is None else problem.weights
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
            wrong = ((residuals_of(trial) > 0.0) != positive) & ~kept
            if not wrong.any():
                return trial
            if np.count_nonzero(wrong) > 0.1 * count:
                break
            kept, found = kept | wrong, trial
        count *= 2
    return None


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
