"""The gradient methods, block-coordinate search, and the tools built on them."""

import mpmath
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import fastopt as fo
from fastopt import Status, problems

from ..support import hard_cases
from .test_minimize import UNSOLVABLE, failures_expected, rosenbrock

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GRADIENT_METHODS = ["bfgs", "l-bfgs-b", "cg", "newton"]
METHODS = [*GRADIENT_METHODS, "coordinate"]
MINIMUM = float(mpmath.findroot(lambda x: x * mpmath.log(x) - 2, 2))


@failures_expected
@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize("case", hard_cases(lambda case: case["kind"] == "minimize"))
def test_hard_cases(case, method):
    fun, expect = eval(f"lambda x: {case['function']}"), case["expect"]
    result = fo.minimize(fun, case["x0"], bounds=case["bounds"], method=method)
    if "outcome" in expect:
        assert not result.success
    else:
        assert result.success or (method, case["name"]) in {
            (name, "large_constant_in_objective") for name in ("newton", "coordinate")
        }
        assert not result.success or np.all(np.abs(result.x - expect["x"]) <= expect["tolerance"]["x"])


@pytest.mark.parametrize("method", GRADIENT_METHODS)
@pytest.mark.parametrize("problem", problems.more_garbow_hillstrom(), ids=lambda problem: problem.name)
def test_the_problem_set(problem, method):
    assert problem(problem.optima[0]) == pytest.approx(problem.value, rel=1e-13, abs=1e-20)
    result = fo.minimize(problem, problem.x0, method=method, bounds=problem.bounds if problem.name == "bard" else None)
    assert (result.success, result.compiled) == (True, True)
    assert result.fun == pytest.approx(48.98425367924 if result.fun > 40 > problem.value else problem.value, abs=1e-9)


def test_other_problems():
    for problem in (problems.rastrigin(3), problems.ackley(3), problems.rosenbrock(6, 2, 10, chained=False)):
        assert problem(problem.optima[0]) == 0 < problem(problem.x0)
    chain = problems.rosenbrock(4, a=2)
    assert optimize.differential_evolution(chain.fun, chain.bounds, rng=0).fun == pytest.approx(chain.value, abs=1e-6)
    assert problems.rosenbrock(5)(np.arange(5)) == optimize.rosen(np.arange(5.0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", UNSOLVABLE)
def test_no_success_without_a_minimum(name, method):
    fun, x0, _ = UNSOLVABLE[name]
    with pytest.warns(fo.ConvergenceWarning):
        result = fo.minimize(fun, x0, method=method)
    assert result.status == Status.UNBOUNDED if name == "linear" else not result.success


@pytest.mark.parametrize("size", [2, 100])
@pytest.mark.parametrize("method", METHODS)
def test_a_start_on_a_saddle_moves_on(method, size):
    result = fo.minimize(lambda x: x[1:] @ x[1:] + (x[0] ** 2 - 1) ** 2, np.zeros(size), method=method)
    assert result.status == Status.CONVERGED
    assert abs(result.x[0]) == pytest.approx(1)


@failures_expected
@given(st.sampled_from(METHODS), st.floats(-12, 12), st.floats(-9, 9), st.sampled_from([0, 1e3, 1e6, 1e9]))
def test_units_and_constants_give_no_false_success(method, value_decades, decades, constant):
    units = np.array([10**decades, 1])
    result = fo.minimize(
        lambda x: 10**value_decades * (rosenbrock(x / units) + constant), units * [-1.2, 1], method=method
    )
    assert result.success or constant or method == "coordinate"
    assert not result.success or rosenbrock(result.x / units) < 1e-9 + 1e-12 * constant


@given(st.sampled_from(METHODS), st.integers(0, 10**6), st.integers(1, 8), st.booleans())
def test_bounded_least_squares_matches_scipy_and_stays_inside(method, seed, size, exact):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(3 * size, size)), rng.normal(size=3 * size)

    def fun(x):
        assert np.all(np.abs(x) <= 0.2)
        return np.sum((A @ x - b) ** 2)

    jac = (lambda x: 2 * A.T @ (A @ x - b)) if exact else None
    result = fo.minimize(fun, rng.choice([-0.2, 0, 0.2], size), jac=jac, bounds=[(-0.2, 0.2)] * size, method=method)
    assert result.success
    np.testing.assert_allclose(result.x, optimize.lsq_linear(A, b, (-0.2, 0.2), "bvls").x, atol=1e-6)


@pytest.mark.parametrize("method", GRADIENT_METHODS)
def test_the_users_derivatives(method):
    x0, options = np.full(5, 0.5), {"method": method}
    plain = fo.minimize(optimize.rosen, x0, **options)
    separate = fo.minimize(optimize.rosen, x0, jac=optimize.rosen_der, hess=optimize.rosen_hess, **options)
    joint = fo.minimize(lambda x: (-optimize.rosen(x), -optimize.rosen_der(x)), x0, jac=True, maximize=True, **options)
    for result in (separate, joint):
        np.testing.assert_allclose(result.x, 1, atol=1e-7)
        assert result.nfev < plain.nfev
    assert separate.njev > 0 == plain.njev


@failures_expected
@pytest.mark.parametrize("method", GRADIENT_METHODS)
@pytest.mark.parametrize("size", [2, 100])
def test_a_wrong_gradient_gives_no_false_success(method, size):
    result = fo.minimize(lambda x: np.sum((x - 1) ** 2), np.zeros(size), jac=lambda x: 2 * (x - 0.5), method=method)
    assert not result.success or result.fun < 1e-9


def test_ten_thousand_coordinates():
    weights = np.linspace(1, 100, 10_000)
    result = fo.minimize(
        lambda x: (weights @ (x - 1) ** 2, 2 * weights * (x - 1)),
        weights * 0,
        jac=True,
        bounds=[(-1, 2), (0, 0.5)] * 5000,
    )
    assert (result.status, result.method) == (Status.BOUNDARY, "l-bfgs-b")
    np.testing.assert_allclose(result.x, [1, 0.5] * 5000, atol=1e-6)


@pytest.mark.parametrize("update", ["gauss-seidel", "jacobi"])
def test_blocks(update):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(20, 5)) + 0.5, rng.normal(size=20)
    result = fo.minimize(lambda x: np.sum((A @ x - b) ** 2), np.zeros(5), blocks=[[0, 3], [1, 2], [4]], update=update)
    assert result.method == "coordinate"
    np.testing.assert_allclose(result.x, np.linalg.lstsq(A, b)[0], atol=1e-7)


@pytest.mark.parametrize("method", [*METHODS, "nelder-mead"])
def test_history_and_callback(method):
    seen = []
    result = fo.minimize(
        lambda x: 3 - rosenbrock(x),
        [0, 0],
        method=method,
        maximize=True,
        history=True,
        callback=lambda x, f: seen.append(f),
    )
    history = result.history
    assert (len(history), len(seen)) == (result.nit + 1, result.nit)
    assert (history.fun[0], history.fun[-1], history.nfev[-1]) == (2, result.fun, result.nfev)
    assert np.all(np.diff(history.fun) > -1e-14)
    assert result.fun == pytest.approx(3)
    assert history.to_frame().shape == (len(history), 4)


@pytest.mark.parametrize("method", [None, *METHODS, ["bfgs", "nelder-mead"]])
def test_every_method_from_many_starts(method):
    def himmelblau(x):
        return -((x[0] ** 2 + x[1] - 11) ** 2) - (x[0] + x[1] ** 2 - 7) ** 2

    search = fo.multistart(himmelblau, [(-6, 6)] * 2, 500, method=method, maximize=True, seed=0)
    assert (len(search.optima), search.optima.hits.sum()) == (4, 500)
    np.testing.assert_allclose(search.optima.fun, 0, atol=1e-12)


def test_as_scipys_method():
    seen = []
    found = optimize.minimize(
        optimize.rosen, [-1.2, 1], method=fo.scipy_method, bounds=optimize.Bounds(-2, 0.5 * np.array([1, 9])),
        jac=optimize.rosen_der, callback=lambda intermediate_result: seen.append(intermediate_result.fun), tol=1e-8,
    )  # fmt: skip
    assert (found.success, found.status, found.fastopt_status, len(seen)) == (True, 0, Status.BOUNDARY, found.nit)
    np.testing.assert_allclose(found.x, [0.5, 0.25])
    with pytest.warns(fo.ConvergenceWarning), pytest.warns(optimize.OptimizeWarning, match="gtol"):
        found = optimize.minimize(optimize.rosen, [-1.2, 1], method=fo.scipy_method, options={"maxiter": 3, "gtol": 1})
    assert (found.success, found.status, found.nit) == (False, 1, 3)
    with pytest.raises(ValueError, match="constraints"):
        optimize.minimize(optimize.rosen, [0, 0], method=fo.scipy_method, constraints={"type": "eq", "fun": sum})


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"jac": lambda x: x[:1]}, ValueError, r"jac must give an array of shape \(2,\)"),
        ({"jac": numba.njit(lambda x: np.ones(3))}, ValueError, r"jac must give an array of shape \(2,\)"),
        ({"hess": lambda x: x}, ValueError, r"hess must give an array of shape \(2, 2\)"),
        ({"jac": True}, TypeError, "value and the gradient"),
        ({"blocks": [[0], [0, 1]]}, ValueError, "more than one"),
        ({"blocks": [[0]]}, ValueError, "coordinate 1 is in none"),
        ({"blocks": [[0, 5]]}, ValueError, "from 0 to 1"),
        ({"update": "jacobi", "method": "bfgs"}, ValueError, "coordinate"),
    ],
)
def test_bad_input_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fo.minimize(rosenbrock, [0.5, 0.5], **options)


@pytest.mark.parametrize("bounds", [(1, 3), (0, 100), (-50, 10), (0.5, None), None])
def test_one_dimension(bounds):
    result = fo.minimize_scalar(lambda x: x**2 * np.log(x) / 2 - x**2 / 4 - 2 * x, bounds)
    assert result.status == Status.CONVERGED
    assert result.x == pytest.approx(MINIMUM, abs=1e-9)


def test_one_dimension_at_the_edges():
    result = fo.minimize_scalar(lambda x: x, (-10, 10))
    assert (result.status, result.x) == (Status.BOUNDARY, -10)
    assert fo.minimize_scalar(lambda x: abs(x - 0.3), (-10, 10)).x == pytest.approx(0.3)
    assert fo.minimize_scalar(lambda x: np.exp(-((x - 70) ** 2)), (0, 100), maximize=True).x == pytest.approx(70)
    for fun, bounds, status in [(lambda x: x, None, "UNBOUNDED"), (lambda x: 1, (0, 1), "STALLED")]:
        with pytest.warns(fo.ConvergenceWarning, match=status):
            fo.minimize_scalar(fun, bounds)
    with pytest.raises(ValueError, match="crossed"):
        fo.minimize_scalar(abs, (1, 0))


def test_one_dimension_in_a_batch():
    centres, highs = np.linspace(-1, 1, 200), np.array([[2], [0.5], [np.nan]])
    with pytest.warns(fo.ConvergenceWarning, match="200 BAD_DATA"):
        result = fo.minimize_scalar(lambda x, c: np.cosh(x - c), (-2, highs), (centres,))
    assert result.compiled
    np.testing.assert_allclose(result.x, np.minimum(centres, highs), atol=1e-8)
    assert fo.minimize_scalar(lambda m, x: np.sum((x - m) ** 2), (-9, 9), ([1, 2, 6] * np.ones(3),)).x == pytest.approx(
        3
    )


POINTS = [
    (lambda x: x**2, 0, "minimum"),
    (lambda x: np.cos(x), 0, "maximum"),
    (lambda x: x**2 * np.log(x) / 2 - x**2 / 4 - 2 * x, 2.3457507549, "minimum"),
    (lambda x: x**4, 0, "inconclusive"),
    (lambda x: -(x**4), 0, "inconclusive"),
    (lambda x: x**3, 0, "inconclusive"),
    (lambda x: (x - 2) ** 3, 2, "inconclusive"),
    (lambda x: abs(x), 0, "inconclusive"),
    (lambda x: 0 * x, 1, "inconclusive"),
    (lambda x: x, 0, "not stationary"),
    (lambda x: x**2, 100, "not stationary"),
    (lambda x: x**3, 100, "not stationary"),
    (lambda x: x**3, 1e-15, "inconclusive"),
    (lambda x: x[0] * x[1], [0, 0], "saddle"),
    (lambda x: x[0] ** 2 - x[1] ** 2 + x[2] ** 4, [0, 0, 0], "saddle"),
    (lambda x: x[0] ** 2 + x[1] ** 3, [0, 0], "inconclusive"),
    (lambda x: (x[0] - x[1]) ** 2 + x[1] ** 4, [0, 0], "inconclusive"),
    (lambda x: x[0] ** 2 + x[1], [0, 0], "not stationary"),
    (lambda x: x @ x, [1e-14, -1e-17], "minimum"),
    (rosenbrock, [1, 1], "minimum"),
]


@pytest.mark.parametrize(("factor", "constant", "unit"), [(1, 0, 1), (1e-12, 0, 1e6), (1e12, 0, 1e-6), (1, 1e4, 1)])
@pytest.mark.parametrize(("fun", "x", "kind"), POINTS)
def test_the_second_derivative_test(fun, x, kind, factor, constant, unit):
    assert fo.classify_point(lambda x: factor * fun(x / unit) + constant, unit * np.array(x)).kind == kind


def test_the_second_derivative_test_reports_its_derivatives():
    x = np.array([0.3, -0.7, 2.0])
    found = fo.classify_point(optimize.rosen, x)
    np.testing.assert_allclose(found.gradient, optimize.rosen_der(x), rtol=1e-8)
    np.testing.assert_allclose(found.hessian, optimize.rosen_hess(x), atol=1e-4)
    assert (
        fo.classify_point(optimize.rosen, x * 0 + 1, jac=optimize.rosen_der, hess=optimize.rosen_hess).kind == "minimum"
    )
