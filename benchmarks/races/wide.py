"""Every public call against its fastest peer, worst ratio first, and how time and memory grow at ten times the size."""

import os
import re
import timeit

from ..suite.calls import CALLS
from ..suite.every_call import megabytes
from .timing import header, row

# The size of a search is a dimension, and kriging is cubic. Their own races go further.
NOT_LINEAR = re.compile("minimize |scipy|classify|anneal|genetic|ant_|find_optima|.*system|Kriging")


def seconds(jobs):
    """Each one's best, taking turns."""
    counts = []
    for job in jobs:
        job()
        counts.append(max(int(0.02 / timeit.timeit(job, number=1)), 1))
    best = [float("inf")] * len(jobs)
    for turn in range(5):
        for i, (job, count) in enumerate(zip(jobs, counts, strict=True)):
            if turn < 2 or best[i] < 0.3:
                best[i] = min(best[i], timeit.timeit(job, number=count) / count)
    return best


def chosen():
    return {name: entry for name, entry in CALLS.items() if re.search(os.environ.get("ONLY", ""), name)}


def race():
    table = []
    for name, (make, sizes) in chosen().items():
        for size in sizes:
            ours, *peers = seconds(make(size))
            table.append((min(peers, default=float("inf")) / ours, name, f"{size:,}", 1e3 * ours))
    header("call", "size", "fastopt, ms", "times as fast as the fastest peer")
    for ratio, *cells in sorted(table):
        row(*cells, ratio if ratio < float("inf") else "no peer")


def growth():
    header("call", "ten times the large size", "time grows by", "memory grows by", "MB", "times as fast as the peer")
    for name, (make, (_, large)) in chosen().items():
        if not NOT_LINEAR.match(name):
            usual, (ours, *peers) = make(large)[0], make(10 * large)
            before, *others = seconds([usual, *make(large)[1:]])
            after, *others = seconds([ours, *(peer for peer, time in zip(peers, others, strict=True) if time < 0.2)])
            ratio, peak = min(others) / after if others else "", megabytes(ours)
            row(name, f"{10 * large:,}", after / before, peak / megabytes(usual), peak, ratio)


def run():
    race()
    growth()
