"""Calls into the fitting kernel: one given sample, or many simulated ones."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.cache import load
from .._kernels.extreme_starts import SPREAD
from .._kernels.maximum_likelihood import fit_block, workspace_size
from .._kernels.newton import point_size
from .._kernels.status import Status
from .._run.blocks import private_memory, run_interruptibly, run_tasks
from .._run.seeds import philox_key
from ._families import Family

_BRIEF_SAMPLE = 5000  # Even the thorough search of a sample this size is over at once.
_NOTHING = np.zeros(0)


class Solution(NamedTuple):
    """``information`` is for the parameters divided by ``units``, so it neither overflows nor underflows."""

    estimates: NDArray[np.float64]
    loglik: float
    status: Status
    information: NDArray[np.float64]
    units: NDArray[np.float64]


def _kernel(family: Family, method: str) -> Callable[..., None]:
    by_simplex = method == "nelder-mead"
    return functools.partial(
        load(fit_block), family.functions, *family.bounds, by_simplex, family.shifts, family.powers
    )


def fit_sample(family: Family, method: str, values: NDArray[np.float64]) -> Solution:
    n, size = len(values), len(family.parameters)
    sample, work = np.zeros(family.likelihood.sample_size(n)), np.zeros(workspace_size(size))
    sample[:n] = values
    estimates, statuses = np.empty((size, 1)), np.zeros(1, np.int8)
    run = functools.partial(
        _kernel(family, method), _NOTHING, _NOTHING, 0.0, 1.0, 0, 0, estimates, statuses, n, sample, work
    )
    run_interruptibly(lambda stop: run(stop, 0, 1), brief=n <= _BRIEF_SAMPLE)

    status, spread = Status(statuses[0]), work[point_size(size) + SPREAD]
    loglik = -float(work[size] + n * np.log(spread)) if status.success else np.nan
    information = work[2 * size + 1 : point_size(size)].reshape(size, size)
    return Solution(estimates[:, 0], loglik, status, information, spread**family.powers)


def fit_replicates(
    family: Family,
    method: str,
    params: dict[str, float],
    n: int,
    count: int,
    seed: int,
    workers: int,
    progress: bool | None,
) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """Estimates, with a row for each parameter, and statuses."""
    size = len(params)
    estimates, statuses = np.empty((size, count)), np.zeros(count, np.int8)
    # Simulated in standard form, so that a large offset costs the replicates no digits.
    truth = np.array([{"loc": 0.0, "scale": 1.0}.get(name, value) for name, value in params.items()])
    model = family.simulator.handle, truth, params.get("loc", 0.0), params["scale"], *philox_key(seed)
    run = functools.partial(_kernel(family, method), *model, estimates, statuses, n)

    @contextmanager
    def worker(stop: NDArray[np.int64]) -> Iterator[Callable[[int, int], None]]:
        yield functools.partial(
            run, private_memory(family.likelihood.sample_size(n)), private_memory(workspace_size(size)), stop
        )

    run_tasks(worker, count, workers=workers, progress=progress, unit="replicates", interruptible=n <= _BRIEF_SAMPLE)
    return estimates, statuses
