"""Reference data, simulated samples and child processes."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

ROOT = Path(__file__).parent.parent
_HARD_CASES = json.loads((ROOT / "tests" / "hard_cases.json").read_text())


def shared(name):
    """A reference file, read in place: a data frame or parsed JSON."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference file shared/data/{name} is not beside this checkout")
    return pd.read_csv(path) if path.suffix == ".csv" else json.loads(path.read_text())


def hard_cases(wanted):
    return [pytest.param(case, id=case["name"]) for case in _HARD_CASES if wanted(case)]


def simulate(family, shape, n, rng):
    uniform = np.random.default_rng(rng).random(n)
    return ((-np.log(uniform) if family == "gev" else uniform) ** -shape - 1) / shape


def known_rate_level(fit, period, case):
    """The profile interval of the reference cases, in which a GPD's exceedance rate is taken as known."""
    if fit.family != "gpd":
        return fit.return_level(period)
    exceedances = period * case["obs_per_year"] * fit.n / fit.n_total
    return fit.interval(lambda p: fit.threshold + p["scale"] * (exceedances ** p["shape"] - 1) / p["shape"])


def start_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)


def output_of(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out.strip()


def run_python(code, **environment):
    return output_of(start_python(code, **environment))


def regression_data(n, p, correlation, family=None, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p)) + np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = X[:, :3] @ [1.5, -1.0, 0.7] + rng.normal(size=n) + 2
    return X, (y > np.quantile(y, 0.6)).astype(float) if family == "binomial" else y


def regression_reference(name):
    """A data set's reference results, predictors, response and fold labels."""
    case = shared("regression/reference.json")["datasets"][name]
    rows = shared(f"regression/{case['data']}")
    rows = rows if case["rows"] == "all" else rows.query(case["rows"])
    return case, rows[case["predictors"]], rows[case["response"]], rows.get("foldid")


# Each family as SciPy has it, with typical parameters.
DISTRIBUTIONS = {
    "normal": (stats.norm, (5, 2)),
    "laplace": (stats.laplace, (5, 2)),
    "logistic": (stats.logistic, (5, 2)),
    "gumbel": (stats.gumbel_r, (5, 2)),
    "lognormal": (lambda m, s: stats.lognorm(s, 0, np.exp(m)), (1, 0.6)),
    "exponential": (lambda s: stats.expon(0, s), (3,)),
    "gamma": (lambda k, s: stats.gamma(k, 0, s), (2.5, 3)),
    "weibull": (lambda k, s: stats.weibull_min(k, 0, s), (1.5, 3)),
    "student_t": (lambda m, s, df: stats.t(df, m, s), (5, 2, 2.5)),
    "beta": (stats.beta, (2, 5)),
    "poisson": (stats.poisson, (4,)),
    "negative_binomial": (lambda m, r: stats.nbinom(r, r / (r + m)), (6, 2)),
    "binomial": (lambda p: stats.binom(12, p), (0.3,)),
    "gev": (lambda m, s, k: stats.genextreme(-k, m, s), (5, 2, 0.1)),
    "gpd": (lambda s, k: stats.genpareto(k, 0, s), (3, 0.1)),
}


def draw(family, size, seed):
    distribution, parameters = DISTRIBUTIONS[family]
    return distribution(*parameters).rvs(size, random_state=seed).astype(float)


def log_densities(frozen, x):
    return frozen.logpmf(x) if hasattr(frozen.dist, "pmf") else frozen.logpdf(x)


def assert_is_maximum(fit, loglik, smooth=True):
    """Along each principal axis of the covariance, a step of h standard errors must cost h^2 / 2."""
    estimates, top = np.array([*fit.params.values()]), fit.loglik
    assert fit.status == 1
    assert loglik(*estimates) == pytest.approx(top, rel=1e-11, abs=1e-9)
    for axis in 0.01 * np.linalg.cholesky(fit.cov).T:
        ahead, behind = top - loglik(*(estimates + axis)), top - loglik(*(estimates - axis))
        assert min(ahead, behind) > -1e-8
        if smooth:
            assert (ahead, behind) == pytest.approx((5e-5, 5e-5), rel=0.02)


def censoring_designs(x, seed):
    """The data and options of ``fit`` for each way of observing lifetimes that are mostly below 6."""
    rng = np.random.default_rng(seed)
    times, entry, shift = (rng.uniform(0, top, len(x)) for top in (7, 2, 1))
    entered, seen, visit = x > entry, x > 0.5, np.floor(x - shift) + shift
    exit_time, last_visit = (entry + times)[entered], np.ceil(times)
    return {
        "fixed time": (np.minimum(x, 2.5), {"censored": x > 2.5}),
        "random times": (np.minimum(x, times), {"censored": x > times}),
        "detection limit": (np.maximum(x, 2), {"left_censored": x < 2}),
        "classes": (np.minimum(x // 2 * 2, 6), {"interval_end": np.where(x > 6, np.inf, x // 2 * 2 + 2)}),
        "life table": (np.minimum(x // 1, last_visit), {"interval_end": np.where(x > last_visit, np.inf, x // 1 + 1)}),
        "own visits": (np.maximum(visit, 0), {"interval_end": visit + 1}),
        "one inspection": (times, {"censored": x > times, "left_censored": x <= times}),
        "delayed entry": (
            np.minimum(x[entered], exit_time),
            {"censored": x[entered] > exit_time, "truncation": (entry[entered], None)},
        ),
        "truncated limit": (np.maximum(x[seen], 1.5), {"left_censored": x[seen] < 1.5, "truncation": (0.5, None)}),
    }
