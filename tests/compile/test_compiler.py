"""The model compiler, against mpmath."""

import re

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastopt._compile.codegen.likelihood import CompiledLikelihood, Term, compile_transform
from fastopt._compile.special.stable import expm1_ratio, log1p_ratio
from fastopt._compile.trace.graph import Graph, ancestors
from fastopt._kernels.core.pointers import padded
from fastopt._kernels.simd.lanes import register_width
from fastopt.likelihood.families._families import GEV, GPD

from ..support import run_python

mp.mp.dps = 120


def likelihood_of(log_density, n_parameters, n_columns=1):
    graph = Graph()
    parameters = [graph.parameter(i) for i in range(n_parameters)]
    term = log_density(*map(graph.column, range(n_columns)), *parameters)
    return CompiledLikelihood(Term(term, parameters, [1.0] * n_parameters), n_columns)


GEV_LIKELIHOOD, GPD_LIKELIHOOD = likelihood_of(GEV.log_density, 3), likelihood_of(GPD.log_density, 2)


def transform(function, x):
    sample = np.zeros(padded(len(x)))
    sample[: len(x)] = x
    compile_transform(function, 0)(np.zeros(1), len(x), sample, np.zeros(1))
    return sample[: len(x)]


def evaluate(likelihood, parameters, *columns):
    """Log-likelihood, gradient and Hessian. The padding is NaN, so a lane that escapes the mask shows."""
    n, size, parameters = len(columns[0]), len(parameters), np.array(parameters, float)
    sample, out = np.full(likelihood.sample_size(n), np.nan), np.zeros(size + size * size)
    for i, column in enumerate(columns):
        sample[likelihood.header + i * padded(n) :][:n] = column
    likelihood.prepare(parameters, n, sample, out)
    value = likelihood.derivatives(parameters, n, sample, out)
    assert likelihood.value(parameters, n, sample, out) == pytest.approx(value, rel=1e-13, nan_ok=True)
    return -value, -out[:size], -out[size:].reshape(size, size)


def assert_matches(likelihood, exact_density, parameters, *columns, rtol=1e-11):
    def total(*theta):
        return mp.fsum(exact_density(*map(mp.mpf, row), *theta) for row in zip(*columns, strict=True))

    unit = np.eye(len(parameters), dtype=int)
    value, gradient, hessian = evaluate(likelihood, parameters, *columns)
    assert value == pytest.approx(float(total(*map(mp.mpf, parameters))), rel=1e-13)
    for computed, orders in ((gradient, unit), (hessian.ravel(), [a + b for a in unit for b in unit])):
        exact = np.array([float(mp.diff(total, parameters, order.tolist(), h=mp.mpf("1e-30"))) for order in orders])
        np.testing.assert_allclose(computed, exact, rtol=rtol, atol=1e-2 * rtol * np.abs(exact).max())


def arguments_for(name):
    rng = np.random.default_rng(0)
    wide = np.exp(rng.uniform(-744, 709.7, 2000))
    small = rng.choice([-1, 1], 2000) * np.exp(rng.uniform(-50, 0, 2000))
    if name == "log":
        return np.concatenate([wide, 1 + small, rng.uniform(0.5, 3, 4000), [5e-324, 1.797e308]])
    if name == "log1p":
        return np.concatenate([wide, small, rng.uniform(-1, 3, 4000), [5e-324, 1.797e308, -1 + 2**-53]])
    return np.concatenate([rng.uniform(-745, 709.7, 2000), small, rng.uniform(-2, 2, 4000), [5e-324, 709.78, -745.1]])


def worst_error_in_ulp(name):
    x = arguments_for(name)
    exact = [getattr(mp, name)(mp.mpf(value)) for value in x]
    computed = transform(getattr(np, name), x)
    return max(float(abs(c - e) / np.spacing(abs(float(e)))) for c, e in zip(computed.tolist(), exact, strict=True))


ELEMENTARY = ["log", "log1p", "exp", "expm1"]


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions_are_within_two_ulp(name):
    assert worst_error_in_ulp(name) <= 2


def test_elementary_functions_need_neither_avx_nor_fma(tmp_path):
    code = "from tests.compile.test_compiler import *; print(max(map(worst_error_in_ulp, ELEMENTARY)))"
    assert float(run_python(code, NUMBA_CPU_NAME="generic", FASTOPT_CACHE_DIR=tmp_path)) <= 2


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions_at_special_arguments(name):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, -1.0, -2.0, -5e-324, 710.0, 1e308, -746.0, -1e308])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(transform(getattr(np, name), x), getattr(np, name)(x), rtol=5e-16)


def exact_log1p_ratio(a, z):
    return mp.log1p(a * z) / a if a else z


def exact_gev(x, loc, scale, shape):
    reduced = exact_log1p_ratio(shape, (x - loc) / scale)
    return -mp.log(scale) - (1 + shape) * reduced - mp.exp(-reduced)


@pytest.mark.parametrize("shape", [0.0, 1e-300, -1e-12, 1e-7, -4e-4, 1.1e-3, 0.02, -0.2, 0.5])
def test_families_are_smooth_through_shape_zero(shape):
    x = np.random.default_rng(1).uniform(0, 4, 21)
    assert_matches(GEV_LIKELIHOOD, exact_gev, [1.2, 0.9, shape], x, rtol=1e-9)
    assert_matches(
        GPD_LIKELIHOOD, lambda x, s, k: -mp.log(s) - (1 + k) * exact_log1p_ratio(k, x / s), [1.3, shape], x, rtol=1e-9
    )


FORMULAS = {
    "arithmetic": lambda m, x, a, b: (a * x - b) / (x + a * a) - (-x) * b + 2 / a - (3 - x * b),
    "powers": lambda m, x, a, b: (x * a) ** 3 + (x + b) ** -2 + x**a + 2 ** (b * x) + (a + x) ** 0.5 + (a * x) ** 1.7,
    "logs": lambda m, x, a, b: m.log(a * x + b) * m.log1p(x / b) + m.sqrt(a + x * b),
    "exponentials": lambda m, x, a, b: m.exp(-a * x * b) + m.expm1(x / a - b) + abs(x - a) * b,
    "weibull": lambda m, x, a, b: m.log(a / b) + (a - 1) * (m.log(x) - m.log(b)) - m.exp(a * (m.log(x) - m.log(b))),
    "constant in one parameter": lambda m, x, a, b: x * a,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_derivatives_match_mpmath(name):
    likelihood = likelihood_of(lambda *args: FORMULAS[name](np, *args), 2)
    x = np.random.default_rng(2).uniform(0.2, 3, 19)
    assert_matches(likelihood, lambda *args: FORMULAS[name](mp, *args), [1.4, 0.7], x)


@pytest.mark.parametrize("a", [0.0, 1e-9, -9e-4, 2e-3, 0.3])
def test_stable_primitives_match_mpmath(a):
    likelihood = likelihood_of(lambda x, a, b: log1p_ratio(a, b * x) * expm1_ratio(a, b + x), 2)

    def exact(x, a, b):
        return exact_log1p_ratio(a, b * x) * (mp.expm1(a * (b + x)) / a if a else b + x)

    assert_matches(likelihood, exact, [a, 0.8], np.linspace(0.1, 2, 9), rtol=1e-9)


def test_where_ignores_nan_in_the_branch_not_taken():
    likelihood = likelihood_of(lambda x, y, a: np.where(y == 1, np.log(x - a), a * a * (x >= 0) * (y != 2)), 1, 2)
    x, y = np.array([3.0, 0.5, 4.0, -1.0, 0.2]), np.array([1.0, 0.0, 1.0, 0.0, 2.0])
    assert_matches(likelihood, lambda x, y, a: mp.log(x - a) if y == 1 else a * a * (x >= 0) * (y != 2), [1.0], x, y)


@given(st.integers(1, 70))
def test_every_sample_size_sums_exactly_its_own_values(n):
    x = np.linspace(0.1, 3, n)
    expected = GEV.log_density(x, 1.0, 2.0, 0.1).sum()
    assert evaluate(GEV_LIKELIHOOD, [1.0, 2.0, 0.1], x)[0] == pytest.approx(expected, rel=1e-13)


def test_data_only_sums_become_sufficient_statistics():
    likelihood = likelihood_of(lambda x, k, s: k * np.log(x) - x / s, 2)
    sums = [node for node in ancestors([likelihood._value, *likelihood._derivatives]) if node.op == "sum"]
    assert len(sums) == len(likelihood.layout.statistics) == 2
    assert_matches(likelihood, lambda x, k, s: k * mp.log(x) - x / s, [2.5, 1.5], [1.0, 2.0, 5.0])


def test_data_only_logarithm_leaves_the_loop():
    likelihood = likelihood_of(lambda *args: FORMULAS["weibull"](np, *args), 2)
    assert [node.op for node in likelihood.layout.stored] == ["log"]


def test_hoisting_does_not_cancel_at_a_large_offset():
    likelihood = likelihood_of(lambda x, m, s: -0.5 * ((x - m) / s) ** 2 - np.log(s), 2)
    x = 1e12 + np.random.default_rng(3).normal(size=50)
    assert_matches(likelihood, lambda x, m, s: -(((x - m) / s) ** 2) / 2 - mp.log(s), [1e12 + 0.25, 1.1], x)


def test_an_observation_outside_the_support_makes_the_value_infeasible():
    assert not np.isfinite(evaluate(GEV_LIKELIHOOD, [0.0, 1.0, -0.5], [0.0, 1.0, 2.5])[0])


def test_the_inner_loop_is_vector_code_without_calls(tmp_path):
    code = """
        from tests.compile.test_compiler import GEV_LIKELIHOOD
        print(*GEV_LIKELIHOOD.derivatives.dispatcher.inspect_llvm().values())
    """
    llvm = run_python(code, FASTOPT_CACHE_DIR=tmp_path)
    assert re.search(f"fdiv [a-z ]*<{2 * register_width()} x double>", llvm)
    assert not any(f"@{name}(" in llvm or f"@llvm.{name}." in llvm for name in ELEMENTARY)
