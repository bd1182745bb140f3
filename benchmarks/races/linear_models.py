"""One fit to columns with correlation 0.5, in milliseconds, against the fastest peer at its default tolerance. "Excess"
is the share by which that peer's objective is above fastopt's. Then a bootstrap of a 200 x 5 logistic regression.
"""

import subprocess
import tempfile
from pathlib import Path

import glum
import numpy as np
import statsmodels.api as sm
from sklearn import linear_model, naive_bayes, svm

from fastopt import linear

from .timing import fastest, header, row, verdict

SHAPES = (200, 5), (10_000, 20), (1_000_000, 50)


def simulate(n, p):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p))
    X += rng.normal(size=(n, 1))
    signal = X @ rng.normal(size=p) * (2 / p) ** 0.5
    return X, signal + rng.standard_t(3, n), (signal + rng.logistic(size=n) > 0.5).astype(int)


def hinge(power):
    return lambda f, y, model: 0.5 * np.sum(model.coef_**2) + np.sum(np.maximum(1 - (2 * y - 1) * f, 0) ** power)


def huber(f, y, model):
    size = np.abs(y - f) / model.scale_
    return model.scale_ * np.sum(1 + np.where(size < 1.35, size**2, 2.7 * size - 1.35**2)) + 1e-4 * np.sum(
        model.coef_**2
    )


def log_loss(f, y, model):
    return np.logaddexp(0, (1 - 2 * y) * f).sum()


class Statsmodels:
    def fit(self, X, y):
        self.intercept_, *self.coef_ = sm.Logit(y, np.c_[np.ones(len(y)), X]).fit(disp=0).params
        return self


def contests(n):
    logistic = {
        solver: linear_model.LogisticRegression(C=np.inf, solver=solver) for solver in ("lbfgs", "newton-cholesky")
    }
    logistic |= {"glum": glum.GeneralizedLinearRegressor(family="binomial"), "statsmodels": Statsmodels()}
    yield "logistic", linear.LogisticRegression(C=np.inf), logistic, log_loss, 2
    yield "Huber", linear.HuberRegressor(), {"scikit-learn": linear_model.HuberRegressor()}, huber, 2
    yield "squared hinge", linear.LinearSVC(), {"liblinear": svm.LinearSVC()}, hinge(2), 2
    # At a million rows, liblinear's default of 1,000 epochs takes minutes. Stopping it early only flatters it.
    yield (
        "hinge",
        linear.LinearSVC(loss="hinge"),
        {"liblinear": svm.LinearSVC(loss="hinge", max_iter=1000 if n < 10**6 else 20)},
        hinge(1),
        2,
    )
    yield "least squares", linear.LinearRegression(), {"scikit-learn": linear_model.LinearRegression()}, None, 1
    yield "perceptron", linear.Perceptron(), {"scikit-learn": linear_model.Perceptron()}, None, 1
    yield "naive Bayes", linear.NaiveBayes(), {"scikit-learn": naive_bayes.BernoulliNB()}, None, 1


def race(n, p):
    X, response, labels = simulate(n, p)
    rounds = 1 if n > 10**5 else 9
    for name, model, peers, objective, target in contests(n):
        y = response if name in ("Huber", "least squares") else labels
        model.fit(X[:20_000], y[:20_000])
        (ours, _), *times = fastest(
            *(lambda each=each, y=y: each.fit(X, y) for each in (model, *peers.values())), rounds=rounds
        )
        (seconds, peer), peer_name = min(zip(times, peers, strict=True), key=lambda pair: pair[0][0])
        values = (
            [objective(X @ np.ravel(each.coef_) + each.intercept_, y, each) for each in (peer, model)]
            if objective
            else ()
        )
        excess = f"{values[0] / values[1] - 1:.0e}" if objective else ""
        row(name, f"{n:,} x {p}", ours * 1e3, peer_name, seconds * 1e3, verdict(seconds / ours, target), excess)
    ((ours, model),) = fastest(lambda: linear.LADRegressor().fit(X, response), rounds=max(rounds, 2))
    with tempfile.NamedTemporaryFile() as file:
        np.c_[response, X].tofile(file.name)
        command = ["Rscript", Path(__file__).with_name("quantreg_peer.R"), file.name, str(n)]
        seconds, value = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    row(
        "LAD",
        f"{n:,} x {p}",
        ours * 1e3,
        "quantreg",
        seconds * 1e3,
        verdict(seconds / ours, 2),
        f"{value / (n * model.scale_) - 1:.0e}",
    )


def race_bootstrap():
    X, _, y = simulate(200, 5)
    design, resamples = np.c_[np.ones(200), X], np.random.default_rng(0).integers(200, size=(300, 200))
    (ours, _), (peer, _) = fastest(
        lambda: linear.bootstrap(linear.LogisticRegression(C=np.inf), X, y, 10_000),
        lambda: [sm.Logit(y[rows], design[rows]).fit(disp=0).params for rows in resamples],
    )
    row(
        "10,000 replicates",
        "200 x 5",
        ours * 1e3,
        "statsmodels",
        peer / 0.03 * 1e3,
        verdict(peer / 0.03 / ours, 100),
        "",
    )


def run():
    header("model", "rows x columns", "fastopt", "peer", "peer", "ratio (target)", "excess")
    for shape in SHAPES:
        race(*shape)
    race_bootstrap()
