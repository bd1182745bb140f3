"""Jobs on worker processes give the bits of a local run, whatever happens on the way."""

import multiprocessing
import os
import pickle
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask.array
import numba
import numpy as np
import pytest
import xarray as xr
from dask.distributed import Client, LocalCluster

import fastopt as fo
from fastopt import surrogates

from ..support import draw, regression_data, run_python

pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
BOX, YEARS = [(-5, 5)] * 2, np.arange(1971.0, 2011.0)


@pytest.fixture(scope="module")
def client():
    options = dict(host="127.0.0.1", dashboard_address=None, scheduler_port=0, silence_logs=50)
    with LocalCluster(2, threads_per_worker=1, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["client", "pool"])
def executor(request):
    return request.getfixturevalue(request.param)


def himmelblau(x, a=11.0):
    return (x[0] ** 2 + x[1] - a) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def decay(t, size, rate):
    return size * np.exp(-rate * t)


@fo.model(rate=(0, None))
def waiting(t, rate):
    return np.log(rate) - rate * t


@waiting.simulator
def _(rng, size, rate):
    return rng.exponential(1 / rate, size)


def fitted(fits):
    return [*fits.params.values(), *fits.se.values(), fits.loglik, fits.status, fits.n]


def replicated(fit, count, **options):
    replicates = fit.bootstrap(count, seed=3, **options)
    return [*replicates.params.values(), replicates.status]


def searched(fun, count=300, **options):
    runs = fo.multistart(fun, BOX, count, seed=3, **options).runs
    return runs.x, runs.fun, runs.status, runs.nfev, runs.method


def explored(method, **options):
    found = method(himmelblau, BOX, chains=5, max_evals=20_000, seed=3, **options)
    return found.x, found.fun, found.status, found.nfev


def with_levels(**options):
    fits = fo.fit_many("gev", draw("gev", (700, 40), 1), covariates={"loc": {"year": YEARS}}, **options)
    return *fitted(fits), fits.return_level(50, at={"year": 2030}).high


def curves(count, **options):
    t = np.linspace(0, 4, 20)
    y = decay(t, 3, 0.7) + np.random.default_rng(0).normal(0, 0.1, (*count, 20))
    found = fo.curve_fit(decay, t, y, [1, 1], sigma=np.abs(y) + 1, bounds=(0, 9), starts=3, seed=1, **options)
    return *found.params.values(), *found.se.values(), found.status


def validated(**options):
    found = fo.lasso_cv(*regression_data(300, 60, 0.5), folds=5, seed=3, **options)
    return found.fold_errors, found.mean, found.se, found.path.coef


def selected(**options):
    found = fo.stability_selection(*regression_data(80, 30, 0.5), subsamples=20, seed=3, **options)
    return found.frequency, found.n_selected, found.status


def surrogate():
    points = np.random.default_rng(0).uniform(-5, 5, (60, 2))
    return surrogates.RBFNetwork(spread=4.0, goal=1.0).fit(points, himmelblau(points.T))


def kepler(anomaly, mean, eccentricity):
    return anomaly - eccentricity * np.sin(anomaly) - mean


def solved(found):
    return found.x, found.fun, found.status, found.nfev


def optima(**options):
    found = fo.find_optima(himmelblau, BOX, max_evals=3000, seed=3, **options)
    return found.x, found.fun, found.nfev, found.best_x


def evaluated(**options):
    found = fo.linear.evaluate(fo.linear.NaiveBayes(), *regression_data(90, 4, 0.2, "binomial"), cv=4, **options)
    return found.confusion, *found.roc


MEANS = np.linspace(0.1, 3, 5000)
SAMPLE = draw("gev", 40, 2)
JOBS = {
    "bootstrap": lambda **on: replicated(fo.fit("gev", SAMPLE), 5000, **on),
    "resampling": lambda **on: replicated(fo.fit("gev", SAMPLE), 900, kind="resample", **on),
    "own simulator": lambda **on: replicated(fo.fit(waiting, SAMPLE), 700, **on),
    "lr_test": lambda **on: [fo.lr_test(fo.fit("gumbel", SAMPLE), fo.fit("gev", SAMPLE), 600, seed=3, **on).statistics],
    "goodness": lambda **on: [fo.goodness_of_fit(fo.fit("gev", SAMPLE), 300, seed=3, **on).statistics],
    "fit_many": with_levels,
    "own covariates": lambda **on: fitted(
        fo.fit_many("gev", draw("gev", (300, 40), 1), covariates={"loc": {"x": draw("normal", (300, 40), 2)}}, **on)
    ),
    "ragged": lambda **on: fitted(fo.fit_many("gpd", [draw("gpd", 30 + i, i) for i in range(250)], threshold=1, **on)),
    "multistart": lambda **on: searched(himmelblau, args=(9.0,), method=None, **on),
    "jitted": lambda **on: searched(numba.njit(lambda x: -(x[0] ** 2) - x[1] ** 4), maximize=True, **on),
    "in Python": lambda **on: searched(himmelblau, 20, jit=False, **on),
    "surrogate": lambda **on: searched(surrogate(), 40, **on),
    "anneal": lambda **on: explored(fo.anneal, **on),
    "genetic": lambda **on: explored(fo.genetic, target=1e-9, **on),
    "curves": lambda **on: curves((30, 4), **on),
    "one curve": lambda **on: curves((), **on),
    "lasso_cv": validated,
    "stability": selected,
    "roots": lambda **on: solved(fo.find_root(kepler, (0, MEANS + 1), args=(MEANS, 0.5), **on)),
    "roots by NumPy": lambda **on: solved(fo.find_root(kepler, (0, 4), args=(MEANS, 0.5), jit=False, **on)),
    "complex roots": lambda **on: solved(fo.find_root(lambda z, a: z * z + a, x0=1j, args=MEANS[:30], jit=False, **on)),
    "systems": lambda **on: solved(
        fo.find_root(lambda x: x**3 + x[::-1] - 2, x0=MEANS[:40].reshape(20, 2), jit=False, **on)
    ),
    "scalar minima": lambda **on: solved(
        fo.minimize_scalar(lambda x, a: np.cosh(x - a), (0, MEANS[:40] + 1), args=MEANS[:40], jit=False, **on)
    ),
    "find_optima": optima,
    "threshold": lambda **on: [
        fo.extremes.choose_threshold(draw("gpd", 900, 1), replicates=9, seed=3, **on).discrepancy
    ],
    "evaluate": evaluated,
}


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("job", JOBS)
def test_same_bits_as_a_local_run(job, executor):
    expected = JOBS[job]()
    assert_same(JOBS[job](executor=executor), expected)


def test_killing_a_worker_changes_nothing(client, tmp_path):
    def fatal(x):
        if x[0] > 4.9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return himmelblau(x)

    assert_same(searched(fatal, jit=False, executor=client), searched(himmelblau, jit=False))
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2)


def test_an_exception_comes_back_with_its_traceback(executor):
    class Refusal(Exception):
        pass

    def choosy(x):
        if x[0] > 4.9:
            raise Refusal("too far")
        return himmelblau(x)

    with pytest.raises(Refusal, match="too far") as caught:
        searched(choosy, jit=False, executor=executor)
    assert "in choosy" in "".join(traceback.format_exception(caught.value))


def test_a_large_argument_is_unpickled_once_by_each_worker(executor, tmp_path):
    class Counted:
        def __init__(self):
            self.ballast = np.ones(2_000_000)

        def __setstate__(self, state):
            with (tmp_path / "opened").open("a") as file:
                print(os.getpid(), file=file)

    searched(lambda x, _: himmelblau(x), args=(Counted(),), jit=False, executor=executor)
    opened = (tmp_path / "opened").read_text().split()
    assert 0 < len(opened) == len(set(opened))


class Interrupting(ThreadPoolExecutor):
    def __init__(self, blocks):
        super().__init__(1)
        self.left, self.tasks = blocks, 0

    def submit(self, function, tasks, *others):
        self.left, self.tasks = self.left - 1, self.tasks + len(tasks)
        return super().submit(function, tasks, *others) if self.left >= 0 else super().submit(self.interrupt)

    def interrupt(self):
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    "job", ["bootstrap", "resampling", "fit_many", "multistart", "anneal", "lasso_cv", "stability", "roots", "evaluate"]
)
def test_an_interrupted_job_is_finished_later(job, pool):
    with Interrupting(2) as broken, pytest.raises(KeyboardInterrupt) as caught:
        JOBS[job](executor=broken, workers=1)
    left = pickle.loads(pickle.dumps(caught.value.unfinished))
    assert 0 < len(left.tasks) < left.count
    assert {len(values) for values in left.results.values()} == {len(left.tasks)}
    with Interrupting(10**6) as counting:
        assert repr(left.resume(counting)) == repr(left.resume(pool)) == repr(left.resume())
    assert job == "anneal" or counting.tasks == left.count - len(left.tasks)


def test_a_resumed_job_keeps_its_fresh_seed_and_its_data():
    fit, starts = fo.fit("gev", SAMPLE), np.random.default_rng(0).uniform(-5, 5, (500, 2))
    with Interrupting(3) as broken, pytest.raises(KeyboardInterrupt) as caught:
        fit.bootstrap(9000, executor=broken)
    left = caught.value.unfinished
    whole = fit.bootstrap(9000, seed=left.seed).params["shape"]
    assert_same([left.results["shape"], left.resume().params["shape"]], [whole[left.tasks], whole])

    expected = fo.multistart(himmelblau, starts=starts).runs.x
    with Interrupting(3) as broken, pytest.raises(KeyboardInterrupt) as caught:
        fo.multistart(himmelblau, starts=starts, executor=broken)
    starts[:] = 0.0
    assert_same([caught.value.unfinished.resume().runs.x], [expected])


def test_functions_and_models_from_a_main_program():
    code = """
        import multiprocessing, concurrent.futures, numpy as np, fastopt as fo
        CENTRE = np.array([1.0, 2.0])
        def square(v): return v * v
        def bowl(x): return square(x[0] - CENTRE[0]) + square(x[1] - CENTRE[1])
        @fo.model(rate=(0, None))
        def waiting(t, rate): return np.log(rate) - rate * t
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for CENTRE[0] in (1.0, 3.0):
                found = fo.multistart(bowl, [(-5, 5)] * 2, 50, executor=pool)
                print(found.x.round(6), found.compiled)
            print(fo.fit_many(waiting, [[1, 3], [4, 4]], executor=pool).params["rate"].round(6))
    """
    assert run_python(code).splitlines() == ["[1. 2.] True", "[3. 2.] True", "[0.5  0.25]"]


def test_refusals(pool):
    with pytest.raises(TypeError, match=r"executor must be a dask\.distributed\.Client"):
        searched(himmelblau, executor=4)
    with pytest.raises(ValueError, match="not both"):
        searched(himmelblau, executor=pool, device="cuda")
    with pytest.raises(TypeError, match="must be picklable"):
        searched(lambda x, lock: x[0], args=(threading.Lock(),), jit=False, executor=pool)


def grid(family, shape=(40, 18, 14)):
    values = draw(family, shape, 5)
    values[:, 0, 0], values[:7, 3] = np.nan, np.nan
    return xr.DataArray(values, dims=("time", "y", "x"), coords={"time": YEARS, "y": np.arange(18) * 0.5})


FIELD = grid("normal").fillna(1.0)
LAZY = {
    "trend": ("gev", lambda cut: {"covariates": {"loc": {"year": FIELD.time}}}),
    "field": ("gev", lambda cut: {"covariates": {"loc": {"z": cut(FIELD.transpose("x", "time", "y"))}}}),
    "pilot": ("student_t", lambda cut: {}),
    "censored": ("weibull", lambda cut: {"censored": FIELD.isel(x=0, drop=True) > 8, "weights": 2}),
    "threshold": ("gpd", lambda cut: {"threshold": cut(FIELD.isel(time=0, drop=True)) / 9, "obs_per_year": 4}),
    "process": ("point_process", lambda cut: {"threshold": 4 + (FIELD.time - 1971) / 40, "obs_per_year": 4}),
}


@pytest.mark.parametrize("case", LAZY)
def test_a_lazy_grid_gives_the_same_bits(case):
    family, options = LAZY[case]
    data = grid("gev" if family == "point_process" else family)
    expected = fo.fit_many(family, data, axis="time", **options(lambda array: array))
    lazy = fo.fit_many(family, data.chunk(y=5, x=8), axis="time", **options(lambda array: array.chunk(y=7)))
    assert lazy.params["scale"].chunks == ((5, 5, 5, 3), (8, 6))
    xr.testing.assert_identical(lazy.compute().to_dataset(), expected.to_dataset())
    assert lazy.fit_at(6, 9).loglik == expected.fit_at(6, 9).loglik


def test_a_lazy_grid_is_read_only_when_asked_and_a_chunk_at_a_time(client):
    read = []

    def reading(block):
        read.append(block.shape)
        return block

    data = grid("gev")
    source = dask.array.from_array(data.values, (40, 9, 7)).map_blocks(reading, meta=data.values[:0, :0, :0])
    lazy, expected = (fo.fit_many("gev", data.copy(data=own), axis="time") for own in (source, data.values))
    levels = lazy.return_level([10, 100])
    assert "not yet computed" in repr(lazy) + repr(levels)
    assert lazy.success.chunks == lazy.aic.chunks == lazy.bic.chunks
    assert not read
    xr.testing.assert_identical(levels.high[:, :9, :7].compute(), expected.return_level([10, 100]).high[:, :9, :7])
    assert read == [(40, 9, 7)]

    by_time = fo.fit_many("gev", dask.array.from_array(data.values, (10, 18, 14)), axis=0, executor=client)
    assert_same(fitted(by_time.compute()), fitted(expected))
    with pytest.raises(ValueError, match="period"):
        lazy.return_level(-1)


def test_a_lazy_grid_on_any_executor(executor):
    data = draw("gev", (20, 40), 1)
    lazy, expected = (
        fo.fit_many("gev", dask.array.from_array(data, (5, 40)), executor=executor),
        fo.fit_many("gev", data),
    )
    assert_same(fitted(lazy.compute()), fitted(expected))
    assert lazy.fit_at(7).loglik == expected.fit_at(7).loglik


def test_a_grid_far_larger_than_memory():
    data = dask.array.random.default_rng(0).gumbel(size=(40_000, 40_000, 50), chunks=(400, 400, 50))
    lazy = fo.fit_many("gev", data)
    assert abs(lazy.params["shape"][-400:, -400:].mean().compute()) < 0.02
