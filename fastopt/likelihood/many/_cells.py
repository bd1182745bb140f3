"""Return levels for each sample of ``fit_many``."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._checks import check_choice
from ..._intervals import ReturnLevel
from ..._report import quietly, warn
from ..._run.blocks import Bar
from ..._run.seeds import resolve_seed
from .._result import Fit
from ..data._sample import Floats
from ..inference._quantities import level_formula, normal_quantile, read_periods


def delta_levels(many: Any, periods: Floats, at: Any, rates: Floats) -> Floats:
    """The estimates above any threshold, and their errors, by period and sample."""
    record, blocks, _, totals, per_year = many._inference
    found, columns = np.empty((2, periods.size, len(rates))), record.columns_at(at)
    for tasks, block in blocks:
        part = slice(tasks.start, tasks.stop)
        own = record._replace(obs_per_year=None if per_year is None else per_year[part])
        for i, period in enumerate(periods.flat):
            quantity = level_formula(own, period, columns)
            with np.errstate(all="ignore"):
                rate = np.where(period * own.per_year * rates[part] > 1.0, rates[part], np.nan)
                found[0, i, part] = quantity.of(block.estimates.T, rate)
                found[1, i, part] = quantity.se(own._replace(weight_present=totals[part]), block, rate)
    return found


def cell_levels(
    many: Any,
    period: Any,
    level: float,
    method: str,
    at: Mapping[str, Any] | None,
    replicates: int,
    seed: Any,
    progress: Any,
    numbers: Any,
) -> ReturnLevel:
    """``numbers`` are those of the samples in the whole grid, which set their seeds."""
    method, z = check_choice("method", method, ("delta", "profile", "bootstrap")), normal_quantile(level)
    record, _, thresholds, totals, _ = many._inference
    periods, counts = read_periods(record, period, at, above=0.0), np.ravel(many._total_weight)
    rates = np.ones(len(counts)) if record.threshold is None else counts / np.where(totals > 0.0, totals, 1.0)
    estimate, se = delta_levels(many, periods, at, rates)
    estimate += 0.0 if record.threshold is None else record.sign * thresholds
    low, high, seed = estimate - z * se, estimate + z * se, resolve_seed(seed)
    interval: Callable[[Fit, int, Floats], ReturnLevel] = {
        "profile": lambda fit, i, own: fit.return_level(own, level=level, at=at),
        "bootstrap": lambda fit, i, own: fit.bootstrap(
            replicates, seed=seed + int(numbers[i]), progress=False
        ).return_level(own, level=level, at=at),
    }.get(method)  # type: ignore[assignment]
    with Bar(len(counts), "cells", progress) as bar, quietly():
        for i in np.flatnonzero(np.isfinite(estimate).any(axis=0)).tolist() if method != "delta" else ():
            usable = np.isfinite(estimate[:, i])
            found = interval(many._fit_of(i), i, periods.reshape(-1)[usable])
            low[usable, i], high[usable, i], se[usable, i] = found.low, found.high, found.se
            bar.show(i)
    if lost := np.count_nonzero(
        np.isnan(low + high).any(axis=0) & np.ravel(many.success) & ~np.isinf(high).any(axis=0)
    ):
        warn(f"{lost:,} fits that succeeded lack a {method} interval, or have too few exceedances for the period")
    estimates, lows, highs, errors = (many._labelled(table, periods) for table in (estimate, low, high, se))
    return ReturnLevel(estimates, lows, highs, errors, level, method, periods if periods.ndim else float(periods))
