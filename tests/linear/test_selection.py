"""Cross-validation, stability selection and their plots."""

from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from scipy import sparse
from sklearn import linear_model, model_selection, pipeline, preprocessing

import fastopt as fo

from ..support import regression_data, regression_reference


@pytest.mark.parametrize("name", ["prostate", "diabetes", "saheart"])
def test_reference_cross_validation(name):
    case, X, y, labels = regression_reference(name)
    entries = [entry for entry in case["cv"] if entry["convention"] != "glmnet"]
    assert entries
    for entry in entries:
        result = fo.lasso_cv(X, y, entry["lambdas"], folds=labels, family=case["family"], l1_ratio=entry["alpha"])
        np.testing.assert_allclose(result.mean, entry["cvm"], rtol=1e-6)
        np.testing.assert_allclose(result.se, entry["cvsd"], rtol=1e-5)
        assert (result.alpha_min, result.alpha_1se) == (entry["lambda_min"], entry["lambda_1se"])
        assert fo.lasso_cv(X, y, 3, family=case["family"], l1_ratio=entry["alpha"]).alphas[0] == pytest.approx(
            entry["lambda_max"]
        )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [45, 3000])
def test_each_fold_is_standardised_by_itself(n, layout):
    X, y = regression_data(n, 8, 0.4)
    X[:5] *= 30
    splitter = model_selection.TimeSeriesSplit(4)
    result = fo.lasso_cv(layout(X), y, [0.3, 0.05], folds=splitter)
    for alpha, errors in zip(result.alphas, result.fold_errors.T, strict=True):
        model = pipeline.make_pipeline(
            preprocessing.StandardScaler(), linear_model.Lasso(alpha, tol=1e-13, max_iter=10**6)
        )
        scores = model_selection.cross_val_score(model, X, y, cv=splitter, scoring="neg_mean_squared_error")
        np.testing.assert_allclose(errors, -scores, rtol=1e-6)


def test_weights_count_in_the_held_out_error():
    X, y = regression_data(60, 8, 0.4)
    counts, labels = np.arange(60) % 4, np.arange(60) % 5
    weighted = fo.lasso_cv(X, y, 10, folds=labels, sample_weight=counts)
    repeated = fo.lasso_cv(X.repeat(counts, 0), y.repeat(counts), 10, folds=labels.repeat(counts))
    np.testing.assert_allclose([weighted.mean, weighted.se], [repeated.mean, repeated.se], rtol=1e-8)


def test_a_hold_out_set_takes_its_standard_error_from_its_rows():
    X, y = regression_data(100, 8, 0.4)
    result = fo.lasso_cv(X, y, 5, folds=[(np.arange(70), np.arange(70, 100))])
    errors = (y[70:, None] - fo.lasso_path(X[:70], y[:70], result.alphas).predict(X[70:])) ** 2
    np.testing.assert_allclose([result.mean, result.se], [errors.mean(axis=0), errors.std(axis=0, ddof=1) / 30**0.5])
    assert fo.lasso_cv(X, y, 5, folds=0.3).fold_errors.shape == (1, 5)
    np.testing.assert_array_equal(result.predict(X, rule="min"), result.path.predict(X, result.mean.argmin()))


def test_random_folds_share_out_a_rare_class():
    X, _ = regression_data(100, 4, 0.0)
    assert all(
        fo.lasso_cv(X, np.arange(100) < 2, 4, family="binomial", folds=3, seed=seed).success for seed in range(20)
    )


def test_the_same_seed_gives_the_same_bits_for_any_workers():
    X, y = regression_data(60, 100, 0.4)
    one, three = (fo.lasso_cv(X, y, seed=1, workers=workers) for workers in (1, 3))
    assert one.mean.tobytes() == three.mean.tobytes() != fo.lasso_cv(X, y, seed=2).mean.tobytes()
    one, three = (fo.stability_selection(X, y, subsamples=20, seed=1, workers=workers) for workers in (1, 3))
    assert one.frequency.tobytes() == three.frequency.tobytes()


def test_overlapping_calls_leave_blas_threads_as_they_were():
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n: fo.lasso_cv(*regression_data(n, 30, 0.4)).success, range(40, 900, 100)))
    assert threadpoolctl.threadpool_info() == before


def test_a_failure_in_a_fold_is_reported():
    with pytest.warns(fo.ConvergenceWarning, match="MAX_EVALS") as caught:
        result = fo.lasso_cv(*regression_data(40, 80, 0.7), max_iter=1)
    assert (len(caught), result.success) == (1, False)
    assert "MAX_EVALS" in repr(result)


@pytest.mark.parametrize("folds", [1, 21, -0.5, [1] * 20, [1, 2], "ten", None, [([], [1])]])
def test_bad_folds_are_named(folds):
    with pytest.raises((ValueError, TypeError), match="folds"):
        fo.lasso_cv(*regression_data(20, 3, 0.0), folds=folds)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_stability_selection_finds_the_true_columns(family):
    X, y = regression_data(400, 300, 0.0, family)
    result = fo.stability_selection(pd.DataFrame(X).add_prefix("x"), y, family=family, seed=1)
    assert sorted(result.selected()) == ["x0", "x1", "x2"]
    assert np.all(result.n_selected >= result.frequency.sum(axis=1) - 1e-9)
    assert "3,000 CONVERGED" in repr(result)


def test_plots_show_the_results_and_names_stay_text():
    X, y = regression_data(60, 15, 0.0)
    frame = pd.DataFrame(X, columns=["_hidden", r"$\bad{ $", *"abcdefghijklm"])
    result = fo.lasso_cv(frame, y, seed=1)
    for drawn in (result.path, fo.lasso_knots(frame, y), fo.stability_selection(frame, y, subsamples=9, seed=1)):
        ax = drawn.plot()
        ax.figure.canvas.draw()
        assert {"_hidden", r"$\bad{ $"} <= {text.get_text() for text in ax.get_legend().get_texts()}
    np.testing.assert_array_equal(result.path.plot().lines[0].get_ydata(), result.path.coef[:, 0])
    assert [line.get_xdata()[0] for line in result.plot().lines[-2:]] == [result.alpha_min, result.alpha_1se]
    plt.close("all")
