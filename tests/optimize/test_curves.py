import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import fastopt as fo
from fastopt import Status

from ..support import shared

NIST = (
    "Bennett5 BoxBOD Chwirut2 DanWood ENSO Eckerle4 Gauss1 Gauss3 Hahn1 Lanczos1 Lanczos3 MGH10 MGH17 "
    "Misra1a Misra1b Misra1c Nelson Rat42"
)
X = np.linspace(0, 6, 40)


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def line(x, a, b):
    return a + b * x


def readings(*shape, seed=0):
    return decay(X, 5, 0.8, 1) + np.random.default_rng(seed).normal(0, 0.1, (*shape, len(X)))


def values(mapping):
    return np.array(list(mapping.values()))


@pytest.mark.parametrize("jit", [None, False])
@pytest.mark.parametrize("name", NIST.split())
def test_certified_values(name, jit):
    case = shared(f"nist/{name}.json")
    model = case["model"].replace("x1", "x[0]").replace("x2", "x[1]")
    f = eval(f"lambda x, {', '.join(case['parameters'])}: {model}", dict(vars(np)))
    x = np.squeeze([case[predictor] for predictor in case["predictors"]])
    for start in (case["start1"], case["start2"]):
        fit = fo.curve_fit(f, x, np.log(case["y"]) if name == "Nelson" else case["y"], start, jit=jit)
        assert (fit.status, fit.compiled) == (Status.CONVERGED, jit is None)
        np.testing.assert_allclose(values(fit.params), case["certified_parameters"], rtol=3e-8 if jit is None else 3e-7)
        np.testing.assert_allclose(values(fit.se), case["certified_sd"], rtol=1e-2 if name == "Lanczos1" else 1e-4)


def test_an_ill_conditioned_polynomial():
    case = shared("nist/Filip.json")
    fit = fo.curve_fit(lambda x, *b: sum(c * x**k for k, c in enumerate(b)), case["x"], case["y"], np.ones(11))
    assert (fit.status, list(fit.params)[:2]) == (Status.CONVERGED, ["b0", "b1"])
    np.testing.assert_allclose(values(fit.params), case["certified_parameters"], rtol=1e-6)


@pytest.mark.parametrize("absolute", [False, True])
def test_sigma_as_in_scipy(absolute):
    options = {"sigma": 0.05 + 0.02 * X, "absolute_sigma": absolute}
    fit, (params, cov) = (
        fo.curve_fit(decay, X, readings(), **options),
        optimize.curve_fit(decay, X, readings(), **options),
    )
    np.testing.assert_allclose(values(fit.params), params, rtol=1e-6)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-4)
    assert fit.rss == pytest.approx(np.sum((fit.residuals / options["sigma"]) ** 2), rel=1e-12)


@given(st.integers(0, 10**6), st.booleans())
def test_bounds_as_in_scipy(seed, jit):
    rng = np.random.default_rng(seed)
    low = np.array([5, 0.8, 1]) * rng.uniform(0.7, 1.1, 3)
    high, y = low * rng.uniform(1.01, 1.4, 3), readings(seed=seed)
    fit = fo.curve_fit(decay, X, y, np.where(rng.random(3) < 0.5, low, high), bounds=np.c_[low, high], jit=jit)
    peer = optimize.least_squares(lambda p: decay(X, *p) - y, low, bounds=(low, high), method="dogbox", ftol=1e-14)
    on_bound = (values(fit.params) == low) | (values(fit.params) == high)
    assert fit.status == (Status.BOUNDARY if on_bound.any() else Status.CONVERGED)
    assert fit.rss <= 2 * peer.cost * (1 + 1e-12)
    np.testing.assert_array_equal(np.isnan(values(fit.se)), on_bound)


def test_equal_bounds_fix_a_parameter():
    fit = fo.curve_fit(decay, X, readings(), {"b": 1, "a": 4, "c": 1}, bounds={"c": (1, 1)})
    fewer = fo.curve_fit(lambda x, a, b: decay(x, a, b, 1), X, readings())
    assert (fit.status, fit.dof) == (Status.CONVERGED, 38)
    np.testing.assert_allclose(values(fit.se), [*fewer.se.values(), 0], rtol=1e-5)


@given(st.floats(-12, 12), st.floats(-9, 9), st.sampled_from([0, 1e6]), st.booleans())
def test_units_do_not_matter(y_decades, x_decades, offset, jit):
    tall, wide, plain = 10**y_decades, 10**x_decades, fo.curve_fit(decay, X, readings())
    fit = fo.curve_fit(decay, X * wide, (readings() + offset) * tall, [tall, 1 / wide, offset * tall], jit=jit)
    assert fit.status == Status.CONVERGED
    np.testing.assert_allclose(values(fit.params) / [tall, 1 / wide, tall] - [0, 0, offset], values(plain.params), 1e-5)


@given(st.integers(0, 10**6))
def test_robust_losses_of_a_line_match_their_definitions(seed):
    y = line(X, 1, 2) + np.random.default_rng(seed).standard_t(2, len(X))
    design, slack = np.c_[np.ones_like(X), X], np.eye(len(X))
    limits = [(None, None)] * 2 + [(0, None)] * 80
    exact = optimize.linprog(np.r_[0, 0, np.ones(80)], A_eq=np.c_[design, slack, -slack], b_eq=y, bounds=limits)
    assert np.abs(fo.curve_fit(line, X, y, loss="absolute").residuals).sum() == pytest.approx(exact.fun, rel=1e-8)
    for scale in (0.5, None):
        residuals = fo.curve_fit(line, X, y, loss="huber", scale=scale).residuals
        limit = 1.345 * (scale or np.median(np.abs(residuals)) / stats.norm.ppf(0.75))
        np.testing.assert_allclose(np.clip(residuals, -limit, limit) @ design, 0, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_standard_errors_match_the_scatter(loss):
    fits = fo.curve_fit(decay, X, readings(2000), [4, 1, 0], loss=loss)
    assert fits.success.all()
    np.testing.assert_allclose(values(fits.se).mean(axis=1), values(fits.params).std(axis=1), rtol=0.17)


def test_bands_of_a_line_are_the_textbook_ones():
    fit, new = fo.curve_fit(line, X, readings()), np.array([[0.0, 9.0]])
    leverage = 1 / len(X) + (new - X.mean()) ** 2 / (len(X) * X.var())
    for kind, own in (("confidence", 0), ("prediction", 1)):
        band = fit.band(new, level=0.9, kind=kind)
        np.testing.assert_allclose(band.estimate, line(new, **fit.params))
        np.testing.assert_allclose(
            band.high - band.estimate, stats.t.ppf(0.95, 38) * np.sqrt(fit.rss / 38 * (own + leverage))
        )
    assert fit.confint()["b"][1] == pytest.approx(fit.params["b"] + stats.t.ppf(0.975, 38) * fit.se["b"])


@pytest.mark.parametrize("kind", ["parametric", "residual", "resample"])
def test_the_bootstrap(kind):
    fit = fo.curve_fit(decay, X, np.where(X == 0, np.nan, readings()), sigma=np.full(40, 3.0))
    replicates = fit.bootstrap(2000, kind=kind, seed=1, workers=2)
    np.testing.assert_allclose(values(replicates.se), values(fit.se), rtol=0.3 if kind == "resample" else 0.06)
    np.testing.assert_array_equal(
        replicates.params["a"][:300], fit.bootstrap(300, kind=kind, seed=1, workers=1).params["a"]
    )
    np.testing.assert_allclose(replicates.band([1, 2]), fit.band([1, 2]), atol=0.02)
    assert "replicates: 2,000 CONVERGED" in repr(replicates)


def test_a_batch_equals_single_fits_and_survives_bad_curves():
    x, y = X + np.arange(6).reshape(2, 3, 1) / 10, readings(2, 3)
    y[0, 0, 5:9], y[0, 1], y[0, 2, 3], x[1, 0, 0] = np.nan, np.nan, np.inf, np.nan
    with pytest.warns(fo.ConvergenceWarning, match="1 of 5 fits failed: 1 BAD_DATA"):
        fits = fo.curve_fit(decay, x, y, [4, 1, 0])
    assert (fits.cov.shape, fits.predict([1, 2]).shape, fits.band(1.0).low.shape) == ((2, 3, 3, 3), (2, 3, 2), (2, 3))
    for i in zip(*fits.success.nonzero(), strict=True):
        kept = np.isfinite(x[i] + y[i])
        single = fo.curve_fit(decay, x[i][kept], y[i][kept], [4, 1, 0])
        assert single.n == fits.n[i]
        np.testing.assert_allclose(values(single.params), values(fits.params)[:, *i], rtol=1e-8)
        np.testing.assert_allclose(single.cov, fits.cov[i], rtol=1e-6)
    assert fits.to_frame().shape == (6, 9)
    assert "6 curves" in repr(pickle.loads(pickle.dumps(fits)))


def test_data_and_functions_as_users_hold_them():
    y = np.round(100 * readings())
    expected = values(fo.curve_fit(decay, X, y, [400, 1, 0]).params)
    frame = pd.DataFrame({"t": X, "y": y.astype(int)})
    for f, x, data in [
        (decay, list(X), y.astype(np.float32)),
        (decay, frame.t, frame.y),
        (decay, np.r_[X, 1], np.ma.masked_equal(np.r_[y, -1], -1)),
        (numba.njit(decay), X[::-1], y[::-1]),
        (lambda x, a, b, c, power=1: [decay(t, a, b, c) for t in x], X, y),
        (lambda x, a, b, c: decay(x["t"], a, b, c), frame, y),
        (lambda x, a, b, c: decay(x[:, 0], a, b, c), np.c_[X, X], y),
        (lambda x, a, b, c: decay(x[0] + x[1], a, b, c), (X / 2, X / 2), y),
        (lambda x, a, b, c: decay(np.sqrt(b * x) ** 2, a, 1, c), X, y),
    ]:
        fit = fo.curve_fit(f, x, data, [400, 1, 0])
        np.testing.assert_allclose(values(fit.params), expected, rtol=1e-6)
        np.testing.assert_allclose(fit.predict(x), fit.predict())


def test_a_result_keeps_the_function_and_data_as_they_were():
    rate, x, fits = 0.8, X.copy(), []
    for rate in (0.8, 0.3):
        fits.append(fo.curve_fit(lambda x, a, c: decay(x, a, rate, c), x, readings()))  # noqa: B023
    x[:] = 0
    for fit, own in zip(fits, (0.8, 0.3), strict=True):
        np.testing.assert_allclose(fit.predict(), decay(X, b=own, **fit.params))


def test_many_starts_find_a_frequency():
    def wave(x, a, k):
        return a * np.sin(k * x)

    y, bounds = wave(X, 2, np.array([[7.0], [11.0]])), [(0, 5), (0.1, 15)]
    assert fo.curve_fit(wave, X, y[0], [1, 1], bounds=bounds).rss > 1
    np.testing.assert_allclose(fo.curve_fit(wave, X, y, bounds=bounds, starts=100, seed=0).params["k"], [7, 11])
    assert fo.curve_fit(wave, X, y[0], [1, 1], starts=[[1, 4], [1, 6.9]]).params["k"] == pytest.approx(7)


@pytest.mark.parametrize("jit", [True, False])
def test_statuses(jit):
    fit = fo.curve_fit(lambda x, a, b, c: a * b * x + c, X, readings(), jit=jit)
    assert (fit.status, list(np.isnan(values(fit.se)))) == (Status.FLAT, [True, True, False])
    assert fit.se["c"] == pytest.approx(fo.curve_fit(line, X, readings()).se["a"], rel=1e-5)

    def two(x, a, b, c, d):
        return a * np.exp(-b * x) + c * np.exp(-d * x)

    assert fo.curve_fit(two, X, two(X, 1, 0.3, 2, 2), jit=jit).rss < 1e-20  # From equal rates.
    twins = np.exp(-((X - 1.5) ** 2) * 3) + np.exp(-((X - 4.5) ** 2) * 3)
    assert abs(fo.curve_fit(lambda x, m: np.exp(-3 * (x - m) ** 2), X, twins, 3, jit=jit).params["m"] - 3) > 1
    for f, y, p0 in [
        (lambda x, a, m: a * np.exp(-((x - m) ** 2)), readings(), [1, 500]),
        (lambda x, a, b: a * (1 - np.exp(-b * x)), X + 0.01 * X**2, [1, 1]),
        (lambda x, a, b: a * np.log(b - x), readings(), [1, 1]),
        (lambda x, a, b: a + np.exp(-b * x), np.where(X == 0, 2, 1 - 0.1 * (X < 0.2)), [1, 1]),
    ]:
        with pytest.warns(fo.ConvergenceWarning):
            fit = fo.curve_fit(f, X, y, p0, bounds={"a": (0, None)}, jit=jit)
        assert np.isnan(fit.cov).all()


def noisy(values, seed, sd=0.1):
    return values + np.random.default_rng(seed).normal(0, sd, len(values))


def saturation(x, top, half):
    return top * x / (half + x)


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_curve_that_never_saturates_is_unbounded(unit, jit):
    y = noisy(X + 0.03 * X**2, 0)
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fit = fo.curve_fit(saturation, X * unit, y / unit, [1 / unit, unit], jit=jit)
    limit = np.linalg.lstsq(X[:, None], y)[1][0]  # A line through the origin.
    assert fit.rss * unit**2 == pytest.approx(limit, rel=1e-4)
    assert fit.nfev < (200 if jit else 600)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_a_minimum_far_away_is_not_unbounded(loss):
    y = np.array([noisy(saturation(X, 3e3, 3e3), 0, 1e-5), noisy(X + 0.03 * X**2, 0)])
    with pytest.warns(fo.ConvergenceWarning, match="1 UNBOUNDED"):
        fits = fo.curve_fit(saturation, X, y, loss=loss)
    assert list(fits.status) == [Status.CONVERGED, Status.UNBOUNDED]
    assert fits.params["half"][0] == pytest.approx(3e3, rel=0.01)


@pytest.mark.parametrize(("before", "after"), [(-0.1, 2.2), (0.1, 2.2), (-0.1, 1.9)])
@pytest.mark.parametrize("by_width", [False, True])
def test_a_step_that_sharpens_for_ever_is_unbounded(by_width, before, after):
    def logistic(x, height, middle, k):
        return height * special.expit((x - middle) * (1 / k if by_width else k))

    y = noisy(2.0 * (X > 3), 1, 0.03)
    y[19:21] = before, after  # Only a value between the levels can lie on the slope.
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fit = fo.curve_fit(logistic, X, y, [1, 2, 1], jit=False)
    low, high = y[: 19 if before > 0 else 20], y[21 if after < 2 else 20 :]
    assert fit.rss == pytest.approx(low @ low + high.var() * len(high), rel=1e-4)


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_the_position_of_a_jump_is_found(origin, jit):
    def ramp(x, jump, at, slope):
        return np.where(x > at, jump + slope * (x - at), 0)

    y = noisy(ramp(X, 2, 2.23, 0.5), 0)
    least = min(y[:i] @ y[:i] + np.polyfit(X[i:], y[i:], 1, full=True)[1][0] for i in range(37))
    fit = fo.curve_fit(ramp, origin + X, y, [1, origin + 4, 1], jit=jit)
    assert (fit.status, fit.rss) == (Status.FLAT, pytest.approx(least, rel=1e-4))


@pytest.mark.parametrize("jit", [True, False])
def test_a_hinge_converges_with_its_knot_on_an_observation(jit):
    def hinge(x, level, slope, knot):
        return level + slope * np.maximum(x - knot, 0)

    on_observation = 0
    for seed in range(20):
        y = noisy(hinge(X, 1, 0.8, 2.5), seed, 0.4)
        fit = fo.curve_fit(hinge, X, y, [0, 1, 3], jit=jit)
        knots = fit.params["knot"] + np.array([-1e-3, 0, 1e-3])
        profile = [np.polyfit(np.maximum(X - knot, 0), y, 1, full=True)[1][0] for knot in knots]
        assert (fit.status, fit.rss) == (Status.CONVERGED, pytest.approx(min(profile), rel=1e-6))
        on_observation += np.abs(X - knots[1]).min() < 1e-4
    assert on_observation


@pytest.mark.parametrize("jit", [True, False])
def test_polynomials_in_unix_time(jit):
    def quadratic(x, a, b, c):
        return a + b * x + c * x * x

    y = noisy(3 + 2 * X - 0.25 * X**2, 0, 0.5)
    fit = fo.curve_fit(lambda x, a, b: np.polyval([b, a], x), 1.7e9 + 100 * X, y, jit=False)
    assert (fit.status, fit.params["b"]) == (Status.CONVERGED, pytest.approx(np.polyfit(100 * X, y, 1)[0]))
    fit, (right, cov) = fo.curve_fit(quadratic, 1.7e9 + 100 * X, y, jit=jit), np.polyfit(100 * X, y, 2, cov=True)
    assert fit.status == Status.CONVERGED
    np.testing.assert_allclose([fit.params["c"], fit.se["c"]], [right[0], cov[0, 0] ** 0.5], rtol=0.02)
    with pytest.warns(fo.ConvergenceWarning):  # Over six seconds, no doubles are its coefficients.
        assert not fo.curve_fit(quadratic, 1.7e9 + X, y, jit=jit).success


def test_an_untraced_peak_on_a_line_in_unix_time():
    def peak(x, height, centre, width, a, b):
        return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + a + b * x

    y = noisy(peak(X, 5, 3, 0.5, 1, 0.3), 0)
    right, cov = optimize.curve_fit(peak, X, y, [5, 3, 0.5, 1, 0.3])
    fit = fo.curve_fit(peak, 1.7e9 + X, y, [4, 1.7e9 + 3.2, 1, 0, 0], jit=False)
    assert fit.status == Status.CONVERGED
    np.testing.assert_allclose(values(fit.params)[[0, 2, 4]], right[[0, 2, 4]], rtol=1e-3)
    np.testing.assert_allclose(values(fit.se)[[0, 1, 2, 4]], np.sqrt(np.diag(cov))[[0, 1, 2, 4]], rtol=1e-2)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a, b, c: decay(x, a, b, c).astype(np.float32),
        lambda x, a, b, c: decay(x.astype(np.float32), *np.float32([a, b, c])).astype(float),
    ],
)
def test_a_function_in_single_precision(f):
    fit, (right, cov) = fo.curve_fit(f, X, readings(), jit=False), optimize.curve_fit(decay, X, readings())
    assert fit.status == Status.CONVERGED
    np.testing.assert_allclose(values(fit.params), right, rtol=1e-4)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-2)
    band, exact = fit.band(), fo.curve_fit(decay, X, readings()).band()
    np.testing.assert_allclose(band.high - band.low, exact.high - exact.low, rtol=1e-2)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"y": 1e-200 * readings()}, ValueError, "squares of y underflow"),
        ({"x": X[1:]}, ValueError, r"x has shape \(39,\)"),
        ({"y": np.r_[np.inf, X[1:]]}, ValueError, r"y\[0\] is infinite"),
        ({"x": np.r_[X[1:], np.inf]}, ValueError, "infinite at 39"),
        ({"f": line, "bounds": ([0, 1], [9, 20])}, ValueError, "SciPy's form"),
        ({"f": line, "bounds": [(9, 9), (0, 0)]}, ValueError, "fix every parameter"),
        ({"x": X[:2], "y": X[:2]}, ValueError, "2 complete observations"),
        ({"p0": [1, 1]}, ValueError, r"p0 has 2 values.*\(a, b, c\)"),
        ({"p0": [1, 1, np.nan]}, ValueError, "p0 must be finite"),
        ({"p0": [1, 1, 1], "bounds": (2, 3)}, ValueError, "a at 1.0, outside"),
        ({"bounds": ([0, 0, 0], [9, 9, 9])}, ValueError, "SciPy's form"),
        ({"bounds": {"d": (0, 1)}}, ValueError, "'d'"),
        ({"sigma": X}, ValueError, r"sigma\[0\]"),
        ({"sigma": np.eye(40)}, ValueError, "standard deviation for each"),
        ({"loss": "cauchy"}, ValueError, "unknown loss"),
        ({"f": lambda x, a: x[:3] * a}, ValueError, "a value for each of 40"),
        ({"f": lambda x, a: a * np.cumsum(x), "jit": True}, TypeError, "no formula"),
        ({"f": lambda x, a: {}["mine"] if a != 1 else x}, KeyError, "mine"),
    ],
)
def test_bad_input_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fo.curve_fit(**{"f": decay, "x": X, "y": readings(), **options})
