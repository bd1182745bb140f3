"""A fit succeeds only where a maximum exists, and is flat only where the data say nothing."""

import math

import numpy as np
import pytest
from scipy import special

import fastopt as fo

pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
ANY, POSITIVE = (None, None), (0, None)
UNITS = pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-6, 0), (1e5, 3e7)])


@fo.model(mean=POSITIVE, size=POSITIVE)
def textbook_negative_binomial(x, mean, size):
    ways = special.gammaln(x + size) - special.gammaln(size) - special.gammaln(x + 1)
    return ways + size * np.log(size / (size + mean)) + x * np.log(mean / (size + mean))


@fo.model(a=ANY, b=ANY, sd=POSITIVE)
def line(y, t, a, b, sd):
    return -np.log(sd) - 0.5 * ((y - a - b * t) / sd) ** 2


def test_rounding_noise_is_no_maximum():
    counts = np.random.default_rng(0).poisson(5, (300, 100))
    fits, stable = fo.fit_many(textbook_negative_binomial, counts), fo.fit_many("negative_binomial", counts)
    is_overdispersed = counts.var(axis=1) > counts.mean(axis=1)  # A maximum exists just then.
    assert (fits.status[~is_overdispersed] == fo.Status.UNBOUNDED).all()
    assert fits.success[counts.var(axis=1) > 1.002 * counts.mean(axis=1)].all()
    np.testing.assert_allclose(fits.loglik[fits.success], stable.loglik[fits.success], atol=1e-6)


def test_noise_in_a_whole_sample_model_is_no_maximum():
    @fo.model(loc=ANY, scale=POSITIVE, df=POSITIVE, whole_sample=True)
    def student(x, loc, scale, df):
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * np.log(np.pi * df) - np.log(scale)
        return len(x) * constant - (df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df).sum()

    light_tailed = np.random.default_rng(0).uniform(size=(10, 80))
    assert not fo.fit_many(student, light_tailed).success.any()


@UNITS
def test_a_truncated_normal_has_a_maximum_just_if_its_deviation_is_below_its_mean(unit, origin):
    x = np.random.default_rng(1).exponential(1, (100, 200))
    fits, ratio = fo.fit_many("normal", origin + unit * x, truncation=(origin, None)), x.std(axis=1) / x.mean(axis=1)
    assert (fits.status[ratio > 1] == fo.Status.UNBOUNDED).all()
    assert (fits.status[ratio < 0.995] == fo.Status.CONVERGED).all()


@UNITS
@pytest.mark.parametrize("family", ["normal", "logistic", "gumbel"])
def test_two_adjacent_classes_have_no_maximum(family, unit, origin):
    low = origin + unit * np.array([1, 1, 1, 2, 2.0])
    assert fo.fit(family, low, interval_end=origin + unit * np.array([2, 2, 2, 3, 3.0])).status == fo.Status.UNBOUNDED


@pytest.mark.parametrize(("family", "parameter"), [("normal", "loc"), ("logistic", "loc"), ("weibull", "scale")])
def test_a_wholly_censored_group_has_its_effect_at_infinity(family, parameter):
    group, times = np.repeat([0, 1.0], 20), np.random.default_rng(0).weibull(2, 40)
    assert fo.fit(family, times, censored=group == 1, covariates={parameter: group}).status == fo.Status.UNBOUNDED


def test_quasi_separation_in_a_users_model_has_no_maximum():
    logistic = fo.model(a=ANY, b=ANY)(lambda y, x, a, b: y * (a + b * x) - np.logaddexp(0, a + b * x))
    assert fo.fit(logistic, ([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 4, 4, 5, 6, 7])).status == fo.Status.UNBOUNDED


@pytest.mark.parametrize("step", [1.0, 30.0, 3600.0])
def test_a_line_in_unix_time_is_identified(step):
    t = step * np.arange(60.0)
    y = 2 + 0.5 * t / step + np.random.default_rng(0).normal(0, 0.1, 60)
    (slope, _), covariance = np.polyfit(t, y, 1, cov=True)
    error = np.sqrt(covariance[0, 0] * 58 / 60)
    fit = fo.fit(line, (y, 1.7e9 + t))
    assert fit.status == fo.Status.CONVERGED
    assert fit.params["b"] == pytest.approx(slope, abs=2e-3 * error)
    assert (fit.se["b"], fit.se["a"]) == pytest.approx((error, 1.7e9 * error), rel=0.01)


@pytest.mark.parametrize("second", [POSITIVE, (0, 1), ANY])
def test_a_true_ridge_stays_flat(second):
    model = fo.model(a=POSITIVE, b=second)(lambda x, a, b: np.log(a * b) - a * b * x)
    x = np.random.default_rng(0).exponential(0.4, (20, 50))
    fits = fo.fit_many(model, x)
    assert (fits.status == fo.Status.FLAT).all()
    np.testing.assert_allclose(fits.params["a"] * fits.params["b"], 1 / x.mean(axis=1), rtol=1e-6)
