"""What must not change a linear model or a surrogate: labels, order, units, containers, and weights for repeats."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import fastopt as fo
from fastopt import linear, surrogates

from ..support import regression_data

N, NAMES = 60, ["age", "dose", "mass", "pulse"]
X, Y = regression_data(N, len(NAMES), 0.3)
CLASSES = np.digitize(Y + np.sin(np.arange(N)), [1.2, 2.8])
COUNTS, FOLDS = np.random.default_rng(1).integers(0, 4, N), np.arange(N) % 4
ROWS, SHUFFLE = pd.date_range("2020", periods=N), np.random.default_rng(2).permutation(N)
FRAME = pd.DataFrame(X, ROWS, NAMES)

MODELS = [
    linear.Lasso(0.1),
    linear.ElasticNet(0.1),
    linear.GroupLasso(0.1, groups=[0, 1, 0, 1]),
    linear.Ridge(),
    linear.LassoCV(alphas=[0.1]),
    linear.RidgeCV([2.0]),
    linear.LinearRegression(),
    linear.HuberRegressor(),
    linear.HuberRegressor(scale="mad"),
    linear.LADRegressor(quantile=0.43),
    linear.LogisticRegression(class_weight="balanced"),
    linear.LogisticRegression(l1_ratio=0.5),
    linear.LinearSVC(class_weight={1: 3}),
    linear.LinearSVC(loss="hinge"),
    linear.NaiveBayes(),
    surrogates.MovingLeastSquares(1),
    surrogates.RBFNetwork(),
    surrogates.Kriging(),
    surrogates.RewardCurve(n_knots=8),
]
WEIGHTED = [model for model in MODELS if has_fit_parameter(model, "sample_weight")]
FUNCTIONS = {
    "path": lambda X, y, folds, **options: fo.lasso_path(X, y, 6, **options).coef,
    "binomial": lambda X, y, folds, **options: fo.lasso_path(X, y > 2, 6, family="binomial", **options).coef,
    "knots": lambda X, y, folds, **options: fo.lasso_knots(X, y, **options).coef,
    "constrained": lambda X, y, folds, **options: fo.lasso_constrained(X, y, 1.5, **options).coef,
    "cv": lambda X, y, folds, **options: errors(fo.lasso_cv(X, y, 6, folds=folds, **options)),
}


def errors(result):
    return np.r_[result.mean, result.se]


def problem(model):
    """A fresh copy of the model, the columns that it can take, and a response that suits it."""
    columns = slice(1) if isinstance(model, surrogates.RewardCurve) else slice(None)
    return clone(model), columns, CLASSES if is_classifier(model) else Y


def output(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def shuffled(values):
    return pd.Series(values, ROWS).iloc[SHUFFLE]


def assert_close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_estimators_match_rows_and_columns_by_label(model):
    model, columns, y = problem(model)
    frame, weights = FRAME.iloc[:, columns], [COUNTS] * has_fit_parameter(model, "sample_weight")
    plain = clone(model).fit(X[:, columns], y, *weights)
    model.fit(frame, shuffled(y), *map(shuffled, weights))
    assert_close(output(model, frame.iloc[:, ::-1].assign(note="text")), output(plain, X[:, columns]))
    assert_close(model.score(frame, shuffled(y), shuffled(COUNTS)), plain.score(X[:, columns], y, COUNTS))
    with pytest.raises(ValueError, match="lacks the label 'age'"):
        model.predict(frame.rename(columns={"age": "years"}))
    with pytest.raises(ValueError, match="y cannot be matched to X"):
        model.fit(frame, shuffled(y).shift(1, freq="D"))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_order_of_rows_does_not_matter_to_an_estimator(model):
    model, columns, y = problem(model)
    rows = X[:, columns]
    expected = output(clone(model).fit(rows, y), rows)
    assert_close(output(model.fit(rows[SHUFFLE], y[SHUFFLE]), rows), expected)
    assert_close(output(model, rows[7:8]), expected[7:8])


@pytest.mark.parametrize("model", WEIGHTED, ids=repr)
def test_an_estimator_takes_weights_as_repeated_rows(model):
    model, columns, y = problem(model)
    rows = X[:, columns]
    expected = output(clone(model).fit(rows.repeat(COUNTS, 0), y.repeat(COUNTS), np.ones(COUNTS.sum())), rows)
    assert_close(output(model.fit(rows, y, COUNTS), rows), expected)
    model.fit(np.r_[rows, rows], np.r_[y, y], np.r_[0.3 * COUNTS, 0.7 * COUNTS])
    assert_close(output(model, rows), expected)


@pytest.mark.parametrize(
    "model",
    [
        linear.Lasso(0.1, standardize=True),
        linear.LinearRegression(),
        linear.HuberRegressor(alpha=0),
        linear.LADRegressor(quantile=0.43),
        linear.LogisticRegression(C=np.inf),
        *MODELS[-4:],
    ],
    ids=repr,
)
def test_units_and_shifts_of_the_columns_do_not_matter(model):
    model, columns, y = problem(model)
    moved = (X * [1e3, 1e-6, 1, 1e9] + [1.7e9, 0, -2000, 0])[:, columns]
    assert_close(output(clone(model).fit(moved, y), moved), output(model.fit(X[:, columns], y), X[:, columns]), 1e-5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fitted_estimator_shares_no_memory_with_its_arguments(model):
    model, columns, y = problem(model)
    arguments = [X[:, columns].copy(), y.copy(), *[COUNTS + 1.0] * has_fit_parameter(model, "sample_weight")]
    kept = [value for value in vars(model.fit(*arguments)).values() if isinstance(value, np.ndarray)]
    assert kept
    assert not any(np.shares_memory(value, argument) for value in kept for argument in arguments)


@pytest.mark.parametrize("model", [*MODELS, linear.Perceptron(), surrogates.AnnealedCurve()], ids=repr)
def test_categories_and_masked_values_are_never_read_as_numbers(model):
    model, columns, y = problem(model)
    rows = X[:, slice(1) if isinstance(model, surrogates.AnnealedCurve) else columns]
    sites = pd.DataFrame({"site": pd.Categorical(10 * FOLDS)})
    for table in (sites, pa.Table.from_pandas(sites)):
        with pytest.raises(TypeError, match=r"'site'.* is categorical"):
            model.fit(table, y)
    with pytest.raises(ValueError, match="column 0 holds NaN"):
        model.fit(list(np.ma.masked_equal(rows, X[5, 0])), y)
    for masked in (np.ma.masked_array(y, FOLDS == 3), list(np.ma.masked_array(y, FOLDS == 3))):
        with pytest.raises(ValueError, match=r"y must (be finite|not have missing)"):
            model.fit(rows, masked)


@pytest.mark.parametrize("call", FUNCTIONS.values(), ids=FUNCTIONS)
def test_paths_are_the_same_however_the_data_are_held(call):
    factors = np.array([0.5, 1.0, 2.0, 1.0])
    expected = call(X, Y, FOLDS, sample_weight=COUNTS, penalty_factor=factors)
    array = xr.DataArray(X, {"time": ROWS, "column": NAMES})
    y, counts, folds = (shuffled(values) for values in (Y, COUNTS, FOLDS))
    for arguments, weights, by_column in [
        ((FRAME, y, folds), counts, pd.Series(factors, NAMES)[::-1]),
        ((FRAME.convert_dtypes(dtype_backend="pyarrow"), y, folds), counts.astype("Int64"), {"mass": 2, "age": 0.5}),
        ((array.T, y.rename_axis("time").to_xarray(), folds), counts.to_xarray(), pd.Series(factors, NAMES)[::-1]),
        ((X[SHUFFLE], Y[SHUFFLE], FOLDS[SHUFFLE]), COUNTS[SHUFFLE], {0: 0.5, 2: 2}),
        ((X.repeat(COUNTS, 0), Y.repeat(COUNTS), FOLDS.repeat(COUNTS)), None, factors),
        ((sparse.lil_array(X), Y, FOLDS), COUNTS / 7, factors),
    ]:
        assert_close(call(*arguments, sample_weight=weights, penalty_factor=by_column), expected)


def test_paths_predict_by_name_and_in_any_units():
    expected = fo.lasso_path(X, Y, 6, groups=[0, 1, 0, 2]).predict(X)
    moved = (FRAME * [1e3, 1e-6, 1, 1e9] + [1e7, 0, -2000, 0]).set_axis([1990, 2000, 2010, 2020], axis=1)
    path = fo.lasso_path(moved, 1e3 * Y + 5, 6, groups={2010: "early", 1990: "early"})
    for held in (moved.iloc[:, ::-1], xr.DataArray(moved).T):
        assert_close((path.predict(held) - 5) / 1e3, expected)
    with pytest.raises(ValueError, match="'agee', which is not among the columns"):
        fo.lasso_path(FRAME, Y, penalty_factor={"agee": 0})


def test_arrow_tables_and_lists_of_rows_are_matched_by_name():
    rows = [FRAME.iloc[i, np.roll(range(4), i + 1)] for i in range(N)]
    for predict in (fo.lasso_path(FRAME, Y, 3).predict, linear.Ridge().fit(FRAME, Y).predict):
        for held in (pa.table(dict(FRAME.iloc[:, ::-1].assign(note="text").items())), rows):
            assert_close(predict(held), predict(X))


def test_labelled_arguments_of_a_plain_matrix_must_agree_with_each_other():
    y, factors, model = pd.Series(CLASSES, ROWS), pd.Series(1.0, NAMES), linear.NaiveBayes()
    for call in (
        lambda: model.fit(X, y, shuffled(COUNTS)),
        lambda: fo.lasso_cv(X, y, folds=shuffled(FOLDS)),
        lambda: fo.lasso_path(X, y, penalty_factor=factors, groups=factors[::-1]),
        lambda: linear.evaluate(model, X, y, cv=GroupKFold(2), groups=shuffled(FOLDS)),
    ):
        with pytest.raises(ValueError, match="labels in different orders"):
            call()


def test_the_default_grid_counts_observations():
    wide, y = regression_data(N, 70, 0.3)
    repeated = fo.lasso_path(wide.repeat(COUNTS, 0), y.repeat(COUNTS), 4)
    assert_close(fo.lasso_path(wide, y, 4, sample_weight=COUNTS).alphas, repeated.alphas)


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2020", periods=4),
        pd.date_range("2020", periods=4, tz="Asia/Tokyo"),
        pd.period_range("2020", periods=4, freq="Q"),
        pd.to_timedelta(range(4), "h"),
        pd.interval_range(0, 4),
        pd.CategoricalIndex(list("abcd")),
        pd.Index([datetime.date(2020, 1, day) for day in (1, 2, 3, 4)]),
        pd.Index([("north", 1), ("north", 2), ("south", 1), ("south", 2)]),
        pd.Index([1, "two", 3.5, (4,)], object),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_folds_take_labels_of_any_kind(labels):
    expected = fo.lasso_cv(X, Y, 4, folds=FOLDS).fold_errors
    for folds in (
        labels[FOLDS],
        list(labels[FOLDS]),
        pd.Series(labels[FOLDS].to_flat_index()),
        labels[FOLDS].to_numpy(),
    ):
        assert_close(fo.lasso_cv(X, Y, 4, folds=folds).fold_errors, expected)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, pd.NaT, np.ma.masked])
def test_a_missing_label_is_no_fold(missing):
    with pytest.raises(ValueError, match="folds must not have missing labels"):
        fo.lasso_cv(X, Y, folds=[missing, *np.where(FOLDS[1:] > 1, "a", "b").tolist()])


def test_a_hold_out_set_counts_its_weights_in_its_standard_error():
    held = FOLDS == 0
    weighted = fo.lasso_cv(FRAME, Y, 5, folds=[(shuffled(~held), shuffled(held))], sample_weight=COUNTS)
    held = held.repeat(COUNTS)
    assert_close(errors(weighted), errors(fo.lasso_cv(X.repeat(COUNTS, 0), Y.repeat(COUNTS), 5, folds=[(~held, held)])))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("extra", [0.0, 0.01])
def test_random_folds_and_subsamples_deal_out_counted_observations(family, extra):
    rows, y = X[:12], Y[:12] if family == "gaussian" else np.arange(12) % 3 == 0
    counts = 8 + 3 * np.arange(12)
    options = dict(family=family, alpha_min_ratio=0.05, seed=1)
    table = dict(X=rows, y=y, sample_weight=counts + extra, frequency_weights=True, **options)
    listed = dict(X=rows.repeat(counts, 0), y=y.repeat(counts), **options)
    np.testing.assert_allclose(fo.lasso_cv(**table, alphas=5).mean, fo.lasso_cv(**listed, alphas=5).mean, rtol=0.05)
    found, expected = (fo.stability_selection(**given, alphas=5, subsamples=300) for given in (table, listed))
    np.testing.assert_allclose(found.frequency, expected.frequency, atol=0.15)


def test_random_folds_keep_a_weighted_row_whole():
    for call, figure in ((fo.lasso_cv, "mean"), (fo.stability_selection, "frequency")):
        plain, weighted = call(X, Y, 5, seed=1), call(FRAME, shuffled(Y), 5, sample_weight=np.full(N, 40), seed=1)
        assert_close(getattr(weighted, figure), getattr(plain, figure))


def test_standard_errors_count_weights():
    for model, y in (
        (linear.LinearRegression(frequency_weights=True), Y),
        (linear.LogisticRegression(C=np.inf), Y > 2),
    ):
        expected = clone(model).fit(X.repeat(COUNTS, 0), y.repeat(COUNTS))
        model.fit(X, y, COUNTS)
        assert_close(
            np.append(model.intercept_se_, model.coef_se_), np.append(expected.intercept_se_, expected.coef_se_)
        )


@pytest.mark.parametrize(
    ("model", "replicates"),
    [
        (linear.LinearRegression(frequency_weights=True), 1000),
        (linear.HuberRegressor(), 1000),
        (linear.LADRegressor(), 1000),
        (linear.LogisticRegression(class_weight={True: 2}), 1000),
        (linear.LogisticRegression(class_weight="balanced"), 300),
        (linear.Lasso(0.01, penalty_factor={"age": 0}), 300),
    ],
    ids=repr,
)
def test_the_bootstrap_draws_observations(model, replicates):
    y, counts = Y > 2 if is_classifier(model) else Y, 5 * COUNTS

    def spreads(X, y, weights=None):
        found = linear.bootstrap(model, X, y, replicates, sample_weight=weights, seed=1, workers=1)
        return list(found.se.values())

    expected = spreads(pd.DataFrame(X.repeat(counts, 0), columns=NAMES), y.repeat(counts))
    np.testing.assert_allclose(spreads(FRAME, shuffled(y), shuffled(counts)), expected, rtol=0.2)
    np.testing.assert_allclose(spreads(FRAME, y, 1.001 * counts), expected, rtol=0.2)


@pytest.mark.parametrize(
    ("model", "frequency_weights"),
    [(linear.LinearRegression(), None), (linear.HuberRegressor(alpha=0), False), (linear.Lasso(0.1), False)],
    ids=repr,
)
def test_the_scale_of_weights_that_are_no_counts_does_not_matter_to_the_bootstrap(model, frequency_weights):
    def replicates(weights):
        return linear.bootstrap(model, X, Y, 20, sample_weight=weights, frequency_weights=frequency_weights, seed=1)

    assert_close(replicates(COUNTS / COUNTS.sum()).coef, replicates(99 * COUNTS).coef)
    assert not np.allclose(replicates(1 + COUNTS).coef, replicates(np.ones(N)).coef)


@pytest.mark.parametrize("cv", [None, 3, 7, GroupKFold(4)])
def test_an_evaluation_takes_weights_as_repeated_rows(cv):
    def figures(*arguments, **options):
        report = linear.evaluate(model, *arguments, cv=cv, **options)
        return np.r_[report.confusion.ravel(), report.accuracy, report.precision, report.auc, report.knee]

    model = make_pipeline(StandardScaler(), linear.LogisticRegression()).fit(FRAME, CLASSES)
    repeated = pd.DataFrame(X.repeat(COUNTS, 0), columns=NAMES)
    groups = (FOLDS.repeat(COUNTS), shuffled(FOLDS)) if isinstance(cv, GroupKFold) else (None, None)
    expected = figures(repeated, CLASSES.repeat(COUNTS), groups=groups[0])
    assert_close(figures(FRAME, shuffled(CLASSES), groups=groups[1], sample_weight=shuffled(COUNTS)), expected)


def test_folds_hold_out_all_of_a_fractional_weight():
    model = linear.LogisticRegression()
    whole, part = (linear.evaluate(model, X, CLASSES, cv=3, sample_weight=each * COUNTS) for each in (30, 30.001))
    assert_close(part.confusion * 30 / 30.001, whole.confusion)


def test_a_search_of_a_surrogate_keeps_to_its_columns():
    model = surrogates.MovingLeastSquares(1).fit(FRAME[["age", "dose"]], Y)
    bounds = {"dose": (0, 1), "age": (-1, 2)}
    for call in (
        lambda: fo.minimize(model, pd.Series({"dose": 0.5, "age": 0.0})),
        lambda: fo.multistart(model, bounds, 4),
        lambda: fo.anneal(model, pd.DataFrame(bounds, ["low", "high"])),
        lambda: fo.find_optima(model, bounds),
    ):
        with pytest.raises(ValueError, match="give them as the surrogate's columns"):
            call()
    drawn = fo.plot.surrogate(model, bounds=bounds)[0].collections[0].get_paths()
    corners = np.vstack([path.vertices for path in drawn])
    assert_close([corners.min(axis=0), corners.max(axis=0)], [[-1, 0], [2, 1]])


def test_other_labelled_arguments_go_by_name():
    lengths = pd.Series([1.0, 2.0, 3.0, 4.0], NAMES)
    model = surrogates.Kriging(length_scale=lengths[::-1]).fit(FRAME, Y)
    assert_close(model.length_scale_, lengths)
    assert_close(model(FRAME.iloc[0, ::-1]), model.predict(X[:1])[0])
    expansion = linear.GaussianFeatures(3).fit(FRAME)
    assert_close(expansion.transform(FRAME.iloc[:, ::-1]), expansion.transform(X))
    prior = linear.NaiveBayes(class_prior=pd.Series({"yes": 0.9, "no": 0.1})).fit(X, np.where(Y > 2, "yes", "no"))
    assert_close(np.exp(prior.class_log_prior_), [0.1, 0.9])
    responses = pd.DataFrame({"a": Y, "b": X[:, 0]}, ROWS)
    several = linear.Ridge().fit(FRAME, responses[::-1])
    assert_close(several.score(FRAME, responses[["b", "a"]]), several.score(X, responses.to_numpy()))
    assert several.score(FRAME, responses) > 0.5
