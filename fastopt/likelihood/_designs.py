"""New samples with the design of an old one: its covariates, truncation, censoring and weights."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import as_floats
from ._problem import Problem
from ._process import PointDraws
from ._record import Record
from ._sample import Floats, Samples, column_of, counts_of, limits_of, spoil_one_sided, within_truncation
from ._structure import INTERVAL

MAX_REPEATED = 10**8


def with_counts_repeated(problem: Problem, columns: Floats) -> Floats:
    """A whole-number weight stands for that many observations, and a simulation must draw each of them."""
    weights = counts_of(problem, columns)
    if weights is None:
        return columns
    if weights.sum() > MAX_REPEATED:
        raise ValueError(
            f"the weights stand for {weights.sum():,.0f} observations, and a simulation takes {MAX_REPEATED:,}"
        )
    columns = columns.repeat(weights.astype(np.intp), axis=1)
    column_of(problem, columns, "weights")[:] = 1.0
    return columns


class Resampling:
    def __init__(self, record: Record) -> None:
        if record.problem.family.whole_sample:
            raise ValueError("resampling would break up the dependence in a whole-sample model: use kind='parametric'")
        self.problem, self.columns = record.problem, record.columns
        self.n, self.weights = record.n, counts_of(self.problem, self.columns)

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        if self.weights is None:
            samples = Samples.of_equal_size(self.columns.take(rng.integers(self.n, size=count * self.n), axis=1), count)
            return spoil_one_sided(self.problem, samples)
        total = self.weights.sum()
        counts = rng.multinomial(int(total), self.weights / total, count)
        columns = self.columns.take(counts.nonzero()[1], axis=1)
        column_of(self.problem, columns, "weights")[:] = counts[counts > 0]
        return spoil_one_sided(self.problem, Samples(columns, np.r_[0, np.count_nonzero(counts, axis=1).cumsum()]))


class Simulation:
    def __init__(self, record: Record, coefficients: Floats, size: int | None = None) -> None:
        self.problem, family = record.problem, record.problem.family
        if family.model is not None and "simulator" not in family.model.additions:
            raise ValueError(f"{family.name} cannot be simulated: register a function with @{family.name}.simulator")
        self.columns = (
            record.columns[:, :1].repeat(size, axis=1) if size else with_counts_repeated(self.problem, record.columns)
        )
        self.n = self.columns.shape[1]
        self.values = record.family_values(self.columns, coefficients.tolist())
        self.censor = _Censoring(self.problem, self.columns) if self.problem.structure.censoring else None

    def uncensored(self, rng: np.random.Generator, count: int) -> Floats:
        """An array by column, sample and observation."""
        columns = np.empty((len(self.columns), count, self.n))
        columns[1:] = self.columns[1:, None]
        if self.problem.family.model is None:
            columns[0] = self._draw_built_in(rng, (count, self.n))
        else:
            self._draw_model(rng, columns)
        return columns

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        problem, columns = self.problem, self.uncensored(rng, count)
        if self.censor:
            low, high = self.censor(rng, columns[0])
            if problem.structure.censoring == INTERVAL:
                limits = (column_of(problem, self.columns, side) for side in ("floor", "ceiling"))
                columns[1], columns[2], columns[0] = within_truncation(problem, low, high, *limits)
            else:
                columns[0], column_of(problem, columns, "censored")[:] = low, high > low
        return spoil_one_sided(problem, Samples.of_equal_size(columns.reshape(len(columns), -1), count))

    def _draw_built_in(self, rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        family = self.problem.family
        if family.draw is not None and not self.problem.structure.truncation:
            return family.draw(rng, shape, *self.values)
        uniform = rng.random(shape) + 2.0**-54
        if not self.problem.structure.truncation:
            return family.exceeded(uniform, self.values)
        limits = truncation_limits(self.problem, self.columns)
        below, above = (family.in_distribution(tail, limits, self.values) for tail in ("cdf", "sf"))
        draws, upper = np.empty(shape), np.broadcast_to(above[0] < below[1], shape)
        for method, tails, chosen in (("isf", above, upper), ("ppf", below, ~upper)):
            values = [np.broadcast_to(value, shape)[chosen] for value in self.values]
            draws[chosen] = family.in_distribution(method, (tails[0] + uniform * (tails[1] - tails[0]))[chosen], values)
        return np.clip(draws, *limits)

    def _draw_model(self, rng: np.random.Generator, columns: Floats) -> None:
        family = self.problem.family
        simulator, parameters = family.model.additions["simulator"], self.values[len(family.columns) - 1 :]
        named = list(inspect.signature(getattr(simulator, "py_func", simulator)).parameters)[2 + len(parameters) :]
        kept = {name: self.columns[i] for i, name in enumerate(family.columns) if name in named}
        drawn = {name: i for i, name in enumerate(family.columns) if name not in kept}
        columns[0] = self.columns[0]
        for sample in columns.swapaxes(0, 1):
            result = simulator(rng, self.n, *parameters, **{name: column.copy() for name, column in kept.items()})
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


class ProcessDraws(PointDraws):
    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        return Samples(*self.rows(rng, count))


Source = Resampling | Simulation | ProcessDraws


def source_of(record: Record, coefficients: Floats | None) -> Source:
    """Of simulated samples or, without ``coefficients``, of resampled ones."""
    if record.problem.structure.process:
        return ProcessDraws(record.problem, record.columns, coefficients)
    return Resampling(record) if coefficients is None else Simulation(record, coefficients)


def truncation_limits(problem: Problem, columns: Floats) -> Floats:
    floor, ceiling = (column_of(problem, columns, side) for side in ("floor", "ceiling"))
    return np.array(
        np.broadcast_arrays(-np.inf if floor is None else floor, np.inf if ceiling is None else ceiling, columns[0])[:2]
    )


class _Limit:
    """Censoring times, for the conditional bootstrap of Davison and Hinkley (1997), section 3.5.

    A censored row keeps its time. Any other draws one from their Kaplan-Meier estimate, beyond its own value.
    """

    def __init__(self, seen: Floats, censored: Any) -> None:
        self.seen, self.censored = seen, censored
        times, counts = np.unique(seen[censored], return_counts=True)
        at_risk = len(seen) - np.searchsorted(np.sort(seen), times)
        self.times, self.surviving = np.r_[times, np.inf], np.cumprod(1.0 - counts / at_risk)
        self.before = np.r_[1.0, self.surviving][np.searchsorted(times, seen)]

    def draw(self, rng: np.random.Generator, shape: Any) -> Floats:
        drawn = self.times[np.searchsorted(-self.surviving, -self.before * rng.random(shape))]
        return np.where(self.censored, self.seen, drawn)


class _Censoring:
    def __init__(self, problem: Problem, columns: Floats) -> None:
        low, high = limits_of(problem, columns)
        right, left = high == np.inf, low == -np.inf
        bounded, exact = (low < high) & ~right & ~left, low == high
        self.right, self.left = _Limit(np.where(left, high, low), right), _Limit(-np.where(right, low, high), left)
        # With no value that is exact or in an interval, each unit was inspected just once.
        self.inspection = None if (exact | bounded).any() else np.where(right, low, high)
        self.coarse, self.edges = bounded if exact.any() else np.ones_like(bounded), None
        if bounded.any():
            edges = np.unique([low[bounded], high[bounded]])
            if (np.searchsorted(edges, high[bounded]) - np.searchsorted(edges, low[bounded]) == 1).all():
                self.edges = edges  # The intervals are classes that all rows share.
            self.anchor = np.where(left, high, low)
            self.width = np.where(bounded, high - low, np.median((high - low)[bounded]))
        else:
            self.coarse = bounded

    def __call__(self, rng: np.random.Generator, x: Floats) -> tuple[Floats, Floats]:
        if self.inspection is not None:
            later = x > self.inspection
            return np.where(later, self.inspection, -np.inf), np.where(later, np.inf, self.inspection)
        low = high = x
        if self.coarse.any():
            start = self.anchor + np.floor((x - self.anchor) / self.width) * self.width
            end = start + self.width
            if self.edges is not None:
                cell = np.searchsorted(self.edges, x).clip(1, len(self.edges) - 1)
                inside = (x > self.edges[0]) & (x <= self.edges[-1])
                edge = np.where(x > self.edges[0], self.edges[-1], self.edges[0])
                start = np.where(inside, self.edges[cell - 1], edge + np.floor((x - edge) / self.width) * self.width)
                end = np.where(inside, self.edges[cell], start + self.width)
            low, high = np.where(self.coarse, start, x), np.where(self.coarse, end, x)
        right, left = self.right.draw(rng, x.shape), -self.left.draw(rng, x.shape)
        return (
            np.where(x > right, right, np.where(x < left, -np.inf, low)),
            np.where(x > right, np.inf, np.where(x < left, left, high)),
        )
