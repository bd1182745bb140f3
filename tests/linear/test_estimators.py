import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastopt as fo
from fastopt.linear import GroupLasso, Lasso, LassoCV, RidgeCV
from fastopt.linear.estimators import _scikit_learn

from ..support import regression_data


@pytest.mark.filterwarnings("default", "ignore::fastopt.ConvergenceWarning")
@parametrize_with_checks(
    [
        *(
            model()
            for model in map(vars(_scikit_learn).get, _scikit_learn.__all__)
            if hasattr(model, "fit") and "fastopt" in model.__module__
        ),
        fo.linear.HuberRegressor(scale="mad"),
        fo.linear.LogisticRegression(l1_ratio=0.5),
        fo.linear.LinearSVC(loss="hinge"),
        fo.linear.NaiveBayes("categorical"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


TWINS = {
    "Lasso": ({"alpha": 0.05}, {"tol": 1e-13, "max_iter": 10**6}),
    "ElasticNet": ({"alpha": 0.05, "l1_ratio": 0.3}, {"tol": 1e-13, "max_iter": 10**6}),
    "LassoCV": ({"alphas": 20, "eps": 0.02, "cv": 4}, {"tol": 1e-13, "max_iter": 10**6}),
    "Ridge": ({"alpha": 3.0}, {}),
    "RidgeCV": ({"alphas": np.logspace(-2, 3, 30)}, {}),
}


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("weighted", "fit_intercept"), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize("shape", [(70, 9), (30, 50)])
@pytest.mark.parametrize("name", TWINS)
def test_parameters_mean_what_they_do_in_scikit_learn(name, shape, weighted, fit_intercept, layout):
    X, y = regression_data(*shape, 0.3)
    X = np.maximum(X, 0.2) - 0.2
    weights = np.linspace(0.5, 3, len(y)) if weighted else None
    shared, tight = TWINS[name]
    ours = getattr(fo.linear, name)(**shared, fit_intercept=fit_intercept).fit(layout(X), y, weights)
    theirs = getattr(linear_model, name)(**shared, **tight, fit_intercept=fit_intercept).fit(X, y, weights)
    assert ours.status_ == fo.Status.CONVERGED
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    for attribute in ("alpha_", "mse_path_", "best_score_"):
        if hasattr(theirs, attribute):
            np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-6)


def test_ridge_with_folds_and_several_targets():
    X, y = regression_data(60, 9, 0.3)
    targets, alphas = np.c_[y, X[:, 0] - y], np.logspace(-1, 2, 8)
    for options in ({}, {"cv": 3}):
        ours, theirs = (model(alphas, **options).fit(X, targets) for model in (RidgeCV, linear_model.RidgeCV))
        assert ours.best_score_ == pytest.approx(theirs.best_score_)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


def test_group_lasso_soft_thresholds_whole_groups_of_an_orthogonal_design():
    X, y = 2 * np.eye(4), 2 * np.array([3.0, 0.5, 4.0, 0.5])
    model = GroupLasso(alpha=1 / np.sqrt(2), groups=list("abab"), fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, [2.4, 0, 3.2, 0], atol=1e-7)


@pytest.mark.parametrize("model", [Lasso, LassoCV, RidgeCV])
def test_missing_values_name_their_column(model):
    X, y = regression_data(30, 3, 0.0)
    with pytest.raises(ValueError, match="column 1"):
        model().fit(np.ma.masked_equal(X, X[4, 1]), y)
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match="column 'dose'"):
        model().fit(pd.DataFrame(X, columns=["age", "dose", "weight"]), y)
