"""A new process that finishes a small bootstrap, against one that imports Numba and calls one cached function."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numba

import fastopt as fo

from ..suite.problems import SMALL_BOOTSTRAP, himmelblau, six_hump_camel
from .timing import fastest, header, row, verdict

BASELINE = """
import numba

@numba.njit(cache=True)
def increment(x):
    return x + 1

increment(1.0)
"""


def run():
    with tempfile.TemporaryDirectory() as folder:

        def process(source, cache):
            script = Path(folder, f"script{len(source)}.py")
            if not script.exists():
                script.write_text(source)
            subprocess.run([sys.executable, script], check=True, env={**os.environ, "FASTOPT_CACHE_DIR": cache})

        ((cold, _),) = fastest(lambda: process(SMALL_BOOTSTRAP, tempfile.mkdtemp(dir=folder)), rounds=2)
        (baseline, _), (warm, _) = fastest(
            lambda: process(BASELINE, folder), lambda: process(SMALL_BOOTSTRAP, folder), rounds=8
        )
    header("cache", "fastopt, s", "baseline, s", "ratio (at most)")
    row("warm", warm, baseline, verdict(warm / baseline, 1.5, at_most=True))
    row("empty", cold, baseline, verdict(cold / baseline, 30, at_most=True))

    fo.multistart(himmelblau, starts=[[0, 0]])
    with numba.core.event.install_recorder("numba:compile") as recorder:
        ((seconds, _),) = fastest(lambda: fo.multistart(six_hump_camel, starts=[[1, 1]]), rounds=1)
    compiled = {event.data["dispatcher"].py_func.__name__ for _, event in recorder.buffer}
    print(f"\nA new objective takes {seconds:.2f} s, and compiles: {', '.join(sorted(compiled))}.")
