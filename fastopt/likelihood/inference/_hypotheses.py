"""Tests and comparisons of fits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._report import Tabular, frozen, warn
from ..._run.job import Block, write_into
from ..._run.resume import distributed
from .._result import Fit
from ..data._record import Record
from ..data._sample import Floats, Samples, limits_of
from ..families._process import EXPOSURE
from ..replicates._counts import weights_of
from ..replicates._designs import source_of
from ..replicates._replicates import Run, Work, fit_from, on_draws
from ..search._solve import Solver
from ._residuals import anderson_darling, residuals_of

_TIE = 1e-6  # Statistics that differ by less are equal. Discrete data give many exact ties.


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapTest(Tabular):
    """``statistics`` has an entry for each replicate, which is NaN if a fit failed."""

    name: str
    statistic: float
    statistics: Floats
    seed: int

    @property
    def n_failed(self) -> int:
        return int(np.isnan(self.statistics).sum())

    @property
    def pvalue(self) -> float:
        """The share of statistics at least as large as the observed one, which is counted among them."""
        larger = int(np.count_nonzero(self.statistics >= self.statistic - _TIE * (1.0 + self.statistic)))
        return (larger + 1.0) / (self._usable + 1.0) if self._usable else math.nan

    @property
    def pvalue_se(self) -> float:
        """The Monte Carlo standard error."""
        return math.sqrt(self.pvalue * (1.0 - self.pvalue) / max(self._usable, 1))

    @property
    def _usable(self) -> int:
        return len(self.statistics) - self.n_failed

    def _report(self) -> Any:
        columns = {name: [getattr(self, name)] for name in ("statistic", "pvalue", "pvalue_se")}
        notes = [f"{self.n_failed:,} failed, and are not in these figures"] * bool(self.n_failed)
        return [f"{self.name} test, from {len(self.statistics):,} parametric replicates"], columns, notes


def _conclude(name: str, statistic: float, statistics: Floats, run: Run) -> BootstrapTest:
    frozen(statistics)
    test = BootstrapTest(name, statistic, statistics, run.seed)
    if test.n_failed:
        warn(f"{test.n_failed:,} of {run.count:,} replicates failed, and are left out of the p-value")
    return test


def _check_fits(fits: Mapping[str, Any]) -> None:
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a result of fit(), not {type(fit).__name__}")
    (first, one), *others = fits.items()
    for name, other in others:
        if not _have_same_data(one._record, other._record):
            raise ValueError(f"{first} and {name} are fits to different data, so their likelihoods cannot be compared")


def _have_same_data(one: Record, other: Record) -> bool:
    """In any order, and whether as repeated rows or as weights."""
    return all(
        np.array_equal(values, other_values) and np.allclose(totals, other_totals, rtol=1e-7, atol=0.0)
        for (values, totals), (other_values, other_totals) in zip(_tallies(one), _tallies(other), strict=False)
    )


def _tallies(record: Record) -> list[tuple[Floats, Any]]:
    """The distinct values at each end of the observations, with their weights; or the points, with the exposure."""
    if record.problem.structure.process:
        exposures = record.columns[EXPOSURE]
        return [(np.sort(record.columns[:EXPOSURE, exposures == 0.0]), exposures.sum())]
    weights, tallies = weights_of(record.problem, record.columns), []
    for ends in limits_of(record.problem, record.columns):
        values, which = np.unique(ends, return_inverse=True)
        tallies.append((values, np.bincount(which, weights)))
    return tallies


@distributed
def lr_test(
    null: Fit,
    full: Fit,
    replicates: int = 10_000,
    *,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> BootstrapTest:
    """A likelihood-ratio test of ``null`` against the wider ``full``, by parametric bootstrap.

    Each replicate is simulated from ``null``, and gets a full search under both models. The test therefore holds on a
    boundary, and for parameters that ``null`` does not identify.

    Parameters
    ----------
    null, full : Fit
        Fits to the same rows, with the same censoring, truncation and weights.
    replicates : int
        How many samples to simulate. Each has as many observations as the weights add up to.
    seed : int, optional
        The same seed gives the same p-value for any ``workers``.
    workers : int, optional
        Threads; by default, every CPU that the process may use.
    progress : bool, optional
        Whether to show a bar; by default, after two seconds on a terminal or in a notebook.
    executor : optional
        A Dask client or a ``concurrent.futures.Executor``, whose workers then fit the replicates.

    Returns
    -------
    BootstrapTest
        ``statistic``, ``pvalue``, ``pvalue_se``, ``statistics`` and ``n_failed``.

    Examples
    --------
    >>> counts, weights = [0, 1, 2, 9], [60, 20, 10, 10]
    >>> null, full = (fit(name, counts, weights=weights) for name in ("poisson", "negative_binomial"))
    >>> lr_test(null, full, 199, seed=1).pvalue
    0.005
    """
    run = Run.read(replicates, seed, workers, progress, executor)
    _check_fits({"null": null, "full": full})
    null._need_estimates()
    full._need_estimates()
    inner, outer = null._record.problem, full._record.problem
    shared = len(inner.family.columns) + len(inner.structure.extras)
    alike = len(inner.family.columns) == len(outer.family.columns) and inner.structure[2:] == outer.structure[2:]
    rows, full_rows = null._record.columns[:shared], full._record.columns[:shared]
    if not (alike and (inner.structure.process or np.array_equal(rows, full_rows))):
        raise ValueError(
            "null and full must have the same data columns, censoring, truncation and weights, in one order"
        )
    statistic = 2.0 * (full.loglik - null.loglik)
    if statistic < -_TIE * (1.0 + 1e-6 * abs(full.loglik)):
        raise ValueError("null fits better than full, so it is not a special case of it: are they the wrong way round?")
    source = source_of(_carrying(null._record, full._record, shared), null._solution.estimates[0])
    statistics = np.empty(run.count)
    width, starts = len(null._record.columns), (null._solution.estimates, full._solution.estimates)

    def job(tasks: range, samples: Samples, rng: Any, *solvers: Solver) -> Block:
        wider = samples._replace(columns=np.concatenate([samples.columns[:shared], samples.columns[width:]]))
        samples = samples._replace(columns=samples.columns[:width])
        low, high = (
            fit_from(solver, own, start, in_full=False).supremum
            for solver, own, start in zip(solvers, (samples, wider), starts, strict=True)
        )
        with np.errstate(invalid="ignore"):
            ratios = 2.0 * (high - low)
        return [np.where(np.isfinite(ratios), np.maximum(ratios, 0.0), np.nan)]

    on_draws(Work([inner, outer], job, write_into(statistics), ["statistics"]), source, run)
    return _conclude("Likelihood-ratio", max(statistic, 0.0), statistics, run)


def _carrying(null: Record, full: Record, shared: int) -> Record:
    """The null's record with the wider model's covariates after its own. Their first ``shared`` columns are alike."""
    if not null.problem.structure.process:
        return null._replace(columns=np.concatenate([null.columns, full.columns[shared:]]))
    # The wider model has finer stretches, and the null's covariates are read off those.
    own, wider = ([name for name in each.problem.names if "." in name] for each in (null, full))
    for name in set(own) - set(wider):
        raise ValueError(f"null has the slope {name!r}, which full lacks")
    rows = [*range(shared), *(shared + wider.index(name) for name in own), *range(shared, len(full.columns))]
    return null._replace(columns=full.columns[rows])


def _side_by_side(samples: Samples) -> tuple[Floats, NDArray[np.bool_]]:
    """An array by column, sample and row, and which rows are real. A shorter sample is filled up with its first row."""
    sizes = np.diff(samples.offsets)
    places = np.arange(sizes.max())
    is_own = places < sizes[:, None]
    if is_own.all():
        return samples.columns.reshape(len(samples.columns), len(sizes), -1), is_own
    return samples.columns.take(samples.offsets[:-1, None] + places * is_own, axis=1), is_own


@distributed
def goodness_of_fit(
    fit: Fit,
    replicates: int = 2000,
    *,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> BootstrapTest:
    """The Anderson-Darling test of a fit, with a p-value that allows for the estimation by refitting every replicate.

    The statistic measures how far the fitted distribution function at the data is from uniform. A censored or discrete
    value is spread evenly over the probabilities that it could have had, so the statistic is not random.

    Parameters
    ----------
    fit : Fit
        With any covariates, censoring, truncation and weights. Your own model needs a ``simulator`` and a ``cdf``.
    replicates : int
        How many samples to simulate from the fit, with its design.
    seed : int, optional
        The same seed gives the same p-value for any ``workers``.
    workers : int, optional
        Threads; by default, every CPU that the process may use.
    progress : bool, optional
        Whether to show a bar; by default, after two seconds on a terminal or in a notebook.
    executor : optional
        A Dask client or a ``concurrent.futures.Executor``, whose workers then fit the replicates.

    Returns
    -------
    BootstrapTest
        ``statistic``, ``pvalue``, ``pvalue_se``, ``statistics`` and ``n_failed``.

    Examples
    --------
    >>> counts = fit("poisson", [0, 1, 2, 9], weights=[60, 20, 10, 10])
    >>> goodness_of_fit(counts, 199, seed=1).pvalue
    0.005
    """
    run = Run.read(replicates, seed, workers, progress, executor)
    _check_fits({"fit": fit})
    fit._need_estimates()
    record, estimates = fit._record, fit._solution.estimates
    observed = anderson_darling(residuals_of(record, record.columns, estimates[0]))
    statistics = np.empty(run.count)

    def job(tasks: range, samples: Samples, rng: Any, solver: Solver) -> Block:
        refits = fit_from(solver, samples, estimates, in_full=False).estimates
        columns, is_own = _side_by_side(samples)
        with np.errstate(all="ignore"):
            residuals = residuals_of(record, columns, refits.T[:, :, None])
            found = anderson_darling(residuals._replace(weights=residuals.weights * is_own))
        return [np.where(np.isnan(refits).any(axis=1), np.nan, found)]

    work = Work([record.problem], job, write_into(statistics), ["statistics"])
    on_draws(work, source_of(record, estimates[0]), run)
    return _conclude("Anderson-Darling", float(observed), statistics, run)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """Fits by name, the best by AIC first. ``weight`` is Akaike's."""

    fits: dict[str, Fit]

    @property
    def best(self) -> Fit:
        return next(iter(self.fits.values()))

    def _report(self) -> Any:
        columns: dict[str, Any] = {
            "": list(self.fits),
            "parameters": [int(f._solution.dimension[0]) for f in self.fits.values()],
        }
        loglik, aic, bic = np.array([(fit.loglik, fit.aic, fit.bic) for fit in self.fits.values()]).T
        support = np.nan_to_num(np.exp(0.5 * (aic[0] - aic)))
        columns |= {"loglik": loglik, "aic": aic, "delta_aic": aic - aic[0], "weight": support / (support.sum() or 1.0)}
        columns |= {
            "bic": bic,
            "delta_bic": bic - np.fmin.reduce(bic),
            "status": [str(f.status) for f in self.fits.values()],
        }
        return [f"{len(self.fits)} fits to {self.best.n:,} values"], columns, []


def compare(*fits: Any) -> Comparison:
    """Rank fits to the same data by AIC and BIC.

    Parameters
    ----------
    *fits : Fit
        The fits, a list of them, or a mapping from names to them. Their rows may be in any order, and repeated in one
        where another has weights.

    Returns
    -------
    Comparison
        A table, with ``fits`` in order of AIC and the ``best`` of them.

    Examples
    --------
    >>> hours = [9.1, 10.4, 11.0, 9.8, 10.1]
    >>> compare(fit("exponential", hours), fit("normal", hours)).best.family
    'normal'
    """
    given = fits[0] if len(fits) == 1 and not isinstance(fits[0], Fit) else fits
    if not isinstance(given, Mapping):
        families = [getattr(fit, "family", "each fit") for fit in given]
        names = [
            f"{name} {families[: i + 1].count(name)}" if families.count(name) > 1 else name
            for i, name in enumerate(families)
        ]
        given = dict(zip(names, given, strict=True))
    if not given:
        raise ValueError("compare needs at least one fit")
    _check_fits(given)
    return Comparison(dict(sorted(given.items(), key=lambda item: item[1].aic if item[1].success else math.inf)))
