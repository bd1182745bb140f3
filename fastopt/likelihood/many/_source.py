"""The arguments of ``fit_many``, read a few samples at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats, check_number
from ..._compile.cache import load
from ..._kernels.core.checksums import add_checksums
from ..._kernels.likelihood import task
from .._result import Fit
from ..data._grids import Grid, Reader
from ..data._inputs import Inputs
from ..data._record import Record
from ..data._sample import Floats, Samples, assemble, column_of
from ..search._problem import Problem
from ..search._search import search
from ..search._solve import NO_GUESS, Batch, condition, from_user

_MOST_COPIED = 1 << 22  # Values, over all the arguments. A larger batch is known again by its checksums.


def threshold_varies(problem: Problem, grid: Grid, threshold: Any) -> bool:
    """Whether it has a value for each observation."""
    return problem.structure.process and grid.is_per_observation(threshold)


def read_obs_per_year(grid: Grid, given: Any) -> Floats:
    """With the shape of the results. Among several, a NaN is allowed, since an empty sample has no rate."""
    if not np.ndim(given):
        return np.full(grid.shape, check_number("obs_per_year", given, above=0.0))
    values = as_floats("obs_per_year", grid.per_sample("obs_per_year", given), copy=True)
    if (wrong := values[(values <= 0.0) | np.isinf(values)]).size:
        raise ValueError(f"obs_per_year must be finite and above 0, not {wrong[0]}")
    return values


class Source:
    """``which`` is a slice of the samples' numbers. For a lower tail, everything comes out negated."""

    def __init__(
        self, problem: Problem, inputs: Inputs, axis: Any, threshold: Any, obs_per_year: Any, sign: float
    ) -> None:
        self.problem, self.inputs, self.sign = problem, inputs, sign
        self.grid = grid = Grid(*next(iter(inputs.observed.items())), axis)
        self.readers = grid.readers(inputs)
        self.obs_per_year = None if obs_per_year is None else read_obs_per_year(grid, obs_per_year).ravel()
        self.thresholds = self.varying = None
        self.checksums: NDArray[np.int64] | None = None
        if threshold_varies(problem, grid, threshold):
            self.varying = grid.reader("threshold", threshold)
        elif threshold is not None:
            self.thresholds = sign * as_floats("threshold", grid.per_sample("threshold", threshold)).ravel()

    def take_ownership(self) -> None:
        """Copy the arguments, or if they are too large, make room for the checksums that ``note`` will fill in."""
        count = sum(map(len, self.readers)) + bool(self.varying)
        if count * self.grid.sizes.sum() > _MOST_COPIED:
            self.checksums = np.zeros(len(self.grid.sizes), np.int64)
            return
        self.readers = [{name: self._copied(read) for name, read in group.items()} for group in self.readers]
        self.varying = self.varying and self._copied(self.varying)

    def note(self, which: slice) -> None:
        """Record what these samples were when they were fitted."""
        if self.checksums is not None:
            self.checksums[which] = self._checksums_of(which)

    def _copied(self, read: Reader) -> Reader:
        values, offsets = read(slice(None)).copy(), self.grid.offsets(slice(None))
        return lambda which: values[offsets[which.start] : offsets[which.stop]]

    def _checksums_of(self, which: slice) -> NDArray[np.int64]:
        offsets = self.grid.offsets(which)
        checksums = np.zeros(len(offsets) - 1, np.int64)
        for read in (*(read for group in self.readers for read in group.values()), *filter(None, [self.varying])):
            load(add_checksums)(np.ascontiguousarray(read(which)), offsets, checksums)
        return checksums

    def _data(self, which: slice) -> Floats:
        values = next(iter(self.readers[0].values()))(which)
        return values if self.sign > 0.0 else -values

    def samples(self, which: slice) -> Samples:
        values = Inputs(*({name: read(which) for name, read in group.items()} for group in self.readers))
        if self.sign < 0.0:
            values.observed["data"] = -values.observed["data"]
        level = None if self.thresholds is None else self.thresholds[which].repeat(self.grid.sizes[which])
        level = self.sign * self.varying(which) if self.varying else level
        is_exposed = self.problem.structure.process and self.obs_per_year is not None
        per_year = self.obs_per_year[which].repeat(self.grid.sizes[which]) if is_exposed else None  # type: ignore[index]
        return assemble(self.problem, values, self.grid.offsets(which), level, per_year, strict=False)

    def bare_samples(self, which: slice) -> Samples:
        """The data alone, to go with a shared design."""
        values = self._data(which)
        if self.thresholds is not None:
            level = self.thresholds[which].repeat(self.grid.sizes[which])
            values = np.where((values > level) | np.isinf(values), values - level, np.nan)
        return Samples(np.ascontiguousarray(values)[None], self.grid.offsets(which))

    def present(self, which: slice, *, weighted: bool = False) -> Floats:
        """How many values each sample has, above any threshold or not; or how many they stand for."""
        values = self._data(which)
        counts = ~np.isnan(values)
        if weighted and "weights" in self.readers[1]:
            counts = np.where(counts, self.readers[1]["weights"](which), 0.0)
        return Samples(values[None], self.grid.offsets(which)).totals(counts)

    def shared_design(self) -> Batch | None:
        """Covariates that are the same for all samples need be made orthonormal only once."""
        problem, given = self.problem, self.inputs.covariates
        if not given or problem.structure.extras or len(self.inputs.observed) > 1:
            return None
        shared = [self.grid.shared(name, value) for name, value in given.items()]
        if any(values is None for values in shared):
            return None
        columns = np.array([np.zeros(self.grid.sizes[0]), *shared])
        if not np.isfinite(columns).all():
            return None
        batch = condition(problem, Samples.of_equal_size(columns))
        return batch._replace(design=batch.columns[1:])

    def stand_in(self) -> Record:
        """A record without data, for which a return level needs the value of every covariate."""
        columns = np.array([[0.0, 1.0]] * self.problem.predictors[-1].columns.stop)
        if self.problem.structure.weighted:
            column_of(self.problem, columns, "weights")[:] = 1.0
        level = None if self.thresholds is None or self.problem.structure.process else 0.0
        most = None if self.obs_per_year is None else float(np.nan_to_num(self.obs_per_year, nan=1.0).max())
        return Record(self.problem, columns, 2, 0, 2.0, level, most, self.sign)

    def fit(self, number: int, start: Floats, n_starts: int, rivals: int) -> Fit:
        """The whole fit of a sample, given what its search in the batch found."""
        which, problem = slice(number, number + 1), self.problem
        if self.checksums is not None and self._checksums_of(which)[0] != self.checksums[number]:
            raise ValueError("the data has been changed since these fits, and was too large to copy: fit again")
        samples, present = self.samples(which), int(self.present(which)[0])
        batch = condition(problem, samples)
        solution = search(
            problem, batch, from_user(problem, batch.maps, start[None]) if np.isfinite(start).all() else NO_GUESS
        )
        solution.rows[0, [task.DESCENTS, task.RIVALS]] = n_starts, rivals
        level = None if self.thresholds is None or problem.structure.process else float(self.thresholds[number])
        counts = present, int(self.grid.sizes[number]) - present, float(self.present(which, weighted=True)[0])
        columns = samples.columns.compress(~np.isnan(samples.columns[0]), axis=1)
        per_year = None if self.obs_per_year is None else float(self.obs_per_year[number])
        return Fit(Record(problem, columns, *counts, level, per_year, self.sign), solution)
