"""Fill the compile cache, by running a small job of each kind."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from . import likelihood, optimize
from ._checks import check_choice, check_flag
from ._compile.cache import cache_folder, load, load_pointer, share_cache
from ._kernels.core.checksums import add_checksums
from ._kernels.differences import forget_spacing
from ._report import quietly
from ._run.blocks import Bar, check_progress
from .likelihood.families._families import FAMILIES
from .optimize.local._search import MOST_ABREAST


def precompile(*parts: str, shared: bool = False, progress: bool | None = None) -> Path:
    """Compile ahead of time, for containers and clusters, and return the cache's folder.

    ``parts`` are any of ``"likelihood"``, ``"optimize"``, ``"linear"`` and ``"surrogates"``; by default, all.
    With ``shared``, every user may read the cache, and those who have it as theirs will use it if root owns it.
    """
    chosen = [_JOBS[check_choice("part", part, _JOBS)] for part in parts or _JOBS]
    shared = check_flag("shared", shared)
    check_progress(progress)
    with quietly(), Bar(len(chosen), "parts", progress) as bar:
        for done, job in enumerate(chosen):
            bar.show(done)
            job(np.random.default_rng(0))
        bar.show(len(chosen))
    if not any(cache_folder().glob("*.zip")):
        raise OSError(f"nothing could be written to {cache_folder()}: set FASTOPT_CACHE_DIR to a folder of your own")
    if shared:
        share_cache()
    return cache_folder()


def _likelihood(rng: np.random.Generator) -> None:
    for name, family in FAMILIES.items():
        options: Any = {"binomial": {"trials": 40}, "point_process": {"threshold": 0.2}}.get(name, {})
        data = rng.poisson(rng.gamma(3.0, 2.0, 80)) if family.support.discrete else rng.beta(2.0, 8.0, 80)
        found = likelihood.fit(name, data, obs_per_year=10, **options)
        found.confint()
        found.bootstrap(2, progress=False)
        if not family.support.discrete:
            found.return_level(100)
    found.interval(lambda params: params["scale"] ** 2)
    load_pointer(forget_spacing)  # For whole-sample models.
    load(add_checksums)  # For batches that are too large to copy.
    likelihood.fit("gumbel", rng.gumbel(size=70_000))
    likelihood.fit("gev", data, covariates={"loc": np.arange(80)}).bootstrap(2, progress=False)


def _bowl(x: Any) -> Any:
    return np.sum((x - 0.5) ** 2)


def _optimize(rng: np.random.Generator) -> None:
    for size in range(2, MOST_ABREAST + 1):
        optimize.multistart(_bowl, starts=rng.random((2, size)), progress=False)
    optimize.anneal(_bowl, [(0, 1)] * 2, progress=False)
    optimize.find_optima(_bowl, [(0, 1)] * 2, max_evals=2000, progress=False)
    optimize.find_root(np.sin, (3, 4))
    optimize.find_root(np.sin, (3, np.full(9, 4.0)), jit=False, progress=False)
    optimize.find_root(np.sin, x0=3j)
    optimize.find_root(np.cumsum, x0=[1, 1], method="broyden")
    optimize.curve_fit(lambda x, slope: slope * x, [1, 2, 3], [1, 2, 4], jit=False).predict()


def _linear(rng: np.random.Generator) -> None:
    linear, X = importlib.import_module(".linear", __package__), rng.normal(size=(20_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    linear.lasso_path(X[:50], y[:50])
    linear.lasso_knots(X[:50], y[:50])
    for model in (linear.LinearSVC(), linear.Perceptron(), linear.LogisticRegression()):
        model.fit(X, y > 0.0)
    for model in (linear.LinearRegression(), linear.HuberRegressor(), linear.LADRegressor()):
        linear.bootstrap(model, X[:50], y[:50], 2, progress=False)


def _surrogates(rng: np.random.Generator) -> None:
    surrogates = importlib.import_module(".surrogates", __package__)
    for size in (3, 2, 1):
        X = rng.random((20, size))
        for model in (surrogates.Kriging(), surrogates.RBFNetwork(), surrogates.MovingLeastSquares()):
            model.fit(X, X.sum(axis=1)).predict(X)
    for model in (surrogates.AnnealedCurve(), surrogates.RewardCurve()):
        model.fit(X, X[:, 0])


_JOBS = {"likelihood": _likelihood, "optimize": _optimize, "linear": _linear, "surrogates": _surrogates}
