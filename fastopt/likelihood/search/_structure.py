"""The form of a likelihood: a family with its covariates, censoring, truncation and weights, but no data."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._compile.codegen.hoisting import sample_sum
from ..._compile.codegen.likelihood import CompiledLikelihood, Term
from ..._compile.codegen.whole_sample import WholeSampleLikelihood
from ..._compile.special.stable import expit, log1mexp
from ..._compile.trace.graph import Graph, Node, where
from ..families._family import Family, Parameter

LINKS = "identity", "log", "logit"
RIGHT, INTERVAL = "right", "interval"


def through_link(link: str, value: Any) -> Any:
    return value if link == "identity" else np.log(value) if link == "log" else np.log(value) - np.log1p(-value)


def undo_link(link: str, value: Any) -> Any:
    if link == "logit":
        return expit(value) if isinstance(value, Node) else np.exp(-np.logaddexp(0.0, -value))
    return np.exp(value) if link == "log" else value


class Predictor(NamedTuple):
    """One parameter of the family. Its intercept is coefficient ``first``, and its slopes follow."""

    parameter: Parameter
    link: str
    first: int
    columns: range

    @property
    def coefficients(self) -> slice:
        return slice(self.first, self.first + 1 + len(self.columns))


class Structure(NamedTuple):
    """``links`` and ``slopes`` have an entry for each parameter of the family."""

    links: tuple[str, ...]
    slopes: tuple[int, ...]
    censoring: str | None = None
    truncation: tuple[str, ...] = ()  # Any of "floor" and "ceiling".
    weighted: bool = False
    process: bool = False
    prior: tuple[float, ...] | None = None  # For the shape: a normal's mean and deviation, or empty for the beta.

    @property
    def limits(self) -> tuple[str, ...]:
        """The further columns that are in the data's units."""
        return ("low", "high") * (self.censoring == INTERVAL) + self.truncation + ("threshold",) * self.process

    @property
    def extras(self) -> tuple[str, ...]:
        """The columns between the family's own and the covariates."""
        flags = {"exposure": self.process, "censored": self.censoring == RIGHT, "share": self.prior is not None}
        return (*self.limits, *(name for name, wanted in flags.items() if wanted), *["weights"] * self.weighted)

    def predictors(self, family: Family) -> list[Predictor]:
        predictors, first, column = [], 0, len(family.columns) + len(self.extras)
        for parameter, link, count in zip(family.parameters, self.links, self.slopes, strict=True):
            predictors.append(Predictor(parameter, link, first, range(column, column + count)))
            first, column = first + 1 + count, column + count
        return predictors


def natural_values(predictors: Sequence[Predictor], columns: Any, coefficients: Any) -> list[Any]:
    """The family's parameters for each row of ``columns``: as nodes, numbers or arrays."""
    return [undo_link(predictor.link, _linear(predictor, columns, coefficients)) for predictor in predictors]


def _linear(predictor: Predictor, columns: Any, coefficients: Any) -> Any:
    intercept, *slopes = coefficients[predictor.coefficients]
    return sum((slope * columns[i] for slope, i in zip(slopes, predictor.columns, strict=True)), intercept)


@functools.lru_cache(maxsize=256)
def compile_structure(family: Family, structure: Structure) -> CompiledLikelihood | WholeSampleLikelihood:
    predictors = structure.predictors(family)
    if family.whole_sample:
        parameters = [(p.first, p.columns, LINKS.index(p.link), p.parameter.low, p.parameter.high) for p in predictors]
        return WholeSampleLikelihood(family.log_density, len(family.columns), parameters)

    graph = Graph()
    columns = [graph.column(i) for i in range(predictors[-1].columns.stop)]
    coefficients = [graph.parameter(i) for i in range(predictors[-1].coefficients.stop)]
    observed, extras = (
        columns[: len(family.columns)],
        dict(zip(structure.extras, columns[len(family.columns) :], strict=False)),
    )
    inputs, rates, values, violation = [], [], [], graph.lift(0.0)
    for predictor in predictors:
        linear = _linear(predictor, columns, coefficients)
        linear = linear.apply("predictor") if predictor.columns else linear
        inputs += [linear] * (1 + len(predictor.columns))
        rates += [graph.lift(1.0), *(columns[i] for i in predictor.columns)]
        values.append(undo_link(predictor.link, linear))
        if predictor.columns:
            violation += _outside(predictor, linear)

    expanded = None if structure.censoring or any(structure.slopes) else family.expanded
    log_density = (expanded or family.log_density)(*observed, *values)
    exact = graph.lift(1.0)
    if structure.censoring == RIGHT:
        exact = ~extras["censored"]
        log_density = where(exact, log_density, _log_between(family, values, observed[0], extras.get("ceiling")))
    elif structure.censoring:
        exact = extras["low"] == extras["high"]
        log_density = where(exact, log_density, _log_between(family, values, extras["low"], extras["high"]))
    if structure.truncation:
        log_density -= _log_between(family, values, extras.get("floor"), extras.get("ceiling"))

    if family.rate_above:
        exact = extras["exposure"] == 0.0
        log_density = where(exact, log_density, -(extras["exposure"] * family.rate_above(*observed, *values)))
    if structure.prior is not None:  # Each row carries a share of it, so that parts of a sample still add up.
        log_density += extras["share"] * _log_prior(values[-1], structure.prior)

    weight = extras.get("weights", 1.0)
    start = []
    if family.start:
        total = sample_sum(graph.lift(1.0), weight)
        start = _moment_start(family, predictors, columns, lambda term: sample_sum(term, weight) / total)
    count = where(exact, where(family.support.holds(*observed), 1.0, math.nan), 0.0)
    term = Term(log_density + violation, inputs, rates, weight, count, start, expanded is not None)
    return CompiledLikelihood(term, len(columns))


def _log_prior(shape: Node, normal: tuple[float, ...]) -> Node:
    """Zero at its mode. The beta is that of Martins and Stedinger (2000), with mean 0.1."""
    if normal:
        return -0.5 * ((shape - normal[0]) / normal[1]) ** 2
    return 8.0 * ((0.5 + shape) * (13 / 8)).apply("log") + 5.0 * ((0.5 - shape) * (13 / 5)).apply("log")


def _moment_start(family: Family, predictors: Sequence[Predictor], columns: Sequence[Node], mean: Any) -> list[Node]:
    assert family.start is not None
    x, lift, slopes = columns[0], columns[0].graph.lift, {}
    if family.rate_above:  # Exponential excesses.
        points = mean(columns[2] == 0.0)
        scale = mean(x - columns[1]) / points
        moments = [
            mean(columns[1] * columns[2]) / mean(columns[2]) + scale * np.log(points / mean(columns[2])),
            scale,
            0.0,
        ]
    else:
        moments = list(family.start(*columns[: len(family.columns)], mean))
    if family.name == "gev" and predictors[0].link == "identity" and predictors[0].columns:
        # Least squares, one covariate at a time, since they are orthogonal or nearly so.
        centre, explained = mean(x), lift(0.0)
        for i in predictors[0].columns:
            covariance = mean(x * columns[i]) - centre * mean(columns[i])
            slopes[i] = covariance / (mean(columns[i] * columns[i]) + 1e-12)
            explained += slopes[i] * covariance
        left = np.sqrt(np.maximum(1.0 - explained / (mean(x * x) - centre * centre), 1e-6))
        shift = sum(slope * mean(columns[i]) for i, slope in slopes.items())
        moments[:2] = centre + left * (moments[0] - centre) - shift, left * moments[1]
    start = []
    for predictor, value in zip(predictors, moments, strict=True):
        start += [through_link(predictor.link, lift(value)), *(lift(slopes.get(i, 0.0)) for i in predictor.columns)]
    return start


def linked_bounds(predictor: Predictor) -> tuple[float, float]:
    """The parameter's bounds on the scale of its link."""
    low, high = predictor.parameter.low, predictor.parameter.high
    if predictor.link == "identity":
        return low, high
    top = 1.0 if predictor.link == "logit" else 1e29
    return (
        float(through_link(predictor.link, low)) if low > 0.0 else -math.inf,
        float(through_link(predictor.link, high)) if high < top else math.inf,
    )


def _outside(predictor: Predictor, linear: Node) -> Node:
    """NaN for an observation whose parameter is out of bounds, and otherwise zero."""
    low, high = linked_bounds(predictor)
    outside = linear.graph.lift(0.0)
    if low > -math.inf:
        outside = where(linear < low, math.nan, outside)
    return where(linear > high, math.nan, outside) if high < math.inf else outside


def log_tails(family: Family, values: Sequence[Node], x: Node) -> tuple[Node, Node]:
    assert family.log_tails is not None
    lower, upper = family.log_tails(x, *values)
    below, above = x <= family.support.low, x >= family.support.high
    return where(below, -math.inf, where(above, 0.0, lower)), where(below, 0.0, where(above, -math.inf, upper))


def _log_between(family: Family, values: Sequence[Node], low: Any, high: Any) -> Node:
    """The log-probability of an interval, from whichever tail holds more of its digits."""
    if low is None or high is None:
        return log_tails(family, values, high)[0] if low is None else log_tails(family, values, low)[1]
    (below_low, above_low), (below_high, above_high) = (log_tails(family, values, x) for x in (low, high))
    from_below = below_high < above_low
    whole, beyond = where(from_below, below_high, above_low), where(from_below, below_low, above_high)
    return whole + log1mexp(beyond - whole)
