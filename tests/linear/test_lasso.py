"""Penalised paths, against reference values, scikit-learn, and the optimality conditions computed afresh."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from sklearn import linear_model

import fastopt as fo

from ..support import hard_cases, regression_data, regression_reference


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["prostate", "diabetes", "saheart"])
def test_reference_fits(name, layout):
    case, X, y, _ = regression_reference(name)
    entries = [entry for entry in case["penalised"] if entry["convention"] != "glmnet"]
    assert len(entries) >= 12
    for entry in entries:
        options = {"l1_ratio": entry["alpha"], "family": case["family"], "standardize": entry["standardize"]}
        path = fo.lasso_path(layout(X.to_numpy()), y, [entry["lambda"]], **options)
        scales = X.std().to_numpy() / y.std()
        np.testing.assert_allclose(path.coef[0] * scales, entry["coef"] * scales, atol=1e-6)
        assert path.intercept[0] == pytest.approx(entry["intercept"], rel=1e-5, abs=1e-6)
        assert path.n_nonzero[0] == entry["n_nonzero"]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("case", hard_cases(lambda case: case["kind"] == "lasso"))
def test_hard_cases(case, layout):
    X, y, expect = np.array(case["X"]), np.array(case["y"]), case["expect"]
    path = fo.lasso_path(layout(X), y, [case["alpha"]], standardize=False)
    fitted = path.predict(X, 0)
    np.testing.assert_allclose(fitted, expect["fitted"], atol=1e-6)
    assert np.mean((y - fitted) ** 2) / 2 + case["alpha"] * np.abs(path.coef).sum() == pytest.approx(
        expect["fun"], 1e-9
    )
    assert not path.coef[0, X.std(axis=0) < 1e-15].any()


def assert_optimal(path, X, y, atol=2e-6, **options):
    """Each group's gradient must lie in the penalty's subdifferential."""
    n, p = X.shape
    weights = np.broadcast_to(options.get("sample_weight", 1.0), n)
    weights = weights / weights.sum()
    centred, predictions = X - weights @ X, path.predict(X)
    deviations = np.sqrt(weights @ centred**2)
    scales = deviations if options.get("standardize", True) else np.ones(p)
    labels, factors = options.get("groups", np.arange(p)), options.get("penalty_factor", np.ones(p))
    ratio, has_intercept = options.get("l1_ratio", 1.0), options.get("fit_intercept", True)
    X = centred if has_intercept else X
    norms, tolerance = np.sqrt(weights @ X**2), atol * np.sqrt(weights @ (y - has_intercept * (weights @ y)) ** 2)
    assert path.success
    assert path.gap.max() <= 1e-7
    for alpha, coef, fitted in zip(path.alphas, path.coef, predictions.T, strict=True):
        residual = weights * (y - fitted)
        assert abs(residual.sum()) <= tolerance if has_intercept else not path.intercept.any()
        pulls = X.T @ residual
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            strength, scaled = alpha * factors[members[0]], coef[members] * scales[members]
            pull = pulls[members] / scales[members] - strength * (1 - ratio) * scaled
            threshold = strength * ratio * np.sqrt(len(members))
            if scaled.any():
                excess = np.linalg.norm(pull - threshold * scaled / np.linalg.norm(scaled))
            else:
                excess = np.linalg.norm(pull) - threshold
            assert excess <= tolerance * np.linalg.norm(norms[members] / scales[members])


def check(X, y, alphas=12, layout=np.asarray, **options):
    path = fo.lasso_path(layout(X), y, alphas, **options)
    assert_optimal(path, X, y, **options)
    return path


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(12, 3), (25, 25), (15, 90), (60, 17), (700, 18)]),
    correlation=st.sampled_from([0.0, 0.7, 0.99]),
    family=st.sampled_from(["gaussian", "binomial"]),
    l1_ratio=st.sampled_from([1.0, 1.0, 0.4, 0.0]),
    layout=st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csc_array]),
    flags=st.tuples(*[st.booleans()] * 7),
)
def test_every_combination_of_options_is_optimal(seed, shape, correlation, family, l1_ratio, layout, flags):
    X, y = regression_data(*shape, correlation, family, seed)
    rng, (n, p) = np.random.default_rng(seed), shape
    standardize, fit_intercept, weighted, grouped, factored, rescaled, thinned = flags
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": standardize, "fit_intercept": fit_intercept}
    labels = rng.integers(0, p // 3 + 1, p) if grouped else np.arange(p)
    if grouped:
        options["groups"] = labels
    if weighted:
        options["sample_weight"] = rng.uniform(0.1, 3, n) * (np.arange(n) != 5)
    if factored:
        can_be_free = family == "gaussian" or n > 100
        options["penalty_factor"] = (rng.uniform(0.3, 3, p) * (np.arange(p) > 0 if can_be_free else 1))[labels]
    X = (X + 1) * (10 ** rng.uniform(-2, 2, p) if rescaled else 1)
    if thinned:
        X[3:] *= rng.random((n - 3, p)) < 0.3
    check(X, y, layout=layout, **options)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((80, 3000, 0.9), {}),
        ((300, 300, 0.5), {"alpha_min_ratio": 1e-5}),
        ((40, 1500, 0.3), {"l1_ratio": 0.0}),
        ((60, 900, 0.6), {"groups": np.arange(900) // 6}),
        ((100, 600, 0.5), {"family": "binomial", "alpha_min_ratio": 1e-4}),
    ],
)
def test_larger_problems_are_optimal(shape, options):
    check(*regression_data(*shape, options.get("family")), 25, **options)


def test_a_large_sparse_active_set_is_optimal():
    rng = np.random.default_rng(0)
    X = sparse.random_array((900, 1500), density=0.015, rng=rng).toarray()
    path = check(X, X[:, :100].sum(axis=1) + rng.normal(size=900), 15, sparse.csc_array)
    assert path.n_nonzero[-1] > 700


def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((200_000, 300_000), density=5e-6, rng=rng)  # Dense, it would take 480 GB.
    assert fo.lasso_path(X, rng.normal(size=200_000), 3, alpha_min_ratio=0.8).success


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("max_iter", [1, 3, 6])
def test_the_gap_bounds_the_distance_even_when_stopped_early(family, l1_ratio, max_iter):
    X, y = regression_data(40, 80, 0.7, family)
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": False}
    exact = fo.lasso_path(X, y, 6, tol=1e-12, **options)
    rough = fo.lasso_path(X, y, exact.alphas, max_iter=max_iter, **options)

    def objective(path):
        eta, w = X @ path.coef.T + path.intercept, path.coef
        loss = (y[:, None] - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y[:, None] * eta
        return loss.mean(axis=0) + path.alphas * (l1_ratio * np.abs(w) + (1 - l1_ratio) / 2 * w**2).sum(axis=1)

    assert np.all(objective(rough) - objective(exact) <= (rough.gap + 1e-11) * objective(exact)[0])
    np.testing.assert_array_equal(rough.status == fo.Status.CONVERGED, rough.gap <= 1e-7)


def test_running_out_of_iterations_is_reported_and_the_path_is_whole():
    with pytest.warns(fo.ConvergenceWarning, match="MAX_EVALS"):
        path = fo.lasso_path(*regression_data(40, 80, 0.7), max_iter=1)
    assert (path.success, len(path)) == (False, 100)


def test_the_grid_starts_where_the_first_column_enters():
    X, y = regression_data(50, 20, 0.3)
    path = fo.lasso_path(X, y, l1_ratio=0.5)
    assert path.alphas[0] == pytest.approx(2 * np.abs((y - y.mean()) @ X / X.std(axis=0)).max() / 50)
    assert path.alphas[-1] == pytest.approx(1e-4 * path.alphas[0])
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]
    assert fo.lasso_path(X, y, [0.1, 1, 0.5]).alphas.tolist() == [1, 0.5, 0.1]


@pytest.mark.parametrize("n", [30, 2000])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_constant_duplicate_offset_and_wildly_scaled_columns(n, layout):
    X, y = regression_data(n, 8, 0.5)
    plain = fo.lasso_path(X, y, 20)
    units = np.array([1e-150, 1e150, 1e-9, 1e9, 1, 1, 1, 1])
    for extra in ([], [np.full(n, 0.1), np.zeros(n)], [X[:, 4], -2 * X[:, 5]]):
        for moved in (X * units, X + 1e7 * (np.arange(8) == 6)):
            awkward = np.column_stack([moved, *extra])
            path = fo.lasso_path(layout(awkward), y, 20)
            np.testing.assert_allclose(path.alphas, plain.alphas, rtol=1e-7)
            np.testing.assert_allclose(path.predict(awkward), plain.predict(X), atol=1e-6)


@pytest.mark.parametrize("n", [1, 9, 5000])
def test_a_constant_response(n):
    path = fo.lasso_path(np.random.default_rng(0).normal(size=(n, 4)), np.full(n, 0.1))
    assert (path.success, path.coef.any(), set(path.intercept)) == (True, False, {0.1})


def test_no_penalty_is_least_squares_or_logistic_regression():
    X, y = regression_data(3000, 6, 0.9)
    np.testing.assert_allclose(
        fo.lasso_path(X, y, 0.0).coef[0], linear_model.LinearRegression().fit(X, y).coef_, atol=1e-9
    )
    X, y = regression_data(300, 6, 0.5, "binomial")
    residual = y - special.expit(X @ (path := fo.lasso_path(X, y, [0], family="binomial")).coef[0] + path.intercept)
    np.testing.assert_allclose(residual @ X / 300, 0, atol=1e-7)


@pytest.mark.parametrize("options", [{"alphas": [0.0]}, {"penalty_factor": [0, 1, 1]}])
def test_separation_by_free_columns_is_unbounded(options):
    X, y = regression_data(80, 3, 0.0, "binomial")
    X[:, 0] = y * (np.arange(80) % 4 == 0)
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        assert not fo.lasso_path(X, y, family="binomial", **options).success


@pytest.mark.parametrize("n", [30, 3000])
def test_whole_weights_are_repeated_rows(n):
    X, y = regression_data(n, 8, 0.5)
    counts = np.arange(n) % 4
    weighted, repeated = fo.lasso_path(X, y, sample_weight=counts), fo.lasso_path(X.repeat(counts, 0), y.repeat(counts))
    np.testing.assert_allclose(weighted.coef, repeated.coef, atol=1e-9)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize(
    "holder",
    [
        np.ndarray.tolist,
        np.float32,
        np.int8,
        np.asfortranarray,
        np.ma.asarray,
        pd.DataFrame,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 1.0)),
        lambda X: sparse.coo_matrix(X.astype(int)),
        lambda X: sparse.csc_array(
            (np.repeat(X.T / 2, 2), np.tile(np.repeat(range(len(X)), 2), 6), np.arange(7) * 2 * len(X))
        ),
    ],
)
def test_data_as_users_hold_it_is_read_and_left_alone(holder, n):
    X, y = regression_data(n, 6, 0.5)
    X = np.round(X * [1, 1, 0.4, 9, 0.3, 2])
    held = holder(X)
    before = np.array(held.data if sparse.issparse(held) else held, float), y.copy()
    path = fo.lasso_path(held, y, 10)
    np.testing.assert_allclose(path.coef, fo.lasso_path(X, y, 10).coef, atol=1e-8)
    np.testing.assert_equal((np.array(held.data if sparse.issparse(held) else held, float), y), before)


def test_names_and_labels_carry_through():
    X, y = regression_data(60, 3, 0.0, "binomial")
    frame = pd.DataFrame(X, columns=["age", "dose", "weight"])
    path = pickle.loads(pickle.dumps(fo.lasso_path(frame, np.where(y, "yes", "no"), family="binomial")))
    assert (path.feature_names, path.classes.tolist()) == (("age", "dose", "weight"), ["no", "yes"])
    np.testing.assert_allclose(path.predict(frame.iloc[:, ::-1]), fo.lasso_path(X, y, family="binomial").predict(X))
    assert "100 CONVERGED" in repr(path)


@pytest.mark.parametrize("n", [20, 5000])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_value_names_its_column(n, bad):
    X, y = regression_data(n, 4, 0.0)
    X[7, 2] = bad
    for held, options, name in (
        (X, {}, "2"),
        (X, {"groups": [1, 1, 0, 0], "sample_weight": np.arange(n) != 7}, "2"),
        (sparse.csr_array(X), {"groups": [1, 1, 0, 0]}, "2"),
        (np.ma.masked_invalid(X), {}, "2"),
        (pd.DataFrame(X, columns=list("abcd")), {}, "'c'"),
    ):
        with pytest.raises(ValueError, match=f"column {name} holds NaN or infinity"):
            fo.lasso_path(held, y, **options)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"X": np.zeros(6)}, ValueError, "2-D"),
        ({"X": np.zeros((6, 0))}, ValueError, "empty"),
        ({"X": pd.DataFrame({"a": range(6), "town": list("uvwxyz")})}, TypeError, "town"),
        ({"y": np.zeros(5)}, ValueError, "y must have one value for each row"),
        ({"y": [1, 2, np.nan, 4, 5, 6]}, ValueError, r"y\[2\] is nan"),
        ({"family": "poisson"}, ValueError, "unknown family"),
        ({"family": "binomial"}, ValueError, "two classes"),
        ({"family": "binomial", "y": [0, 0, 0, 0, 0, np.nan]}, ValueError, "missing"),
        ({"alphas": [1, -1]}, ValueError, "alphas"),
        ({"alphas": 10**7}, ValueError, "alphas must be at most"),
        ({"l1_ratio": 2}, ValueError, "l1_ratio"),
        ({"sample_weight": [1, 1, -1, 1, 1, 1]}, ValueError, r"sample_weight\[2\]"),
        ({"sample_weight": np.zeros(6)}, ValueError, "all zero"),
        ({"penalty_factor": [1]}, ValueError, "penalty_factor"),
        ({"groups": [1, 1], "penalty_factor": [1, 2]}, ValueError, "same within a group"),
        ({"groups": [1]}, ValueError, "groups"),
        ({"standardize": "no"}, TypeError, "standardize"),
        ({"tol": 0}, ValueError, "tol"),
    ],
)
def test_bad_input_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fo.lasso_path(**{"X": np.eye(6, 2), "y": np.arange(6), **options})


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(50, 12, 0.8), (30, 200, 0.5), (2000, 20, 0.9), (150, 140, 0.3)])
def test_knots_match_least_angle_regression(shape, layout):
    X, y = regression_data(*shape)
    knots = fo.lasso_knots(layout(X), y, standardize=False)
    alphas, _, coef = linear_model.lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso", max_iter=9999)
    clear = np.count_nonzero(alphas > 1e-6)
    np.testing.assert_allclose(knots.alphas[:clear], alphas[:clear], rtol=1e-6)
    np.testing.assert_allclose(knots.coef[:clear], coef.T[:clear], atol=1e-6)
    assert knots.alphas[-1] == 0
    assert_optimal(knots, X, y, 1e-9, standardize=False)


@given(st.integers(0, 10**6), st.sampled_from([(20, 6), (12, 30)]))
def test_the_path_is_linear_between_knots_despite_ties_and_copies(seed, shape):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, shape).astype(float)
    X, y = np.column_stack([X, X[:, :2], np.ones(len(X))]), rng.integers(0, 4, len(X))
    options = {"penalty_factor": np.arange(X.shape[1]) != 3, "sample_weight": rng.integers(1, 3, len(X))}
    knots = fo.lasso_knots(X, y, **options)
    between = fo.lasso_path(X, y, (knots.alphas[1:] + knots.alphas[:-1]) / 2, **options)
    np.testing.assert_allclose(between.predict(X), (knots.predict(X)[:, 1:] + knots.predict(X)[:, :-1]) / 2, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("bound", [0.0, 0.4, 2.0, 1000.0])
def test_the_constrained_form_matches_a_general_solver(family, bound):
    X, y = regression_data(120, 5, 0.5, family)

    def loss(v):
        eta = X @ (v[1:6] - v[6:]) + v[0]
        return np.mean((y - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta)

    limit, box = {"type": "ineq", "fun": lambda v: bound - v[1:].sum()}, [(None, None)] + [(0, None)] * 10
    v = optimize.minimize(loss, np.zeros(11), method="SLSQP", bounds=box, constraints=limit, tol=1e-14).x
    point = fo.lasso_constrained(X, y, bound, family=family, standardize=False)
    np.testing.assert_allclose(point.coef[0], v[1:6] - v[6:], atol=1e-5)
    assert np.abs(point.coef).sum() == pytest.approx(bound, abs=1e-6) if bound < 1000 else point.alphas[0] == 0


def spoil(layout, name, change):
    X = sparse.csr_array(np.arange(1.0, 13).reshape(6, 2) * np.eye(6, 2, -1)[::-1] + np.eye(6, 2)).asformat(layout)
    setattr(X, name, change(getattr(X, name)))
    return X


@pytest.mark.parametrize(
    "X",
    [
        *(
            spoil(layout, name, change)
            for layout in ("csc", "csr", "bsr")
            for name, change in [
                ("indices", lambda indices: indices + 6),
                ("indices", lambda indices: indices - 1),
                ("indptr", lambda starts: 99 * starts),
                ("indptr", lambda starts: starts[:-1]),
                ("indptr", lambda starts: np.r_[starts[:-1], 0]),
                ("data", lambda values: values[:-1]),
            ]
        ),
        spoil("coo", "row", lambda rows: rows + 6),
        spoil("coo", "col", lambda columns: columns - 1),
        spoil("coo", "data", lambda values: values[:-1]),
        spoil("dia", "offsets", lambda offsets: offsets[:-1]),
        spoil("lil", "rows", np.frompyfunc(lambda row: [column + 2 for column in row], 1, 1)),
        spoil("lil", "data", np.frompyfunc(lambda row: 2 * row, 1, 1)),
    ],
    ids=lambda X: X.format,
)
def test_a_malformed_sparse_matrix_is_refused(X):
    y = np.arange(6) % 2
    path, model = fo.lasso_path(np.eye(6, 2), y), fo.linear.NaiveBayes().fit(np.eye(6, 2), y)
    for call in (fo.lasso_path, fo.lasso_cv, fo.linear.RidgeCV().fit, model.score, model.fit):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            call(X, y)
    for call in (path.predict, lambda X: fo.linear.evaluate(model, X, y, cv=2)):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            call(X)
