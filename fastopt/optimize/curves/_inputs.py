"""Read the parameters of ``curve_fit``: their names, starts and bounds."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._checks import as_floats, check_count
from ..._compile.bind.objective import Floats
from ..._inputs.bounds import are_labelled_ends, read_bounds
from ..._inputs.labels import align, align_like, as_mapping, is_labelled, is_pandas, labels_of
from .._batches import trial
from ..local._multistart import sobol_points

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


def read_start(f: Callable[..., Any], p0: Any, curves: Any) -> tuple[tuple[str, ...], Floats | None]:
    """The parameters' names, and ``p0`` with the parameters along its last axis. ``curves`` labels a batch."""
    if not callable(f):
        raise TypeError(f"f must be callable, not {type(f).__name__}")
    names, needed, rest = _signature(f)
    if (named := as_mapping("p0", p0) if rest and np.ndim(p0) < 2 else _by_name(p0, names)) is not None:
        names += tuple(f"{rest}{j}" for j in range(len(named) - len(names)) if rest)
        if set(named) != set(names[: len(named)]):
            raise ValueError(f"p0 names {', '.join(map(str, named))}, but f's parameters are {', '.join(names)}")
        columns = [as_floats("p0", align_like("p0", named[name], "y", curves)) for name in names[: len(named)]]
        shape = curves.shape if curves is not None and any(column.ndim for column in columns) else ()
        p0 = np.stack(np.broadcast_arrays(*columns, np.empty(shape))[:-1], axis=-1)
    elif is_pandas(p0) and p0.ndim == 2:
        p0 = align("p0", p0, "the curves of y", labels_of(curves))
    elif isinstance(p0, list | tuple) and any(isinstance(each, Mapping) or is_labelled(each) for each in p0[:1]):
        p0 = [_in_order("p0", each, names) for each in p0]
    if p0 is None and (rest or not names):
        raise ValueError("p0 is needed, because f does not name its parameters after x")
    start = None if p0 is None else np.atleast_1d(as_floats("p0", p0))
    size = check_count(
        "the number of parameters", len(names) if start is None else start.shape[-1], most=MAX_PARAMETERS
    )
    if size < needed or (size > len(names) and not rest):
        raise ValueError(f"p0 has {size} values, but f has the parameters ({', '.join(names)}) after x")
    return (*names[:size], *(f"{rest}{j}" for j in range(size - len(names)))), start


def count_values(f: Callable[..., Any], x: Any, p0: Any) -> int:
    """How many values ``f`` returns for ``x`` as it was given."""
    names, start = read_start(f, p0, None)
    return np.size(trial(f, x, *(np.ones(len(names)) if start is None else start.reshape(-1, len(names))[0])))


def _by_name(p0: Any, names: tuple[str, ...]) -> Mapping[Any, Any] | None:
    """None if it goes by position. A table may have other columns too, as that of an earlier batch has."""
    if not is_labelled(p0) or p0.ndim < 2:
        return as_mapping("p0", p0, names)
    for axis in reversed(range(p0.ndim)):
        labels = labels_of(p0, axis)
        if found := [name for name in names if labels is not None and name in labels]:
            return {name: p0.xs(name, axis) if is_pandas(p0) else p0.sel({p0.dims[axis]: name}) for name in found}
    align("p0", p0, "f's parameters", names or None, axis=-1)  # This refuses columns with other names.
    return None


def _in_order(argument: str, start: Any, names: tuple[str, ...]) -> Any:
    """One start, which may be by name."""
    named = as_mapping(argument, start, names)
    if named is not None and set(named) != set(names):
        raise ValueError(f"{argument} names {', '.join(map(str, named))}, but f's parameters are {', '.join(names)}")
    return start if named is None else [named[name] for name in names]


def read_box(bounds: Any, names: tuple[str, ...], start: Floats | None) -> tuple[Floats, Floats]:
    if isinstance(bounds, tuple | list) and len(bounds) == 2 and not are_labelled_ends(bounds, names):
        if not any(map(np.ndim, bounds)):
            bounds = [bounds] * len(names)
        elif len(names) != 2 or (isinstance(bounds, tuple) and not all(isinstance(each, tuple) for each in bounds)):
            # A tuple of lists is SciPy's way to write (lows, highs).
            raise ValueError(
                "bounds takes a list of (low, high) pairs, one a parameter; for SciPy's form, give Bounds(lows, highs)"
            )
    lower, upper = read_bounds(bounds, len(names), names=names, owner="f's signature", start=start, of_curve=True)
    if bounds is not None and np.all(lower == upper):
        raise ValueError("these bounds fix every parameter. They are (low, high) pairs, and not SciPy's (lows, highs)")
    return lower, upper


def further_starts(
    starts: Any, names: tuple[str, ...], first: Floats, lower: Floats, upper: Floats, seed: int
) -> Floats:
    """Given ones, or Sobol points in the bounds, which are closed around ``first`` where they are open."""
    if not np.isscalar(starts):
        if isinstance(starts, list | tuple):
            starts = [_in_order("starts", start, names) for start in starts]
        points = as_floats("starts", align("starts", starts, "f's parameters", names, axis=1))
        if points.ndim != 2 or points.shape[1] != len(first) or not np.all((lower <= points) & (points <= upper)):
            raise ValueError(f"starts must be a count, or an (n, {len(first)}) array inside the bounds")
        return points
    count = check_count("starts", starts, most=10**7)
    shares = sobol_points(np.zeros(len(first)), np.ones(len(first)), count, seed)[1:]
    scattered = np.where(first == 0.0, _SCATTER * (2.0 * shares - 1.0), first * _SCATTER ** (2.0 * shares - 1.0))
    with np.errstate(invalid="ignore"):
        return np.clip(np.where(np.isfinite(upper - lower), lower + shares * (upper - lower), scattered), lower, upper)
