"""The path: each penalty in turn, warm-started from the one before."""

import math

import numpy as np

from ..core.jit import Bool, Float, Int, IntVector, Matrix, ReadVector, Statuses, Vector, inline, kernel
from ..core.pointers import is_set, pointer
from ..core.status import CONVERGED, MAX_EVALS, STALLED
from .active_set import advance, choose_direction, measure, update_factor
from .cholesky import is_dependent
from .descent import duality_gap, sweep, sweep_while_quick
from .screening import FREE_ONLY, screen
from .state import (
    ACTIVE,
    DEBT,
    FACTOR_IN_USE,
    FACTORED,
    NULL_LOSS,
    ROUNDING,
    SWEEPS_CRAWL,
    VERSION,
    WORKING,
    Memory,
    State,
    place,
    set_loss,
    update_pull,
)

_LARGEST_DROP = 0.7  # A penalty further below the last than this is approached in stages.
_STAGE_TOLERANCE = 1e-3


@inline
def _follow_trend(s: State) -> None:
    """Point ``direction`` the way that the path has been going."""
    for position in range(s.counts[ACTIVE]):
        g = s.active[position]
        for j in range(s.first[g], s.first[g + 1]):
            s.direction[j] = s.coef[j] - s.earlier_coef[j]
            s.earlier_coef[j] = s.coef[j]


@kernel
def _solve(
    s: State, alpha: float, next_alpha: float, tol: float, max_iter: int, quadratic: bool
) -> tuple[int, float, int]:
    """Minimise at one penalty. Returns the status, the duality gap and the number of steps."""
    allowed, slack = tol * s.numbers[NULL_LOSS], 0.1 * tol
    # The gap of a smooth penalty is the square of the error, so the gradient is bounded too.
    small = tol * math.sqrt(s.numbers[NULL_LOSS]) + s.numbers[ROUNDING]
    last_look, failures, steps = np.inf, 0, 0
    status, restart, first_step = MAX_EVALS, True, True
    for _ in range(max_iter):
        if is_set(s.stop):
            return STALLED, np.inf, steps
        error, columns, stored, leaving = measure(s, alpha)
        solved = error <= small and duality_gap(s, alpha, s.active, s.counts[ACTIVE]) <= 0.8 * allowed
        if last_look == np.inf:
            last_look = error
        if leaving or failures or solved or error < 0.1 * last_look:
            last_look = np.inf
            if sweep(s, alpha, slack, True, leaving or failures > 0) and not (leaving or failures):
                continue
            if leaving or failures:
                error, columns, stored, leaving = measure(s, alpha)
                restart = True
            elif solved:
                s.counts[VERSION] += quadratic  # The certificate rests on real products, not on updated ones.
                if screen(s, alpha, next_alpha, slack):
                    continue
                gap = duality_gap(s, alpha, s.working, s.counts[WORKING])
                if gap <= allowed:
                    return CONVERGED, gap, steps
                error, columns, stored, leaving = measure(s, alpha)
            last_look = error

        restart |= update_factor(s, alpha, columns, stored)
        in_use = s.counts[FACTOR_IN_USE] > 0
        exact = quadratic and in_use
        for row in range(s.counts[FACTORED] if exact else 0):
            exact &= not is_dependent(s.factor, row)
        steps += 1
        if first_step and not in_use:
            _follow_trend(s)
            advance(s, alpha, False)
            first_step = False
            # Even where sweeps crawl, a few of them settle the active set before conjugate gradients start.
            sweeps = sweep_while_quick(
                s, alpha, slack, allowed, 1 if s.binomial else 3 if s.counts[SWEEPS_CRAWL] else 200
            )
            steps += abs(sweeps)
            s.counts[SWEEPS_CRAWL] |= sweeps < 0
            last_look = np.inf
            continue
        if choose_direction(s, alpha, restart or exact) > 0.02:
            s.numbers[DEBT] += 2.0 * stored + (columns * columns if in_use else 0)
        restart = advance(s, alpha, exact) == 0.0
        failures = failures + 1 if restart else 0
        if failures == 4:
            status = STALLED
            break
    s.counts[VERSION] += 1
    screen(s, alpha, next_alpha, slack)
    gap = duality_gap(s, alpha, s.working, s.counts[WORKING])
    return (CONVERGED if gap <= allowed else status), gap, steps


def solve_path(
    memory: Memory,
    n: Int,
    groups: Int,
    sparse: Bool,
    binomial: Bool,
    null_loss: Float,
    quadratic: Bool,
    alphas: Vector,
    relative: Bool,
    grid_weights: ReadVector,
    tol: Float,
    max_iter: Int,
    order: IntVector,
    units: ReadVector,
    means: ReadVector,
    coef: Matrix,
    intercept: Vector,
    gaps: Vector,
    statuses: Statuses,
    steps: IntVector,
    stop: IntVector,
) -> None:
    """Solve at each of the falling ``alphas``, and write column j's coefficient over ``units[j]`` at ``order[j]``.

    ``relative`` alphas are first multiplied by the smallest penalty that would leave every penalised coefficient
    zero under the Lasso weights ``grid_weights``. A column beyond ``order`` is the intercept.
    ``quadratic`` says that the objective is quadratic on the active set, with a Hessian free of alpha.
    """
    s = place(memory, n, groups, sparse, binomial, pointer(stop))
    s.numbers[NULL_LOSS], s.numbers[ROUNDING] = null_loss, 1e-14 * math.sqrt(null_loss)
    set_loss(s, s.fitted)
    for g in range(groups):
        s.working[s.counts[WORKING]] = g
        s.counts[WORKING] += s.l1[g] + s.l2[g] == 0.0 and s.squares[g] > 0.0

    task, alpha, level, largest = -1, FREE_ONLY, FREE_ONLY, 0.0  # Task -1 fits the free columns alone.
    while task < len(alphas) and not is_set(s.stop):
        following, needed, staged = FREE_ONLY, 1e-12, False
        if task >= 0:
            staged = 0.0 < alphas[task] < _LARGEST_DROP * level and level > 1e-9 * largest
            alpha = _LARGEST_DROP * level if staged else alphas[task]
            following = max(alphas[min(task + (not staged), len(alphas) - 1)], _LARGEST_DROP * alpha)
            needed = max(tol, _STAGE_TOLERANCE) if staged else tol
            if task == 0 or alpha == 0.0:
                screen(s, alpha, alpha, 0.0)
        status, gap, taken = _solve(s, alpha, following, needed, max_iter, quadratic)
        level = min(level, alpha)
        if task < 0:
            top = 0.0
            for g in range(groups):
                pull = update_pull(s, g)
                if pull > s.numbers[ROUNDING] and grid_weights[g] > 0.0:
                    top = max(top, pull / grid_weights[g])
                    largest = max(largest, pull / s.l1[g] if s.l1[g] > 0.0 else 0.0)
            level = largest
            for i in range(len(alphas) if relative and top > 0.0 else 0):
                alphas[i] *= top
        elif not staged:
            statuses[task], gaps[task] = status, gap / null_loss if null_loss else 0.0
            for position in range(s.counts[WORKING]):
                g = s.working[position]
                for j in range(s.first[g], s.first[g + 1]):
                    if j == len(order):
                        intercept[task] += s.coef[j]
                    elif s.coef[j] != 0.0:
                        coef[task, order[j]] = s.coef[j] / units[j]
                        intercept[task] -= coef[task, order[j]] * means[j]
        steps[max(task, 0)] += taken
        task += not staged
