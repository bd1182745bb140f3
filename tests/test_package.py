"""What importing costs, and that the examples and the manual run."""

import ast
import importlib.util
import re
import runpy
import sys

import pytest

import fastopt as fo

from .support import ROOT, run_python

# The rest are 3.
LAYERS = {
    "_kernels": 0,
    "_checks": 1,
    "_inputs": 1,
    "_report": 1,
    "_intervals": 1,
    "_compile": 2,
    "_run": 2,
    "_resampling": 2,
}


def imports_of(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def test_imports_point_down_only():
    wrong = []
    for path in (ROOT / "fastopt").rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for top, *rest in imports_of(path):
            upward = top == "fastopt" and LAYERS.get(rest[0], 3) > LAYERS.get(own, 3)
            foreign = own == "_kernels" and top not in {
                "fastopt",
                "numba",
                "llvmlite",
                "numpy",
                *sys.stdlib_module_names,
            }
            if upward or foreign or (top == "matplotlib" and own != "plot"):
                wrong.append((path.name, top, *rest))
    assert wrong == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs" / "reference.md").read_text()))
    modules = fo, fo.optimize, fo.extremes, fo.linear, fo.surrogates, fo.plot, fo.problems
    assert {name for module in modules for name in module.__all__} - listed == set()


@pytest.mark.parametrize(
    ("package", "call", "extra"),
    [
        ("matplotlib", "fo.plot", "'plot' extra"),
        ("numba_cuda", "fo.fit_many('gev', [[1]], device='cuda')", '"cuda" extra'),
    ],
)
def test_a_missing_extra_is_named(package, call, extra):
    code = f"""
        import sys, fastopt as fo
        sys.modules[{package!r}] = None
        try:
            {call}
        except ImportError as error:
            print(error)
    """
    assert extra in run_python(code)


def test_importing_compiles_nothing_and_loads_nothing_heavy():
    code = """
        import sys
        from numba.core import event
        with event.install_recorder("numba:compile") as recorder:
            import fastopt
        print(len(recorder.buffer), [m for m in ("sklearn", "scipy.stats", "matplotlib", "pandas") if m in sys.modules])
    """
    assert run_python(code) == "0 []"


PRINTED = {
    "rainfall.py": ["152 values", "7.44027", "0.184499", "-485.093721", "100,000 CONVERGED", "106.33"],
    "diabetes_lasso.py": ["1,100 CONVERGED", "bmi", "13 knots"],
    "bighorn.py": ["FLAT", "determine w, p", "-13.661588", "(0.5, 1.0)", "0.40271"],
    "decay_curve.py": ["huber loss", "halved after 1."],
    "global_methods.py": ["rainfall GPD  ant_colony       485.093721", "schwefel      genetic", "0.184499"],
    "travelling_salesman.py": ["CONVERGED", "fun   7."],
    "rainfall_extremes.py": ["106.328", "80.778  185.419", "-461.98184", "GEV fit to 48"],
    "trend_map.py": ["4,000 CONVERGED", "of the patch, 1% elsewhere"],
    "outliers.py": ["HuberRegressor    slope 1.", "LADRegressor      slope 1."],
    "classifiers.py": ["logistic: 569 predictions, with accuracy 0.95", "naive Bayes"],
    "wavy_surrogates.py": ["spread=1)    10 units", "spread=0.2)  16 units"],
    "camel_surrogate.py": ["1,600 points", "[0.09101", "[-0.09101"],
    "himmelblau.py": ["100,000 CONVERGED", "[3, 2]", "[-3.77931, -3.28319]"],
}


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_examples(example, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / example))
    printed = capsys.readouterr().out
    assert [text for text in PRINTED[example] if text not in printed] == []


PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_code_in_the_manual_runs_without_a_warning(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec("\n".join(PAGES[page]), namespace)
    assert "fo" in namespace
