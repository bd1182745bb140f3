"""Two threads against one, and the memory of ten million replicates beyond their result arrays."""

import resource
import subprocess
import sys

import numba

import fastopt as fo

from ..suite.problems import gev_sample, rosenbrock
from .timing import fastest, header, row, verdict


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def report_memory():
    fit = fo.fit("gev", gev_sample(30))
    fit.bootstrap(1)
    before = peak_megabytes()
    replicates = fit.bootstrap(10_000_000, seed=1)
    results = sum(array.nbytes for array in (*replicates.params.values(), replicates.status)) / 1e6
    running = peak_megabytes() - before - results
    replicates.confint(), replicates.return_level(100)
    print(
        f"\nTen million replicates: {results:.0f} MB of results, and {running:.0f} MB more while running, "
        f"{peak_megabytes() - before - results:.0f} MB with intervals (200 MB). Before the call: {before:.0f} MB."
    )


def run():
    fit, function = fo.fit("gev", gev_sample(65)), numba.njit(rosenbrock)
    jobs = {
        "400,000 replicates": lambda workers: fit.bootstrap(400_000, seed=1, workers=workers),
        "400,000 starts": lambda workers: fo.multistart(function, [(-5, 5)] * 2, 400_000, seed=1, workers=workers),
    }
    header("job", "one thread, s", "two threads, s", "ratio (target)")
    for name, job in jobs.items():
        (one, _), (two, _) = fastest(lambda job=job: job(1), lambda job=job: job(2), rounds=5)
        row(name, one, two, verdict(one / two, 1.8))
    # Through a shell, since a process inherits the peak of the one that it was forked from.
    command = '"$0" -W ignore -c "from benchmarks.races.scaling import *; report_memory()"; true'
    subprocess.run(["sh", "-c", command, sys.executable], check=True)
