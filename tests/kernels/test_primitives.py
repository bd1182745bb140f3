"""Every function that a model may call: its value and two derivatives, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special as sp

from fastopt._compile.codegen.likelihood import compile_function
from fastopt._compile.special import special, stable

from ..compile.test_compiler import assert_matches, likelihood_of

REAL, POSITIVE, UNIT = (
    [-7.5, -1.3, -0.2, 1e-4, 0.45, 2.6, 9.1],
    [1e-6, 0.03, 0.9, 1.7, 7.9, 8.1, 300.5],
    [0.01, 0.4, 0.93],
)


def log_ndtr(x):
    return mp.log(mp.ncdf(x))


ONE_ARGUMENT = {
    np.sin: (mp.sin, REAL),
    np.cos: (mp.cos, REAL),
    np.tan: (mp.tan, REAL),
    np.arcsin: (mp.asin, UNIT),
    np.arccos: (mp.acos, UNIT),
    np.arctan: (mp.atan, REAL),
    np.sinh: (mp.sinh, REAL),
    np.cosh: (mp.cosh, REAL),
    np.tanh: (mp.tanh, [*REAL, 25.0]),
    np.arcsinh: (mp.asinh, REAL),
    np.arccosh: (mp.acosh, [1.1, 40.0]),
    np.arctanh: (mp.atanh, UNIT),
    np.cbrt: (mp.cbrt, POSITIVE),
    np.log2: (lambda x: mp.log(x, 2), POSITIVE),
    np.log10: (mp.log10, POSITIVE),
    np.exp2: (lambda x: 2**x, REAL),
    np.reciprocal: (lambda x: 1 / x, REAL),
    np.floor: (mp.floor, REAL),
    np.sign: (mp.sign, REAL),
    sp.gammaln: (lambda x: mp.log(abs(mp.gamma(x))), [*POSITIVE, *REAL, 1e12]),
    sp.gamma: (mp.gamma, REAL),
    sp.digamma: (mp.digamma, [*POSITIVE, -1.3]),
    sp.erf: (mp.erf, [*REAL, 0.51]),
    sp.erfc: (mp.erfc, REAL),
    sp.ndtr: (mp.ncdf, REAL),
    sp.log_ndtr: (log_ndtr, [*REAL, -29.0, -31.0, -1e4]),
    sp.expit: (lambda x: 1 / (1 + mp.exp(-x)), [*REAL, -60.0, 60.0]),
    sp.log_expit: (lambda x: -mp.log1p(mp.exp(-x)), [*REAL, -60.0, 60.0]),
    sp.logit: (lambda x: mp.log(x / (1 - x)), UNIT),
    stable.log1mexp: (lambda x: mp.log(-mp.expm1(x)), [-1e-9, -0.5, -1.0, -60.0]),
    stable.log_minus_tangent: (lambda x: mp.log(x) - x + 1, [*POSITIVE, 1 + 1e-7, 0.991, 1.011]),
    special.stirling_error: (
        lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2,
        [*POSITIVE, 1e14],
    ),
}


def assert_close(function, exact, point, rtol):
    size, point = len(point), [mp.mpf(x) for x in point]
    out, unit = np.zeros(size + size * size), np.eye(size, dtype=int)
    value = compile_function(function, size, 0)(np.array(point, float), size, np.zeros(1), out)
    orders = [0 * unit[0], *unit, *(a + b for a in unit for b in unit)]
    expected = [float(mp.diff(exact, point, order.tolist(), h=mp.mpf("1e-25"))) for order in orders]
    np.testing.assert_allclose([value, *out], expected, rtol=rtol, atol=1e-60, err_msg=str(point))


@pytest.mark.parametrize("function", ONE_ARGUMENT, ids=lambda function: function.__name__)
def test_functions_of_one_argument(function):
    exact, points = ONE_ARGUMENT[function]
    for x in points:
        assert_close(function, exact, [x], 3e-10)


def log_lower_gamma(a, x):
    return mp.log(mp.gammainc(a, 0, x, regularized=True))


def log_upper_gamma(a, x):
    return mp.log(mp.gammainc(a, x, mp.inf, regularized=True))


def log_lower_beta(a, b, x):
    return mp.log(mp.betainc(a, b, 0, x, regularized=True))


def log_lower_t(t, df):
    return mp.log(0.5 + t * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -t * t / df) / (mp.sqrt(df) * mp.beta(df / 2, 0.5)))


GAMMAS = [(0.2, 0.01), (3.0, 2.0), (3.0, 4.5), (2.5, 90.0), (40.0, 1.0), (150.3, 148.0)]
BETAS = [(2.0, 3.0, 0.2), (2.0, 3.0, 0.8), (0.3, 0.6, 1e-9), (80.5, 40.2, 0.7), (80.5, 40.2, 0.05)]
SEVERAL_ARGUMENTS = {
    "logaddexp": (
        np.logaddexp,
        lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
        [(0.3, 0.3), (-900.0, -903.0), (5.0, -40.0)],
    ),
    "betaln": (sp.betaln, lambda a, b: mp.log(mp.beta(a, b)), [(0.1, 0.3), (2.0, 9.0), (300.0, 0.5), (1e9, 2e9)]),
    "binom": (sp.binom, mp.binomial, [(10.0, 3.0), (5.5, 0.7)]),
    "xlogy": (sp.xlogy, lambda x, y: x * mp.log(y), [(0.0, 2.0), (1.5, 0.3)]),
    "xlog1py": (sp.xlog1py, lambda x, y: x * mp.log1p(y), [(0.0, 2.0), (1.5, -0.3)]),
    "boxcox": (sp.boxcox, lambda x, a: (x**a - 1) / a, [(2.0, 0.4), (0.3, 1e-8)]),
    "hypot": (np.hypot, mp.hypot, [(3.0, -4.0)]),
    "maximum": (
        lambda a, b: np.maximum(a * a, b) * np.clip(a, 0, b),
        lambda a, b: max(a * a, b) * min(max(a, 0), b),
        [(1.0, 2.0), (3.0, 2.0)],
    ),
    "lower gamma": (lambda a, x: special.gamma_log_tails(a, x)[0], log_lower_gamma, GAMMAS),
    "upper gamma": (lambda a, x: special.gamma_log_tails(a, x)[1], log_upper_gamma, [*GAMMAS, (2.5, 3000.0)]),
    "lower beta": (lambda *args: special.beta_log_tails(*args)[0], log_lower_beta, BETAS),
    "lower t": (
        lambda *args: special.student_log_tails(*args)[0],
        log_lower_t,
        [(0.0, 3.0), (0.8, 3.0), (-2.5, 0.7), (4.0, 30.0), (-1e5, 4.0), (-3.0, 1e3)],
    ),
}


@pytest.mark.parametrize("name", SEVERAL_ARGUMENTS)
def test_functions_of_several_arguments(name):
    function, exact, points = SEVERAL_ARGUMENTS[name]
    for point in points:
        assert_close(function, exact, point, 2e-8)


def test_special_functions_in_vector_registers():
    def density(m, lower_gamma, x, a, b):
        return lower_gamma(a, x * b) + m[0](x * a - 3) + m[1](b - x) + m[2](a * x)

    likelihood = likelihood_of(lambda *args: density((sp.gammaln, sp.log_ndtr, np.sin), sp.gammainc, *args), 2)
    exact = ONE_ARGUMENT[sp.gammaln][0], log_ndtr, mp.sin
    x = np.linspace(0.1, 9, 11)
    assert_matches(
        likelihood, lambda *args: density(exact, lambda *a: mp.exp(log_lower_gamma(*a)), *args), [2.2, 0.8], x
    )


def test_a_zero_base_or_factor_has_finite_derivatives():
    likelihood = likelihood_of(lambda x, a, b: (x / b) ** a + sp.xlogy(x, x * b), 2)
    assert_matches(
        likelihood, lambda x, a, b: (x / b) ** a + x * mp.log(x * b) if x else 0, [1.5, 2.0], [0.0, 1.0, 3.0]
    )
