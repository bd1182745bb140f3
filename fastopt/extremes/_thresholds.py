"""Ways to choose a threshold."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_count, check_finite
from .._report import Band, Tabular, frozen, quietly
from .._run.blocks import check_progress, resolve_workers, run_each
from .._run.seeds import resolve_seed
from ..likelihood import fit
from ..likelihood._families import GPD
from ..likelihood._fit import plain_problem
from ..likelihood._inputs import read_tail
from ..likelihood._quantities import normal_quantile
from ..likelihood._replicates import fit_from
from ..likelihood._sample import Floats, Samples, read_one
from ..likelihood._solve import NO_GUESS, Solver
from ._series import check_not_infinite

_FEWEST = 10  # Exceedances of a threshold.
_FEWEST_BY_DEFAULT = 30
_MOST_THRESHOLDS = 10_000
# The discrepancy falls as exceedances are added, long after the bias of a rare level has outgrown its interval, so the
# default candidates must stop in time. These limits come from the simulations in benchmarks/races/thresholds.py.
_MOST_PER_ROOT = 1.5  # Exceedances of the lowest candidate, over the square root of the number of values.
_MOST_IN_SHORT_RECORD = 150
_LOWEST_TO_HIGHEST = 3.0  # The ratio of their exceedances.
_FEWEST_DISTINCT = 8  # Rounded values need this many steps beyond a threshold to show a shape.
_CANDIDATES = 8
_PROBABILITIES = np.arange(1, 501) / 501
_BLOCK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdScan(Tabular):
    """For each of ``thresholds``, the ``counts`` of exceedances, and ``curves``: ``name -> (estimate, low, high)``."""

    thresholds: Floats
    counts: Any
    curves: dict[str, Band]
    level: float

    def _report(self) -> Any:
        columns = {"threshold": self.thresholds, "count": self.counts}
        for name, band in self.curves.items():
            columns |= {name: band.estimate, f"{name} low": band.low, f"{name} high": band.high}
        return [f"With {100 * self.level:g}% pointwise intervals"], columns, []


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdChoice(Tabular):
    """``threshold`` is that of ``thresholds`` with the least ``discrepancy``, whose Monte Carlo error is ``se``."""

    threshold: float
    thresholds: Floats
    counts: Any
    discrepancy: Floats
    se: Floats
    seed: int

    def _report(self) -> Any:
        columns = {"threshold": self.thresholds, "count": self.counts, "discrepancy": self.discrepancy, "se": self.se}
        return [f"The least expected quantile discrepancy is at {self.threshold:g}"], columns, []


def _evenly_spaced(count: int, ordered: Floats, fewest: int) -> Floats:
    """From the bulk on, so that a plot shows where the tail begins."""
    lowest = min(np.median(ordered), ordered[-min(10 * fewest, len(ordered))])
    return np.linspace(lowest, ordered[-fewest - 1], count)


def _in_upper_tail(ordered: Floats, fewest: int) -> Floats:
    most = min(max(_MOST_PER_ROOT * np.sqrt(len(ordered)), _MOST_IN_SHORT_RECORD), len(ordered) - 1)
    least = max(most / _LOWEST_TO_HIGHEST, fewest) if len(ordered) > 10 * most else fewest
    distinct = np.unique(ordered)
    highest = min(distinct[distinct < ordered[-fewest]][-1], distinct[max(len(distinct) - _FEWEST_DISTINCT - 1, 0)])
    return np.minimum(ordered[-1 - np.geomspace(most, least, _CANDIDATES).round().astype(np.intp)], highest)


def _between_values(ordered: Floats, levels: Floats) -> Floats:
    """Each level, moved to about halfway between the values on either side of it, which matters if they are rounded.

    Rounded exponential excesses are geometric, with a share q going on beyond each step. If the first of them is
    sqrt(q) / (1 + sqrt(q)) of a step, their mean equals their deviation as it did before, and the shape is unbiased.
    """
    first = np.minimum(ordered.searchsorted(levels, "right"), len(ordered) - 1)
    going_on = np.maximum(len(ordered) - ordered.searchsorted(ordered[first], "right"), 1)
    root = np.sqrt(going_on / (len(ordered) - first))
    return ordered[first] - (ordered[first] - ordered[first - 1]) * root / (1.0 + root)


def _read(
    data: Any, thresholds: Any, tail: str, by_default: Callable[[Floats, int], Floats]
) -> tuple[Floats, Floats, NDArray[np.intp], float]:
    """The ordered values and thresholds, both as an upper tail; the exceedances of each; and the sign."""
    sign, values = read_tail(tail), read_one("data", data)
    check_not_infinite(values)
    values = np.sort(sign * values[~np.isnan(values)])
    fewest = _FEWEST if thresholds is not None else min(max(len(values) // 4, _FEWEST), _FEWEST_BY_DEFAULT)
    if len(values) <= fewest or values[0] == values[-fewest]:
        raise ValueError(f"data is too short or too level: a threshold needs at least {fewest} exceedances")
    if thresholds is not None:
        levels = sign * np.atleast_1d(as_floats("thresholds", thresholds))
        check_finite("thresholds", levels)
        if levels.ndim != 1 or not 0 < len(levels) <= _MOST_THRESHOLDS:
            raise ValueError(f"thresholds must be a list of 1 to {_MOST_THRESHOLDS:,} numbers")
    else:
        levels = _between_values(values, by_default(values, fewest))
    levels = np.unique(levels)
    counts = len(values) - values.searchsorted(levels, "right")
    if thresholds is not None and counts[-1] < fewest:
        raise ValueError(f"the threshold {sign * levels[-1]:g} has {counts[-1]} exceedances, and needs {fewest}")
    return values, levels[counts >= fewest], counts[counts >= fewest], sign


def _scan(
    levels: Floats, counts: Any, sign: float, level: float, curves: dict[str, tuple[Floats, Floats]]
) -> ThresholdScan:
    z = normal_quantile(level)
    return ThresholdScan(
        sign * levels, counts, {name: Band(x, x - z * se, x + z * se) for name, (x, se) in curves.items()}, level
    )


def mean_residual_life(data: Any, thresholds: Any = None, *, level: float = 0.95, tail: str = "upper") -> ThresholdScan:
    """The ``"mean excess"``, which is linear in the threshold where a GPD holds."""
    values, levels, counts, sign = _read(data, thresholds, tail, partial(_evenly_spaced, 100))
    mean, sd = np.array([(values[-count:].mean(), values[-count:].std(ddof=1)) for count in counts]).T
    return _scan(levels, counts, sign, level, {"mean excess": (mean - levels, sd / np.sqrt(counts))})


def parameter_stability(
    data: Any, thresholds: Any = None, *, level: float = 0.95, tail: str = "upper"
) -> ThresholdScan:
    """The GPD's ``"shape"`` and ``"modified scale"``, scale - shape * threshold. Both are constant where it holds."""
    values, levels, counts, sign = _read(data, thresholds, tail, partial(_evenly_spaced, 40))
    rows = np.full((len(levels), 4), np.nan)
    for row, threshold, count in zip(rows, levels, counts, strict=True):
        excesses = values[-count:] - threshold
        with quietly():
            if excesses[0] < excesses[-1] and (found := fit("gpd", excesses)).success:
                (scale, shape), slopes = found.params.values(), np.array([1.0, -threshold])
                row[:] = shape, found.se["shape"], scale - shape * threshold, np.sqrt(slopes @ found.cov @ slopes)
    curves = {"shape": (rows[:, 0], rows[:, 1]), "modified scale": (rows[:, 2], rows[:, 3])}
    return _scan(levels, counts, sign, level, curves)


def choose_threshold(
    data: Any,
    thresholds: Any = None,
    *,
    replicates: int = 200,
    tail: str = "upper",
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> ThresholdChoice:
    """The threshold with the least expected quantile discrepancy (Murphy, Tawn and Varty, 2025).

    Each resample of the excesses gets a GPD, whose quantiles are compared with its own at 500 probabilities. The
    candidates are by default quantiles of the data, from its least value up to one that leaves about 30 exceedances.
    """
    check_progress(progress)
    values, levels, counts, sign = _read(data, thresholds, tail, _in_upper_tail)
    replicates, seed = check_count("replicates", replicates, least=2, most=10**6), resolve_seed(seed)

    problem = plain_problem(GPD)
    problem.compile()

    def discrepancy(i: int, stop: Any) -> tuple[float, float]:
        excesses, rng = values[-counts[i] :] - levels[i], np.random.default_rng([seed, i])
        usable = np.concatenate([np.zeros(0), *_discrepancies(excesses, replicates, rng, Solver(problem, stop))])
        usable = usable[np.isfinite(usable)]
        return (
            (usable.mean(), usable.std() / np.sqrt(len(usable))) if 2 * len(usable) > replicates else (np.nan, np.nan)
        )

    options = dict(workers=resolve_workers(workers), progress=progress, unit="thresholds")
    means, errors = np.array(run_each(discrepancy, len(levels), **options)).T
    if np.isnan(means).all():
        raise ValueError("no threshold gives excesses that a GPD can be fitted to")
    frozen(means, errors, counts)
    return ThresholdChoice(float(sign * levels[np.nanargmin(means)]), sign * levels, counts, means, errors, seed)


def _discrepancies(ordered: Floats, count: int, rng: np.random.Generator, solver: Solver) -> Iterator[Floats]:
    """Those of a block of resamples at a time."""
    from scipy.special import exprel

    n, waits = len(ordered), -np.log1p(-_PROBABILITIES)
    (share, rank), at_once = np.modf((n - 1) * _PROBABILITIES), max(_BLOCK_VALUES // max(n, len(waits)), 1)
    edges = [*range(0, count, at_once), count]
    for first, last in itertools.pairwise(edges):
        if solver.stop[0]:
            return
        rows = rng.integers(n, size=(last - first, n), dtype=np.int32)
        rows.sort()
        values = ordered.take(rows)
        samples = Samples.of_equal_size(values.reshape(1, -1), len(rows))
        estimates = fit_from(solver, samples, NO_GUESS, in_full=False).estimates
        scale, shape = estimates.T[:, :, None]
        below, above = values[:, rank.astype(np.intp)], values[:, rank.astype(np.intp) + 1]
        yield np.abs(scale * waits * exprel(shape * waits) - (below + share * (above - below))).mean(axis=1)
