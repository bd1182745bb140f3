import functools
import itertools
import pickle

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastopt as fo
from fastopt import Status, problems

from ..support import shared
from .test_minimize import failures_expected

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
METHODS = {
    "anneal": fo.anneal,
    "exchange": functools.partial(fo.anneal, replicas=5),
    "genetic": fo.genetic,
    "differential": functools.partial(fo.genetic, variation="differential"),
    "ants": fo.ant_colony,
}
every_method = pytest.mark.parametrize("search", METHODS.values(), ids=METHODS)
CAMEL = problems.six_hump_camel()


@every_method
@pytest.mark.parametrize("make", [problems.rastrigin, problems.ackley, problems.schwefel, problems.rosenbrock])
def test_hard_functions(search, make):
    problem = make(3 if search is fo.ant_colony else 8)
    result = search(problem, problem.bounds, seed=0)
    assert (result.status, result.compiled) == (Status.CONVERGED, True)
    np.testing.assert_allclose(result.x, problem.optima[0], atol=1e-5)
    quick = search(problem, problem.bounds, seed=0, target=1e-6)
    assert quick.fun <= 1e-6
    assert quick.nfev < result.nfev


@failures_expected
@given(st.sampled_from([*METHODS.values(), fo.find_optima]), st.integers(1, 1500), st.booleans(), st.integers(0, 99))
def test_the_budget_holds_and_the_best_is_kept(search, budget, has_target, seed):
    seen = []

    def fun(x):
        assert np.all(np.abs(x) <= 2)
        seen.append(np.sum(np.abs(x - 0.3) + np.sin(9 * x)) if x[0] > -1.5 else np.inf)
        return seen[-1]

    options = {"target": -9} if has_target and search is not fo.find_optima else {}
    result = search(fun, [(-2, 2), (-2, 2), (1, 1)], max_evals=budget, seed=seed, jit=False, **options)
    assert result.nfev == len(seen) <= budget
    x, value = (result.best_x, result.best_fun) if search is fo.find_optima else (result.x, result.fun)
    assert value == min(seen)
    assert value == np.inf or value == fun(x)


@pytest.mark.parametrize("search", [*METHODS.values(), fo.find_optima])
def test_the_same_bits_for_any_workers(search):
    problem = problems.rastrigin(4)
    one, three = (search(problem, problem.bounds, max_evals=20_000, seed=5, workers=workers) for workers in (1, 3))
    np.testing.assert_array_equal(one.x, three.x)
    assert one.nfev == three.nfev
    assert repr(pickle.loads(pickle.dumps(one))) == repr(three)


@pytest.mark.parametrize("acceptance", [0.3, 0.8])
def test_the_temperature_follows_the_objective(acceptance):
    plain, bounds = problems.rastrigin().fun, [(-5, 5)] * 6
    fun = numba.njit(lambda x, factor: factor * plain(x - 1))
    options = {"seed": 0, "acceptance": acceptance, "cooling": lambda share: 1e-5 ** max(share - 0.1, 0)}
    small, usual, large = (fo.anneal(fun, bounds, args=factor, **options) for factor in (1e-6, 1.0, 1e6))
    for result, factor in ((small, 1e-6), (large, 1e6)):
        assert result.trace.temperature[0] == pytest.approx(factor * usual.trace.temperature[0])
        np.testing.assert_allclose(result.x, 1, atol=1e-6)
    assert usual.trace.acceptance[3] == pytest.approx(0.5 + acceptance / 2, abs=0.25)
    assert np.all(np.diff(usual.trace.fun) <= 0)


@pytest.mark.parametrize("cooling", ["geometric", "linear", "reciprocal", "logarithmic"])
def test_schedules_and_a_given_temperature(cooling):
    result = fo.anneal(CAMEL, CAMEL.bounds, maximize=True, temperature=2, cooling=cooling, seed=0, polish="newton")
    assert (result.trace.temperature[0], result.hits) == (2, 4)
    assert np.all(np.diff(result.trace.temperature[:-1]) < 0)
    assert result.fun == pytest.approx(CAMEL.value, abs=1e-12)


@pytest.mark.parametrize("name", ["rain_gpd", "dowjones_gpd"])
def test_likelihoods(name):
    case = shared("extremes/reference.json")["fits"][name]
    series = shared(f"extremes/{case['data']}").iloc[:, -1].to_numpy()
    series = series if name == "rain_gpd" else 100 * np.diff(np.log(series))
    excesses = series[series > case["threshold"]] - case["threshold"]

    def cost(p, y):
        return len(y) * np.log(p[0]) + (1 + 1 / p[1]) * np.sum(np.log1p(p[1] * y / p[0]))

    assert fo.anneal(cost, [(0, 100), (-1, 2)], args=(excesses,), seed=0).fun == pytest.approx(case["nll"], abs=1e-6)
    for method in ("anneal", "genetic", "ant_colony", "find_optima"):
        fit = fo.fit("gpd", series, threshold=case["threshold"], method=method)
        assert (fit.method, fit.loglik) == (method, pytest.approx(-case["nll"], abs=1e-6))


@pytest.mark.parametrize("method", ["anneal", "genetic", "ant_colony", "find_optima"])
def test_a_global_fit_finds_what_one_start_misses(method):
    @fo.model(frequency=(0.1, 40), sd=(0, None))
    def wave(t, y, frequency, sd):
        return -0.5 * ((y - np.sin(frequency * t)) / sd) ** 2 - np.log(sd)

    rng = np.random.default_rng(0)
    t = rng.uniform(0, 10, 80)
    fit = fo.fit(wave, (t, np.sin(31 * t) + rng.normal(0, 0.3, 80)), method=method)
    assert fit.params["frequency"] == pytest.approx(31, abs=0.05)
    with pytest.raises(ValueError, match="one sample"):
        fo.fit_many("gev", np.ones((2, 9)), method=method)


def cost_of(order, table):
    return sum([table[i, order[i]] for i in range(len(order))])


def swap(order, u, table):
    i, j = int(u[0] * len(order)), int(u[1] * len(order))
    order[i], order[j] = order[j], order[i]


def swap_change(order, u, table):
    i, j = int(u[0] * len(order)), int(u[1] * len(order))
    return table[i, order[j]] + table[j, order[i]] - table[i, order[i]] - table[j, order[j]]


@pytest.mark.parametrize(
    "options", [{}, {"change": swap_change}, {"change": swap_change, "replicas": 4}, {"jit": False}]
)
def test_a_discrete_problem(options):
    table = np.random.default_rng(0).normal(size=(7, 7))
    result = fo.anneal(cost_of, x0=range(7), move=swap, args=(table,), maximize=True, seed=0, max_evals=8000, **options)
    assert (result.status, result.compiled) == (Status.CONVERGED, "jit" not in options)
    assert tuple(result.x) == max(itertools.permutations(range(7)), key=lambda order: cost_of(order, table))
    assert (result.fun, result.nfev) == (cost_of(result.x, table), 8000)


def test_a_change_that_disagrees_is_refused():
    table = np.random.default_rng(0).normal(size=(7, 7))
    with pytest.raises(ValueError, match="does not agree"):
        fo.anneal(cost_of, x0=range(7), move=swap, change=lambda *a: -swap_change(*a), args=(table,), jit=False)


@every_method
def test_objectives_without_a_minimum(search):
    for fun, status in [(lambda x: np.nan, "NOT_FINITE"), (lambda x: np.log(max(x[0], 0.0)), "UNBOUNDED")]:
        with pytest.warns(fo.ConvergenceWarning, match=status):
            assert not search(fun, [(-1, 1)], seed=0).success


@pytest.mark.parametrize("search", [fo.anneal, fo.genetic, fo.ant_colony, fo.find_optima])
@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"bounds": None}, ValueError, "needs bounds"),
        ({"bounds": [(0, 1), (0, None)]}, ValueError, r"finite bounds, but bounds\[1\]"),
        ({"bounds": [(0, 1)] * 10_001}, ValueError, "at most"),
        ({"max_evals": 0}, ValueError, "max_evals"),
        ({"fun": lambda x: x}, ValueError, "one number"),
        ({"fun": lambda x: {}["mine"]}, KeyError, "mine"),
    ],
)
def test_bad_input_names_its_cause(search, options, error, cause):
    with pytest.raises(error, match=cause):
        search(**{"fun": CAMEL, "bounds": CAMEL.bounds, **options})


@pytest.mark.parametrize("number", range(10))
def test_the_niching_problems(number):
    problem = problems.niching()[number]
    case = shared("niching.json")["functions"][number]
    assert (problem.bounds, problem.max_evals) == (list(map(tuple, case["bounds"])), case["max_evaluations"])
    assert problem.value == pytest.approx(case["optimum_value_computed"], rel=1e-12)
    np.testing.assert_allclose(sorted(problem.optima.round(9).tolist()), sorted(case["global_optima"]), atol=1e-8)
    for x in np.random.default_rng(0).uniform(*np.transpose(problem.bounds), (20, problem.dimension)):
        names = {**vars(np), "max": max, **{f"x{j + 1}": value for j, value in enumerate(x)}}
        assert problem(x) == pytest.approx(eval(case["formula"], names), abs=1e-10)
    optima = fo.find_optima(problem, problem.bounds, maximize=True, max_evals=problem.max_evals, seed=0)
    assert 0.97 <= np.sum(optima.fun > problem.value - 1e-5) / len(problem.optima) <= 1
    assert optima.nfev <= problem.max_evals


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_the_camel_has_six_minima_and_no_saddle(seed):
    many = fo.multistart(CAMEL, CAMEL.bounds, 2000, maximize=True, seed=seed)
    for optima in (fo.find_optima(CAMEL, CAMEL.bounds, maximize=True, max_evals=20_000, seed=seed), many.optima):
        inside = optima.x[optima.status == Status.CONVERGED]
        assert [fo.classify_point(CAMEL, x).kind for x in inside] == ["maximum"] * 6 == ["maximum"] * len(optima)
        assert optima.complete
        assert "no sign of further optima" in repr(optima)


def test_a_short_list_says_so():
    problem = problems.shubert()
    few = fo.find_optima(problem, problem.bounds, maximize=True, max_evals=3000, seed=0)
    for optima in (few, fo.multistart(problem, problem.bounds, 50, maximize=True, seed=0).optima):
        assert not optima.complete
        assert optima.unseen > 0.2
        assert "probably incomplete" in repr(optima)
    with pytest.warns(fo.ConvergenceWarning, match="every point"):
        assert not len(fo.find_optima(lambda x: np.nan, [(0, 1)], max_evals=1000))


def test_the_hill_valley_test_merges_only_what_shares_a_basin():
    search = fo.multistart(lambda x: np.sum(x**2 * (x - 2) ** 2 + 0.1 * x), [(-1, 3)], 200, seed=0)
    search.runs._resolution.flags.writeable = True
    search.runs._resolution[:] = 0, 1e-12  # As if no run had placed its minimum.
    assert (len(search.optima), search.optima.hits.sum()) == (2, 200)
    assert search.optima.nfev > 0


def test_plots():
    assert len(fo.plot.search_trace(fo.genetic(CAMEL, CAMEL.bounds, seed=0))) == 2
    for problem, count in ((CAMEL, 6), (problems.five_uneven_peak_trap(), 5)):
        assert len(fo.plot.landscape(problem, problem.bounds, maximize=True, points=40).lines[0].get_xdata()) == count
