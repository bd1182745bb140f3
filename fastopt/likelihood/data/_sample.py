"""From the user's arrays to the columns that enter a likelihood, for one sample or many laid end to end."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats
from ..._inputs.labels import Rows, labels_of
from ..._kernels.likelihood.samples import is_constant
from ..families._process import EXPOSURE, process_rows
from ..search._problem import Problem
from ..search._structure import INTERVAL
from ._inputs import Inputs

MAX_OBSERVATIONS = 10**9

Floats = NDArray[np.float64]


class Samples(NamedTuple):
    """Sample i is ``columns[:, offsets[i] : offsets[i + 1]]``. Only a lone column may hold missing values."""

    columns: Floats
    offsets: NDArray[np.int64]

    @classmethod
    def of_equal_size(cls, columns: Floats, count: int = 1) -> Samples:
        return cls(columns, np.arange(count + 1) * (columns.shape[1] // count))

    @classmethod
    def joined(cls, parts: list[Samples]) -> Samples:
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(np.concatenate([part.columns for part in parts], axis=1), sizes.cumsum())

    def totals(self, values: Any) -> Floats:
        """The sum over each sample of a value for each row."""
        if len(self.offsets) == 2 and self.offsets[1]:
            return np.add.reduceat(values, self.offsets[:1], dtype=float)
        sizes = np.diff(self.offsets)
        totals = np.zeros(len(sizes))
        totals[sizes > 0] = np.add.reduceat(values, self.offsets[:-1][sizes > 0], dtype=float)
        return totals

    def to_rows(self, values: Any) -> Any:
        """A value for each sample, for each of its rows."""
        return values[0] if len(values) == 1 else np.repeat(values, np.diff(self.offsets))


def read_one(name: str, value: Any) -> Floats:
    if getattr(value, "size", 0) > MAX_OBSERVATIONS:
        raise ValueError(f"{name} has {value.size:,} values, and the limit is {MAX_OBSERVATIONS:,}")
    values = as_floats(name, value)
    if values.ndim != 1:
        advice = "; fit_many takes several" if values.ndim > 1 else ""
        raise ValueError(f"{name} must be 1-D, one sample, but is {values.ndim}-D with shape {values.shape}{advice}")
    if not len(values):
        raise ValueError(f"{name} is empty")
    return values


def read_aligned(inputs: Inputs) -> Inputs:
    """Arrays of one length, for a single sample, with labelled rows in the order of the data's."""
    name, data = next(iter(inputs.observed.items()))
    first, rows = read_one(name, data), Rows(name, labels_of(data))

    def read(own: str, value: Any) -> Floats:
        array = first if own == name else as_floats(own, rows.align(own, value))
        if array.shape != first.shape and (array.ndim or own in inputs.covariates):
            raise ValueError(f"{own} has shape {array.shape}, but {name} has {len(first):,} values")
        return np.broadcast_to(array, first.shape)

    aligned = Inputs(*({own: read(own, value) for own, value in group.items()} for group in inputs))
    if "interval_end" in aligned.extras:
        aligned.observed[name] = with_open_ends(first, aligned.extras, np.array([0, len(first)]), strict=True)
    return aligned


def with_open_ends(x: Floats, extras: dict[str, Floats], offsets: NDArray[np.int64], *, strict: bool) -> Floats:
    """The lower ends of intervals, with minus infinity for a NaN below a finite upper end.

    A NaN upper end marks an exact value. In a sample that writes NaN for an open lower end it may as well mean an
    open upper end, so that is an error if ``strict``, and otherwise makes the row infinite, which is bad data.
    """
    ends, counted = extras["interval_end"], extras.get("weights", 1.0) != 0.0
    is_open = np.isnan(x) & np.isfinite(ends) & (extras.get("mask", 0.0) == 0.0)
    if not is_open.any():
        return x
    samples = Samples(x[None], offsets)
    unmarked = (extras.get("censored", 0.0) == 0.0) & (extras.get("left_censored", 0.0) == 0.0)
    unclear = np.isfinite(x) & np.isnan(ends) & unmarked & counted
    unclear &= samples.to_rows(samples.totals(is_open & counted) > 0.0)
    if strict and unclear.any():
        raise ValueError(
            f"NaN is an open end in data at position {(is_open & counted).argmax()}, so it is unclear in interval_end "
            f"at position {unclear.argmax()}: write inf there for an open end, or repeat an exact value"
        )
    return np.where(is_open, -np.inf, np.where(unclear, np.inf, x))


def assemble(
    problem: Problem, inputs: Inputs, offsets: NDArray[np.int64], threshold: Any, per_year: Any, *, strict: bool
) -> Samples:
    """Leave out missing rows, and those at or below a threshold.

    A fault raises an error if ``strict``, and otherwise makes its row infinite, which is bad data to a kernel.
    """
    observed, extras, support = list(inputs.observed.values()), dict(inputs.extras), problem.family.support
    x = observed[0]
    if threshold is not None and not problem.structure.process:
        exceeds = (x > threshold) | np.isinf(x)
        if "interval_end" in extras:
            exceeds &= ~(np.isinf(x) & (extras["interval_end"] <= threshold))
        observed[0] = x = np.where(exceeds, x - threshold, np.nan)
        extras |= {name: value - threshold for name, value in extras.items() if name.startswith(("interval", "trunc"))}
    if len(observed) == 1 and not (problem.structure.extras or inputs.covariates):
        return Samples(np.ascontiguousarray(x)[None], offsets)

    name, faults = next(iter(inputs.observed)), np.zeros(len(x), bool)
    kept = ~np.any(np.isnan(observed), axis=0)
    if problem.family.whole_sample:
        kept[:] = True
    if "weights" in extras:
        kept &= extras["weights"] != 0.0

    def require(holds: Any, own: str, what: str, values: Floats) -> None:
        wrong = kept & ~holds
        if strict and wrong.any():
            position = wrong.argmax()
            found = "missing" if np.isnan(values[position]) else f"{values[position]:g}"
            raise ValueError(f"{own} must be {what}, but at position {position} it is {found}")
        faults[wrong] = True

    for own, values in (*inputs.covariates.items(), *list(inputs.observed.items())[1:]):
        require(np.isfinite(values), own, f"finite wherever {name} is present", values)
    rows = {"floor": extras.get("truncation[0]"), "ceiling": extras.get("truncation[1]"), **extras}
    rows["share"] = np.ones(len(x))
    if problem.structure.process:
        rows["threshold"], rows["exposure"] = np.broadcast_to(threshold, len(x)), np.ones(len(x)) / per_year
        require(np.isfinite(rows["threshold"]), "threshold", f"finite wherever {name} is present", rows["threshold"])
    if "weights" in extras:
        require(
            (rows["weights"] > 0.0) & np.isfinite(rows["weights"]),
            "weights",
            "finite and not negative",
            rows["weights"],
        )
    low, high = _censoring_limits(x, extras, require)
    with np.errstate(invalid="ignore"):
        require(support.holds(*observed) | (low != high), name, support.description, x)
        require((low < support.high) & (high > support.low) | (low == high), name, "within the support", x)
        for i, (side, infinite) in enumerate((("floor", -np.inf), ("ceiling", np.inf))):
            if rows[side] is not None:
                rows[side] = np.where(np.isnan(rows[side]), infinite, rows[side])
                require(low <= rows[side] if i else high >= rows[side], name, f"within truncation[{i}]", x)
    if problem.structure.censoring == INTERVAL:
        rows["low"], rows["high"], observed[0] = within_truncation(problem, low, high, rows["floor"], rows["ceiling"])
    require(np.isfinite(observed[0]), name, "finite", x)

    columns = np.array([*observed, *(rows[own] for own in problem.structure.extras), *inputs.covariates.values()])
    columns[0, faults] = np.inf
    columns[1:, faults] = 1.0
    if not kept.all():
        columns, offsets = columns.compress(kept, axis=1), np.r_[0, np.cumsum(kept)][offsets]
    samples = Samples(*process_rows(columns, offsets)) if problem.structure.process else Samples(columns, offsets)
    if problem.structure.prior is not None and samples.columns.size:
        _share_prior(problem, samples)
    if problem.structure.process and samples.columns.size:
        points = samples.totals(samples.columns[EXPOSURE] == 0.0)
        if strict and points[0] < problem.needed:
            found = f"{points[0]:.0f} values of {name} are" if points[0] else f"no value of {name} is"
            raise ValueError(f"too few exceedances: {found} beyond the threshold, and this needs {problem.needed}")
        samples.columns[0, np.broadcast_to(samples.to_rows(points < problem.needed), samples.offsets[-1])] = np.inf
    if problem.structure.weighted and samples.columns.size:
        too_few = samples.totals(_observations(problem, samples.columns)) < problem.needed
        samples.columns[0, np.broadcast_to(samples.to_rows(too_few), samples.offsets[-1])] = np.inf
    return spoil_one_sided(problem, samples, strict=strict)


def _observations(problem: Problem, columns: Floats) -> Floats:
    """What each row adds toward the fewest that a fit needs. Weights may be shares, so a small one still counts."""
    weights = column_of(problem, columns, "weights")
    return ~np.isnan(columns[0]) * (1.0 if weights is None else np.maximum(weights, 1.0))


def _share_prior(problem: Problem, samples: Samples) -> None:
    """Among the rows that every replicate keeps, so that the weighted shares add up to 1."""
    shares, weights = (column_of(problem, samples.columns, name) for name in ("share", "weights"))
    shares[:] = samples.columns[EXPOSURE] if problem.structure.process else 1.0
    shares /= samples.to_rows(samples.totals(shares if weights is None else weights))


def _censoring_limits(x: Floats, extras: dict[str, Floats], require: Callable[..., None]) -> tuple[Floats, Floats]:
    low = high = x
    if "interval_end" in extras:
        high = np.where(np.isnan(extras["interval_end"]), x, extras["interval_end"])
        require(high >= x, "interval_end", "at least the value in data", high)
    for name in sorted(extras.keys() & {"censored", "left_censored"}):
        marked = extras[name] == 1.0
        require(marked | (extras[name] == 0.0), name, "True or False", extras[name])
        require(~marked | (low == high), name, "False for a value that is censored in another way", extras[name])
        low, high = (
            (low, np.where(marked, np.inf, high)) if name == "censored" else (np.where(marked, -np.inf, low), high)
        )
    return low, high


def within_truncation(problem: Problem, low: Floats, high: Floats, floor: Any, ceiling: Any) -> tuple[Floats, ...]:
    """Intervals cut to the range that could be seen, and a finite value in each for the starts to work from."""
    support = problem.family.support
    low = low if floor is None else np.maximum(low, floor)
    high = high if ceiling is None else np.minimum(high, ceiling)
    left, right = np.maximum(low, support.low), np.minimum(high, support.high)
    with np.errstate(invalid="ignore"):
        return low, high, np.where(np.isinf(left), right, np.where(np.isinf(right), left, 0.5 * left + 0.5 * right))


def column_of(problem: Problem, columns: Floats, name: str) -> Any:
    """One of the structure's extra columns, or None."""
    extras = problem.structure.extras
    return columns[len(problem.family.columns) + extras.index(name)] if name in extras else None


def limits_of(problem: Problem, columns: Floats) -> tuple[Floats, Floats]:
    """The interval that holds each observation."""
    if problem.structure.censoring == INTERVAL:
        return column_of(problem, columns, "low"), column_of(problem, columns, "high")
    censored = column_of(problem, columns, "censored")
    return columns[0], columns[0] if censored is None else np.where(censored, np.inf, columns[0])


def spoil_one_sided(problem: Problem, samples: Samples, *, strict: bool = False) -> Samples:
    """Mark as bad data the samples whose values are all censored on one side."""
    if problem.structure.censoring and samples.columns.size:
        (low, high), support = limits_of(problem, samples.columns), problem.family.support
        hopeless = (samples.totals(high < support.high) == 0) | (samples.totals(low > support.low) == 0)
        if strict and hopeless.any():
            raise ValueError("every value is censored on the same side, so the likelihood has no maximum: no estimate")
        samples.columns[0, np.broadcast_to(samples.to_rows(hopeless), len(low))] = np.inf
    return samples


def explain_bad_data(
    problem: Problem, name: str, given: Floats, columns: Floats, threshold: float | None, sign: float
) -> None:
    """Raise the error for a sample that a kernel has refused."""
    family, missing = problem.family, np.isnan(given)
    for position in np.flatnonzero(np.isinf(given))[:1]:
        if not problem.structure.censoring:
            raise ValueError(
                f"{name} must be finite, but {name}[{position}] is infinite; mark a missing value with NaN"
            )
    if missing.all():
        raise ValueError(f"{name} is empty once its {len(given):,} missing values are left out")
    if family.whole_sample and missing.any():
        raise ValueError(
            f"{name}[{missing.argmax()}] is missing, and a whole-sample model cannot leave it out without joining "
            "its neighbours: fill it in, and mark it in another column"
        )
    if threshold is not None and np.nanmax(given) <= threshold:
        relation = "below the largest" if sign > 0.0 else "above the least"
        raise ValueError(
            f"threshold {sign * threshold:g} is not {relation} value in the data, {sign * np.nanmax(given):g}"
        )
    values, what = (
        columns[0][~np.isnan(columns[0])],
        "values" if threshold is None else f"values {'above' if sign > 0.0 else 'below'} the threshold (exceedances)",
    )
    if (count := _observations(problem, columns).sum()) < problem.needed:
        needs = f"needs at least {problem.needed} {what}, and has {count:g}"
        raise ValueError(f"{name} is too short: {family.name!r} {needs}")
    if len(columns) == 1 and threshold is None:
        for position in np.flatnonzero(~(family.support.holds(given) | missing))[:1]:
            found = f"{name}[{position}] is {given[position]:g}"
            raise ValueError(f"{name} for {family.name!r} must be {family.support.description}, but {found}")
    if is_constant(float(values.min()), float(values.max())):
        raise ValueError(f"{name} is constant (all {what} are equal), and {family.name!r} needs some spread")
    raise ValueError(f"{name} spans more than floating-point numbers can hold: rescale it")
