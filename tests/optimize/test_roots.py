import math
import pickle

import mpmath
import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import fastopt as fo
from fastopt import Status

from ..support import hard_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From NumPy, inside the test functions.
failures_expected = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
ROOT = float(mpmath.findroot(lambda x: x * mpmath.log(x) - 2, 2))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"bracket": (1, 3)},
        {"bracket": (3, 1), "method": "bisect"},
        {"bracket": (1, 3), "x0": 2, "fprime": lambda x: np.log(x) + 1},
        {"bracket": (1, 3), "method": "secant"},
        {"x0": 2, "fprime": lambda x: np.log(x) + 1, "method": "newton"},
        {"x0": 2, "method": "newton"},
        {"x0": 2, "x1": 3, "method": "secant"},
        {"x0": 50},
        {"x0": 2, "method": "muller"},
        {"x0": [2], "method": "broyden"},
    ],
)
def test_every_method_reaches_rounding(options, jit):
    result = fo.find_root(lambda x: x * np.log(x) - 2, jit=jit, **options)
    assert (result.status, result.compiled) == (Status.CONVERGED, jit)
    assert result.x == pytest.approx(ROOT, rel=2e-15)
    assert result.nfev < (60 if result.method == "bisect" else 20)
    assert "a root" in repr(pickle.loads(pickle.dumps(result)))


@failures_expected
@pytest.mark.parametrize("case", hard_cases(lambda case: case["kind"] == "root"))
def test_hard_cases(case):
    fun, expect = eval(f"lambda x: {case['function']}"), case["expect"]
    for method in (None, "newton", "secant", *(("brent", "bisect") if "bracket" in case else ("broyden",))):
        fprime = eval(f"lambda x: {case['derivative']}") if "derivative" in case and method == "newton" else None
        result = fo.find_root(fun, case.get("bracket"), case.get("x0"), fprime=fprime, method=method)
        if "x" not in expect:
            assert not result.success
        elif result.success or method is None or "also_accept" not in expect:
            assert result.success
            assert result.x == pytest.approx(expect["x"], abs=1e-7)


AWKWARD = {
    "triple": (lambda x: (x - 1.3) ** 3, (0, 5), 1.3, 1e-14),
    "triple at zero": (lambda x: x**3, (-1, 2), 0, 1e-100),
    "vertical": (lambda x: np.cbrt(x - 0.3), (-1, 2), 0.3, 1e-14),
    "steep": (lambda x: np.tanh(1e9 * (x - 0.3)) + 0.5, (-1, 2), 0.3, 1e-9),
    "infinite end": (np.log, (0, 5), 1, 1e-14),
    "at an end": (lambda x: x - 1, (1, 5), 1, 0),
    "vast bracket": (lambda x: np.log(x) + 300, (1e-300, 1e300), np.exp(-300), 1e-142),
    "single precision": (lambda x: float(np.float32(x)) - 0.3, (0, 1), 0.3, 1e-7),
    "noisy multiple": (lambda x: np.polyval(np.poly([1.1] * 5), x), (0, 3), 1.1, 0.01),
}


@pytest.mark.parametrize("method", ["brent", "bisect", "secant"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_roots(name, method):
    fun, bracket, root, tolerance = AWKWARD[name]
    result = fo.find_root(fun, bracket, method=method)
    assert result.success
    assert abs(result.x - root) <= tolerance


@pytest.mark.parametrize("xtol", [None, 1e-3])
@pytest.mark.parametrize("method", ["brent", "bisect", "secant"])
@pytest.mark.parametrize(
    "fun",
    [
        lambda x: 1 / (x - 0.3),
        lambda x: 1 / x,
        lambda x: np.exp(5 * x * x) / (x - 0.3) ** 3,
        lambda x: np.where(x < 0.3, -1, 1),
        lambda x: np.where(x < 0.3, -1, 1) + x**21,
        lambda x: x - 0.3 + np.where(x < 0.3, -0.2, 0.2),
    ],
)
def test_poles_and_jumps_are_not_roots(fun, method, xtol):
    with pytest.warns(fo.ConvergenceWarning, match="pole"):
        assert not fo.find_root(fun, (-7, 9), method=method, xtol=xtol).success


@failures_expected
@pytest.mark.parametrize("method", [None, "secant", "broyden"])
@pytest.mark.parametrize(
    "fun",
    [
        lambda x: np.exp(-x),
        lambda x: 1 / x,
        lambda x: x * x + 1e-12,
        lambda x: (x - 1) ** 2 + 1e-12,
        lambda x: 1 - np.tanh(x),
        lambda x: 0 * x + 1,
        lambda x: np.exp(-1e4 * x * x),
        lambda x: np.sqrt(x) + 1,
    ],
)
def test_no_root_no_success(fun, method):
    assert not fo.find_root(fun, x0=2.0, method=method).success


@pytest.mark.parametrize(
    ("fun", "x0", "root"),
    [
        (lambda x: (x * x - 2) ** 2, 3, 2**0.5),
        (lambda x: x * x, 3, 0),
        (lambda x: 1 - np.cos(x - 1), 2, 1),
        (np.arctan, 30, 0),
        (lambda x: np.log(x) + 5, 10, np.exp(-5)),
        (lambda x: x - 1e20, 0, 1e20),
        (lambda x: x**3 - 2 * x + 2, 0, -1.7692923542386314),
        (lambda x: x * x - 4, 1e-9, 2),
    ],
)
def test_from_a_start(fun, x0, root):
    result = fo.find_root(fun, x0=x0)
    assert result.status == Status.CONVERGED
    assert abs(result.x) == pytest.approx(abs(root), rel=1e-7, abs=1e-14)


@given(st.floats(-200, 200), st.floats(-30, 30), st.sampled_from(["brent", "secant", "muller", "broyden"]))
def test_units_do_not_matter(value_decades, decades, method):
    unit = 10**decades
    where = {"bracket": (unit, 4 * unit)} if method == "brent" else {"x0": 3 * unit}
    result = fo.find_root(lambda x: 10**value_decades * (x / unit * np.log(x / unit) - 2), method=method, **where)
    assert result.status == Status.CONVERGED
    assert result.x / unit == pytest.approx(ROOT, rel=1e-13)


def test_muller_reaches_complex_roots():
    assert fo.find_root(lambda x: x * x + 1, x0=0.5, method="muller").x ** 2 == pytest.approx(-1)
    assert fo.find_root(lambda x: np.exp(x) - x, x0=1j).x == pytest.approx(-special.lambertw(-1, -1), rel=1e-14)
    assert fo.find_root(lambda x: math.cos(x) - x, x0=1, method="muller").x == pytest.approx(0.7390851332151607)
    starts = np.random.default_rng(0).normal(size=(200, 2)) @ [1, 1j]
    batch = fo.find_root(lambda z, a: z**5 - a, x0=starts, args=2.0)
    assert batch.success.all()
    np.testing.assert_allclose(batch.x**5, 2, rtol=1e-14)
    with pytest.warns(fo.ConvergenceWarning):
        assert not fo.find_root(np.exp, x0=1, method="muller").success


def kepler(anomaly, mean, eccentricity):
    return anomaly - eccentricity * np.sin(anomaly) - mean


@pytest.mark.parametrize(
    "options", [{"bracket": (-1, 7)}, {"x0": 3}, {"x0": 3, "fprime": lambda x, m, e: 1 - e * np.cos(x)}]
)
def test_a_batch_is_the_same_by_every_route(options):
    args = np.linspace(0.1, 6, 3000)[:, None], pd.Series([0.1, 0.5, 0.9])
    compiled, in_python = (fo.find_root(kepler, args=args, jit=jit, **options) for jit in (None, False))
    assert (compiled.compiled, in_python.compiled, compiled.x.shape) == (True, False, (3000, 3))
    np.testing.assert_allclose(kepler(compiled.x, args[0], args[1].to_numpy()), 0, atol=1e-14)
    np.testing.assert_allclose(compiled.x, in_python.x, rtol=1e-14)
    np.testing.assert_array_equal(compiled.x, fo.find_root(kepler, args=args, workers=3, **options).x)


def test_functions_that_cannot_be_compiled():
    levels = np.linspace(0.01, 0.99, 50)
    for fun in (lambda x, p: stats.gamma.cdf(x, 2) - p, lambda x, p: float(special.gammainc(2, x)) - p):
        with pytest.warns(fo.CompilationWarning):
            result = fo.find_root(fun, (0, 50), args=(levels,))
        np.testing.assert_allclose(result.x, stats.gamma.ppf(levels, 2), rtol=1e-12)


def test_a_bad_task_leaves_its_batch_alone():
    targets = np.ma.array([4, -1, 9, 1, 1], mask=[0, 0, 0, 1, 0])
    with pytest.warns(fo.ConvergenceWarning, match="3 of 5"):
        result = fo.find_root(lambda x, a: x * x - a, ([0, 0, 0, 0, -np.inf], 5), args=(targets,))
    assert list(result.status) == [1, Status.BAD_DATA, 1, Status.NOT_FINITE, Status.BAD_DATA]
    np.testing.assert_allclose(result.x[result.success], [2, 3])


def test_arguments_that_are_data_stay_whole():
    data = np.array([1.0, 2.0, 6.0])
    assert fo.find_root(lambda m, x: np.sum(x - m), (0, 9), args=(data,)).x == pytest.approx(3)
    assert fo.find_root(lambda x, c: c[0] * x - c[2], (0, 9), args=(data,)).x == pytest.approx(6)
    np.testing.assert_allclose(fo.find_root(lambda m, x: np.sum(x - m), x0=[0, 1], args=(data,)).x, 3)
    np.testing.assert_allclose(fo.find_root(lambda m, x: np.sum(x - m), x0=[0, 1, 2], args=(data,)).x, 3)


def tridiagonal(x):
    return (3 - 2 * x) * x - np.append(0, x[:-1]) - 2 * np.append(x[1:], 0) + 1


SYSTEMS = {
    "Rosenbrock": (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1]),
    "badly scaled": (lambda x: (1e4 * x[0] * x[1] - 1, np.exp(-x[0]) + np.exp(-x[1]) - 1.0001), [0, 1]),
    "singular start": (lambda x: [x[0] ** 2 + x[1] ** 2 - 4, x[0] - x[1]], [0, 0]),
    "tridiagonal": (tridiagonal, -np.ones(30)),
    "coupled by a sum": (lambda x: x**3 + np.sum(x) - 6, np.zeros(5)),
    "outside the domain": (lambda x: [np.log(x[0]) + 5, x[1] - x[0]], [10, 1]),
    "Powell singular": (
        lambda x: [x[0] + 10 * x[1], x[2] - x[3], (x[1] - 2 * x[2]) ** 2, (x[0] - x[3]) ** 2],
        [3, -1, 0, 1],
    ),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_systems(name):
    fun, x0 = SYSTEMS[name]
    result = fo.find_root(fun, x0=x0)
    assert (result.success, result.method) == (True, "broyden")
    np.testing.assert_allclose(fun(result.x), 0, atol=1e-13)
    np.testing.assert_array_equal(result.fun, fun(result.x))


def test_systems_with_a_jacobian_many_starts_or_no_single_root():
    def circle(x, r):
        return np.array([x[0] ** 2 + x[1] ** 2 - r * r, x[0] - x[1]])

    starts = np.random.default_rng(0).normal(size=(100, 2))
    result = fo.find_root(
        circle, x0=starts, args=2.0, fprime=lambda x, r: np.array([[2 * x[0], 2 * x[1]], [1.0, -1.0]])
    )
    assert result.compiled
    np.testing.assert_allclose(np.abs(result.x), 2**0.5)
    np.testing.assert_allclose(fo.find_root(tridiagonal, x0=-np.ones(9)).x, optimize.fsolve(tridiagonal, -np.ones(9)))
    assert fo.find_root(lambda x: [x[0] + x[1] - 1, 2 * x[0] + 2 * x[1] - 2], x0=[3, 1]).status == Status.FLAT
    with pytest.warns(fo.ConvergenceWarning):
        assert not fo.find_root(lambda x: [x[0] ** 2 + x[1] ** 2 - 1, x[0] + x[1] - 5], x0=[3, 1]).success


@failures_expected
@given(st.integers(1, 30), st.sampled_from(["bisect", "secant", "muller", "broyden"]))
def test_the_budget_holds(budget, method):
    seen = []
    where = {"bracket": (0, 9)} if method == "bisect" else {"x0": 9}
    result = fo.find_root(lambda x: seen.append(x) or x**3 - 2, method=method, max_evals=budget, **where)
    assert result.nfev == len(seen) <= budget
    assert abs(result.x**3 - 2) < 1e-13 if result.success else result.status == Status.MAX_EVALS


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"bracket": (2, 3)}, ValueError, r"no sign change: fun\(2.0\) = 1.0"),
        ({"bracket": (0, np.inf)}, ValueError, r"bracket\[1\] must be finite"),
        ({"bracket": (0, 1, 2)}, ValueError, "pair"),
        ({}, ValueError, "bracket or a start"),
        ({"x0": np.nan}, ValueError, "x0 must be finite"),
        ({"x0": [1, np.nan], "method": "broyden"}, ValueError, "x0 must be finite"),
        ({"x0": 2, "method": "brent"}, ValueError, "needs a bracket"),
        ({"x0": 2, "method": "halley"}, ValueError, "unknown method"),
        ({"x0": 2, "fprime": lambda x: [1, 2]}, ValueError, "fprime must return one number"),
        ({"x0": [2, 2], "method": "broyden", "fprime": lambda x: x}, ValueError, r"fprime.*shape \(2, 2\)"),
        ({"x0": 2, "fun": lambda x: x * np.ones(3)}, ValueError, "one number, not an array"),
        ({"x0": 2, "fun": numba.njit(lambda x: x * np.ones(3))}, ValueError, "one number, not an array"),
        ({"x0": [2, 2], "fun": lambda x: [x[0], x[1], 1]}, ValueError, r"shape \(2,\)"),
        ({"x0": [1, 2], "x1": [1, 2, 3]}, ValueError, "do not broadcast"),
        ({"x0": []}, ValueError, "0 tasks"),
        ({"x0": np.zeros(3000), "method": "broyden"}, ValueError, "2,000 unknowns"),
        ({"x0": 1, "fun": lambda x: {}[x]}, KeyError, "1.0"),
        ({"x0": [1, 2], "fun": lambda x: {}["missing"]}, KeyError, "missing"),
    ],
)
def test_bad_input_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fo.find_root(**{"fun": lambda x: x - 1, **options})


# The origin and unit of x, and the unit of the value.
FRAMES = [(0.0, 1.0, 1.0), (1.7e9, 1.0, 1.0), (-4e6, 0.1, 1e-40), (0.0, 1e-12, 1e30), (3e20, 1e12, 1e-9)]
JUMPS = {
    "clock": lambda u: u + (1800 if u > 0 else -1800),
    "leap second": lambda u: u + (0.9 if u > 0 else -0.1),
    "sign": lambda u: np.copysign(1.0, u),
    "sign, then steep": lambda u: np.copysign(1.0, u) + u**21,
    "pole": lambda u: 1 / (u - 1e-3),
}
MISSES = {
    "parabola": lambda u: u * u + 1,
    "near miss": lambda u: u * u + 1e-5,
    "corner": lambda u: abs(u) + 0.01,
    "ripples": lambda u: u * u + 11 - 10 * np.cos(6 * u),
    "staircase": lambda u: np.floor(u) - 0.5,
}
ROOTS = {
    "simple": lambda u: u**3 + u - 0.7,
    "double": lambda u: (u * u - 2) ** 2,
    "triple": lambda u: (u - 0.7) ** 3,
}


def reframed(fun, origin, unit, height):
    return lambda x: height * fun((x - origin) / unit)


@failures_expected
@pytest.mark.parametrize(("origin", "unit", "height"), FRAMES)
def test_no_origin_or_unit_makes_a_root(origin, unit, height):
    for name, fun in JUMPS.items():
        for low, high in [(-7, 9), (-86400, 86400), (-1.7e9, 2e9)]:
            bracket = origin + unit * low, origin + unit * high
            result = fo.find_root(reframed(fun, origin, unit, height), bracket, jit=False)
            assert result.status == Status.STALLED, (name, low)
    for name, fun in (JUMPS | MISSES).items():
        for method in (None, "secant", "broyden"):
            result = fo.find_root(reframed(fun, origin, unit, height), x0=origin + 3.3 * unit, method=method, jit=False)
            assert not result.success, (name, method)
    no_complex_root = reframed(lambda u: abs(u) ** 2 + 1, origin, unit, height)
    assert not fo.find_root(no_complex_root, x0=origin + 3 * unit, method="muller", jit=False).success


@pytest.mark.parametrize("method", [None, "muller", "broyden"])
@pytest.mark.parametrize(("origin", "unit", "height"), FRAMES)
def test_no_origin_or_unit_hides_a_root(origin, unit, height, method):
    for name, fun in ROOTS.items():
        result = fo.find_root(reframed(fun, origin, unit, height), x0=origin + 3 * unit, method=method, jit=False)
        assert result.success, name
        assert abs(fun((result.x - origin) / unit)) < 1e-5, name


@failures_expected
@pytest.mark.parametrize(("origin", "unit", "height"), FRAMES)
def test_a_system_at_any_origin(origin, unit, height):
    def circle_and_line(x, gap):
        u = (x[0] - origin) / unit
        return [height * (u * u + x[1] ** 2 - 1), u + x[1] - gap, x[1] + x[2]]

    meets, misses = (fo.find_root(circle_and_line, x0=[origin + 3 * unit, 1, 1], args=gap) for gap in (1.2, 1.5))
    assert (meets.status, misses.success) == (Status.CONVERGED, False)
    assert abs(meets.x[1] - 0.6) == pytest.approx(math.sqrt(0.14), abs=1e-5)


@failures_expected
def test_a_batch_tells_roots_from_jumps_in_unix_time():
    shown = np.linspace(-4000, 4000, 30)
    result = fo.find_root(
        lambda x, s: x - 1.7e9 + np.where(x > 1.7e9, 1800, -1800) - s, (0, 4e9), args=shown, jit=False
    )
    np.testing.assert_array_equal(result.success, abs(shown) > 1800)


@pytest.mark.parametrize("method", [None, "muller", "broyden"])
@pytest.mark.parametrize(
    ("fun", "x0", "root", "tolerance"),
    [
        (lambda x: np.exp(x) - 1 - 1e-10, 1.0, 1e-10, 1e-15),
        (lambda x: np.sin(x + np.pi), 0.0, 0.0, 1e-15),
        (lambda x: (x + 1e4) - 1e4 - 0.3, 0.3, 0.3, 1e-11),
        (lambda x: x * x - 2 * 1.1 * x + 1.1 * 1.1, 3.0, 1.1, 1e-7),
        (lambda x: x**3, 1.0, 0.0, 1e-15),
    ],
)
def test_a_root_within_rounding_noise_is_a_root(fun, x0, root, tolerance, method):
    result = fo.find_root(fun, x0=x0, method=method, jit=False)
    assert result.success
    assert abs(result.x - root) <= tolerance
