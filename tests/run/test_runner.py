"""Threads, forks, Ctrl-C and the progress bar."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastopt as fo
from fastopt._run.blocks import run_tasks

from ..support import output_of, run_python, simulate, start_python

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@given(st.integers(1, 5000), st.integers(1, 9), st.booleans())
def test_every_task_runs_once(count, workers, interruptible):
    done = []
    worker = nullcontext(lambda first, last: done.extend(range(first, last)))
    run_tasks(lambda stop: worker, count, workers=workers, interruptible=interruptible)
    assert sorted(done) == list(range(count))


def test_calls_from_several_threads():
    def job(seed):
        replicates = fo.fit("gpd", simulate("gpd", 0.1, 80, seed)).bootstrap(3000, seed=seed)
        search = fo.multistart(lambda x, a: (x[0] - a) ** 2, [(-20, 20)], 500, args=float(seed), seed=seed)
        return replicates.confint(), search.runs.x.tobytes(), fo.minimize(lambda x: (x[0] - seed) ** 2, 0).fun

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, range(12))) == list(map(job, range(12)))


@posix_only
def test_a_forked_child():
    code = """
        import multiprocessing, numpy as np, fastopt as fo
        fit = fo.fit("gpd", np.random.default_rng(0).exponential(size=80))
        def job(seed):
            search = fo.multistart(lambda x: (x[0] - seed) ** 2, [(-5, 5)], 100, seed=1, workers=2)
            return fit.bootstrap(2000, seed=seed, workers=2).confint(), search.fun
        first = job(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(job, [1, 2]) == [first, job(2)])
    """
    assert run_python(code) == "True"


LONG_JOBS = {
    "bootstrap": "fit.bootstrap(2 * 10**7 if long else 1)",
    "bootstrap on one thread": "fit.bootstrap(2 * 10**7 if long else 1, workers=1)",
    "compiled multistart": "fo.multistart(slow, [(-5, 5)] * 9, 1000 if long else 1, args=10**7 * long)",
    "compiled minimize": "fo.minimize(slow, np.ones(9), 10**7 * long)",
    "Lasso path": "fo.lasso_path(*design, 10**4 if long else 1, groups=np.arange(2000) // 5, alpha_min_ratio=1e-5)",
    "Lasso cross-validation": "fo.lasso_cv(*design, 1000 if long else 1, folds=500 if long else 2)",
    "Python minimize": "fo.minimize(lambda x: x @ x, np.ones(500 if long else 1), method='nelder-mead')",
}


@posix_only
@pytest.mark.parametrize("job", LONG_JOBS)
def test_ctrl_c_stops_the_work(job):
    process = start_python(f"""
        import signal, threading, time, numba, numpy as np, fastopt as fo
        signal.signal(signal.SIGINT, signal.default_int_handler)
        fit = fo.fit("gpd", np.random.default_rng(0).exponential(size=2000))
        @numba.njit(nogil=True)
        def slow(x, rounds):
            total = x[0]
            for _ in range(rounds):
                total = np.cos(total)
            return np.sum(x * x) + 1e-30 * total
        design = np.random.default_rng(0).normal(size=(1000, 2000)), np.arange(1000.0)
        long = 0
        {LONG_JOBS[job]}
        long = 1
        print("ready", flush=True)
        try:
            {LONG_JOBS[job]}
        except KeyboardInterrupt:
            for thread in threading.enumerate()[1:]:
                thread.join(5)
            print("interrupted", threading.active_count())
    """)
    assert process.stdout.readline() == "ready\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "interrupted 1"


@posix_only
def test_no_interrupt_is_lost_wherever_it_falls_in_a_callback():
    process = start_python("""
        import signal, numpy as np, fastopt as fo
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        fo.minimize(lambda x: x @ x, [1.0], method="nelder-mead")
        def starts_the_clock(x):
            if delays:
                signal.setitimer(signal.ITIMER_REAL, delays.pop())
            return x @ x
        heard = 0
        for delay in np.linspace(1e-5, 3e-4, 500):
            delays = [delay]
            try:
                fo.minimize(starts_the_clock, np.ones(50), method="nelder-mead")
            except KeyboardInterrupt:
                heard += 1
        print(heard)
    """)
    assert output_of(process) == "500"


def test_the_progress_bar_appears_on_request_only(capsys):
    fit = fo.fit("gpd", np.random.default_rng(0).exponential(size=80))
    fit.bootstrap(1000)
    assert capsys.readouterr() == ("", "")
    fit.bootstrap(1000, progress=True)
    assert "100%" in capsys.readouterr().err


def test_an_objective_that_is_parallel_itself():
    code = """
        import numba, numpy as np, fastopt as fo
        @numba.njit(parallel=True)
        def fun(x, data):
            return np.sum((data - x[0]) ** 2)
        print(round(fo.multistart(fun, [(0, 9)], 50, args=np.arange(9.0)).x[0], 6))
    """
    assert run_python(code, NUMBA_THREADING_LAYER="workqueue") == "4.0"
