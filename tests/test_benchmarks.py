"""That the asv suite runs, and covers the public names. Nothing is timed."""

import importlib
import inspect
import re

import pytest

import fastopt as fo
from benchmarks.suite import accuracy
from benchmarks.suite.calls import CALLS

from .support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")

TOO_LONG = "BootstrapMemory", "PathMemory", "MillionStarts", "Startup", "EveryCall"
MODULES = [f"benchmarks.suite.{path.stem}" for path in sorted((ROOT / "benchmarks" / "suite").glob("[a-z]*.py"))]
CLASSES = [
    found
    for module in MODULES
    for name, found in inspect.getmembers(importlib.import_module(module), inspect.isclass)
    if found.__module__ == module and name not in TOO_LONG
]


def test_every_public_function_and_estimator_has_a_benchmark():
    names = {
        name
        for module in (fo, fo.extremes, fo.linear, fo.surrogates)
        for name in module.__all__
        if inspect.isfunction(found := getattr(module, name)) or hasattr(found, "fit")
    }
    assert names - {call.split()[0] for call in CALLS} == {"cache_folder", "precompile", "PolynomialFeatures"}


@pytest.mark.parametrize("call", CALLS)
def test_each_call_runs_at_its_small_size(call):
    make, sizes = CALLS[call]
    assert make(sizes[0])[0]() is not None


@pytest.mark.parametrize("suite", CLASSES)
def test_each_class_runs_with_its_first_parameters(suite):
    benchmark, choices = suite(), getattr(suite, "params", [])
    first = [own[0] for own in (choices if len(getattr(suite, "param_names", ())) != 1 else [choices])]
    getattr(benchmark, "setup", lambda *_: None)(*first)
    results = [getattr(benchmark, name)(*first) for name in dir(suite) if re.match("time_|track_", name)]
    assert results
    if suite.__module__ == accuracy.__name__:
        assert 0.0 <= results[0] < 2e-3
