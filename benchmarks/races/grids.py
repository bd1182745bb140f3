"""`fit_many` on 100,000 GEV cells of 50 years with a tenth missing, against Optimistix's BFGS under `vmap` from
moment starts on standardised data, at its best batch size. Both may use all cores. Microseconds a cell.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optimistix

import fastopt as fo

from ..suite.problems import gev_grid
from .timing import fastest, header, row, verdict

jax.config.update("jax_enable_x64", True)


def cost(theta, data):
    x, present = data
    support = 1 + theta[2] * (x - theta[0]) * jnp.exp(-theta[1])
    reduced = jnp.log(jnp.where(support > 0, support, 1.0)) / theta[2]
    terms = jnp.where(support > 0, theta[1] + (1 + theta[2]) * reduced + jnp.exp(-reduced), 1e6)
    return jnp.sum(jnp.where(present, terms, 0.0))


@jax.jit
@jax.vmap
def maximum(x):
    present, sd = ~jnp.isnan(x), jnp.nanstd(x)
    data = jnp.where(present, (x - jnp.nanmean(x)) / sd, 0.0), present
    start = jnp.array([-0.45, -0.25, 0.05])
    found = optimistix.minimise(cost, optimistix.BFGS(1e-6, 1e-6), start, data, throw=False)
    return -cost(found.value, data) - present.sum() * jnp.log(sd)


def by_optimistix(grid, batch):
    return np.concatenate([maximum(grid[i : i + batch]) for i in range(0, len(grid), batch)])


def run():
    grid, batches = gev_grid(100_000), (20, 100, 1000)
    trials = fastest(*(lambda batch=batch: by_optimistix(grid[:5000], batch) for batch in batches), rounds=2)
    batch = batches[np.argmin([seconds for seconds, _ in trials])]
    (ours, fits), (peer, theirs) = fastest(
        lambda: fo.fit_many("gev", grid), lambda: by_optimistix(grid, batch), rounds=2
    )
    # Above a regular maximum there are only the degenerate edges.
    best = np.where(fits.success, fits.loglik, theirs)
    header("fastopt", "Optimistix", "ratio (target)", "fastopt at maximum", "Optimistix at or above it")
    row(
        ours * 10,
        peer * 10,
        verdict(peer / ours, 20),
        f"{np.mean(fits.success):.3%}",
        f"{np.mean(theirs >= best - 1e-3):.3%}",
    )
