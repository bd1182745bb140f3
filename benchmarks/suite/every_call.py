"""The time and memory of each entry in ``calls.py``."""

import tracemalloc

from .calls import CALLS


def megabytes(job):
    """At the peak. Kernels allocate nothing, so NumPy's count is the whole."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


class EveryCall:
    params, param_names = (list(CALLS), ["small", "large"]), ("call", "size")

    def setup(self, call, size):
        make, sizes = CALLS[call]
        self.job = make(sizes[size == "large"])[0]
        self.job()

    def time_call(self, call, size):
        self.job()

    def track_peak_megabytes(self, call, size):
        return megabytes(self.job)

    track_peak_megabytes.unit = "MB"
