"""The routes from a user's function to the solver."""

import functools
import gc
import sys
import types
import weakref

import numba
import numpy as np
import pandas as pd
import pytest

import fastopt as fo

BOX = [(-9, 9)]
TARGET = 1.0
TARGETS = np.ones(200_000)
settings = types.ModuleType("settings")
settings.target = 1.0


def solve(fun, **options):
    result = fo.multistart(fun, BOX, 4, seed=0, **options)
    assert result.compiled
    return pytest.approx(result.x[0], abs=1e-6)


def distance_to_target(x):
    return x - TARGET


def test_a_changed_global_is_never_stale(monkeypatch):
    # Only near the minimum does the target matter, so no comparison at the starts could notice a change.
    def fun(x):
        return distance_to_target(x[0]) ** 2 if abs(x[0] - 1) < 0.01 else abs(x[0] - 1)

    assert solve(fun) == 1
    monkeypatch.setattr(sys.modules[__name__], "TARGET", 1.005)
    assert solve(fun) == 1.005


def test_changed_arrays_closures_defaults_and_modules_are_never_stale():
    shift = 0.0

    def fun(x, extra=0.0):
        return (x[0] - TARGETS[-1] - shift - settings.target - extra) ** 2

    assert solve(fun) == 2
    TARGETS[-1] += 1
    assert solve(fun) == 3
    shift = 1.0
    assert solve(fun) == 4
    settings.target = 2.0
    assert solve(fun) == 5
    fun.__defaults__ = (1.0,)
    assert solve(fun) == 6


def test_new_argument_values_compile_nothing():
    def fun(x, data, power):
        return np.sum(np.abs(data - x[0]) ** power)

    assert solve(fun, args=(np.array([1.0, 2.0]), 2)) == 1.5
    with numba.core.event.install_recorder("numba:compile") as recorder:
        assert solve(fun, args=(np.array([1.0, 2.0, 6.0]), 2)) == 3
    assert not recorder.buffer


@pytest.mark.parametrize(
    "data",
    [[1, 2, 6], pd.Series([1.0, 2.0, 6.0]), np.float32([1, 0, 2, 0, 6])[::2], np.broadcast_to([1.0, 2.0, 6.0], (2, 3))],
)
def test_arguments_as_users_hold_them(data):
    assert solve(lambda x, data: np.sum((data - x[0]) ** 2), args=data) == 3


def test_text_tuples_and_functions_as_arguments():
    def fun(x, kind, pair, transform):
        return transform(x[0] - pair[0] * pair[1]) ** 2 if kind == "square'); raise" else 0.0

    assert solve(fun, args=("square'); raise", (2, 1.5), distance_to_target)) == 4


def test_arguments_are_not_kept_alive():
    data = np.ones(3)
    reference = weakref.ref(data)
    solve(lambda x, data: (x[0] - data[0]) ** 2, args=(data,))
    del data
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("jit", [False, True])
def test_an_objective_may_overwrite_its_argument_and_return_one_element(jit):
    def fun(x):
        x -= 3
        return x**2

    assert fo.minimize(fun, 0, jit=jit).x == pytest.approx([3])


def test_a_python_objective_may_keep_its_argument():
    seen = []
    fo.minimize(lambda x: seen.append(x) or x[0] ** 2, 1.0)
    assert seen[0][0] == 1.0 != seen[-1][0]


def with_a_dictionary(x, table={"target": 2.0}):  # noqa: B006
    return (x[0] - table["target"]) ** 2


@pytest.mark.parametrize(
    ("fun", "args"),
    [
        (with_a_dictionary, ()),
        (functools.partial(lambda a, x: (x[0] - a) ** 2, 2.0), ()),
        (lambda x: (x[0] - pd.Series([2.0]).sum()) ** 2, ()),
        (lambda x: (x[0] - 2) ** 2 * (1 if int(abs(x[0]) + 2) ** 64 > 2**63 - 1 else 2), ()),
        (lambda x, data: np.sum((data - x[0]) ** 2), (np.ma.masked_equal([1.0, 3.0, 99.0], 99.0),)),
    ],
)
def test_what_cannot_be_compiled_faithfully_runs_in_python(fun, args):
    with pytest.warns(fo.CompilationWarning, match="cannot be compiled: .+") as caught:
        result = fo.multistart(fun, BOX, 4, args=args, seed=0)
    assert (len(caught), result.compiled) == (1, False)
    assert result.x == pytest.approx([2])
    with pytest.raises(TypeError, match="jit=True"):
        fo.multistart(fun, BOX, 4, args=args, jit=True, seed=0)


def test_side_effects_are_not_compiled_away():
    calls = 0

    def fun(x):
        nonlocal calls
        calls += 1
        return x[0] ** 2

    with pytest.warns(fo.CompilationWarning):
        result = fo.multistart(fun, BOX, 4)
    assert calls >= result.nfev


class Trouble(Exception):
    pass


def troubled(x):
    if abs(x[0]) < 1e-3:
        raise Trouble("too close")
    return x[0] ** 2


@pytest.mark.parametrize(("fun", "jit"), [(troubled, False), (troubled, True), (numba.njit(troubled), None)])
def test_an_exception_reaches_the_caller(fun, jit):
    with pytest.raises(Trouble, match="too close"):
        fo.minimize(fun, 5.0, jit=jit)
    with pytest.raises(Trouble, match="too close"):
        fo.multistart(fun, [(-1, 8)], 500, jit=jit, workers=2, seed=0)


@pytest.mark.parametrize("error", [StopIteration, GeneratorExit, KeyboardInterrupt, SystemExit])
def test_exceptions_that_python_treats_specially_reach_the_caller(error):
    def fun(x):
        raise error

    with pytest.raises(error):
        fo.minimize(fun, 5.0)


def test_a_compiled_plain_function_still_checks_its_indices():
    with pytest.raises(IndexError):
        fo.multistart(lambda x: x[0] ** 2 + x[int(abs(x[0]) < 1e-3)], [(-1, 8)], 50, seed=0)


def test_a_search_inside_an_objective():
    def profile(outer):
        return fo.minimize(lambda inner: (inner[0] - outer[0]) ** 2 + (inner[0] - 2) ** 2 + 1, 0.0).fun

    assert fo.minimize(profile, 0.0).x == pytest.approx([2], abs=1e-5)
