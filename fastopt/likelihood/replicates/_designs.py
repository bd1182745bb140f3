"""New samples with the design of an old one: its covariates, truncation, censoring and weights."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._checks import as_floats
from ..data._record import Record
from ..data._sample import Floats, Samples, spoil_one_sided
from ..families._distribution import distribution_of
from ..families._process import PointDraws
from ..search._structure import natural_values
from ._censoring import Censoring
from ._counts import Allocation, replicate_size, set_counts, weights_of
from ._tables import TableDraws, table_draws

MAX_REPEATED = 10**8


class Resampling:
    """Draws of the observations with replacement. A weighted replicate is the same rows with new counts."""

    def __init__(self, record: Record) -> None:
        if record.problem.family.whole_sample:
            raise ValueError("resampling would break up the dependence in a whole-sample model: use kind='parametric'")
        self.problem, self.columns, self.n = record.problem, record.columns, record.n
        self.weights = weights_of(self.problem, self.columns)
        self.size = replicate_size(self.problem, self.weights)

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        if not self.problem.structure.weighted:
            samples = Samples.of_equal_size(self.columns.take(rng.integers(self.n, size=count * self.n), axis=1), count)
            return spoil_one_sided(self.problem, samples)
        counts = rng.multinomial(self.size, self.weights / self.weights.sum(), count)
        columns = self.columns.take(counts.nonzero()[1], axis=1)
        set_counts(self.problem, columns, counts[counts > 0], self.size)
        return spoil_one_sided(self.problem, Samples(columns, np.r_[0, np.count_nonzero(counts, axis=1).cumsum()]))


class Simulation:
    """Draws from a fit, one for each observation that its rows stand for; or ``size`` that are like its first."""

    def __init__(self, record: Record, coefficients: Floats, size: int | None = None) -> None:
        self.problem, family = record.problem, record.problem.family
        if family.model is not None and "simulator" not in family.model.additions:
            raise ValueError(f"{family.name} cannot be simulated: register a function with @{family.name}.simulator")
        self.record, self.columns, self.coefficients = record, record.columns, coefficients.tolist()
        self.n, self.allocation = size or record.n, None
        self.fixed_rows: Any = np.zeros(1, np.intp) if size else slice(None)
        if self.problem.structure.weighted and not size:
            weights = weights_of(self.problem, record.columns)
            self.n = replicate_size(self.problem, weights)
            if self.n > MAX_REPEATED:
                raise ValueError(
                    f"the weights stand for {self.n:,} observations, and a simulation takes {MAX_REPEATED:,}"
                )
            self.allocation = Allocation(weights, self.n)
        self.censoring = Censoring(self.problem, record.columns) if self.problem.structure.censoring else None

    def uncensored(self, rng: np.random.Generator, count: int) -> Floats:
        """An array by column, sample and observation."""
        return self._draw_values(rng, count, self._draw_rows(rng, count))

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        rows = self._draw_rows(rng, count)
        columns = self._draw_values(rng, count, rows)
        if self.censoring:
            self.censoring.apply(columns, rows, *self.censoring.draw_limits(rng, rows, (count, self.n)))
        if self.problem.structure.weighted:
            set_counts(self.problem, columns, 1.0, self.n)
        return spoil_one_sided(self.problem, Samples.of_equal_size(columns.reshape(len(columns), -1), count))

    def _draw_rows(self, rng: np.random.Generator, count: int) -> Any:
        """An index of the row that gives each observation its design: for each sample, or for all alike."""
        if self.allocation is None:
            return self.fixed_rows
        counts = self.allocation.draw(rng, 1 if self.allocation.is_fixed else count)
        return np.tile(np.arange(self.record.n), len(counts)).repeat(counts.ravel()).reshape(-1, self.n)

    def _draw_values(self, rng: np.random.Generator, count: int, rows: Any) -> Floats:
        family, design, shape = self.problem.family, self.columns[:, rows], (count, self.n)
        columns = np.empty((len(design), *shape))
        for column, given in zip(columns, design, strict=True):
            column[:] = given
        if family.model is not None:
            self._draw_model(rng, columns)
            return columns
        values = self.record.family_values(design, self.coefficients)
        if self.problem.structure.truncation:
            columns[0] = distribution_of(self.problem, design, values).quantile(_open_uniform(rng, shape))
        elif family.draw is not None:
            columns[0] = family.draw(rng, shape, *values)
        else:
            columns[0] = family.exceeded(_open_uniform(rng, shape), values)
        return columns

    def _draw_model(self, rng: np.random.Generator, columns: Floats) -> None:
        family = self.problem.family
        simulator = family.model.additions["simulator"]
        arguments = list(inspect.signature(getattr(simulator, "py_func", simulator)).parameters)
        kept = {name: i for i, name in enumerate(family.columns) if name in arguments[2 + len(family.parameters) :]}
        drawn = {name: i for i, name in enumerate(family.columns) if name not in kept}
        for sample in columns.swapaxes(0, 1):
            parameters = natural_values(self.problem.predictors, sample, self.coefficients)
            result = simulator(rng, self.n, *parameters, **{name: sample[i].copy() for name, i in kept.items()})
            if isinstance(result, Mapping) or hasattr(result, "columns"):
                result = [result[name] for name in drawn if name in result]
            elif len(drawn) == 1 and not (isinstance(result, tuple) and len(result) == 1):
                result = [result]
            result = as_floats("the simulator's result", result)
            if result.shape != (len(drawn), self.n):
                raise ValueError(
                    f"the simulator must return {self.n:,} values for each of {', '.join(drawn)}, but gave shape "
                    f"{result.shape}; a column that is to stay as it is must be named among its arguments"
                )
            sample[list(drawn.values())] = result
        if len(columns) > 1:
            columns[0, ~np.isfinite(columns[: len(family.columns)]).all(axis=0)] = np.inf


def _open_uniform(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    """Uniform draws that are never 0 or 1, where quantiles are infinite."""
    return np.maximum(rng.random(shape), 2.0**-53)


class ProcessDraws(PointDraws):
    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        return Samples(*self.rows(rng, count))


Source = Resampling | Simulation | TableDraws | ProcessDraws


def source_of(record: Record, coefficients: Floats | None) -> Source:
    """Of simulated samples or, without ``coefficients``, of resampled ones."""
    if record.problem.structure.process:
        return ProcessDraws(record.problem, record.columns, coefficients)
    if coefficients is None:
        return Resampling(record)
    return table_draws(record, coefficients) or Simulation(record, coefficients)
