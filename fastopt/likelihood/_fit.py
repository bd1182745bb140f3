"""One maximum-likelihood fit, and what follows from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import check_choice, check_count, check_number
from .._kernels.status import Status
from .._report import frozen, table, warn, warn_of_failures
from .._run.blocks import check_progress, resolve_workers
from .._run.seeds import resolve_seed
from ._bootstrap import MAX_REPLICATES, Bootstrap
from ._families import FAMILIES, Family
from ._levels import ReturnLevel, check_periods, level_at, tabulate
from ._sample import Record, read_sample
from ._solve import Solution, fit_replicates, fit_sample

_IRREGULAR_SHAPE = -0.5  # Smith (1985), Biometrika 72(1): below this the estimates are not asymptotically normal.

_MESSAGES = {
    Status.CONVERGED: "a regular maximum of the likelihood",
    Status.BOUNDARY: "no regular maximum; this is the best fit at the edge shape = -1, and has no standard errors",
    Status.UNBOUNDED: "no estimate: the likelihood has no regular maximum, and grows without limit with the shape",
    Status.STALLED: "no estimate: no maximum of the likelihood could be confirmed",
    Status.BAD_DATA: "no estimate: the data has no usable spread",
}
_IRREGULAR = "shape is below -0.5, where standard errors and Wald or delta intervals are not valid"


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted distribution. Estimates are NaN unless ``success`` is true."""

    _family: Family
    _record: Record
    _solution: Solution
    method: str

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def params(self) -> dict[str, float]:
        return self._by_name(self._solution.estimates)

    @property
    def se(self) -> dict[str, float]:
        """Standard errors from the observed information; NaN unless the status is ``CONVERGED``."""
        return self._by_name(np.sqrt(self._scaled_cov.diagonal()) * self._solution.units)

    @property
    def cov(self) -> NDArray[np.float64]:
        """The inverse of the observed information, in the order of ``params``."""
        return self._scaled_cov * np.outer(self._solution.units, self._solution.units)

    @property
    def loglik(self) -> float:
        return self._solution.loglik

    @property
    def aic(self) -> float:
        return 2.0 * (len(self._family.parameters) - self.loglik)

    @property
    def bic(self) -> float:
        return len(self._family.parameters) * math.log(self.n) - 2.0 * self.loglik

    @property
    def n(self) -> int:
        """The observations in the likelihood: with a threshold, those above it."""
        return self._record.n

    @property
    def n_total(self) -> int:
        """The values present, above the threshold or not."""
        return self._record.n_total

    @property
    def n_missing(self) -> int:
        return self._record.n_missing

    @property
    def threshold(self) -> float | None:
        return self._record.threshold

    @property
    def status(self) -> Status:
        return self._solution.status

    @property
    def success(self) -> bool:
        return self.status.success

    @property
    def message(self) -> str:
        return _MESSAGES[self.status] + (f"; {_IRREGULAR}" if self._is_irregular else "")

    def confint(self, level: float = 0.95, *, method: str = "wald") -> dict[str, tuple[float, float]]:
        """Wald intervals, as ``name -> (low, high)``."""
        check_choice("method", method, ("wald",))
        z, se = self._normal_quantile(level), self.se
        return {name: (value - z * se[name], value + z * se[name]) for name, value in self.params.items()}

    def return_level(self, period: ArrayLike, *, level: float = 0.95, method: str = "delta") -> ReturnLevel:
        """The level exceeded once in ``period`` years on average, with a delta-method interval.

        With a threshold, the interval includes the uncertainty of the exceedance rate.
        """
        check_choice("method", method, ("delta",))
        periods = check_periods(self._family, self._record, period)
        z, rate = self._normal_quantile(level), self._record.rate
        estimates, units = self._solution.estimates, self._solution.units
        rate_se = math.sqrt(rate * (1.0 - rate) / self.n_total)

        def row(period: float) -> tuple[float, float, float, float]:
            # A complex step (Squire and Trapp, 1998) differentiates without subtracting, so an offset is harmless.
            nudges = 1e-10j * np.diag([*units, rate_se])
            nudged = level_at(self._family, self._record, period, estimates[:, None] + nudges[:-1], rate + nudges[-1])
            slopes = nudged.imag / (1e-10 * units[0])
            se = units[0] * math.sqrt(slopes[:-1] @ self._scaled_cov @ slopes[:-1] + slopes[-1] ** 2)
            estimate = float(level_at(self._family, self._record, period, estimates.tolist(), rate))
            return estimate, estimate - z * se, estimate + z * se, se

        return tabulate(periods, row, level, "delta")

    def bootstrap(
        self, replicates: int = 10_000, *, seed: Any = None, workers: int | None = None, progress: bool | None = None
    ) -> Bootstrap:
        """Simulate samples of the same size from this fit, and fit each as this one was fitted.

        The same ``seed`` gives the same bits for any number of ``workers`` (by default, every CPU that the
        process may use). A bar shows ``progress`` after two seconds, on a terminal or in a notebook. Gives
        one ``ConvergenceWarning``, with counts, if any replicate fails.
        """
        count = check_count("replicates", replicates, most=MAX_REPLICATES)
        seed, workers = resolve_seed(seed), resolve_workers(workers)
        check_progress(progress)
        if not self.success:
            raise ValueError(f"there is no fit to simulate from: its status is {self.status}")
        estimates, statuses = fit_replicates(
            self._family, self.method, self.params, self.n, count, seed, workers, progress
        )
        frozen(estimates, statuses)
        warn_of_failures(statuses, "replicates")
        return Bootstrap(self._family, self._record, self._solution.estimates, estimates, statuses, seed)

    def __repr__(self) -> str:
        above = "" if self.threshold is None else f" above {self.threshold:g}, of {self.n_total:,}"
        missing = f" ({self.n_missing:,} missing)" if self.n_missing else ""
        rows = list(zip(self.params, self.params.values(), self.se.values(), strict=True))
        return (
            f"{self.family.upper()} fit to {self.n:,} values{above}{missing}\n"
            f"{self.status}: {self.message}\n"
            f"{table(('', 'estimate', 'se'), rows)}\n"
            f"log-likelihood {self.loglik:.6f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        )

    @cached_property
    def _scaled_cov(self) -> NDArray[np.float64]:
        information = self._solution.information
        if self.status != Status.CONVERGED:
            return np.full_like(information, np.nan)
        roots = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
        inverse = np.linalg.inv(information / roots) / roots
        return 0.5 * (inverse + inverse.T)

    @property
    def _is_irregular(self) -> bool:
        return self.status == Status.CONVERGED and self.params["shape"] < _IRREGULAR_SHAPE

    def _normal_quantile(self, level: float) -> float:
        level = check_number("level", level, above=0.0, below=1.0)
        if self._is_irregular:
            warn(_IRREGULAR)
        return -NormalDist().inv_cdf(0.5 - 0.5 * level)

    def _by_name(self, values: NDArray[np.float64]) -> dict[str, float]:
        return dict(zip(self._family.parameters, values.tolist(), strict=True))


def fit(
    family: str,
    data: ArrayLike,
    *,
    threshold: float | None = None,
    obs_per_year: float | None = None,
    method: str | None = None,
) -> Fit:
    """Fit a distribution by maximum likelihood.

    Parameters
    ----------
    family
        ``"gev"`` (``loc``, ``scale``, ``shape``) or ``"gpd"`` (``scale``, ``shape``). A positive shape is a
        heavy tail; SciPy's ``genextreme`` has ``c = -shape``.
    data
        One sample, in any units. NaN and masked entries are left out, and counted in ``n_missing``.
    threshold
        Fit the GPD to the excesses of the values above it. Without one, the data are the excesses.
    obs_per_year
        How many values of ``data`` make a year. GPD return levels need it; for the GEV it is 1 by default.
    method
        ``"newton"``, the default, or ``"nelder-mead"``. Either end point is checked with exact derivatives.

    Warns with ``ConvergenceWarning`` unless the result's ``success`` is true.
    """
    chosen = FAMILIES[check_choice("family", family, FAMILIES)]
    method = "newton" if method is None else check_choice("method", method, ("newton", "nelder-mead"))
    values, record = read_sample(chosen, data, threshold, obs_per_year)
    result = Fit(chosen, record, fit_sample(chosen, method, values), method)
    if not result.success:
        warn(f"{result.status}: {result.message}")
    return result
