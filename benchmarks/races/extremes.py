"""A GEV with a trend in location on 100,000 cells of 50 years, against Optimistix's BFGS under `vmap` (on the first
10,000, standardised, at its best batch size). The cost of covariates in a bootstrap. A profile interval for the
100-year level against R's evd, and a 1,000-replicate one against pyextremes, each from a fit that is already made.
"""

import subprocess
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import pandas as pd
import pyextremes
from scipy import stats

import fastopt as fo

from .grids import cost
from .timing import fastest, header, row, verdict

YEARS = np.arange(1971, 2021)


@jax.jit
@jax.vmap
def maximum(x):
    present, sd, time = ~jnp.isnan(x), jnp.nanstd(x), (YEARS - YEARS.mean()) / YEARS.std()
    scaled = jnp.where(present, (x - jnp.nanmean(x)) / sd, 0.0)

    def with_trend(theta, _):
        return cost(theta[:3], (scaled - theta[3] * time, present))

    found = optimistix.minimise(
        with_trend, optimistix.BFGS(1e-6, 1e-6), jnp.array([-0.45, -0.25, 0.05, 0]), throw=False
    )
    return -with_trend(found.value, None) - present.sum() * jnp.log(sd)


def race_trends():
    header("missing", "fastopt, us", "Optimistix, us", "ratio (target)", "fastopt regular", "Optimistix within 1e-3")
    rng = np.random.default_rng(0)
    grid = stats.genextreme(-0.1, 30 + 0.05 * (YEARS - 1971), 5).rvs((100_000, 50), rng)
    for missing in (0.0, 0.1):
        grid[rng.random(grid.shape) < missing] = np.nan

        def by_optimistix(batch, count=10_000):
            return np.concatenate([maximum(grid[i : i + batch]) for i in range(0, count, batch)])

        batches = (20, 100, 1000)
        trials = fastest(*(lambda batch=batch: by_optimistix(batch, 3000) for batch in batches), rounds=2)
        batch = batches[np.argmin([seconds for seconds, _ in trials])]
        (ours, fits), (peer, theirs) = fastest(
            lambda: fo.fit_many("gev", grid, covariates={"loc": {"year": YEARS}}),
            lambda batch=batch: by_optimistix(batch),
        )
        shares = np.mean(fits.status == 1), np.mean(theirs > fits.loglik[:10_000] - 1e-3)
        row(f"{missing:.0%}", ours * 10, peer * 100, verdict(peer * 10 / ours, 20), *(f"{s:.2%}" for s in shares))


def race_bootstraps():
    header("n", "covariates on", "stationary, us", "with covariates, us", "ratio (at most)")
    for n in (50, 200):
        time = np.arange(n) + 1900
        x = stats.genextreme(-0.1, 30 + 3 * np.arange(n) / n, 5).rvs(n, np.random.default_rng(n))
        for names in (["loc"], ["loc", "scale"]):
            fits = fo.fit("gev", x), fo.fit("gev", x, covariates=dict.fromkeys(names, time))
            (plain, _), (varying, _) = fastest(*(lambda fit=fit: fit.bootstrap(50_000, seed=1) for fit in fits))
            row(n, ", ".join(names), plain * 20, varying * 20, verdict(varying / plain, 3, at_most=True))


def race_intervals():
    header("interval", "peer", "fastopt, ms", "peer, ms", "ratio (target)", "fastopt's ends", "peer's ends")
    days = pd.date_range("1960", "2019-12-31")
    daily = pd.Series(stats.genpareto(0.1, 0, 6).rvs(len(days), np.random.default_rng(0)), days)
    for family, data, options in [
        ("gev", fo.extremes.block_maxima(daily), {}),
        ("gpd", daily, {"threshold": 40, "obs_per_year": 365}),
    ]:
        fits = [fo.fit(family, data, **options) for _ in range(30)]
        ((ours, level),) = fastest(lambda fits=fits: fits.pop().return_level(100), rounds=29)
        with tempfile.NamedTemporaryFile() as file:
            np.savetxt(file.name, data)
            command = ["Rscript", Path(__file__).with_name("evd_peer.R"), file.name, str(options.get("threshold"))]
            peer, *ends = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
        report(f"{family} profile", "evd", ours, peer, 100, level, ends)

        ((ours, level),) = fastest(lambda fit=fits[0]: fit.bootstrap(1000, seed=1).return_level(100), rounds=9)
        model = pyextremes.EVA(daily)
        model.get_extremes("POT", threshold=40, r="1h") if options else model.get_extremes("BM", errors="ignore")
        model.fit_model(distribution="genpareto" if options else "genextreme")
        ((peer, ends),) = fastest(lambda model=model: model.get_return_value(100, alpha=0.95, n_samples=1000), rounds=1)
        report(f"{family} bootstrap", "pyextremes", ours, peer, 1000, level, ends[1:])


def report(name, peer_name, ours, peer, target, level, ends):
    shown = (f"{low:.2f}, {high:.2f}" for low, high in ((level.low, level.high), ends))
    row(name, peer_name, ours * 1e3, peer * 1e3, verdict(peer / ours, target), *shown)


def run():
    race_trends()
    race_bootstraps()
    race_intervals()
