"""What the default search misses, and what it costs. A miss is a sample on which a longer search finds a regular
maximum that is higher by 1e-4. First the plain GEV and GPD, on a million awkward samples that are long enough to be
screened, against `starts=3`, which walks the shape of every sample and adds random starts. Then models with many
maxima, against `starts=200`. Last, milliseconds for a regression on 2,000 rows, against its `starts=1` fit.
"""

import numpy as np

import fastopt as fo

from ..suite.problems import AWKWARD, awkward_extremes, clusters
from .timing import fastest, header, row, verdict

ANY, POSITIVE, SHARE = (None, None), (0, None), (0, 1)
SIZES = {30: 20_000, 36: 14_000, 45: 12_000, 65: 9000, 100: 5000, 200: 2000, 1000: 500}  # Samples of each kind.


@fo.model(w=SHARE, m1=ANY, s1=POSITIVE, m2=ANY, s2=POSITIVE)
def mixture(x, w, m1, s1, m2, s2):
    first = np.log(w / s1) - 0.5 * ((x - m1) / s1) ** 2
    return np.logaddexp(first, np.log((1 - w) / s2) - 0.5 * ((x - m2) / s2) ** 2)


@fo.model(loc=ANY)
def cauchy(x, loc):
    return -np.log1p((x - loc) ** 2)


@fo.model(share=SHARE, centre=(0.5, 9.5))
def bump(x, share, centre):
    return np.log((1 - share) / 10 + share * np.exp(-50 * (x - centre) ** 2) / (0.1 * np.sqrt(2 * np.pi)))


@fo.model(height=ANY, frequency=(0, 3), noise=POSITIVE)
def wave(y, t, height, frequency, noise):
    return -0.5 * ((y - height * np.sin(frequency * t)) / noise) ** 2 - np.log(noise)


def misses(fits, longer):
    is_regular = np.isfinite([*longer.se.values()]).any(axis=0)
    return int(np.count_nonzero(is_regular & ~(fits.loglik > longer.loglik - 1e-4)))


def screen(family, seed=2027):
    rng, total, contested, missed = np.random.default_rng(seed), 0, 0, 0
    for n, count in SIZES.items():
        for kind in AWKWARD:
            samples = awkward_extremes(rng, family, kind, count, n)
            fits = fo.fit_many(family, samples, progress=False)
            # The screen passes only a regular maximum. Every other sample has been walked already.
            passable = samples[fits.status == fo.Status.CONVERGED]
            fits, longer = (fo.fit_many(family, passable, starts=starts, progress=False) for starts in (None, 3))
            total, contested = total + count, contested + int(np.count_nonzero(longer.rivals))
            missed += misses(fits, longer)
    row(family, f"{total:,}", f"{contested:,}", missed)


def many_maxima():
    rng, t = np.random.default_rng(1), np.linspace(0, 20, 100)
    peaks = rng.normal(rng.uniform(1, 9, (200, 1)), 0.1, (200, 1000))
    waves = np.sin(rng.uniform(0.3, 2.8, (300, 1)) * t) + rng.normal(0, 0.7, (300, 100))
    cases = {
        "Cauchy centre, n = 9": (cauchy, 2 * rng.standard_cauchy((10_000, 9))),
        "Student's t on two clusters, n = 60": ("student_t", clusters(rng, 5000, 60, 2)),
        "Student's t on two clusters, n = 300": ("student_t", clusters(rng, 2000, 300, 2)),
        "two normals on three clusters, n = 200": (mixture, clusters(rng, 1000, 200, 3)),
        "a 2% bump, n = 1,000": (
            bump,
            np.where(rng.random(peaks.shape) < 0.02, peaks, rng.uniform(0, 10, peaks.shape)),
        ),
        "a sine's frequency, n = 100": (wave, (waves, t)),
    }
    for name, (model, samples) in cases.items():
        fits, longer = (fo.fit_many(model, samples, starts=starts, progress=False) for starts in (None, 200))
        share = f"{np.mean(longer.rivals > 0):.0%}"
        row(name, f"{fits.n.size:,}", share, float(fits.n_starts.mean()), misses(fits, longer))


def regression(slopes):
    rng = np.random.default_rng(slopes)
    X = rng.normal(size=(2000, slopes))
    signal = X @ rng.normal(0, 1 / np.sqrt(slopes), slopes)
    half = slopes // 2
    cases = {
        "weibull": (np.exp(signal) * rng.weibull(1.5, 2000), {"scale": X}),
        "negative_binomial": (rng.negative_binomial(2, 2 / (2 + np.exp(1 + signal))), {"mean": X}),
        "normal": (signal + np.exp(0.3 * X[:, 0]) * rng.normal(size=2000), {"loc": X[:, half:], "scale": X[:, :half]}),
        "student_t": (signal + rng.standard_t(4, 2000), {"loc": X}),
        "gev": (signal + rng.gumbel(size=2000), {"loc": X}),
    }
    for family, (data, covariates) in cases.items():
        jobs = (
            lambda starts=starts, family=family, data=data, covariates=covariates: fo.fit(
                family, data, covariates=covariates, starts=starts
            )
            for starts in (1, None)
        )
        (local, _), (searched, fit) = fastest(*jobs, rounds=5)
        row(family, slopes, local * 1e3, searched * 1e3, fit.n_starts, verdict(searched / local, 5, at_most=True))


def run():
    header("family", "samples", "with rival maxima", "misses (0)")
    for family in ("gev", "gpd"):
        screen(family)
    header("model", "samples", "with rival maxima", "starts", "misses")
    many_maxima()
    header("family", "slopes", "one start", "default search", "starts", "ratio (target)")
    for slopes in (20, 40):
        regression(slopes)
