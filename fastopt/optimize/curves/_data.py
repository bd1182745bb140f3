"""Read the data of ``curve_fit``: x, y and sigma, matched by label, with the observations along the last axis."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._checks import as_floats
from ..._compile.bind.objective import Floats
from ..._inputs.labels import (
    Rows,
    align,
    align_like,
    includes,
    is_labelled,
    is_pandas,
    is_xarray,
    labels_of,
    observation_axis,
    positions,
    take,
)
from .._batches import trial
from ._model import Predictors

MAX_PREDICTORS = 500
_MOST_VALUES = 10**10


class Data(NamedTuple):
    """``x`` and ``sigma`` are in the order of ``y``.

    If ``y`` is labelled, ``rows`` has the labels of its observations, and ``curves`` is a slice across its batch.
    """

    x: Any
    y: Floats
    sigma: Any
    rows: Any
    curves: Any


def read_data(x: Any, y: Any, sigma: Any, count_values: Callable[[], int]) -> Data:
    """The observations keep the order of a labelled x, since a model may depend on it.

    A table may hold anything that f needs, so its rows are observations only if f gives a value for each.
    ``count_values`` says how many it gives.
    """
    if getattr(y, "size", 0) > _MOST_VALUES:
        raise ValueError(f"y has more than {_MOST_VALUES:,} values")
    if type(x) is type(y) is np.ndarray and y.ndim and y.size and not is_labelled(sigma):
        return Data(x, as_floats("y", y), sigma, None, None)
    axis, curves, count = -1, None, None
    if is_labelled(y) and y.ndim:
        axis = _axis_of_observations(x, y)
        count = y.shape[axis]
        if _is_table(x) and any(is_labelled(part) and count not in part.shape for part in _parts(x)):
            count = count_values()
        y, sigma = _in_order_of(_labels_along(x, y, axis, count), y, sigma, axis)
        if y.ndim > 1:
            curves = y.isel({y.dims[axis]: 0}, drop=True) if is_xarray(y) else y.take([0], axis=axis).squeeze(axis)
    else:
        y, sigma = _each_in_order_of(x, "y", y), _each_in_order_of(x, "sigma", sigma)
    values = as_floats("y", y)
    if not values.ndim or not values.size:
        raise ValueError(f"y must hold observations along its last axis, but has shape {values.shape}")
    rows, count = Rows("y", labels_of(y, axis)), count or values.shape[axis]

    def matched(name: str, value: Any) -> Any:
        if curves is not None and _has_axes_of(value, y, axis, may_broadcast=name == "sigma"):
            array = np.broadcast_to(as_floats(name, align_like(name, value, "y", y)), y.shape)
            return np.moveaxis(array, axis, -1)
        own_axis = _axis_along(value, y, axis, count)
        return value if own_axis is None else rows.align(name, value, own_axis)

    if isinstance(x, Mapping):
        columns = {name: part for name, part in x.items() if is_labelled(part) and count in part.shape}
        found = {name: matched(f"x[{name!r}]", part) for name, part in columns.items()}
        if any(found[name] is not part for name, part in columns.items()):
            x = _with_entries(x, found)
    elif isinstance(x, tuple) and _has_parts(x):
        x = tuple(matched(f"x[{i}]", part) for i, part in enumerate(x))
    elif isinstance(x, list) and any(map(is_labelled, x[:1])) and values.shape[:-1] != (len(x),):
        x = [matched(f"x[{i}]", part) for i, part in enumerate(x)]  # Several predictors, and not an x for each curve.
    else:
        x = matched("x", x)
    values = values if curves is None else np.moveaxis(values, axis, -1)
    return Data(x, values, matched("sigma", sigma), rows.labels, curves)


def read_new_sigma(sigma: Any, curves: Any, rows: Any) -> Floats:
    """The errors of new observations, matched to the ``curves`` of a batch and to the ``rows`` of their x."""
    if is_xarray(sigma) and is_xarray(curves) and set(sigma.dims) & set(curves.dims):
        along = {dim: size for dim, size in sigma.sizes.items() if dim not in curves.dims}
        sigma = align_like("sigma", sigma, "y", curves.expand_dims(along, list(range(-len(along), 0))))
        if not along:
            return as_floats("sigma", sigma)[..., None]
    elif is_labelled(sigma) and sigma.ndim == 2 and curves is not None:
        sigma = sigma.T if includes(labels_of(sigma, 1), labels_of(curves)) else sigma
        sigma = align("sigma", sigma, "the curves of y", labels_of(curves))
    return as_floats("sigma", align("sigma", sigma, "x", rows, -1))


def _with_entries(table: Any, entries: dict[Any, Any]) -> Any:
    """A dataset stays one, since f may read its variables as attributes."""
    return (type(table) if hasattr(table, "data_vars") else dict)({**table, **entries})


def _is_table(x: Any) -> bool:
    return isinstance(x, Mapping) or hasattr(x, "columns")


def _has_parts(x: Any) -> bool:
    """Whether it is a sequence of arrays."""
    return any(map(np.ndim, x)) if isinstance(x, tuple) else isinstance(x, list) and any(map(np.ndim, x[:1]))


def _parts(x: Any) -> list[Any]:
    return list(x.values()) if isinstance(x, Mapping) else list(x) if _has_parts(x) else [x]


def _axis_of_observations(x: Any, y: Any) -> int:
    """Of a labelled y: the one axis that x names or fits, or else a frame's rows, time, or the last."""
    first: Any = next(iter(_parts(x)), None)
    if y.ndim == 1:
        return 0
    if is_xarray(first) and is_xarray(y) and first.ndim == 1 and first.dims[0] in y.dims:
        return y.dims.index(first.dims[0])
    if np.ndim(first) == 1 or (is_pandas(first) and not includes(labels_of(first, 1), labels_of(y, 1))):
        labels = [labels_of(y, axis) for axis in range(y.ndim)]
        for fits in (
            [includes(labels_of(first), own) for own in labels],
            [len(first) == size for size in y.shape],
            [own is not None and np.array_equal(own, first) for own in labels],
        ):
            if sum(fits) == 1:
                return fits.index(True)
    axis = observation_axis("y", y)
    return y.ndim - 1 if axis is None else axis


def _has_axes_of(value: Any, y: Any, axis: int, *, may_broadcast: bool = False) -> bool:
    """Whether it differs from curve to curve of a labelled batch."""
    if is_xarray(value) and is_xarray(y):
        return set(value.dims) <= set(y.dims) and value.dims != (y.dims[axis],)
    if is_pandas(value) and not may_broadcast:
        return value.ndim == y.ndim and includes(labels_of(value, 1 - axis), labels_of(y, 1 - axis))
    return np.ndim(value) == y.ndim and (may_broadcast or np.shape(value) == y.shape)


def _axis_along(value: Any, y: Any, axis: int, count: int) -> int | None:
    """The axis of a labelled argument that runs along the observations, if one does. A table has ``count``."""
    if not is_labelled(value) or not value.ndim:
        return None
    if value.ndim == 1:
        return 0
    if is_xarray(value) and is_xarray(y):
        return value.dims.index(y.dims[axis]) if y.dims[axis] in value.dims else None
    return value.shape.index(count) if count in value.shape and (is_pandas(value) or is_pandas(y)) else None


def _labels_along(x: Any, y: Any, axis: int, count: int) -> Any:
    """Those that x gives to the observations, or None."""
    for part in _parts(x):
        own_axis = None if y.ndim > 1 and _has_axes_of(part, y, axis) else _axis_along(part, y, axis, count)
        if own_axis is not None and not (isinstance(x, Mapping) and part.shape[own_axis] != count):
            return labels_of(part, own_axis)
    return None


def _in_order_of(wanted: Any, y: Any, sigma: Any, axis: int) -> tuple[Any, Any]:
    """A labelled y in the order of the labels of x, and with it a sigma that goes by position."""
    own = labels_of(y, axis)
    if own is None or wanted is None:
        return y, sigma
    if len(wanted) <= len(own) and (wanted.is_unique or len(wanted) == len(own)):
        order = positions("y", own, "x", wanted)
    else:
        found = positions("x", wanted, "y", own)
        order = None if found is None else np.argsort(found, kind="stable")
    if order is None:
        return y, sigma
    if not is_labelled(sigma) and np.ndim(sigma) in (1, y.ndim):
        errors = as_floats("sigma", sigma)
        own_axis = axis if errors.ndim > 1 else 0
        sigma = errors.take(order, own_axis) if errors.shape[own_axis] == len(own) else errors
    return take(y, order, axis), sigma


def _each_in_order_of(x: Any, name: str, value: Any) -> Any:
    """A list of labelled curves, each matched to a labelled x or to its own entry in a list of them."""
    if not (isinstance(value, list | tuple) and any(map(is_labelled, value[:1]))):
        return value
    leaders = x if isinstance(x, list) and len(x) == len(value) else _parts(x)[:1] * len(value)
    return [align(name, curve, "x", labels_of(leader), -1) for curve, leader in zip(value, leaders, strict=True)]


def read_predictors(x: Any, shape: tuple[int, ...], f: Any, point: Floats) -> tuple[Predictors, bool]:
    """For curves of the ``shape`` of y. Also says whether f takes a sequence of predictors."""
    n = shape[-1]
    if _is_table(x) or not (hasattr(x, "__len__") or np.isscalar(x)):
        return as_it_is(x, n, f, point), False
    ragged = isinstance(x, tuple) and _has_parts(x)
    parts: Any = [as_floats("x", part) for part in x] if ragged else as_floats("x", x)
    whole: Any = tuple(parts) if ragged else parts
    stacked = ragged or parts.shape not in ((n,), shape)
    if not stacked and parts.ndim == 2 and len(parts) < 20:  # As many predictors as curves?
        stacked = np.shape(trial(f, parts.copy(), *point)) == (n,) != np.shape(trial(f, parts[0].copy(), *point))
    parts = list(parts) if stacked and (ragged or parts.ndim > 1) else [parts]
    if any(part.shape not in ((n,), shape) for part in parts) or len(parts) > MAX_PREDICTORS:
        if np.ndim(parts[0]) and np.shape(trial(f, copy.deepcopy(whole), *point)) == (n,):
            return as_it_is(whole, n, f, point), False
        raise ValueError(f"x has shape {parts[0].shape if ragged else whole.shape}, which does not match y's, {shape}")
    rows = np.concatenate(np.broadcast_arrays(*parts), axis=-1) if stacked else parts[0]
    return Predictors(np.array(rows.reshape(-1, len(parts) * n), order="C"), len(parts), n), stacked


def as_it_is(x: Any, n: int, f: Any, point: Floats) -> Predictors:
    """A copy of a table, a mesh or any other x that f reads in its own way, without the rows that are missing.

    A gap in a column that f never reads is harmless, so a row is missing only if f has no value there.
    """
    gaps = np.zeros(n, bool)

    def note_gaps(part: Any, axis: int) -> None:
        if is_pandas(part) or part.dtype.kind in "fiub":
            empty = np.asarray(part.isna()) if is_pandas(part) else np.isnan(as_floats("x", part))
            gaps[np.moveaxis(empty, axis, 0).reshape(n, -1).any(axis=1)] = True

    _map_rows(x, n, note_gaps)
    x = _copied(x)
    if gaps.any() and np.shape(values := trial(lambda: as_floats("f", f(x, *point)))) == (n,):
        present = ~(gaps & np.isnan(values))
        if not present.all():
            shorter = _map_rows(x, n, lambda part, axis: take(part, np.flatnonzero(present), axis))
            fits = np.shape(trial(f, shorter, *point)) == (present.sum(),)
            return Predictors(np.zeros((1, 0)), 0, n, shorter if fits else x, present)
    return Predictors(np.zeros((1, 0)), 0, n, x)


def _map_rows(x: Any, n: int, work: Callable[[Any, int], Any]) -> Any:
    """With ``work(array, axis)`` in place of each array in it that has an entry or a row for each observation."""
    if isinstance(x, Mapping):
        return {name: _map_rows(part, n, work) for name, part in x.items()}
    if isinstance(x, tuple):
        return tuple(_map_rows(part, n, work) for part in x)
    if not (is_labelled(x) or isinstance(x, np.ndarray)) or not x.ndim or not x.size:
        return x
    if len(x) == n:
        return work(x, 0)
    if is_labelled(x):
        return work(x, x.shape.index(n)) if n in x.shape else x
    return work(x.ravel(), 0) if x.size == n else work(x.reshape(len(x), n), 1) if x.size == len(x) * n else x


def _copied(x: Any) -> Any:
    """Of the arrays and tables in it, so that the result does not change with them."""
    if type(x) is dict:
        return {name: _copied(part) for name, part in x.items()}
    if type(x) in (tuple, list):
        return type(x)(map(_copied, x))
    return copy.deepcopy(x) if hasattr(x, "__array__") else x


def read_weights(sigma: Any, x: Predictors, y: Floats) -> Floats:
    """Rows of 1 / sigma. The sigma of a missing observation plays no part, and so may be zero."""
    if sigma is None:
        return np.ones((1, x.n))
    errors = as_floats("sigma", sigma)
    try:
        errors = np.broadcast_to(errors, y.shape if errors.ndim > 1 else x.n)
    except ValueError:
        raise ValueError(f"sigma must hold a standard deviation for each of y {y.shape}, not {errors.shape}") from None
    wrong = errors <= 0.0
    if errors.ndim == 1 and wrong.any():
        missing = np.isnan(y.reshape(-1, x.n)) | np.isnan(x.rows.reshape(len(x.rows), x.width, x.n)).any(axis=1)
        for i in np.flatnonzero(wrong & ~missing.all(axis=0))[:1]:
            raise ValueError(f"sigma must be positive, but sigma[{i}] is not")
    # An infinite weight marks its own curve as bad data, unless the observation is missing.
    unusable = np.full(errors.shape, np.nan if errors.ndim == 1 else np.inf)
    return np.divide(1.0, errors, out=unusable, where=~wrong).reshape(-1, x.n)
