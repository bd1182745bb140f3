"""The Lasso peers. Each returns its best time and a row (intercept, coefficients) for each penalty, or None if it
ran out of time. Dense data is centred, so only the binomial intercept matters; sparse data is fitted without one.
"""

import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import celer
import numpy as np
import skglm
from scipy import sparse
from sklearn import linear_model, model_selection

from .timing import fastest

TOL = 1e-6  # Ten times looser than fastopt's, for the peers that stop on a gap or a gradient.


class Task(NamedTuple):
    X: Any
    y: np.ndarray
    alphas: np.ndarray
    family: str = "gaussian"
    group_size: int = 1
    cross_validate: bool = False

    @property
    def folds(self):
        return model_selection.PredefinedSplit(np.arange(len(self.y)) % 10)


def _in_another_program(command, task, limit):
    X = task.X
    arrays = {"X": X.data, "indices": X.indices, "indptr": X.indptr} if sparse.issparse(X) else {"X": X.T}
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {**arrays, "y": task.y, "alphas": task.alphas}.items():
            np.ascontiguousarray(array, dtype=float).tofile(Path(folder, name))
        options = map(str, (task.family, task.cross_validate, task.group_size))
        try:
            subprocess.run([*command, folder, *options], check=True, timeout=limit + 5, capture_output=True)
        except subprocess.TimeoutExpired:
            return None
        answer = np.fromfile(Path(folder, "answer"))
    return answer[0], answer[1:].reshape(-1, X.shape[1] + 1)


def glmnet(task, limit):
    return _in_another_program(["Rscript", Path(__file__).with_name("glmnet_peer.R")], task, limit)


def adelie(task, limit):
    return _in_another_program([os.environ["ADELIE_PYTHON"], Path(__file__).with_name("adelie_peer.py")], task, limit)


def _descent(task):
    if task.cross_validate:
        model = linear_model.LassoCV(alphas=task.alphas, cv=task.folds, tol=TOL, max_iter=10**5, n_jobs=-1)
        return model.fit(task.X, task.y) and None
    return 0.0, linear_model.lasso_path(task.X, task.y, alphas=task.alphas, tol=TOL, max_iter=10**5)[1].T


def _lars(task):
    if task.cross_validate:
        return linear_model.LassoLarsCV(cv=task.folds, max_iter=10**5).fit(task.X, task.y) and None
    options = {"method": "lasso", "alpha_min": task.alphas[-1], "max_iter": 10**5, "Gram": "auto"}
    knots, _, coef = linear_model.lars_path(task.X, task.y, **options)
    place = np.interp(-task.alphas, -knots, np.arange(len(knots)))
    below = np.minimum(place.astype(int), len(knots) - 2)
    return 0.0, (coef[:, below] + (place - below) * (coef[:, below + 1] - coef[:, below])).T


def _celer(task):
    X = sparse.csc_matrix(task.X) if sparse.issparse(task.X) else task.X
    if task.group_size > 1:
        alphas = task.alphas * np.sqrt(task.group_size)
        return 0.0, celer.celer_path(X, task.y, "grouplasso", alphas=alphas, groups=task.group_size, tol=TOL)[1].T
    return 0.0, celer.celer_path(X, task.y, "lasso", alphas=task.alphas, tol=TOL, prune=1)[1].T


def _skglm(task):
    is_sparse = sparse.issparse(task.X)
    X, options = sparse.csc_matrix(task.X) if is_sparse else task.X, {"tol": TOL, "fit_intercept": False}
    if task.family == "gaussian" and task.group_size == 1:
        return 0.0, skglm.Lasso(**options).path(X, task.y, task.alphas)[1].T
    if task.family == "gaussian":
        model = skglm.GroupLasso(task.group_size, warm_start=True, **options)
    else:
        model = skglm.SparseLogisticRegression(tol=TOL, fit_intercept=not is_sparse, warm_start=True)
    intercepts, coef = [], []
    for alpha in task.alphas * np.sqrt(task.group_size):
        model.set_params(alpha=alpha).fit(X, task.y)
        intercepts.append(model.intercept_)
        coef.append(model.coef_.ravel().copy())
    return np.ravel(intercepts), np.array(coef)


def _timed(solver, task):
    ((seconds, answer),) = fastest(lambda: solver(task), rounds=1)
    if seconds < 0.5:
        seconds = min(seconds, fastest(lambda: solver(task), rounds=2)[0][0])
    return seconds, answer and np.column_stack([np.broadcast_to(answer[0], len(answer[1])), answer[1]])


def _in_a_fork(solver):
    def peer(task, limit):
        task = task._replace(X=task.X if sparse.issparse(task.X) else np.asfortranarray(task.X))
        small = task.X[:100, :20]
        solver(
            task._replace(X=small.copy() if sparse.issparse(small) else small.copy("F"), y=task.y[:100])
        )  # Compiles.
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                return pool.apply_async(_timed, (solver, task)).get(limit + 1.5)
            except multiprocessing.TimeoutError:
                return None

    return peer


def peers_for(task):
    plain = task.family == "gaussian" and task.group_size == 1
    entries = {
        "LARS": (_in_a_fork(_lars), plain and not sparse.issparse(task.X)),
        "glmnet": (glmnet, task.group_size == 1),
        "adelie": (adelie, "ADELIE_PYTHON" in os.environ and not task.cross_validate),
        "sklearn": (_in_a_fork(_descent), plain),
        "celer": (_in_a_fork(_celer), task.family == "gaussian" and not task.cross_validate),
        "skglm": (_in_a_fork(_skglm), not task.cross_validate),
    }
    return {name: peer for name, (peer, applies) in entries.items() if applies}
