"""Read the arguments of ``curve_fit``."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._checks import as_floats, check_bounds, check_count
from ..._compile.objective import Floats
from .._batches import trial
from .._multistart import sobol_points
from ._model import Predictors

MAX_PARAMETERS = 500
_SCATTER = 10.0  # Starts along an open side reach this many times the size of p0.


@functools.lru_cache(maxsize=64)
def _code_names(code: Any, defaults: int) -> tuple[tuple[str, ...], int, str | None]:
    names, rest = code.co_varnames[1 : code.co_argcount], None
    if code.co_flags & inspect.CO_VARARGS:
        rest = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
    return names, len(names) - defaults, rest


def _signature(f: Any) -> tuple[tuple[str, ...], int, str | None]:
    """The names after x, how many of them need a value, and the name of any ``*rest``."""
    f = inspect.unwrap(getattr(f, "py_func", f))
    if inspect.isfunction(f):  # ``inspect.signature`` takes as long as a small fit.
        return _code_names(f.__code__, len(f.__defaults__ or ()))
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:
        return (), 0, "p"
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][1:]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), None)
    return tuple(p.name for p in named), sum(p.default is p.empty for p in named), rest


def read_start(f: Callable[..., Any], p0: Any) -> tuple[tuple[str, ...], Floats | None]:
    """The parameters' names, and ``p0`` with the parameters along its last axis."""
    if not callable(f):
        raise TypeError(f"f must be callable, not {type(f).__name__}")
    names, needed, rest = _signature(f)
    if isinstance(p0, Mapping):
        if set(p0) != set(names[: len(p0)]):
            raise ValueError(f"p0 names {', '.join(map(str, p0))}, but f's parameters are {', '.join(names)}")
        p0 = np.stack(np.broadcast_arrays(*(as_floats("p0", p0[name]) for name in names[: len(p0)])), axis=-1)
    if p0 is None and (rest or not names):
        raise ValueError("p0 is needed, because f does not name its parameters after x")
    start = None if p0 is None else np.atleast_1d(as_floats("p0", p0))
    size = check_count(
        "the number of parameters", len(names) if start is None else start.shape[-1], most=MAX_PARAMETERS
    )
    if size < needed or (size > len(names) and not rest):
        raise ValueError(f"p0 has {size} values, but f has the parameters ({', '.join(names)}) after x")
    return (*names[:size], *(f"{rest}{j}" for j in range(size - len(names)))), start


def read_bounds(bounds: Any, names: tuple[str, ...]) -> tuple[Floats, Floats]:
    if isinstance(bounds, Mapping):
        for name in bounds.keys() - set(names):
            raise ValueError(f"bounds names {name!r}, but f's parameters are {', '.join(names)}")
        bounds = [bounds.get(name, (None, None)) for name in names]
    elif isinstance(bounds, tuple | list) and len(bounds) == 2:
        if not any(map(np.ndim, bounds)):
            bounds = [bounds] * len(names)
        elif len(names) != 2 or (isinstance(bounds, tuple) and not all(isinstance(each, tuple) for each in bounds)):
            # With two parameters either reading is possible, and a tuple of lists is SciPy's way to write it.
            raise ValueError(
                "bounds takes a list of (low, high) pairs, one a parameter; for SciPy's form, give Bounds(lows, highs)"
            )
    lower, upper = check_bounds(bounds, len(names))
    if bounds is not None and np.all(lower == upper):
        raise ValueError("these bounds fix every parameter. They are (low, high) pairs, and not SciPy's (lows, highs)")
    return lower, upper


def read_predictors(x: Any, shape: tuple[int, ...], f: Any, point: Floats) -> tuple[Predictors, bool]:
    """For curves of the ``shape`` of y. Also says whether f takes a sequence of predictors."""
    n = shape[-1]
    if isinstance(x, Mapping) or hasattr(x, "columns") or not (hasattr(x, "__len__") or np.isscalar(x)):
        return Predictors(np.zeros((1, 0)), 0, n, x), False
    ragged = isinstance(x, tuple) and any(map(np.ndim, x))
    parts: Any = [as_floats("x", part) for part in x] if ragged else as_floats("x", x)
    stacked = ragged or parts.shape not in ((n,), shape)
    if not stacked and parts.ndim == 2 and len(parts) < 20:  # As many predictors as curves?
        stacked = np.shape(trial(f, parts.copy(), *point)) == (n,) != np.shape(trial(f, parts[0].copy(), *point))
    parts = list(parts) if stacked and (ragged or parts.ndim > 1) else [parts]
    if any(part.shape not in ((n,), shape) for part in parts) or len(parts) > MAX_PARAMETERS:
        if np.ndim(parts[0]) and not ragged and np.shape(trial(f, as_floats("x", x, copy=True), *point)) == (n,):
            return Predictors(np.zeros((1, 0)), 0, n, as_floats("x", x, copy=True)), False
        raise ValueError(f"x has shape {parts[0].shape if ragged else np.shape(x)}, which does not match y's, {shape}")
    rows = np.concatenate(np.broadcast_arrays(*parts), axis=-1) if stacked else parts[0]
    return Predictors(np.array(rows.reshape(-1, len(parts) * n), order="C"), len(parts), n), stacked


def read_weights(sigma: Any, shape: tuple[int, ...]) -> Floats:
    """Rows of 1 / sigma."""
    if sigma is None:
        return np.ones((1, shape[-1]))
    errors = as_floats("sigma", sigma)
    try:
        errors = np.broadcast_to(errors, shape if errors.ndim > 1 else shape[-1])
    except ValueError:
        raise ValueError(f"sigma must hold a standard deviation for each of y {shape}, not {errors.shape}") from None
    if (errors <= 0.0).any() and errors.ndim == 1:
        raise ValueError(f"sigma must be positive, but sigma[{np.argmax(errors <= 0.0)}] is not")
    # An infinite weight marks its own curve as bad data.
    return np.divide(1.0, errors, out=np.full(errors.shape, np.inf), where=~(errors <= 0.0)).reshape(-1, shape[-1])


def further_starts(starts: Any, first: Floats, lower: Floats, upper: Floats, seed: int) -> Floats:
    """Given ones, or Sobol points in the bounds, which are closed around ``first`` where they are open."""
    if not np.isscalar(starts):
        points = as_floats("starts", starts)
        if points.ndim != 2 or points.shape[1] != len(first) or not np.all((lower <= points) & (points <= upper)):
            raise ValueError(f"starts must be a count, or an (n, {len(first)}) array inside the bounds")
        return points
    count = check_count("starts", starts, most=10**7)
    shares = sobol_points(np.zeros(len(first)), np.ones(len(first)), count, seed)[1:]
    scattered = np.where(first == 0.0, _SCATTER * (2.0 * shares - 1.0), first * _SCATTER ** (2.0 * shares - 1.0))
    with np.errstate(invalid="ignore"):
        return np.clip(np.where(np.isfinite(upper - lower), lower + shares * (upper - lower), scattered), lower, upper)
