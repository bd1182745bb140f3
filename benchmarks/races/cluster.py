"""Two one-thread workers against two local threads, on jobs of over ten seconds, and what one block costs."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from dask.distributed import Client, LocalCluster

import fastopt as fo
from fastopt._run.backend import Backend
from fastopt._run.cluster import Cluster
from fastopt._run.job import Job

from ..suite.problems import gev_grid, gev_sample, regression, rosenbrock
from .timing import fastest, header, row, verdict


def jobs():
    """Each takes the share of its full size."""
    fit, grid, data = fo.fit("gev", gev_sample(65)), gev_grid(4_000_000), regression(500, 5000, 0.5)
    null, box = fo.fit("gumbel", gev_sample(65)), [(-5, 5)] * 5
    return {
        "bootstrap": lambda size, **on: fit.bootstrap(int(7e6 * size), seed=1, **on),
        "lr_test": lambda size, **on: fo.lr_test(null, fit, int(3e6 * size), seed=1, **on),
        "multistart": lambda size, **on: fo.multistart(rosenbrock, box, int(9e5 * size), seed=1, **on),
        "anneal": lambda size, **on: fo.anneal(rosenbrock, box, chains=int(2e4 * size), seed=1, **on),
        "fit_many": lambda size, **on: fo.fit_many("student_t", grid[: int(4e6 * size)], **on),
        "stability": lambda size, **on: fo.stability_selection(*data, subsamples=int(1200 * size), seed=1, **on),
    }


def block_cost(executor, count=1000):
    """Milliseconds of this process's time, the scheduler's included, for a block that does nothing."""
    began = time.process_time()
    job = Job(count, "", lambda *_: [np.zeros(1)], lambda *piece: None, input_bytes=1 << 30)
    Backend(2, False, Cluster(executor)).run(job)
    return 1e3 * (time.process_time() - began) / count


def run():
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        header("job", "threads, s", "Dask, share of their speed (target)", "process pool")
        for name, job in jobs().items():
            places = [{"workers": 2}, {"executor": client}, {"executor": pool}]
            for on in places * 2:
                job(0.02, **on)
            runs = (lambda job=job, on=on: job(1, **on) and None for on in places)
            (local, _), *others = fastest(*runs, rounds=1)
            row(name, local, *(verdict(local / seconds, 0.85) for seconds, _ in others))
        header("an empty block on Dask, ms", "on a process pool, ms")
        row(block_cost(client), block_cost(pool))
