"""Reference data, simulated samples and child processes."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
_HARD_CASES = json.loads((ROOT / "tests" / "hard_cases.json").read_text())


def shared(name):
    """A reference file, read in place: a data frame or parsed JSON."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference file shared/data/{name} is not beside this checkout")
    return pd.read_csv(path) if path.suffix == ".csv" else json.loads(path.read_text())


def hard_cases(wanted):
    return [pytest.param(case, id=case["name"]) for case in _HARD_CASES if wanted(case)]


def simulate(family, shape, n, rng):
    uniform = np.random.default_rng(rng).random(n)
    return ((-np.log(uniform) if family == "gev" else uniform) ** -shape - 1) / shape


def start_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)


def output_of(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out.strip()


def run_python(code, **environment):
    return output_of(start_python(code, **environment))


def regression_data(n, p, correlation, family=None, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p)) + np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = X[:, :3] @ [1.5, -1.0, 0.7] + rng.normal(size=n) + 2
    return X, (y > np.quantile(y, 0.6)).astype(float) if family == "binomial" else y


def regression_reference(name):
    """A data set's reference results, predictors, response and fold labels."""
    case = shared("regression/reference.json")["datasets"][name]
    rows = shared(f"regression/{case['data']}")
    rows = rows if case["rows"] == "all" else rows.query(case["rows"])
    return case, rows[case["predictors"]], rows[case["response"]], rows["foldid"]
