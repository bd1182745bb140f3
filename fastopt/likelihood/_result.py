"""A fitted distribution, and what follows from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats, check_choice, check_count
from .._intervals import Interval, ReturnLevel, ReturnPeriod
from .._kernels.core.status import Status
from .._kernels.likelihood import task
from .._report import Tabular, warn
from .._run.resume import distributed
from .._run.seeds import resolve_seed
from .data._record import Record
from .data._sample import MAX_OBSERVATIONS, Floats
from .families._process import THRESHOLD, VALUE, PointDraws
from .inference._profile import Profiler
from .inference._quantities import Quantity, log_periods, normal_quantile, read_quantity, return_levels
from .replicates._bootstrap import Bootstrap, FitScheme
from .replicates._designs import Simulation
from .replicates._replicates import Run
from .search._solve import Solutions

_IRREGULAR_SHAPE = -0.5  # Smith (1985), Biometrika 72(1): below this the estimates are not asymptotically normal.
_IRREGULAR = "shape is below -0.5, where standard errors and intervals from the likelihood are not valid"
_FAILURES = {
    Status.UNBOUNDED: "the likelihood has no regular maximum, and keeps rising as a parameter collapses or runs away",
    Status.NOT_FINITE: "the likelihood is not finite at any start tried; check the data and bounds, or give start=",
    Status.BAD_DATA: "the data cannot be used",
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabular):
    """Estimates are NaN unless ``success`` is true."""

    _record: Record
    _solution: Solutions

    @property
    def family(self) -> str:
        return self._record.problem.family.name

    @property
    def method(self) -> str:
        return self._record.problem.method

    @property
    def params(self) -> dict[str, float]:
        return self._by_name(self._solution.estimates[0])

    @property
    def se(self) -> dict[str, float]:
        """From the observed information. Zero if fixed; NaN on a bound, or if not identified."""
        return self._by_name(self._solution.se[0])

    @property
    def cov(self) -> Floats:
        """The inverse of the observed information, in the order of ``params``."""
        return self._solution.cov[0]

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that can change together without changing the likelihood."""
        return self._names(self._solution.unidentified[0])

    @property
    def loglik(self) -> float:
        return float(self._solution.loglik[0])

    @property
    def aic(self) -> float:
        return 2.0 * (int(self._solution.dimension[0]) - self.loglik)

    @property
    def bic(self) -> float:
        if not self.success:
            return math.nan
        return int(self._solution.dimension[0]) * math.log(self._record.total_weight) - 2.0 * self.loglik

    @property
    def n(self) -> int:
        """The observations in the likelihood: with a threshold, those above it."""
        return self._record.observed

    @property
    def n_total(self) -> int:
        """The values present, above the threshold or not."""
        return self._record.n_total

    @property
    def n_missing(self) -> int:
        return self._record.n_missing

    @property
    def threshold(self) -> float | None:
        """None if there is none, or if it varies."""
        record = self._record
        if record.problem.structure.process and record.n and not np.ptp(record.columns[THRESHOLD]):
            return record.sign * float(record.columns[THRESHOLD, 0])
        return record.threshold and record.sign * record.threshold

    @property
    def status(self) -> Status:
        return Status(self._solution.status[0])

    @property
    def n_starts(self) -> int:
        """How many starts the search followed. One is enough where the likelihood is proved to have one maximum."""
        return int(self._solution.n_starts[0])

    @property
    def rivals(self) -> int:
        """How many other regular maxima the search found. The best is the one reported.

        Maxima of equal height, such as a mixture's under other labels, count as one.
        """
        return int(self._solution.rivals[0])

    @property
    def success(self) -> bool:
        return self.status.success

    @property
    def message(self) -> str:
        if not self.success:
            return f"no estimate: {_FAILURES.get(self.status, 'no maximum of the likelihood could be confirmed')}"
        if self.status == Status.FLAT:
            return f"a maximum, but the data do not determine {', '.join(self.unidentified) or 'every parameter'}"
        bounded = ", ".join(f"{name} = {self.params[name]:g}" for name in self._names(self._solution.on_bound[0]))
        if self._solution.rows[0, task.NULL] < 0:
            edge = f"at the edge {bounded}" if bounded else "at a kink or an edge of the support"
            return f"no regular maximum; this is the best fit {edge}, and has no standard errors"
        if bounded:
            return f"the maximum is on the bound {bounded}"
        return "a regular maximum of the likelihood" + (f"; {_IRREGULAR}" if self._is_irregular else "")

    def confint(self, level: float = 0.95, *, method: str = "profile") -> dict[str, tuple[float, float]]:
        """``name -> (low, high)``, from the ``"profile"`` likelihood or by the ``"wald"`` method."""
        names = self._record.problem.names
        return self._intervals([read_quantity(self._record, name) for name in names], level, method)._by_name(names)

    def interval(self, of: Any, *, level: float = 0.95, method: str = "profile") -> Interval:
        """The interval for a parameter, or for a function of the parameters.

        Parameters
        ----------
        of : str or callable
            A name, or a smooth function of the mapping from names to values. A profile calls it only with values that
            the model allows.
        level : float
            The confidence.
        method : str
            ``"profile"``, or ``"wald"``, which is also called ``"delta"``.

        Returns
        -------
        Interval
            ``estimate``, ``low``, ``high`` and ``se``.

        Examples
        --------
        >>> median = fit("exponential", [1.0, 2.0, 6.0]).interval(lambda p: p["scale"] * np.log(2))
        >>> round(median.low, 2), round(median.high, 2)
        (0.8, 8.36)
        """
        return Interval._shaped(self._intervals([read_quantity(self._record, of)], level, method), ())

    def return_level(
        self, period: ArrayLike, *, level: float = 0.95, method: str = "profile", at: Mapping[str, Any] | None = None
    ) -> ReturnLevel:
        """The level that is exceeded once in ``period`` years on average.

        Each observation exceeds it with probability 1 / (``period`` x ``obs_per_year``). For a point process, the
        annual maximum does with probability 1 / ``period``.

        Parameters
        ----------
        period : float or array-like
            In years.
        level : float
            The confidence.
        method : str
            ``"profile"`` or ``"delta"``. With a threshold, both include the uncertainty of the exceedance rate.
        at : mapping, optional
            The value of each covariate. Any other name is an error.

        Returns
        -------
        ReturnLevel
            ``estimate``, ``low``, ``high`` and ``se``: numbers for one period, and arrays for several.

        Examples
        --------
        >>> round(fit("gumbel", [31.0, 45.0, 38.0, 62.0]).return_level(10).estimate, 1)
        58.6
        """
        periods, quantities = return_levels(self._record, period, at)
        return ReturnLevel._shaped(self._intervals(quantities, level, method), periods.shape, periods)

    def return_period(
        self, value: ArrayLike, *, level: float = 0.95, method: str = "profile", at: Mapping[str, Any] | None = None
    ) -> ReturnPeriod:
        """The inverse of ``return_level``. The ``"delta"`` interval is symmetric in the period's logarithm."""
        values, quantities = log_periods(self._record, value, at)
        profiled = check_choice("method", method, ("profile", "wald", "delta")) == "profile" and self.success
        with np.errstate(invalid="ignore"):
            logarithms = self._intervals(quantities, level, "delta" if profiled else method)
        if profiled:
            columns, z = self._record.columns_at(at), normal_quantile(level)
            pairs = zip(values.flat, logarithms.estimate.tolist(), strict=True)
            low, high = np.transpose([self._profiler.log_periods(*pair, columns, z) for pair in pairs])
            logarithms = replace(logarithms, low=low, high=high, method="profile")
        return ReturnPeriod._of_logarithms(logarithms, values)

    def profile(self, of: Any, *, level: float = 0.99, points: int = 61) -> tuple[Floats, Floats]:
        """Values of a parameter or function across its interval, and the profile log-likelihood of each."""
        self._need_estimates()
        count = check_count("points", points, least=3, most=100_000)
        return self._profiler.curve(read_quantity(self._record, of), normal_quantile(level), count)

    def quantile(self, probability: ArrayLike, *, at: Mapping[str, Any] | None = None) -> Any:
        """Of the fitted distribution, before any truncation. With a threshold, of the values above it."""
        probabilities = as_floats("probability", probability)
        if not np.all((probabilities >= 0.0) & (probabilities <= 1.0)):
            raise ValueError(f"probability must be between 0 and 1, not {probabilities}")
        distribution = self._distribution(at, like=probability)
        return distribution.ppf(probabilities) if self._record.sign > 0.0 else -distribution.isf(probabilities)

    def to_scipy(self, *, at: Mapping[str, Any] | None = None) -> Any:
        """The frozen ``scipy.stats`` distribution, ``at`` the given values of any covariates or ``"trials"``."""
        if self._record.sign < 0.0:
            raise ValueError("SciPy has no mirrored distribution: use quantile, or fit the negated data")
        return self._distribution(at)

    def _distribution(self, at: Mapping[str, Any] | None, like: Any = None) -> Any:
        self._need_estimates()
        values = self._record.family_values(self._record.columns_at(at, like), self._solution.estimates[0].tolist())
        distribution, arguments = self._record.problem.family.scipy_form(values)
        return (
            distribution(*arguments)
            if self._record.threshold is None
            else distribution(arguments[0], self._record.threshold, arguments[2])
        )

    def simulate(self, size: int | None = None, *, seed: Any = None) -> Any:
        """Draw from the fitted distribution, within any truncation and before any censoring.

        Parameters
        ----------
        size : int, optional
            How many values, if all observations are alike. By default there is one for each observation, in order. A
            row counts as many times as its weight, which is rounded up or down at random if it is not whole.
        seed : int, optional
            The same seed gives the same values.

        Returns
        -------
        ndarray, or a tuple of them for a model with several columns

        Examples
        --------
        >>> fit("poisson", [0, 1, 2], weights=[5, 3, 2]).simulate(seed=1).shape
        (10,)
        """
        self._need_estimates()
        record, family = self._record, self._record.problem.family
        if record.problem.structure.process:
            if size is not None:
                raise ValueError("a point process draws its own number of points: leave size out")
            source = PointDraws(record.problem, record.columns, self._solution.estimates[0])
            return record.sign * source.points(np.random.default_rng(resolve_seed(seed)), 1)[0][VALUE]
        if size is not None:
            size = check_count("size", size, most=MAX_OBSERVATIONS)
            kept = record.columns[len(family.columns) if family.model else 1 :]
            alike = [i for i, name in enumerate(record.problem.structure.extras) if name not in ("floor", "ceiling")]
            kept = np.delete(kept, alike, axis=0)
            if (kept != kept[:, :1]).any():
                raise ValueError("the observations differ in their covariates, trials or truncation: leave size out")
        drawn = Simulation(record, self._solution.estimates[0], size).uncensored(
            np.random.default_rng(resolve_seed(seed)), 1
        )
        several = family.model is not None and len(family.columns) > 1
        return (
            tuple(drawn[: len(family.columns), 0])
            if several
            else record.sign * (drawn[0, 0] + (record.threshold or 0.0))
        )

    @distributed
    def bootstrap(
        self,
        replicates: int = 10_000,
        *,
        kind: str = "parametric",
        seed: Any = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: Any = None,
        device: str | None = None,
    ) -> Bootstrap:
        """Fit many samples like this one, each with the search that a single fit gets.

        A replicate has as many observations as the weights add up to. The components of a mixture keep their labels.
        Gives one ``ConvergenceWarning``, with counts, if any replicate fails.

        Parameters
        ----------
        replicates : int
            How many samples.
        kind : str
            ``"parametric"`` simulates from this fit, with the same design, and ``"resample"`` draws from its data.
        seed : int, optional
            The same seed gives the same bits for any number of ``workers``.
        workers : int, optional
            Threads; by default, every CPU that the process may use.
        progress : bool, optional
            Whether to show a bar; by default, after two seconds on a terminal or in a notebook.
        executor : optional
            A Dask client or a ``concurrent.futures.Executor``, whose workers then fit the replicates.
        device : str, optional
            ``"cuda"`` fits them on a GPU.

        Returns
        -------
        Bootstrap
            Each replicate's ``params`` and ``status``, with ``se`` and intervals from them.

        Examples
        --------
        >>> fit("gumbel", [31.0, 45.0, 38.0, 62.0]).bootstrap(500, seed=1).params["loc"].shape
        (500,)
        """
        kind, run = (
            check_choice("kind", kind, ("parametric", "resample")),
            Run.read(replicates, seed, workers, progress, executor, device),
        )
        self._need_estimates()
        return Bootstrap._run(FitScheme(self._record, self._solution, kind), *run)

    def _report(self) -> Any:
        problem = self._record.problem
        side, is_process = "above" if self._record.sign > 0.0 else "below", problem.structure.process
        level = "a varying threshold" if self.threshold is None else f"{self.threshold:g}"
        above = f" {side} {level}, of {self.n_total:,}" if self.threshold is not None or is_process else ""
        missing = f" ({self.n_missing:,} missing)" if self.n_missing else ""
        name = "Point-process" if is_process else self.family.upper() if problem.family.extreme_helpers else self.family
        notes = [
            f"{p.parameter.name} and its slopes are on the {p.link} scale"
            for p in problem.predictors
            if p.link != "identity"
        ]
        notes += ["the parameters are those of the negated data"] * (self._record.sign < 0.0)
        notes += ["the log-likelihood includes the prior on the shape"] * (problem.structure.prior is not None)
        notes += [f"fixed: {', '.join(self._names(problem.held))}"] * bool(problem.fixed)
        if self.n_starts > 1 and self.success:
            rivals = {0: "no rival maximum", 1: "1 rival maximum"}.get(self.rivals, f"{self.rivals:,} rival maxima")
            notes.append(f"{self.n_starts:,} starts found {rivals}")
        return (
            [f"{name} fit to {self.n:,} values{above}{missing}", f"{self.status}: {self.message}"],
            {"": problem.names, "estimate": self.params.values(), "se": self.se.values()},
            [*notes, f"log-likelihood {self.loglik:.6f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"],
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"_record": self._record, "_solution": self._solution}  # A profiler's memory holds addresses.

    @cached_property
    def _profiler(self) -> Profiler:
        return Profiler(self._record, self._solution)

    def _intervals(self, quantities: Sequence[Quantity], level: float, method: str) -> Interval:
        method, z = check_choice("method", method, ("profile", "wald", "delta")), normal_quantile(level)
        if self._is_irregular:
            warn(_IRREGULAR)
        profiled = method == "profile" and self.success
        optimum = self._profiler.best if profiled else self._solution
        figures = np.full((4, len(quantities)), np.nan)
        for i, quantity in enumerate(quantities if self.success else ()):
            ends = self._profiler.ends(quantity, z) if profiled else None
            if profiled and self._profiler.best is not optimum:
                return self._intervals(quantities, level, method)
            estimate = float(quantity.of(optimum.estimates[0], self._record.rate))
            se = float(quantity.se(self._record, optimum, self._record.rate)[0])
            low, high = ends or (estimate - z * se, estimate + z * se)
            figures[:, i] = estimate, low, high, se
        return Interval(figures[0], figures[1], figures[2], figures[3], level, method)

    def _need_estimates(self) -> None:
        if not self.success:
            raise ValueError(f"there is no fit to work from: its status is {self.status}")

    @property
    def _is_irregular(self) -> bool:
        problem = self._record.problem
        has_tail_shape = bool(problem.family.extreme_helpers) and not problem.structure.slopes[-1]
        return has_tail_shape and self.status == Status.CONVERGED and self.params["shape"] < _IRREGULAR_SHAPE

    def _by_name(self, values: Floats) -> dict[str, float]:
        return dict(zip(self._record.problem.names, values.tolist(), strict=True))

    def _names(self, chosen: Any) -> tuple[str, ...]:
        return tuple(name for name, wanted in zip(self._record.problem.names, chosen, strict=True) if wanted)
