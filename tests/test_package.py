"""What importing costs, and that the examples and the manual run."""

import re
import runpy

import pytest

from .support import ROOT, run_python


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
    "rainfall_extremes.py": ["106.328", "80.8575  184.988", "-461.98184", "GEV fit to 48"],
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
