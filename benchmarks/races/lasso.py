"""Paths of 100 penalties, in milliseconds. In brackets is the worst distance along the path from the lowest
objective that anyone found, as a share of the objective at zero. A peer is stopped once it is clearly slower than
the fastest so far. Set ADELIE_PYTHON to an interpreter that has adelie, to include it.
"""

import tracemalloc

import numpy as np
from scipy import sparse
from sklearn import linear_model

import fastopt as fo

from ..suite.problems import regression
from .lasso_peers import Task, peers_for
from .timing import fastest, figure, header, row, verdict

# Rows, columns, correlation and density.
SQUARE_WIDE_AND_SPARSE = [
    (1000, 1000, 0.0), (1000, 1000, 0.9), (500, 5000, 0.0), (500, 5000, 0.5), (100, 20_000, 0.2), (100, 20_000, 0.9),
    (2000, 2000, 0.0, 0.02), (5000, 20_000, 0.0, 0.005),
]  # fmt: skip
TALL = [(10_000, 200, 0.5), (100_000, 100, 0.0), (50_000, 500, 0.9)]
OTHERS = [(1000, 1000, 0.0), (500, 5000, 0.5), (100, 20_000, 0.2), (10_000, 200, 0.5)]


def objectives(task, answer):
    fitted = task.X @ answer[:, 1:].T + answer[:, 0]
    y = task.y[:, None]
    loss = np.logaddexp(0, fitted) - y * fitted if task.family == "binomial" else 0.5 * (y - fitted) ** 2
    norms = np.linalg.norm(answer[:, 1:].reshape(len(answer), -1, task.group_size), axis=2).sum(axis=1)
    return loss.mean(axis=0) + task.alphas[: len(answer)] * np.sqrt(task.group_size) * norms


def race(shape, target, family="gaussian", group_size=1, cross_validate=False):
    X, y = regression(*shape, family=family)
    options = {"family": family, "standardize": False, "fit_intercept": not sparse.issparse(X)}
    options["groups"] = np.arange(X.shape[1]) // group_size if group_size > 1 else None
    task = Task(X, y, fo.lasso_path(X, y, **options).alphas.copy(), family, group_size, cross_validate)
    if cross_validate:
        ((seconds, path),) = fastest(lambda: fo.lasso_cv(X, y, task.alphas, folds=task.folds, **options).path, rounds=2)
    else:
        ((seconds, path),) = fastest(lambda: fo.lasso_path(X, y, task.alphas, **options))
    assert path.success

    results, best = {"fastopt": (seconds, np.column_stack([path.intercept, path.coef]))}, 20.0
    for name, peer in peers_for(task).items():
        results[name] = peer(task, best)
        best = min(best, results[name][0]) if results[name] else best
    values = {
        name: objectives(task, r[1]) for name, r in results.items() if r and r[1] is not None and len(r[1]) == 100
    }
    lowest = np.min(list(values.values()), axis=0)

    def cell(name):
        distance = f" ({((values[name] - lowest) / lowest[0]).max():.0e})" if name in values else ""
        return figure(float(1e3 * results[name][0])) + distance

    finished = [f"{name} {cell(name)}" for name in list(results)[1:] if results[name]]
    label = f"{shape[0]:,} x {shape[1]:,}, " + (f"density {shape[3]}" if len(shape) > 3 else f"correlation {shape[2]}")
    row(label, cell("fastopt"), "; ".join(finished) or "all over 20,000", verdict(best / seconds, target))
    return best / seconds


def section(title, shapes, target, **options):
    header(title, "fastopt", "peers that finished", "ratio to the fastest (target)")
    return [race(shape, target, **options) for shape in shapes]


def gram_limit():
    header("tall", "fastopt", "X.T @ X", "ratio (at most)")
    for shape in TALL:
        X, y = regression(*shape)
        (ours, _), (gram, _) = fastest(lambda X=X, y=y: fo.lasso_path(X, y), lambda X=X: X.T @ X, rounds=5)
        row(f"{shape[0]:,} x {shape[1]:,}", 1e3 * ours, 1e3 * gram, verdict(ours / gram, 1.5, at_most=True))


def small_fit():
    X, y = regression(100, 10)
    jobs = (lambda model=model: model(alpha=0.01).fit(X, y) for model in (fo.linear.Lasso, linear_model.Lasso))
    (ours, _), (theirs, _) = fastest(*jobs, rounds=300)
    print(f"\nOne 100 x 10 estimator fit: {1e6 * ours:.0f} us against scikit-learn's {1e6 * theirs:.0f} us.")


def memory():
    header("peak memory, MB", "X", "output", "factor", "peak", "ratio to their sum (at most)")
    for shape in ((500, 50_000, 0.5), (100_000, 200, 0.5), (5000, 200_000, 0.0, 0.005)):
        X, y = regression(*shape)
        tracemalloc.start()
        path = fo.lasso_path(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
        parts = size, path.coef.nbytes, 8 * int(path.n_nonzero.max()) ** 2
        row(
            f"{shape[0]:,} x {shape[1]:,}",
            *(part / 1e6 for part in (*parts, peak)),
            verdict(peak / sum(parts), 1, at_most=True),
        )


def run():
    ratios = section("Gaussian", SQUARE_WIDE_AND_SPARSE, 2)
    print(f"\nGeometric mean: {verdict(np.exp(np.mean(np.log(ratios))), 4)}")
    section("Gaussian, tall", TALL, 1)
    gram_limit()
    section("binomial", [*OTHERS, SQUARE_WIDE_AND_SPARSE[-2]], 2, family="binomial")
    section("groups of five", OTHERS, 2, group_size=5)
    section("ten-fold CV", OTHERS, 4, cross_validate=True)
    small_fit()
    memory()
