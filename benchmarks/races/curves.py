"""100,000 Gaussian peaks with four parameters, from one start, in microseconds a fit: against a loop over SciPy's
`curve_fit` (on the first 1,000), and Optimistix's Levenberg-Marquardt under `vmap` at its best batch size (on the
first 10,000). The last columns give the share of curves where a peer's sum of squares is lower by 1e-9, and one fit.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optimistix
from scipy import optimize

import fastopt as fo

from ..suite.problems import noisy_peaks, peak
from .timing import fastest, header, row, verdict

jax.config.update("jax_enable_x64", True)


def race(n):
    x, y, start = noisy_peaks(100_000, n)

    @jax.jit
    @jax.vmap
    def solve(row):
        def residuals(p, _):
            return p[0] * jnp.exp(-0.5 * ((x - p[1]) / p[2]) ** 2) + p[3] - row

        return optimistix.least_squares(residuals, optimistix.LevenbergMarquardt(1e-6, 1e-6), start, throw=False).value

    def by_optimistix(batch, count=10_000):
        return np.concatenate([solve(y[i : i + batch]) for i in range(0, count, batch)])

    batches = (20, 100, 1000)
    trials = fastest(*(lambda batch=batch: by_optimistix(batch, 2000) for batch in batches), rounds=2)
    batch = batches[np.argmin([seconds for seconds, _ in trials])]
    (ours, fits), (loop, by_loop), (vmap, by_vmap), (singly, _) = fastest(
        lambda: fo.curve_fit(peak, x, y, start),
        lambda: np.array([optimize.curve_fit(peak, x, each, start)[0] for each in y[:1000]]),
        lambda: by_optimistix(batch),
        lambda: [fo.curve_fit(peak, x, each, start) for each in y[:1000]],
    )
    rss = [np.sum((peak(x, *found.T[:, :, None]) - y[: len(found)]) ** 2, axis=1) for found in (by_loop, by_vmap)]
    beaten = max(np.mean(theirs < fits.rss[: len(theirs)] * (1 - 1e-9)) for theirs in rss)
    ours, loop, vmap = ours * 10, loop * 1000, vmap * 100
    row(n, ours, loop, verdict(loop / ours, 100), vmap, verdict(vmap / ours, 5), f"{beaten:.2%}", singly * 1000)


def run():
    header(
        "points", "fastopt", "SciPy", "ratio (target)", "Optimistix", "ratio (target)", "peer lower", "fastopt singly"
    )
    for n in (25, 50, 100):
        race(n)
