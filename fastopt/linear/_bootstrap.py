"""The bootstrap of a linear model's coefficients, by resampling rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._checks import check_count, check_flag
from .._report import quietly
from .._resampling.replicates import Replicates
from .._run.backend import Backend
from .._run.resume import distributed
from .._run.seeds import resolve_seed
from ._resamples import scheme_for
from .convex._basis import Floats
from .estimators._base import Classifier, Regressor


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientBootstrap(Replicates):
    """The replicates of a linear model, which ``bootstrap`` returns.

    Attributes
    ----------
    coef, intercept : ndarray
        With a row for each replicate, which is NaN if the replicate failed.
    params, se : dict
        The same by name, with the intercept first, and their standard deviations.
    status, success, counts, n_failed, seed
        How the replicates ended, and what repeats them.

    Examples
    --------
    >>> from fastopt.linear import LinearRegression
    >>> x = np.arange(30.0)
    >>> replicates = bootstrap(LinearRegression(), x[:, None], 2 * x + np.sin(x), 200, seed=1)
    >>> round(replicates.interval(lambda p: p["intercept"] + 10 * p["x0"], method="bca").estimate)
    20
    """

    @property
    def intercept(self) -> Floats:
        return self._estimates[0]

    @property
    def coef(self) -> Floats:
        return self._estimates[1:].T


@distributed
def bootstrap(
    model: Any,
    X: Any,
    y: Any,
    replicates: int = 10_000,
    *,
    sample_weight: Any = None,
    frequency_weights: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> CoefficientBootstrap:
    """Refit a regression, or a classifier of two classes, to resamples of the observations.

    Parameters
    ----------
    model
        An estimator from ``fastopt.linear``. It is copied, and itself left alone.
    X, y
        As the model's ``fit`` takes them. Labelled rows are matched by label.
    replicates : int
        How many resamples to fit.
    sample_weight : array-like, optional
        How many observations each row stands for. A resample draws as many as they add up to.
    frequency_weights : bool, optional
        False says that the weights are precisions or sampling weights, and no counts: rows are then drawn evenly, each
        with its whole weight. By default it is true, except that a ``LinearRegression`` follows its own setting.
    seed
        Decides the resamples.
    workers, progress
        The number of threads, and whether to show a bar.
    executor : optional
        A Dask client or a ``concurrent.futures.Executor``, whose workers then fit the resamples.

    Returns
    -------
    CoefficientBootstrap
        ``coef`` and ``intercept`` for each replicate, and ``se``, ``confint`` and ``interval`` by name. A resample
        that is separated, or cannot tell two columns apart, fails and has NaN for its coefficients.

    Examples
    --------
    >>> from fastopt.linear import LADRegressor
    >>> x = np.arange(30.0)
    >>> bootstrap(LADRegressor(), x[:, None], 2 * x + np.sin(x), 200, seed=1).coef.shape
    (200, 1)
    """
    seed, backend = resolve_seed(seed), Backend.read(workers, progress, executor)
    if not isinstance(model, Regressor | Classifier):
        raise TypeError(f"the bootstrap takes an estimator from fastopt.linear, not a {type(model).__name__}")
    fitted = clone(model).fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))
    if np.size(getattr(fitted, "intercept_", ())) != 1:
        raise ValueError("the bootstrap takes a linear model of one response, or of two classes")
    if not fitted.status_.success:
        raise ValueError(f"there is no fit to work from: its status is {fitted.status_}")
    size = np.size(fitted.coef_)
    count = check_count("replicates", replicates, most=10**9 // (1 + size))
    names = [str(name) for name in getattr(fitted, "feature_names_in_", [f"x{j}" for j in range(size)])]
    if len(set(names)) < len(names):
        raise ValueError("the columns of X must have different names, since the bootstrap reports by name")
    names.insert(0, "(intercept)" if "intercept" in names else "intercept")
    with quietly():  # The fit has given any warning about its arguments.
        data = fitted._read_rows(X, y, sample_weight).without_idle_rows()
    if frequency_weights is None:
        frequency_weights = getattr(fitted, "frequency_weights", True)
    scheme = scheme_for(fitted, data, names, check_flag("frequency_weights", frequency_weights), seed)
    return CoefficientBootstrap._run(scheme, count, seed, backend)
