"""Tests and comparisons of fits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._report import Tabular, frozen, warn
from .._run.cluster import Block, write_into
from .._run.resume import distributed
from ._designs import source_of, truncation_limits, with_counts_repeated
from ._process import EXPOSURE, point_residuals
from ._record import Record
from ._replicates import Run, Work, fit_from, on_draws
from ._result import Fit
from ._sample import Floats, Samples, limits_of
from ._solve import Solver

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
        if not all(map(np.array_equal, *map(_observations, (one._record, other._record)), strict=False)):
            raise ValueError(f"{first} and {name} are fits to different data, so their likelihoods cannot be compared")


def _observations(record: Record) -> list[Any]:
    if record.problem.structure.process:
        exposures = record.columns[EXPOSURE]
        return [np.float32(exposures.sum()), np.sort(record.columns[:EXPOSURE, exposures == 0.0])]
    return [record.total_weight, *np.sort(limits_of(record.problem, record.columns), axis=1)]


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

    Each replicate is simulated from ``null``, and gets a full search under both models. The options are those of
    ``Fit.bootstrap``, without ``device``.
    """
    run = Run.read(replicates, seed, workers, progress, executor)
    _check_fits({"null": null, "full": full})
    null._need_estimates()
    full._need_estimates()
    inner, outer = null._record.problem, full._record.problem
    shared = len(inner.family.columns) + len(inner.structure.extras)
    alike = len(inner.family.columns) == len(outer.family.columns) and inner.structure[2:] == outer.structure[2:]
    record = _on_rows_of(null._record, full._record) if alike and inner.structure.process else null._record
    if not (alike and np.array_equal(record.columns[:shared], full._record.columns[:shared])):
        raise ValueError(
            "null and full must have the same data columns, censoring, truncation and weights, in one order"
        )
    statistic = 2.0 * (full.loglik - null.loglik)
    if statistic < -_TIE * (1.0 + 1e-6 * abs(full.loglik)):
        raise ValueError("null fits better than full, so it is not a special case of it: are they the wrong way round?")
    source, statistics = source_of(record, null._solution.estimates[0]), np.empty(run.count)
    covariates = with_counts_repeated(outer, full._record.columns)[shared:]
    width, starts = len(null._record.columns), (null._solution.estimates, full._solution.estimates)

    def job(tasks: range, samples: Samples, rng: Any, *solvers: Solver) -> Block:
        varying = samples.columns[width:] if inner.structure.process else np.tile(covariates, len(tasks))
        wider = samples._replace(columns=np.concatenate([samples.columns[:shared], varying]))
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


def _on_rows_of(null: Record, full: Record) -> Record:
    """A point process on the finer stretches of a wider one, with that one's covariates carried after its own."""
    shared = 1 + len(full.problem.structure.extras)
    own, wider = ([name for name in each.problem.names if "." in name] for each in (null, full))
    for name in set(own) - set(wider):
        raise ValueError(f"null has the slope {name!r}, which full lacks")
    rows = [*range(shared), *(shared + wider.index(name) for name in own), *range(shared, len(full.columns))]
    return null._replace(columns=full.columns[rows])


def uniform_residuals(record: Record, columns: Floats, coefficients: Any, rng: np.random.Generator) -> Floats:
    """The fitted distribution function at each observation, which is uniform if the model is right.

    A censored or discrete value gets a random point of its range (Dunn and Smyth, 1996).
    """
    problem, family = record.problem, record.problem.family
    if problem.structure.process:
        return point_residuals(problem, columns, coefficients)
    values = record.family_values(columns, coefficients)
    if family.model is not None:
        if "cdf" not in family.model.additions:
            raise ValueError(f"this needs the distribution function: register it with @{family.name}.cdf")
        return np.asarray(family.model.additions["cdf"](columns[0], *values), float)
    tail, (low, high) = "cdf", limits_of(problem, columns)
    if problem.structure.truncation:
        limits = truncation_limits(problem, columns)
        tail = "sf" if np.mean(family.in_distribution("cdf", limits[0], values)) > 0.5 else tail
    uniform = family.in_distribution(tail, high, values)
    if problem.structure.censoring or family.support.discrete:
        before = family.in_distribution(tail, low - family.support.discrete, values)
        uniform += rng.random(uniform.shape) * (before - uniform)
    if problem.structure.truncation:
        first, last = (family.in_distribution(tail, limit, values) for limit in limits)
        uniform = (uniform - first) / (last - first)
    return uniform


def _anderson_darling(uniform: Floats) -> Floats:
    uniform, n = np.sort(np.clip(uniform, 2.0**-53, 1.0 - 2.0**-53)), uniform.shape[-1]
    odd = np.arange(1, 2 * n, 2)
    return -n - (np.log(uniform) * odd + np.log1p(-uniform) * odd[::-1]).sum(axis=-1) / n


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
    """The Anderson-Darling test, with a p-value that allows for the estimation by refitting every replicate."""
    run = Run.read(replicates, seed, workers, progress, executor)
    _check_fits({"fit": fit})
    fit._need_estimates()
    record, estimates = fit._record, fit._solution.estimates
    columns = with_counts_repeated(record.problem, record.columns)
    observed = _anderson_darling(uniform_residuals(record, columns, estimates[0], np.random.default_rng([run.seed, 4])))
    statistics = np.empty(run.count)

    def job(tasks: range, samples: Samples, rng: Any, solver: Solver) -> Block:
        refits = fit_from(solver, samples, estimates, in_full=False).estimates
        if record.problem.structure.process:  # The replicates differ in length.
            pairs = zip(np.split(samples.columns, samples.offsets[1:-1], 1), refits, strict=True)
            found = [
                _anderson_darling(uniform_residuals(record, own, refit, rng)) if np.isfinite(refit).all() else np.nan
                for own, refit in pairs
            ]
            return [np.array(found)]
        columns = samples.columns.reshape(len(samples.columns), len(tasks), -1)
        with np.errstate(all="ignore"):
            uniform = uniform_residuals(record, columns, refits.T[:, :, None], rng)
        return [_anderson_darling(uniform)]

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
    """Rank fits to the same data by AIC and BIC. Give the fits, a list of them, or a mapping from names to them."""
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
