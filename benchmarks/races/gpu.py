"""On a real GPU: agreement with the CPU, then the race. The peer needs JAX's CUDA build. Times exclude compilation."""

import importlib.util
import os
import sys

import numba
import numpy as np

import fastopt as fo

from ..agreement import CASES, disagreement
from ..suite.problems import gev_grid, gev_sample, himmelblau, rosenbrock
from .timing import fastest, header, row, verdict

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX would take most of the GPU's memory.


def optimistix_seconds():
    """For each fit, with the samples already on the GPU."""
    import jax

    from .grids import maximum

    if jax.default_backend() != "gpu":
        return np.nan
    samples = jax.device_put(gev_grid(1 << 18, 65, missing=0.0))
    batches = [samples[:size] for size in (1 << 14, 1 << 16, 1 << 18)]
    times = fastest(*(lambda batch=batch: maximum(batch).block_until_ready() for batch in batches))
    return min(seconds / len(batch) for (seconds, _), batch in zip(times, batches, strict=True))


def run():
    header("job", "statuses that differ, of 100,000", "largest difference (1e-8)")
    agrees = True
    for name in CASES:
        statuses, difference = disagreement(name, 100_000)
        agrees &= not statuses and difference <= 1e-8
        row(name, statuses, difference)

    fit, count = fo.fit("gev", gev_sample(65)), 100_000_000
    ((seconds, _),) = fastest(lambda: fit.bootstrap(count, seed=1, device="cuda"))
    peer = optimistix_seconds() if importlib.util.find_spec("optimistix") else np.nan
    header("GEV replicates a second, millions (50)", "Optimistix, ns a fit", "ratio (target)")
    row(count / seconds / 1e6, peer * 1e9, verdict(peer * count / seconds, 10))

    header("ten million starts", "GPU, s", "all CPU cores, s", "ratio (target)")
    starts = np.random.default_rng(0).uniform(-5, 5, (10_000_000, 2))
    for fun in map(numba.njit, (rosenbrock, himmelblau)):
        jobs = (lambda fun=fun, on=on: fo.multistart(fun, starts=starts, device=on).fun for on in ("cuda", "cpu"))
        (gpu, _), (cpu, _) = fastest(*jobs)
        row(fun.__name__, gpu, cpu, verdict(cpu / gpu, 20))
    if not agrees:
        sys.exit("The GPU disagrees with the CPU.")
