"""``fit_many`` on a Dask array: a graph that fits each chunk as a batch of its own."""

import functools
import secrets
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cloudpickle
import dask
import dask.array
import dask.local
import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, is_lazy
from ..._intervals import ReturnLevel
from ..._report import quietly
from ..._run.backend import Backend
from ..._run.seeds import resolve_seed
from .._result import Fit
from ..data._grids import Grid
from ..data._inputs import Inputs
from ..data._sample import Floats
from ..search._problem import Problem
from ._batch import fit_all
from ._cells import cell_levels
from ._many_result import COLUMN_TYPES, ManyFits
from ._plan import Plan
from ._source import Source, read_obs_per_year, threshold_varies


class _Fitter(NamedTuple):
    """Fits arrays with their observations last. In ``groups``, a whole number stands for that one of the arrays."""

    problem: Problem
    groups: list[dict[str, Any]]
    threshold: Any
    varies: bool
    obs_per_year: int | None
    sign: float
    start: Any
    device: str | None

    def source(self, arrays: Any) -> Source:
        def filled(value: Any) -> Any:
            return arrays[value] if isinstance(value, int) else value

        inputs = Inputs(*({name: filled(value) for name, value in group.items()} for group in self.groups))
        threshold = None if self.threshold is None else filled(self.threshold)[..., slice(None) if self.varies else 0]
        obs_per_year = None if self.obs_per_year is None else arrays[self.obs_per_year][..., 0]
        return Source(self.problem, inputs, -1, threshold, obs_per_year, self.sign)

    def fit(self, arrays: Any) -> ManyFits:
        source = self.source(arrays)
        with quietly():
            return fit_all(source, Plan.of(source, self.start), Backend.read(1, False, None, self.device))


def _scheduler(backend: Backend) -> Any:
    """What Dask should compute with: None for its default.

    Dask would hand an executor closures, which only threads can take. So for any other, the tasks are pickled here.
    """
    if not backend.cluster:
        return None
    executor = backend.cluster.executor
    if backend.cluster.is_dask or isinstance(executor, ThreadPoolExecutor):
        return executor
    return functools.partial(_compute_pickled, executor, backend.workers)


def _compute_pickled(executor: Any, workers: int, graph: Any, keys: Any) -> Any:
    options = dict(dumps=cloudpickle.dumps, loads=cloudpickle.loads, chunksize=1)
    return dask.local.get_async(executor.submit, workers, graph, keys, **options)


class Chunks:
    """The arguments of ``fit_many``, in chunks that hold whole samples."""

    def __init__(
        self,
        problem: Problem,
        inputs: Inputs,
        axis: Any,
        threshold: Any,
        obs_per_year: Any,
        sign: float,
        start: Any,
        device: str | None,
        backend: Backend,
    ) -> None:
        self.grid = grid = Grid(*next(iter(inputs.observed.items())), axis)
        data = np.moveaxis(grid.shaped(grid.name, inputs.observed[grid.name]), grid.axis, -1)
        if data.numblocks[-1] > 1:
            data = data.rechunk(("auto",) * len(grid.shape) + (-1,))
        self.chunks, self.arrays, self.scheduler = data.chunks, list[Any](), _scheduler(backend)

        def chunked(array: Any) -> int:
            """Its place among the arrays. It is cut before it is broadcast, so that nothing large is made."""
            cuts = [own if size == sum(own) else -1 for size, own in zip(array.shape, data.chunks, strict=True)]
            array = (
                array.rechunk(tuple(cuts)) if is_lazy(array) else dask.array.from_array(array, tuple(cuts), name=False)
            )
            self.arrays.append(dask.array.broadcast_to(array, data.shape, chunks=data.chunks))
            return len(self.arrays) - 1

        def each_value(name: str, value: Any) -> int:
            array = np.moveaxis(
                np.reshape(own := grid.shaped(name, value), own.shape or (1,) * data.ndim), grid.axis, -1
            )
            return chunked(array)

        def placed(name: str, value: Any) -> Any:
            if name == grid.name:
                return chunked(data)
            shared = grid.shared(name, value) if np.iterable(value) else as_floats(name, value)
            return each_value(name, value) if shared is None else shared

        groups = [{name: placed(name, value) for name, value in group.items()} for group in inputs]
        if varies := threshold_varies(problem, grid, threshold):
            threshold = each_value("threshold", threshold)
        elif threshold is not None:
            threshold = chunked(grid.per_sample("threshold", threshold)[..., None])
        if obs_per_year is not None:
            obs_per_year = chunked((rates := read_obs_per_year(grid, obs_per_year))[..., None])
        self.fitter = _Fitter(problem, groups, threshold, varies, obs_per_year, sign, start, device)
        # One empty sample shows up any mistake in the arguments now.
        empty = [np.full((1, data.shape[-1]), np.nan)] * len(self.arrays)
        if obs_per_year is not None:
            empty[obs_per_year] = np.full_like(empty[0], np.nan_to_num(rates, nan=1.0).max())
        self.example = self.fitter._replace(device=None).fit(empty)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "scheduler": None}

    def map(self, digest: Callable[[ManyFits, Any], Any], rows: int) -> Any:
        """The ``rows`` arrays that ``digest`` makes of each chunk's fits and the numbers of its samples, stacked."""
        fitter, shape, edges = self.fitter, self.grid.shape, [np.cumsum([0, *own]) for own in self.chunks[:-1]]

        def on_chunk(*arrays: Any, block_id: tuple[int, ...]) -> Floats:
            places = np.ix_(*(np.arange(*own[i : i + 2]) for own, i in zip(edges, block_id, strict=False)))
            if not (numbers := np.asarray(np.ravel_multi_index(places, shape) if shape else 0)).size:
                return np.empty((*numbers.shape, rows))
            with quietly():
                found = digest(fitter.fit(arrays), numbers.ravel())
            return np.moveaxis(np.reshape(found, (rows, *numbers.shape)), 0, -1)

        options = dict(name=f"fit_many-{secrets.token_hex(16)}", chunks=(*self.chunks[:-1], (rows,)))
        return np.moveaxis(
            dask.array.map_blocks(on_chunk, *self.arrays, meta=np.empty((0,) * len(self.chunks)), **options), -1, 0
        )

    def fits(self) -> LazyFits:
        problem, label = self.fitter.problem, self.grid.label

        def digest(fits: ManyFits, numbers: Any) -> list[Any]:
            return [*fits.params.values(), *fits.se.values(), *(getattr(fits, name) for name in COLUMN_TYPES)]

        rows = list(self.map(digest, 2 * problem.size + len(COLUMN_TYPES)))
        params, se = (
            {name: label(row, name) for name, row in zip(problem.names, own, strict=False)}
            for own in (rows, rows[problem.size :])
        )
        others = zip(COLUMN_TYPES.items(), rows[2 * problem.size :], strict=True)
        labelled = (label(row.astype(kind), name) for (name, kind), row in others)
        return LazyFits(problem.family.name, params, se, *labelled, self, None)  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False, repr=False)
class LazyFits(ManyFits):
    """Its arrays are lazy. Each computation reads the data and fits it, so compute together whatever is needed."""

    def compute(self) -> LazyFits:
        """The same fits, with their arrays in memory."""
        names = "params", "se", *COLUMN_TYPES
        arrays = dask.compute(*(getattr(self, name) for name in names), scheduler=self._inference.scheduler)
        loaded = replace(self, **dict(zip(names, arrays, strict=True)))
        loaded._warn_of_failures()
        return loaded

    def return_level(
        self,
        period: ArrayLike,
        *,
        level: float = 0.95,
        method: str = "delta",
        at: Mapping[str, Any] | None = None,
        replicates: int = 1000,
        seed: Any = None,
        progress: bool | None = None,
    ) -> ReturnLevel:
        """With lazy arrays."""
        chunks, arguments = self._inference, (period, level, method, at, replicates, resolve_seed(seed), False)
        example = cell_levels(chunks.example, *arguments, [0])

        def digest(fits: ManyFits, numbers: Any) -> list[Any]:
            found = cell_levels(fits, *arguments, numbers)
            return [found.estimate, found.low, found.high, found.se]

        periods = np.asarray(example.period)
        table = chunks.map(digest, 4 * periods.size)
        tables = (self._labelled(table[i * periods.size : (i + 1) * periods.size], periods) for i in range(4))
        return replace(example, **dict(zip(("estimate", "low", "high", "se"), tables, strict=True)))

    def fit_at(self, *index: Hashable) -> Fit:
        chunks, index = self._inference, self._positions(index)
        arrays = dask.compute(*(array[index][None] for array in chunks.arrays), scheduler=chunks.scheduler)
        return chunks.fitter.fit(arrays).fit_at(0)

    def to_frame(self) -> Any:
        return ManyFits.to_frame(self.compute())

    def _report(self) -> Any:
        if not is_lazy(self.status):
            return ManyFits._report(self)
        return [f"{self.status.size:,} {self.family} fits, not yet computed"], {"parameter": list(self.params)}, []
