import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from sklearn import linear_model, metrics, model_selection, naive_bayes, svm
from sklearn.pipeline import make_pipeline

import fastopt as fo
from fastopt import Status, linear

from ..support import hard_cases, regression_data, regression_reference, shared

SHAPES = [(60, 4), (12_000, 5)]  # The second starts from a subsample.


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def assert_matches(model, expected, tolerance=1e-9):
    assert model.status_ == Status.CONVERGED
    np.testing.assert_allclose(coefficients(model), [expected["intercept"], *expected["coef"]], tolerance, 1e-10)
    if "coef_se" in expected:
        errors = np.append(model.intercept_se_, model.coef_se_)
        np.testing.assert_allclose(errors, [expected["intercept_se"], *expected["coef_se"]], 1e-7)


@pytest.mark.parametrize("name", ["prostate", "diabetes", "stackloss"])
def test_reference_least_squares(name):
    case, X, y, _ = regression_reference(name)
    assert_matches(model := linear.LinearRegression().fit(X, y), case["ols"])
    assert model.rss_ == pytest.approx(case["ols"]["rss"], rel=1e-10)


def test_reference_robust_fits():
    case, X, y, _ = regression_reference("stackloss")
    for entry in case["quantile"]:
        assert_matches(linear.LADRegressor(quantile=entry["tau"]).fit(X, y), entry)
    for entry in case["huber_fixed"]:
        assert_matches(linear.HuberRegressor(epsilon=1, scale=entry["delta"], alpha=0).fit(X, y), entry)
    assert_matches(
        model := linear.HuberRegressor(epsilon=1.345, scale="mad", alpha=0).fit(X, y), case["huber_mad"], 1e-8
    )
    assert model.scale_ == pytest.approx(case["huber_mad"]["scale"], rel=1e-8)


def test_reference_classifiers():
    case, X, y, _ = regression_reference("saheart")
    assert_matches(model := linear.LogisticRegression(C=np.inf).fit(X, y), case["logistic"])
    assert model.loglik_ == pytest.approx(-case["logistic"]["nll"], abs=1e-8)
    for entry in case["linear_svm"]:
        assert_matches(linear.LinearSVC(C=entry["C"], loss="hinge").fit((X - X.mean()) / X.std(ddof=0), y), entry, 1e-6)


@pytest.mark.parametrize(("name", "digits"), [("Longley", 11), ("Wampler1", 9), ("Filip", 7)])
def test_certified_least_squares(name, digits):
    case = shared(f"nist/{name}.json")
    X = np.transpose([case[column] for column in case["predictors"]])
    X = X if name == "Longley" else X ** np.arange(1, len(case["parameters"]))
    model = linear.LinearRegression().fit(X, case["y"])
    np.testing.assert_allclose(coefficients(model), case["certified_parameters"], rtol=10.0**-digits)
    np.testing.assert_allclose(model.coef_se_, case["certified_sd"][1:], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("case", hard_cases(lambda case: case["kind"] == "logistic"))
def test_hard_cases(case):
    model, expect = linear.LogisticRegression(C=np.inf), case["expect"]
    if "outcome" in expect:
        with pytest.warns(fo.ConvergenceWarning, match="quasi-complete separation by columns 1:"):
            assert model.fit(case["X"], case["y"]).status_ == Status.UNBOUNDED
    else:
        assert_matches(model.fit(case["X"], case["y"]), expect)


@given(st.integers(0, 10**6), st.integers(6, 40), st.booleans())
def test_separation_agrees_with_a_linear_programme(seed, n, tied):
    X, y = regression_data(n, 3, 0.3, "binomial", seed)
    X = X.round() if tied else X
    harms = np.c_[np.ones(n), X] * (1 - 2 * y[:, None])
    separated = optimize.linprog(harms.sum(axis=0), harms, np.zeros(n), bounds=(-1, 1)).fun < -1e-7
    complete = optimize.linprog(np.zeros(4), harms, -np.ones(n), bounds=(None, None)).success
    with fo._report.quietly():
        model = linear.LogisticRegression(C=np.inf).fit(X, y)
    assert model.separation_ == ("complete" if complete else "quasi-complete" if separated else None)
    assert model.status_.success != separated
    if complete:
        hard, peer = linear.LinearSVC(C=np.inf).fit(X, y), svm.SVC(C=1e12, kernel="linear", tol=1e-9).fit(X, y)
        np.testing.assert_allclose(hard.coef_, peer.coef_, atol=2e-2 * np.abs(peer.coef_).max())
        assert np.min(hard.decision_function(X) * (2 * y - 1)) == pytest.approx(1, abs=1e-6)
    else:
        with pytest.raises(ValueError, match="no plane separates"):
            linear.LinearSVC(C=np.inf).fit(X, y)


@given(st.integers(0, 10**6), st.sampled_from([8, 60, 300]), st.floats(0.02, 0.98), st.booleans(), st.booleans())
def test_quantiles_reach_the_optimum_of_the_linear_programme(seed, n, quantile, tied, weighted):
    X, y = regression_data(n, 3, 0.5, seed=seed)
    X, y, weights = X.round(9 * (not tied)), y.round(9 * (not tied)), 1.0 + weighted * np.arange(n)
    with fo._report.quietly():
        model = linear.LADRegressor(quantile=quantile).fit(1e3 * X + 1e5, y, weights)
    limits = np.outer(weights, [quantile - 1, quantile])
    exact = -optimize.linprog(-y, A_eq=np.c_[np.ones(n), X].T, b_eq=np.zeros(4), bounds=limits).fun
    residuals = y - model.predict(1e3 * X + 1e5)
    assert model.status_.success
    assert weights @ (residuals * (quantile - (residuals < 0))) == pytest.approx(exact, rel=1e-11, abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_wild_values_do_not_move_robust_fits(shape):
    X, y = regression_data(*shape, 0.3)
    for model in (linear.LADRegressor(), linear.HuberRegressor(scale="mad", alpha=0), linear.HuberRegressor(alpha=0)):
        mild, wild = (coefficients(model.fit(X, y + size * (np.arange(len(y)) % 20 == 3))) for size in (1e2, 1e12))
        assert model.status_.success
        np.testing.assert_allclose(wild, mild, atol=1e-6)
        np.testing.assert_allclose(
            coefficients(model.fit(X, 1 + X[:, 0] + 5 * (y > 5))), np.eye(shape[1] + 1)[:2].sum(0), atol=1e-7
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("weighted", "fit_intercept"), [(False, True), (True, True), (True, False)])
def test_parameters_mean_what_they_do_in_scikit_learn(shape, weighted, fit_intercept):
    X, y = regression_data(*shape, 0.3)
    weights, labels, shared = (
        np.linspace(0.5, 3, len(y)) if weighted else None,
        y > 2.5,
        {"fit_intercept": fit_intercept},
    )
    logistic = {"C": 0.3, "class_weight": "balanced"}
    for ours, theirs, target in [
        (linear.LinearRegression(), linear_model.LinearRegression(), y),
        (linear.HuberRegressor(alpha=9), linear_model.HuberRegressor(alpha=9, tol=1e-9), y),
        (linear.LogisticRegression(**logistic), linear_model.LogisticRegression(tol=1e-10, **logistic), labels),
        (linear.LinearSVC(C=0.2), svm.LinearSVC(C=0.2, tol=1e-12, intercept_scaling=1e3, dual=False), labels),
    ]:
        ours, theirs = (model.set_params(**shared).fit(X, target, weights) for model in (ours, theirs))
        np.testing.assert_allclose(coefficients(ours), coefficients(theirs), atol=2e-4)


def test_the_shortcuts_for_many_rows_reach_the_same_optimum(monkeypatch):
    X, y = regression_data(*SHAPES[1], 0.6)
    X[:, 4] = 2000 + 10 * X[:, 4]
    pairs = [
        (linear.LADRegressor(quantile=0.9), y),
        (linear.LinearSVC(loss="hinge"), y > 3),
        (linear.LogisticRegression(C=np.inf), y > 3),
    ]
    quick = [
        np.r_[coefficients(model.fit(X, target)), np.ravel(getattr(model, "coef_se_", 0))] for model, target in pairs
    ]
    for name in ("_by_band", "_by_passes"):
        monkeypatch.setattr(f"fastopt.linear.convex._tall.{name}", lambda *_: None)
    for (model, target), found in zip(pairs, quick, strict=True):
        np.testing.assert_allclose(
            np.r_[coefficients(model.fit(X, target)), np.ravel(getattr(model, "coef_se_", 0))], found, 1e-5, 1e-7
        )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_penalised_logistic_regression(l1_ratio, layout):
    X, y = regression_data(80, 9, 0.3, "binomial")
    options = {"C": 0.2, "l1_ratio": l1_ratio}
    model = linear.LogisticRegression(**options).fit(layout(X), y)
    pull = 0.2 * X.T @ (y - special.expit(model.decision_function(X))) - (1 - l1_ratio) * model.coef_[0]
    np.testing.assert_allclose(
        pull, np.where(model.coef_[0], np.sign(model.coef_[0]) * l1_ratio, pull.clip(-l1_ratio, l1_ratio)), atol=1e-4
    )


@pytest.mark.parametrize(
    "model",
    [linear.LinearRegression(), linear.HuberRegressor(), linear.LADRegressor(), linear.LogisticRegression(C=np.inf)],
)
def test_dependent_columns_are_reported(model):
    X, y = regression_data(200, 3, 0.3, "binomial")
    frame = pd.DataFrame(X, columns=list("abc")).assign(d=1e6 + X[:, 0] + X[:, 1], e=7.1)
    expected = model.fit(X, y).predict(X)
    with pytest.warns(fo.ConvergenceWarning, match="rank-deficient.*'a', 'b', 'd', 'e'"):
        model.fit(frame, y)
    assert (model.status_, model.rank_) == (Status.FLAT, 3)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-5)


def test_the_perceptron():
    X, y = regression_data(100, 4, 0.3, "binomial")
    with pytest.warns(fo.ConvergenceWarning, match="mistakes"):
        model = linear.Perceptron(shuffle=False, standardize=False).fit(X, y)
    np.testing.assert_allclose(coefficients(model), coefficients(linear_model.Perceptron(shuffle=False).fit(X, y)))
    raw, labels = X * [1, 1e6, 1e-6, 1] + [2000, 0, 0, 0], np.where(X[:, 0] + X[:, 2] > 0.5, "yes", "no")
    model = linear.Perceptron(tol=None).fit(raw, labels)
    assert (model.status_, model.score(raw, labels)) == (Status.CONVERGED, 1)


def test_naive_bayes():
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(4, size=(200, 5)), rng.choice(list("abc"), 200), rng.random(200)
    for kind, peer in (("bernoulli", naive_bayes.BernoulliNB), ("categorical", naive_bayes.CategoricalNB)):
        expected = peer(alpha=0.5).fit(X, y, weights).predict_proba(X)
        np.testing.assert_allclose(linear.NaiveBayes(kind, alpha=0.5).fit(X, y, weights).predict_proba(X), expected)
    model = linear.NaiveBayes("categorical", alpha=0.5).fit(X / 3 - 9, y, weights)
    np.testing.assert_allclose(model.predict_proba(X / 3 - 9), expected)
    np.testing.assert_allclose(model.predict_log_proba(X[:1])[0], model.class_log_prior_)


@pytest.mark.parametrize(
    "expansion", [linear.GaussianFeatures(), linear.SigmoidFeatures(), linear.PolynomialFeatures(9, include_bias=False)]
)
def test_expansions_in_a_grid_search(expansion):
    x = np.random.default_rng(0).uniform(0, 6, (200, 1))
    pipeline = make_pipeline(expansion, linear.LADRegressor())
    search = model_selection.GridSearchCV(pipeline, {"ladregressor__quantile": [0.1, 0.5]}).fit(x, np.sin(x[:, 0]))
    assert search.best_score_ > 0.999


def test_evaluation():
    X, y = regression_data(300, 4, 0.3)
    labels, model = np.where(y > 2, "well", "ill"), linear.LogisticRegression()
    report = linear.evaluate(model, X, labels, cv=5, positive="ill")
    chances = model_selection.cross_val_predict(model, X, labels, method="predict_proba")[:, 0]
    ill, said = labels == "ill", chances > 0.5
    expected = [
        np.mean(ill == said),
        ill[said].mean(),
        said[ill].mean(),
        1 - said[~ill].mean(),
        metrics.roc_auc_score(ill, chances),
    ]
    assert [report.accuracy, report.precision, report.sensitivity, report.specificity, report.auc] == pytest.approx(
        expected
    )
    assert report.knee == min(
        chances, key=lambda limit: np.hypot(np.mean(chances[ill] < limit), np.mean(chances[~ill] >= limit))
    )
    held_out = linear.evaluate(
        linear.LinearSVC(), X, np.digitize(y, [1, 3]), cv=model_selection.ShuffleSplit(1, random_state=0)
    )
    assert (held_out.confusion.sum(), held_out.auc.shape, len(held_out.plot()[1].lines)) == (30, (3,), 4)
    assert "accuracy" in repr(linear.evaluate(model.fit(X, labels), X, labels))


@pytest.mark.parametrize(
    "model",
    [
        linear.LinearRegression(),
        linear.HuberRegressor(),
        linear.LADRegressor(),
        linear.LogisticRegression(C=np.inf),
        linear.LogisticRegression(l1_ratio=1),
    ],
)
def test_the_bootstrap_matches_a_loop(model):
    X, y = regression_data(300, 3, 0.3, "binomial" if isinstance(model, linear.LogisticRegression) else None)
    replicates = linear.bootstrap(model, X, y, 400, seed=0, workers=2)
    resamples = np.random.default_rng(0).integers(300, size=(400, 300))
    looped = np.array([coefficients(model.fit(X[rows], y[rows])) for rows in resamples])
    np.testing.assert_allclose(list(replicates.se.values()), looped.std(axis=0), rtol=0.2)
    np.testing.assert_allclose(replicates.intercept.mean(), looped[:, 0].mean(), atol=0.3 * looped[:, 0].std())
    np.testing.assert_array_equal(replicates.coef[:50], linear.bootstrap(model, X, y, 50, seed=0, workers=1).coef)


def test_replicates_without_an_estimate_fail():
    X, y = regression_data(60, 3, 0.3, "binomial")
    X[:, 2] = np.isin(np.arange(60), [y.argmin(), y.argmax()])
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED.*BAD_DATA"):
        replicates = linear.bootstrap(linear.LogisticRegression(C=np.inf), X, y, 1000, seed=0)
    assert replicates.success.mean() == pytest.approx((1 - np.exp(-1)) ** 2, abs=0.06)


@pytest.mark.parametrize(
    "model", [linear.LogisticRegression(), linear.LinearSVC(), linear.Perceptron(), linear.NaiveBayes()]
)
def test_bad_input_names_its_cause(model):
    X, y = regression_data(30, 3, 0.0, "binomial")
    for rows, labels, cause in [
        (X, 0 * y, "one class"),
        (X[1:], y, "y must have one value for each row"),
        (X * [1, np.nan, 1], y, "column 1 holds NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(rows, labels)


@given(st.integers(0, 10**6), st.sampled_from([10, 50, 400]), st.sampled_from([3, 30]), st.floats(-4, 4))
def test_penalised_classifiers_converge_in_any_units(seed, n, p, decades):
    X, y = regression_data(n, p, 0.9, "binomial", seed)
    X, C = X * 10 ** np.random.default_rng(seed).uniform(-4, 4, p), 10**decades
    for model in (linear.LogisticRegression(C=C), linear.LinearSVC(C=C), linear.LinearSVC(C=C, loss="hinge")):
        assert model.fit(X, y).status_ == Status.CONVERGED


@pytest.mark.parametrize("model", [linear.LADRegressor(), linear.HuberRegressor(alpha=0), linear.LinearRegression()])
@pytest.mark.parametrize("slope", [0, 2])
def test_exact_fits(model, slope):
    X = regression_data(30, 3, 0.3)[0][:, :2]
    assert model.fit(X, 3 + slope * X[:, 0]).status_ == Status.CONVERGED
    np.testing.assert_allclose(coefficients(model), [3, slope, 0], atol=1e-12)


@pytest.mark.parametrize("class_weight", [{0: 1, 1: 5, 2: 0.3}, "balanced"])
def test_a_support_vector_machine_weighs_classes_as_scikit_learn_does(class_weight):
    X, y = regression_data(150, 4, 0.3)
    labels, weights = np.digitize(y, [0, 2]), np.linspace(0.5, 3, 150)
    options = {"class_weight": class_weight, "fit_intercept": False}
    expected = svm.LinearSVC(tol=1e-10, max_iter=10**5, **options).fit(X, labels, weights).coef_
    np.testing.assert_allclose(linear.LinearSVC(**options).fit(X, labels, weights).coef_, expected, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        linear.LogisticRegression(C=np.inf),
        linear.LogisticRegression(l1_ratio=1, class_weight="balanced"),
        linear.LinearSVC(class_weight={0: 2, 1: 1, 2: 0.5}),
        linear.NaiveBayes(fit_prior=False),
    ],
    ids=repr,
)
def test_a_class_without_weight_keeps_its_column(model):
    X, y = regression_data(150, 4, 0.3)
    labels = np.digitize(y, [1.8, 2.2])
    without = model.fit(X[labels != 1], labels[labels != 1])
    predicted, chances = without.predict(X), without.predict_proba(X) if hasattr(model, "predict_proba") else None
    model.fit(X, labels, 1.0 * (labels != 1))
    assert (model.classes_.tolist(), model.decision_function(X).shape) == ([0, 1, 2], (150, 3))
    np.testing.assert_array_equal(model.predict(X), predicted)
    assert linear.evaluate(model, X, labels).sensitivity[1] == 0
    if chances is not None:
        np.testing.assert_allclose(model.predict_proba(X), np.insert(chances, 1, 0, axis=1), atol=1e-6)


def test_categorical_naive_bayes_takes_categoricals():
    codes = np.random.default_rng(0).integers(3, size=(50, 3))
    frame = pd.DataFrame(10 * codes[:, 1:]).astype("category")
    expected = naive_bayes.CategoricalNB().fit(codes[:, 1:], codes[:, 0]).predict_proba(codes[:, 1:])
    np.testing.assert_allclose(linear.NaiveBayes("categorical").fit(frame, codes[:, 0]).predict_proba(frame), expected)


@pytest.mark.parametrize("seed", range(4))
def test_a_tall_fit_is_decided_by_all_the_rows_and_their_weights(seed):
    """The subsample holds none of the rows that matter, and so few of them fit without a subsample."""
    X, y = regression_data(*SHAPES[1], 0.3, seed=seed)
    heavy = np.random.default_rng(seed).choice(len(y), 41, replace=False)
    weights = np.where(np.isin(np.arange(len(y)), heavy), 1.0, 1e-12)
    for model, target in [
        (linear.HuberRegressor(), y),
        (linear.HuberRegressor(scale="mad"), y),
        (linear.LADRegressor(), y),
        (linear.LogisticRegression(), y > 2),
        (linear.LinearSVC(), y > 2),
        (linear.LinearSVC(loss="hinge"), y > 2),
    ]:
        expected = coefficients(model.fit(X[heavy], target[heavy]))
        assert model.fit(X, target, weights).status_.success
        np.testing.assert_allclose(coefficients(model), expected, atol=1e-5)


@pytest.mark.parametrize("model", [linear.HuberRegressor(), linear.LADRegressor()], ids=repr)
@pytest.mark.parametrize("weights", [None, np.r_[1, np.full(59, 2)]], ids=["rows", "counts"])
def test_a_resample_that_loses_a_column_fails(model, weights):
    X, y = regression_data(60, 3, 0.3)
    X[:, 2] = np.arange(60) == 0
    with pytest.warns(fo.ConvergenceWarning, match="BAD_DATA"):
        replicates = linear.bootstrap(model, X, y, 1000, sample_weight=weights, seed=0)
    assert replicates.success.mean() == pytest.approx(1 - np.exp(-1), abs=0.05)
