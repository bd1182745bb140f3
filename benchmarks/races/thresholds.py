"""How often the default 95% interval for the 100-year level covers the truth, above the default threshold, on daily
records whose bulk is unlike their tail. The target is 85%. There are 200 records of each kind and length, so the Monte
Carlo error is 2%. The limits of the default candidates were chosen on the first group of kinds, with other seeds.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

import fastopt as fo

from .timing import header, row

RECORDS, YEARS, DAYS, PERIOD, TARGET = 200, (30, 100), 365, 100, 0.85
RARITIES = np.linspace(0, 25, 25_001).clip(1e-6)  # Negated logarithms of the probability of exceedance.


class Kind(NamedTuple):
    """``isf`` gives the value exceeded with a probability. A ``season`` multiplies each day's value."""

    isf: object
    rounding: float = 0.0
    season: object = 1.0

    def records(self, count, years, rng):
        """By interpolation in a table of ``isf``, which for some distributions is slower than the fit."""
        table = self.isf(np.exp(-RARITIES))
        for _ in range(count):
            places = np.minimum(rng.exponential(size=(years, DAYS)) / RARITIES[1], len(table) - 2)
            share, row = np.modf(places)
            below, above = table[row.astype(int)], table[row.astype(int) + 1]
            values = ((below + share * (above - below)) * self.season).ravel()
            yield np.round(values / self.rounding) * self.rounding if self.rounding else values

    def true_level(self):
        table = self.isf(np.exp(-RARITIES))

        def per_period(level):
            return PERIOD * np.exp(-np.interp(level / np.broadcast_to(self.season, DAYS), table, RARITIES)).sum()

        return optimize.brentq(lambda level: per_period(level) - 1, table[0], table[-1] * np.max(self.season))


def spliced(bulk, share, shape, widening=1.0):
    """With a GPD for the top ``share``. Its density joins that of the bulk, unless its scale is widened."""
    start = bulk.isf(share)
    tail = stats.genpareto(shape, start, widening * share / bulk.pdf(start))
    return lambda p: np.where(p < share, tail.isf(np.minimum(p / share, 1)), bulk.isf(p))


def with_dry_days(isf, wet):
    return lambda p: np.where(p < wet, isf(np.minimum(p / wet, 1)), 0.0)


def mixed(usual, rare, share):
    values = np.linspace(usual.ppf(1e-6), rare.isf(1e-13), 200_000)
    logs = np.log((1 - share) * usual.sf(values) + share * rare.sf(values))
    return lambda p: np.interp(-np.log(p), -logs, values)


SEASON = 1 + 0.5 * np.sin(2 * np.pi * np.arange(DAYS) / DAYS)
TUNED = {
    "gamma": Kind(stats.gamma(0.4, 0, 9).isf),
    "normal": Kind(stats.norm(20, 4).isf),
    "normal, rounded to a quarter of its deviation": Kind(stats.norm(20, 4).isf, 1.0),
    "lognormal": Kind(stats.lognorm(1).isf),
    "Weibull": Kind(stats.weibull_min(2, 0, 8).isf),
    "Student t": Kind(stats.t(5).isf),
    "Weibull with dry days, rounded": Kind(with_dry_days(stats.weibull_min(0.7, 0, 6).isf, 0.4), 1.0),
    "normal, top 5% GPD": Kind(spliced(stats.norm(20, 4), 0.05, 0.15)),
    "gamma, top 2% GPD": Kind(spliced(stats.gamma(2, 0, 3), 0.02, 0.2, 1.5)),
    "Weibull, top 1% GPD": Kind(spliced(stats.weibull_min(2, 0, 8), 0.01, 0.1, 1.5)),
    "lognormal, top 3% bounded GPD": Kind(spliced(stats.lognorm(0.8), 0.03, -0.15)),
    "normal, rounded to half its deviation": Kind(stats.norm(20, 2).isf, 1.0),
    "normal, top 0.5% GPD": Kind(spliced(stats.norm(), 0.005, 0.2, 2.0)),
    "normal, with 1% three times as wide": Kind(mixed(stats.norm(), stats.norm(0, 3), 0.01)),
    "Weibull, with 0.5% from storms": Kind(mixed(stats.weibull_min(2, 0, 8), stats.gumbel_r(20, 6), 0.005)),
}
HELD_OUT = {
    "Burr": Kind(stats.burr12(1.2, 4, 0, 20).isf),
    "Gumbel, rounded": Kind(stats.gumbel_r(10, 3).isf, 0.5),
    "beta": Kind(stats.beta(2, 8).isf),
    "inverse Gaussian": Kind(stats.invgauss(1.5).isf),
    "seasonal gamma with dry days, rounded": Kind(with_dry_days(stats.gamma(0.7, 0, 8).isf, 0.45), 0.2, SEASON),
    "seasonal Weibull": Kind(stats.weibull_min(2.2, 0, 7).isf, season=SEASON),
    "gamma, with 3% from storms": Kind(mixed(stats.gamma(0.8, 0, 4), stats.gamma(1.5, 0, 15), 0.03)),
    "uniform, top 10% GPD": Kind(spliced(stats.uniform(0, 10), 0.1, 0.1)),
    "gamma with dry days, top 2% GPD": Kind(with_dry_days(spliced(stats.gamma(0.8, 0, 6), 0.05, 0.25), 0.4), 0.1),
    "normal, top 1% heavy GPD": Kind(spliced(stats.norm(), 0.01, 0.3)),
    "lognormal, with 1% from cyclones": Kind(mixed(stats.lognorm(0.5, 0, 5), stats.weibull_min(1.5, 0, 20), 0.01)),
    "logistic, coarsely rounded": Kind(stats.logistic(15, 1.2).isf, 1.0),
    "exponential on 3% of days, rounded": Kind(with_dry_days(stats.expon(0, 7).isf, 0.03), 1.0),
    "Weibull, top 0.7% bounded GPD": Kind(spliced(stats.weibull_min(0.8, 0, 5), 0.007, -0.1)),
}


def measure(kind, years, records):
    """The share of intervals that cover, their median width over the level, and the median count of exceedances."""
    truth, found = kind.true_level(), []
    for seed, daily in enumerate(kind.records(records, years, np.random.default_rng([years, int(1000 * truth)]))):
        threshold = fo.extremes.choose_threshold(daily, seed=seed).threshold
        fit = fo.fit("gpd", daily, threshold=threshold, obs_per_year=DAYS)
        level = fit.return_level(PERIOD)
        found.append((level.low <= truth <= level.high, (level.high - level.low) / truth, fit.n))
    covered, widths, counts = np.transpose(found)
    return covered.mean(), np.nanmedian(widths), np.median(counts)


def run():
    for title, kinds in (("kind used in tuning", TUNED), ("kind held out", HELD_OUT)):
        header(title, "years", "covered", "width over level", "exceedances")
        for name, kind in kinds.items():
            for years in YEARS:
                covered, width, count = measure(kind, years, RECORDS)
                row(name, years, f"{covered:.1%}{' MISSES' * int(covered < TARGET)}", f"{width:.2f}", int(count))
