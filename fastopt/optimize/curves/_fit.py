"""Fit one curve, or many."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import check_choice, check_count, check_finite, check_number
from ..._compile.bind.objective import Floats
from ..._kernels.core.status import BAD_DATA
from ..._kernels.least_squares.fit import COST, EVALUATIONS, LEAST_RESPONSE, OBSERVED, ROUNDING_UNIT
from ..._report import succeeded, warn, warn_of_failures
from ..._run.backend import Backend
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from . import _data, _inputs
from ._model import Fits, Model, Predictors
from ._result import LOSSES, CurveFit

_MOST_AT_ONCE = 10**7  # Entries of the covariance matrices of the starts in one pass.


@distributed
def curve_fit(
    f: Callable[..., Any],
    x: Any,
    y: ArrayLike,
    p0: Any = None,
    *,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    bounds: Any = None,
    loss: str = "squared",
    scale: float | None = None,
    starts: int | ArrayLike | None = None,
    max_evals: int | None = None,
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> CurveFit:
    """Fit ``y = f(x, a, b, ...)`` by Levenberg-Marquardt.

    Parameters
    ----------
    x, y
        The observations lie along the last axis of ``y``, and any other axes are a batch of curves. If ``y`` is
        labelled they lie along the axis that ``x`` fits, or else down a data frame's columns or along time. ``x`` is
        1-D, or like ``y``, or a tuple of such predictors. NaN and masked entries are left out, and labelled
        arguments are matched by label.
    p0
        The start: values in order, a mapping or a series by name, or one set for each curve. By default, ones.
    sigma, absolute_sigma
        Standard deviations of ``y``. Unless they are absolute, their common factor is estimated.
    bounds
        A list of ``(low, high)`` tuples, one pair for all, a mapping by name or a ``scipy.optimize.Bounds``. Equal
        bounds fix a parameter. Two pairs that could also be SciPy's ``(lows, highs)`` are refused.
    loss, scale
        ``"squared"``, ``"huber"`` or ``"absolute"``. Huber's loss turns linear at 1.345 ``scale``, which by default
        is estimated with the fit, from the median size of the residuals.
    starts, seed
        Keep the best of this many starts, ``p0`` among them, or of ``p0`` and the rows of an array.
    max_evals
        For each curve and start. A pass with exact derivatives counts as one.
    jit
        By default ``f`` is traced, for exact derivatives, and otherwise called as it is, with finite differences.
        ``True`` insists on a trace, and ``False`` makes none.
    workers, progress, executor
        As for ``multistart``.

    Returns
    -------
    CurveFit
        ``params``, ``se`` and ``status``, with ``predict``, ``band`` and ``bootstrap``.

    Examples
    --------
    >>> fit = curve_fit(lambda x, a, b: a + b * x, [0, 1, 2, 3], [1.0, 3.0, None, 7.0])
    >>> round(fit.params["b"], 6), fit.n
    (2.0, 3)
    """
    x, data, sigma, row_labels, curves = _data.read_data(x, y, sigma, partial(_inputs.count_values, f, x, p0))
    names, start = _inputs.read_start(f, p0, curves)
    lower, upper = _inputs.read_box(bounds, names, start)
    shape, size = data.shape[:-1], len(names)
    points = _starting_points(start, shape, names, lower, upper)
    first = points[np.isfinite(points).all(axis=1).argmax()] if shape else points[0]
    predictors, stacked = _data.read_predictors(x, data.shape, f, first)
    if predictors.present is not None:
        data = np.where(predictors.present, data, np.nan)
    weights = _data.read_weights(sigma, predictors, data)
    number = LOSSES.index(check_choice("loss", loss, LOSSES))
    if scale is not None and LOSSES[number] != "huber":
        raise ValueError('scale belongs to loss="huber"')
    given_scale = 0.0 if scale is None else check_number("scale", scale, above=0.0)
    budget = 0 if max_evals is None else check_count("max_evals", max_evals, most=2**53)
    model = Model(names, lower, upper, stacked, f, number, given_scale, budget)
    model = model.suited_to_gaps(predictors, first).traced(predictors, first, jit, bool(shape) or starts is not None)
    rows = np.ascontiguousarray(data).reshape(-1, data.shape[-1]) if shape else data.copy()[None]
    backend = Backend.read(workers, progress, executor)
    backend = backend.threaded_if(model.formula is not None and (bool(shape) or starts is not None))

    others = () if starts is None else _inputs.further_starts(starts, names, first, lower, upper, resolve_seed(seed))
    fits = model.fit(predictors, rows, weights, points, backend)
    at_once = max(_MOST_AT_ONCE // (len(rows) * size * size), 1)
    for i in range(0, len(others), at_once):
        repeated = np.repeat(others[i : i + at_once], len(rows), axis=0)
        fits = _best(fits, model.fit(predictors, rows, weights, repeated, backend))
    if not shape and fits.status[0] == BAD_DATA:
        _refuse(predictors, data, weights[0], int(fits.summary[0, OBSERVED]))
    if not model.formula:
        model = replace(model, precision=np.fmax.reduce(fits.summary[:, ROUNDING_UNIT], initial=model.precision))
    result = CurveFit(
        model.witnessed(predictors, fits.points[succeeded(fits.status).argmax()]),
        fits,
        shape,
        bool(absolute_sigma),
        sigma is not None,
        predictors,
        None if shape else rows[0],
        weights[0] if sigma is not None and not shape else None,
        row_labels,
        None if curves is None else curves.copy(),
    )
    if shape:
        warn_of_failures(fits.status[~result.empty.ravel()], "fits")
    elif not result.success:
        warn(f"{result.status}: {result.message}")
    return result


def _starting_points(
    start: Floats | None, shape: tuple[int, ...], names: tuple[str, ...], lower: Floats, upper: Floats
) -> Floats:
    if start is None:
        with np.errstate(invalid="ignore"):
            inward = np.where(
                upper == np.inf, lower + 1.0, np.where(lower == -np.inf, upper - 1.0, 0.5 * (lower + upper))
            )
        start = np.where((lower < 1.0) & (upper > 1.0), 1.0, inward)
    if start.shape[:-1] not in ((), shape):
        raise ValueError(f"p0 must have shape {(len(names),)}, or {(*shape, len(names))}, not {start.shape}")
    if start.ndim == 1:
        check_finite("p0", start)
        for j in np.flatnonzero((start < lower) | (start > upper)):
            raise ValueError(f"p0 puts {names[j]} at {start[j]}, outside its bounds ({lower[j]}, {upper[j]})")
    points = np.empty((math.prod(shape), len(names)))
    points[:] = start.reshape(-1, len(names))
    return points


def _best(kept: Fits, others: Fits) -> Fits:
    """For each curve, the lowest fit. A success is preferred unless a failure is clearly lower."""
    count = len(kept.points)
    both = Fits(*(np.concatenate(pair) for pair in zip(list[Any](kept), list[Any](others), strict=True)))
    costs = both.summary[:, COST] * np.where(succeeded(both.status), 1.0, 1.0 + 1e-6)
    rows = costs.reshape(-1, count).argmin(axis=0) * count + np.arange(count)
    best = Fits(*(array[rows] for array in both))
    best.summary[:, EVALUATIONS] = both.summary[:, EVALUATIONS].reshape(-1, count).sum(axis=0)
    return best


def _refuse(x: Predictors, data: Floats, weights: Floats, observed: int) -> None:
    if np.isinf(x.rows).any():
        raise ValueError(f"x must be finite or missing, but is infinite at {np.isinf(x.rows).argmax() % x.n}")
    if np.isinf(data).any():
        raise ValueError(f"y must be finite or missing, but y[{np.isinf(data).argmax()}] is infinite")
    if np.nanmax(np.abs(data), initial=0.0) > 1e140:
        raise ValueError("the squares of y overflow: divide it by a constant, or give that constant as sigma")
    if 0.0 < np.nanmax(np.abs(data) * weights, initial=0.0) < LEAST_RESPONSE:
        raise ValueError("the squares of y underflow: multiply it by a constant")
    raise ValueError(f"there are {observed} complete observations, which are fewer than the free parameters")
