"""Ways to choose a threshold."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import check_count
from .._intervals import Band
from .._kernels.core.status import Status
from .._report import Tabular, frozen, quietly
from .._run.backend import Backend
from .._run.job import Block, Job, Worker, write_into
from .._run.resume import distributed
from .._run.seeds import resolve_seed
from ..likelihood import fit
from ..likelihood._fit import plain_problem
from ..likelihood.data._sample import Floats, Samples
from ..likelihood.families._families import GPD
from ..likelihood.inference._quantities import normal_quantile
from ..likelihood.replicates._replicates import fit_from
from ..likelihood.search._solve import NO_GUESS, Solver
from ._candidates import evenly_spaced, in_upper_tail, read_candidates

_PROBABILITIES = np.arange(1, 501) / 501
_BLOCK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdScan(Tabular):
    """For each of ``thresholds``, the ``counts`` of exceedances, and ``curves``: ``name -> (estimate, low, high)``."""

    thresholds: Floats
    counts: NDArray[np.intp]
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
    counts: NDArray[np.intp]
    discrepancy: Floats
    se: Floats
    seed: int

    def _report(self) -> Any:
        columns = {"threshold": self.thresholds, "count": self.counts, "discrepancy": self.discrepancy, "se": self.se}
        return [f"The least expected quantile discrepancy is at {self.threshold:g}"], columns, []


def _scan(
    levels: Floats, counts: NDArray[np.intp], sign: float, level: float, curves: dict[str, tuple[Floats, Floats]]
) -> ThresholdScan:
    z = normal_quantile(level)
    bands = {name: Band(x, x - z * se, x + z * se, se, level, "wald") for name, (x, se) in curves.items()}
    return ThresholdScan(sign * levels, counts, bands, level)


def mean_residual_life(
    data: Any, thresholds: ArrayLike | None = None, *, level: float = 0.95, tail: str = "upper"
) -> ThresholdScan:
    """The mean excess over each of many thresholds, which is linear in the threshold where a GPD holds.

    Parameters
    ----------
    data : array-like, Series or DataArray
        One series. Missing values are left out.
    thresholds : array-like, optional
        Each needs 10 exceedances. By default, up to 100 are spread from the median to where about 30 are left.
    level : float
        That of the pointwise intervals.
    tail : "upper" or "lower"
        Whether values above or below a threshold are meant.

    Returns
    -------
    ThresholdScan
        With the curve ``"mean excess"``. ``fastopt.plot.thresholds`` draws it.

    Examples
    --------
    >>> mean_residual_life(np.arange(100), [50, 80]).curves["mean excess"].estimate
    array([25., 10.])
    """
    values, levels, counts, sign = read_candidates(data, thresholds, tail, partial(evenly_spaced, 100))
    mean, sd = np.array([(values[-count:].mean(), values[-count:].std(ddof=1)) for count in counts]).T
    return _scan(levels, counts, sign, level, {"mean excess": (mean - levels, sd / np.sqrt(counts))})


def parameter_stability(
    data: Any, thresholds: ArrayLike | None = None, *, level: float = 0.95, tail: str = "upper"
) -> ThresholdScan:
    """A GPD's shape and modified scale over each of many thresholds. Both are constant where it holds.

    Parameters
    ----------
    data : array-like, Series or DataArray
        One series. Missing values are left out.
    thresholds : array-like, optional
        Each needs 10 exceedances. By default, up to 40 are spread from the median to where about 30 are left.
    level : float
        That of the pointwise intervals.
    tail : "upper" or "lower"
        Whether values above or below a threshold are meant.

    Returns
    -------
    ThresholdScan
        With the curves ``"shape"`` and ``"modified scale"``, which is scale - shape * threshold. They are NaN where
        the fit fails. ``fastopt.plot.thresholds`` draws them.

    Examples
    --------
    >>> waits = np.random.default_rng(0).exponential(size=5000)
    >>> shape = parameter_stability(waits, [1, 2]).curves["shape"]
    >>> (shape.low < 0) & (shape.high > 0)
    array([ True,  True])
    """
    values, levels, counts, sign = read_candidates(data, thresholds, tail, partial(evenly_spaced, 40))
    rows = np.full((len(levels), 4), np.nan)
    for row, threshold, count in zip(rows, levels, counts, strict=True):
        excesses = values[-count:] - threshold
        with quietly():
            if excesses[0] < excesses[-1] and (found := fit("gpd", excesses)).success:
                (scale, shape), slopes = found.params.values(), np.array([1.0, -threshold])
                row[:] = shape, found.se["shape"], scale - shape * threshold, np.sqrt(slopes @ found.cov @ slopes)
    curves = {"shape": (rows[:, 0], rows[:, 1]), "modified scale": (rows[:, 2], rows[:, 3])}
    return _scan(levels, counts, sign, level, curves)


@distributed
def choose_threshold(
    data: Any,
    thresholds: ArrayLike | None = None,
    *,
    replicates: int = 200,
    tail: str = "upper",
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> ThresholdChoice:
    """The threshold with the least expected quantile discrepancy (Murphy, Tawn and Varty, 2025).

    Each resample of the excesses gets a GPD, whose quantiles are compared with its own at 500 probabilities. A
    candidate whose own fit has no regular maximum is chosen only if none has.

    Parameters
    ----------
    data : array-like, Series or DataArray
        One series. Missing values are left out. If exceedances come in clusters, give the ``series`` of ``decluster``.
    thresholds : array-like, optional
        The candidates, each with at least 10 exceedances. By default there are up to eight, in the far tail. Of n
        values, the lowest leaves 0.8 sqrt(n), or 100 if that is more, and the highest a third as many. Each lies
        between two values of the data, so that rounding does not bias the fit.
    replicates : int
        The resamples for each candidate.
    tail : "upper" or "lower"
        Whether values above or below a threshold are meant.
    seed : int or Generator, optional
        Makes the resamples repeatable.
    workers : int, optional
        The number of threads, which does not change the result.
    progress : bool, optional
        Whether to show a progress bar.
    executor : optional
        A Dask client or a ``concurrent.futures.Executor`` to run the candidates on.

    Returns
    -------
    ThresholdChoice
        The chosen ``threshold``, and the ``discrepancy`` of every candidate. ``fastopt.plot.thresholds`` draws it.

    Examples
    --------
    >>> rain = np.random.default_rng(0).gamma(0.4, 9, 40 * 365)
    >>> choose_threshold(rain, seed=1).counts
    array([100,  85,  73,  62,  53,  46,  39,  33])
    """
    backend = Backend.read(workers, progress, executor)
    values, levels, counts, sign = read_candidates(data, thresholds, tail, in_upper_tail)
    replicates, seed = check_count("replicates", replicates, least=2, most=10**6), resolve_seed(seed)

    problem, largest = plain_problem(GPD), values[-counts.max() :]

    def discrepancy(tasks: range, _: None, worker: Worker) -> Block:
        i = tasks.start
        excesses, rng = largest[-counts[i] :] - levels[i], np.random.default_rng([seed, i])
        usable = np.concatenate([np.zeros(0), *_discrepancies(excesses, replicates, rng, Solver(problem, worker.stop))])
        usable = usable[np.isfinite(usable)]
        mean, se = (
            (usable.mean(), usable.std() / np.sqrt(len(usable))) if 2 * len(usable) > replicates else [np.nan] * 2
        )
        return [mean], [se]

    means, errors = np.empty((2, len(levels)))
    keep, names = write_into(means, errors), ("discrepancy", "se")
    backend.run(Job(len(levels), "thresholds", discrepancy, keep, names=names, most=1, load=problem.compile))
    if np.isnan(means).all():
        raise ValueError("no threshold gives excesses that a GPD can be fitted to")
    # A GPD that ends at the largest value can follow a few excesses closely, but gives no interval for a level.
    ranked = np.argsort(means, kind="stable")[: np.count_nonzero(~np.isnan(means))]
    best = next((i for i in ranked if _has_regular_fit(values[-counts[i] :] - levels[i])), ranked[0])
    frozen(means, errors, counts)
    return ThresholdChoice(float(sign * levels[best]), sign * levels, counts, means, errors, seed)


def _has_regular_fit(excesses: Floats) -> bool:
    with quietly():
        return excesses[0] < excesses[-1] and fit("gpd", excesses).status == Status.CONVERGED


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
