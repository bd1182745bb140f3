import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import fastopt as fo
from fastopt import Status

from ..support import hard_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From NumPy, inside the test objectives.
failures_expected = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@failures_expected
@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("case", hard_cases(lambda case: case["kind"] == "minimize"))
def test_hard_cases(case, jit):
    fun, expect = eval(f"lambda x: {case['function']}"), case["expect"]
    result = fo.minimize(fun, case["x0"], bounds=case["bounds"], method="nelder-mead", jit=jit)
    assert result.compiled == jit
    if "outcome" in expect:
        assert result.status == Status.UNBOUNDED
    else:
        assert result.status == Status.CONVERGED
        assert np.all(np.abs(result.x - expect["x"]) <= expect["tolerance"]["x"])
        assert result.fun == pytest.approx(expect["fun"], abs=expect["tolerance"]["fun"])


SOLVABLE = {
    "kinks": (lambda x: abs(x[0]) + abs(x[1] - 1), [3, 2], None, Status.CONVERGED, [0, 1]),
    "curved kink": (lambda x: 100 * abs(x[1] - x[0] ** 2) + abs(1 - x[0]), [-1.2, 1], None, Status.CONVERGED, [1, 1]),
    "cusp": (lambda x: abs(x[0] - 0.3) ** 0.5, [3], None, Status.CONVERGED, [0.3]),
    "quartic": (lambda x: x[0] ** 4 + x[1] ** 4, [3, 2], None, Status.CONVERGED, [0, 0]),
    "start at the minimum": (lambda x: x @ x, [0, 0], None, Status.CONVERGED, [0, 0]),
    "start on a saddle": (
        lambda x: x[0] ** 2 + min(x[1], 0) ** 3 + x[1] ** 4,
        [0, 0],
        None,
        Status.CONVERGED,
        [0, -0.75],
    ),
    "start on the domain's edge": (lambda x: x[0] * np.log(x[0]), [0], None, Status.CONVERGED, [np.exp(-1)]),
    "large offset": (lambda x: rosenbrock(x - 6e6), [6e6 - 1, 6e6], None, Status.CONVERGED, [6e6 + 1] * 2),
    "linear": (lambda x: x[0], [1], [(-10, 10)], Status.BOUNDARY, [-10]),
    "corner": (lambda x: x[0] - x[1], [10, -10], [(-10, 10)] * 2, Status.BOUNDARY, [-10, 10]),
    "one active bound": (rosenbrock, [-1.2, 1], [(None, 0.5), (-np.inf, None)], Status.BOUNDARY, [0.5, 0.25]),
    "just inside a bound": (lambda x: (x[0] - 1e-5) ** 2, [1], [(0, 2)], Status.CONVERGED, [1e-5]),
    "fixed coordinate": (lambda x: (x[0] - x[1]) ** 2, [0, 4], [(None, None), (4, 4)], Status.CONVERGED, [4, 4]),
    "SciPy bounds": (lambda x: x @ x, [2, 2], optimize.Bounds(1, 3), Status.BOUNDARY, [1, 1]),
    "NaN wall": (lambda x: x @ x if x[0] + 2 * x[1] > 1 else np.nan, [3, 2], None, Status.BOUNDARY, [0.2, 0.4]),
}


@pytest.mark.parametrize("name", SOLVABLE)
def test_solvable_problems(name):
    fun, x0, bounds, status, x = SOLVABLE[name]
    result = fo.minimize(fun, x0, bounds=bounds)
    assert result.status == status
    np.testing.assert_allclose(result.x, x, rtol=0, atol=1e-6)
    assert result.fun == fun(result.x)


@pytest.mark.parametrize(
    "fun", [lambda x: (x[0] + x[1] - 1) ** 2, lambda x: (x @ x - 1) ** 2, lambda x: (x[0] - 1) ** 2]
)
def test_a_ridge_is_flat(fun):
    result = fo.minimize(fun, [3, 2])
    assert (result.status, result.success) == (Status.FLAT, True)
    assert result.fun < 1e-20


UNSOLVABLE = {
    "linear": (lambda x: x[0], [1], Status.UNBOUNDED),
    "inflection": (lambda x: x[0] ** 3, [0], Status.UNBOUNDED),
    "minus infinity": (lambda x: -np.inf if x[0] > 2 else -x[0], [1], Status.UNBOUNDED),
    "constant": (lambda x: 1.0, [1, 2], Status.STALLED),
    "plateau": (lambda x: -np.exp(-x @ x), [50, 50], Status.STALLED),
    "asymptote": (lambda x: 1 + np.exp(-x[0]) + x[1] ** 2, [0, 1], Status.UNBOUNDED),
    "pole": (lambda x: -1 / (x @ x), [3, 1], Status.STALLED),
    "NaN": (lambda x: np.nan, [0], Status.NOT_FINITE),
    "infinite": (lambda x: np.inf, [0, 1], Status.NOT_FINITE),
}


@pytest.mark.parametrize("name", UNSOLVABLE)
def test_problems_without_a_minimum_say_so(name):
    fun, x0, status = UNSOLVABLE[name]
    with pytest.warns(fo.ConvergenceWarning, match=status.name):
        result = fo.minimize(fun, x0)
    assert (result.status, result.success) == (status, False)


@given(st.floats(-12, 12), st.floats(-9, 9), st.floats(-9, 9), st.sampled_from([(0.0, 0.0), (-1.2, 1.0)]))
def test_units_do_not_matter(value_decades, first_decades, second_decades, start):
    units = 10 ** np.array([first_decades, second_decades])
    result = fo.minimize(lambda x: 10**value_decades * rosenbrock(x / units), units * start)
    assert result.status == Status.CONVERGED
    np.testing.assert_allclose(result.x / units, 1, atol=1e-5)


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_bounded_least_squares_matches_scipy_and_stays_inside(seed, size):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(3 * size, size)), rng.normal(size=3 * size)

    def fun(x):
        assert np.all(np.abs(x) <= 0.2)
        return np.sum((A @ x - b) ** 2)

    result = fo.minimize(fun, rng.choice([-0.2, 0, 0.2], size), bounds=[(-0.2, 0.2)] * size)
    assert result.success
    np.testing.assert_allclose(result.x, optimize.lsq_linear(A, b, (-0.2, 0.2), "bvls").x, atol=1e-6)


@numba.njit
def absolute_loss(x, A, b):
    return np.abs(A @ x - b).sum()


@failures_expected
@pytest.mark.parametrize("limit", [0.2, 50])
@pytest.mark.parametrize("size", [2, 3, 5])
def test_no_false_success_on_sharp_ridges(size, limit):
    rng, rows, successes = np.random.default_rng(size), 3 * size, 0
    for _ in range(10):
        A, b, bounds = rng.normal(size=(rows, size)), rng.normal(size=rows), [(-limit, limit)] * size
        costs, equations = np.r_[np.zeros(size), np.ones(2 * rows)], np.c_[A, np.eye(rows), -np.eye(rows)]
        exact = optimize.linprog(costs, A_eq=equations, b_eq=b, bounds=bounds + [(0, None)] * 2 * rows).fun
        runs = fo.multistart(absolute_loss, bounds, 20, args=(A, b), seed=0).runs
        assert np.all(runs.fun[runs.success] < exact + 1e-6)
        successes += runs.success.sum()
    assert successes >= (180 if size < 5 else 10)


@failures_expected
@given(st.integers(1, 250), st.booleans())
def test_the_budget_holds_and_no_success_comes_early(budget, smooth):
    seen = []

    def fun(x):
        seen.append(rosenbrock(x) if smooth else np.abs(x - 1).sum())
        return seen[-1]

    result = fo.minimize(fun, [-1.2, 1.5], max_evals=budget)
    assert result.nfev == len(seen) <= budget
    assert result.fun in seen
    assert result.fun < 1e-12 if result.success else result.status == Status.MAX_EVALS


def test_tolerances_stop_a_noisy_search_sooner():
    rng = np.random.default_rng(0)
    result = fo.minimize(lambda x: rosenbrock(x) + 1e-6 * rng.normal(), [-1.2, 1], xtol=1e-3, ftol=1e-4)
    assert result.success
    assert result.nfev < 600
    np.testing.assert_allclose(result.x, 1, atol=0.02)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"x0": []}, ValueError, "x0.*empty"),
        ({"x0": [[1, 2]]}, ValueError, "x0 must be 1-D"),
        ({"x0": [1, np.nan]}, ValueError, r"x0\[1\] is nan"),
        ({"x0": ["1", "2"]}, TypeError, "x0 must be numeric"),
        ({"x0": np.zeros(1001), "method": "nelder-mead"}, ValueError, "at most 1,000"),
        ({"bounds": [(0, 1), (3, 2)]}, ValueError, r"bounds\[1\].*crossed"),
        ({"bounds": [(0, 1), (0, np.nan)]}, ValueError, r"bounds\[1\]"),
        ({"bounds": [(0, 1)]}, ValueError, "bounds has 1 pairs"),
        ({"bounds": (0, 1)}, ValueError, "pair"),
        ({"bounds": [(0, 1), (2, 3)]}, ValueError, r"x0\[1\].*outside"),
        ({"method": "simplex"}, ValueError, "unknown method"),
        ({"max_evals": 0}, ValueError, "max_evals"),
        ({"xtol": [1, 2, 3]}, ValueError, "xtol"),
        ({"ftol": -1}, ValueError, "ftol"),
        ({"jit": "yes"}, ValueError, "jit"),
        ({"maxiter": 5}, TypeError, "maxiter"),
        ({"fun": 3}, TypeError, "callable"),
        ({"fun": lambda x: x}, ValueError, "one number"),
        ({"fun": numba.njit(lambda x: x)}, ValueError, "one number"),
        ({"fun": lambda x: None}, TypeError, "real number"),
        ({"fun": lambda x: 1j}, TypeError, "real number"),
    ],
)
def test_bad_input_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fo.minimize(**{"fun": rosenbrock, "x0": [0.5, 0.5], **options})
