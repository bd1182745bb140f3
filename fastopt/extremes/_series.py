"""One series or many, as users hold them, and results with the same labels."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._checks import as_floats, is_lazy
from .._inputs.dates import indexed_by_dates, read_dates
from .._inputs.labels import align, align_like, is_pandas, is_xarray, labels_of, observation_axis
from ..likelihood.data._sample import MAX_OBSERVATIONS, Floats
from ._time_axis import Flags, TimeAxis

if TYPE_CHECKING:
    import pandas


class Series:
    """A series, or a table or grid of them that share their times.

    ``values`` has the observations along its last axis, in the order given. It is a Dask array if the data are lazy.
    """

    def __init__(self, data: Any, axis: int | Hashable | None) -> None:
        if isinstance(data, Mapping):
            raise TypeError("data must be an array, a series or a data frame: choose one variable of a dataset")
        self.given = data = indexed_by_dates(data)
        self.is_lazy = is_lazy(data)
        if not self.is_lazy and getattr(data, "ndim", 0) == 1 and len(data) > MAX_OBSERVATIONS:
            raise ValueError(f"data has {len(data):,} values, and the limit is {MAX_OBSERVATIONS:,}")
        values = _numbers("data", data)
        if not values.ndim or not values.size:
            raise ValueError(f"data must be a series of values, but has shape {values.shape}")
        self.axis = _read_axis(data, axis, values.ndim)
        self.values = np.moveaxis(values, self.axis, -1)
        self.length, self.is_single = self.values.shape[-1], values.ndim == 1

    @cached_property
    def time(self) -> TimeAxis:
        return TimeAxis(read_dates("data", self.given, self.axis), self.length)

    def read_threshold(self, threshold: Any) -> Any:
        """An array that broadcasts against ``values``, from a number or one for each time, sample or value."""
        given, shape = self.given, self.values.shape
        if isinstance(threshold, Mapping) and is_pandas(given):
            import pandas

            threshold = pandas.Series(threshold)
        has_dims = is_xarray(threshold) and is_xarray(given) and threshold.ndim > 0
        if has_dims or np.ndim(threshold) == len(shape):
            levels = _numbers("threshold", align_like("threshold", threshold, "data", given))
            levels = np.moveaxis(levels, self.axis, -1)
        elif self._lies_along_time(threshold):
            levels = _numbers("threshold", align("threshold", threshold, "data", labels_of(given, self.axis)))
        else:
            others = [axis for axis in range(len(shape)) if axis != self.axis]
            for own, axis in enumerate(others):
                threshold = align("threshold", threshold, "data", labels_of(given, axis), own)
            levels = _numbers("threshold", threshold)
            levels = levels[..., None] if levels.ndim else levels
        pairs = zip(levels.shape[::-1], shape[::-1], strict=False)
        if levels.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
            samples = "" if self.is_single else f", or one for each sample, with shape {shape[:-1]}"
            raise ValueError(f"threshold must be one number, or one for each of {self.length:,} values{samples}")
        return levels if self.is_lazy else as_floats("threshold", levels)

    def _lies_along_time(self, threshold: Any) -> bool:
        """Where it could be read both ways, a threshold is one for each sample, as in ``fit_many``."""
        if np.ndim(threshold) != 1:
            return False
        own = labels_of(threshold)
        columns = labels_of(self.given, 1 - self.axis) if self.values.ndim == 2 else None
        if own is not None and columns is not None and columns.isin(own).all():
            return self.length == len(own) != len(columns)
        if own is not None and read_dates("threshold", threshold, 0) is not None:
            return True
        return len(threshold) == self.length and (self.length,) != self.values.shape[:-1]

    def map(self, function: Callable[..., Floats], length: int, *levels: Any) -> Any:
        """Apply a function from whole samples along the last axis to ``length`` numbers for each.

        It also gets any ``levels``, with the same shape as the samples. Lazy data give a lazy result.
        """
        if not self.is_lazy:
            return function(self.values, *(np.broadcast_to(each, self.values.shape) for each in levels))
        import dask.array

        values = self.values
        if len(values.chunks[-1]) > 1:
            values = values.rechunk((*["auto"] * (values.ndim - 1), -1))
        others = [dask.array.broadcast_to(each, values.shape).rechunk(values.chunks) for each in levels]
        chunks = *values.chunks[:-1], (length,)
        return dask.array.map_blocks(function, values, *others, chunks=chunks, meta=np.empty((0,) * values.ndim))

    def like_data(self, values: Any) -> Any:
        """``values`` of the same shape as ``self.values``, in the form of the data."""
        values = np.moveaxis(values, -1, self.axis)
        if is_xarray(self.given):
            return type(self.given)(values, self.given.coords, self.given.dims, self.given.name, self.given.attrs)
        return self._as_pandas(values, self.given.axes) if is_pandas(self.given) else values

    def rows(self, rows: Any) -> Any:
        """Some values of a single series, with their labels."""
        picked = self.like_data(as_floats("data", self.values))
        return picked.iloc[rows] if is_pandas(picked) else picked[rows]

    def by_block(self, values: Any, labels: pandas.Index | None) -> Any:
        """In the form of the data, with blocks in the place of time. Named ``labels`` rename that dimension."""
        values = np.moveaxis(values, -1, self.axis)
        if is_xarray(self.given):
            dims, rest = list(self.given.dims), self._without_time()
            if labels is not None and labels.name is not None:
                dims[self.axis] = labels.name
            blocks = type(rest)(values, rest.drop_vars(dims[self.axis], errors="ignore").coords, dims, rest.name)
            blocks = blocks.assign_attrs(rest.attrs)
            return blocks if labels is None else blocks.assign_coords({dims[self.axis]: labels.to_numpy()})
        if not is_pandas(self.given):
            return values
        return self._as_pandas(values, [labels if i == self.axis else own for i, own in enumerate(self.given.axes)])

    def by_sample(self, values: Any, name: str) -> Any:
        """One number for each sample, with its labels."""
        if self.is_single:
            return float(values)
        if is_xarray(self.given):
            rest = self._without_time()
            return type(rest)(values, rest.coords, rest.dims, name)
        if not is_pandas(self.given):
            return values
        import pandas

        return pandas.Series(values, self.given.axes[1 - self.axis], name=name)

    def _without_time(self) -> Any:
        dim = self.given.dims[self.axis]
        return self.given.drop_vars([key for key, each in self.given.coords.items() if dim in each.dims]).isel({dim: 0})

    def _as_pandas(self, values: Floats, axes: list[pandas.Index | None]) -> Any:
        import pandas

        return (
            pandas.Series(values, axes[0], name=self.given.name) if self.is_single else pandas.DataFrame(values, *axes)
        )


def _numbers(name: str, value: Any) -> Any:
    if is_lazy(value):
        return (value.data if is_xarray(value) else value).astype(np.float64)
    return as_floats(name, value)


def _read_axis(data: Any, axis: int | Hashable | None, ndim: int) -> int:
    if axis is None:
        found = observation_axis("data", data) if ndim > 1 else 0
        return ndim - 1 if found is None else found
    if isinstance(axis, int | np.integer):
        return normalize_axis_index(int(axis), ndim, "axis")
    if not is_xarray(data):
        raise TypeError(f"axis must be a whole number, or the name of a dimension of a DataArray, not {axis!r}")
    if axis not in data.dims:
        raise ValueError(f"data has no dimension {axis!r}; it has {', '.join(map(str, data.dims))}")
    return data.dims.index(axis)


def check_not_infinite(values: Floats) -> None:
    if np.isinf(values).any():
        position = np.argwhere(np.isinf(values))[0].tolist()
        raise ValueError(f"data must be finite, but data{position} is not; mark a missing value with NaN")


def check_levels(values: Floats, levels: Floats) -> None:
    if not np.isfinite(levels).all() and not np.all(np.isfinite(levels) | np.isnan(values)):
        raise ValueError("threshold must be finite wherever data is present")


def for_each_pattern(function: Callable[[Flags], Floats | float], present: Flags, length: int) -> Floats:
    """``length`` numbers for each sample, from a function of which values are ``present``, or NaN if none is.

    Most samples of a grid have the same pattern, so the function is called once for each.
    """
    results = np.full((*present.shape[:-1], length), np.nan)
    packed = np.packbits(present, axis=-1)
    known: dict[bytes, Floats | float] = {}
    for sample in map(tuple, np.argwhere(packed.any(axis=-1)).tolist()):
        pattern = packed[sample].tobytes()
        if pattern not in known:
            known[pattern] = function(present[sample])
        results[sample] = known[pattern]
    return results
