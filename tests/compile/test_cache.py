"""The disk cache, in fresh processes."""

import os
import shutil

import pytest

import fastopt as fo
from fastopt._compile.cache import share_cache

from ..support import ROOT, output_of, run_python, start_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="tests POSIX permissions")

# Prints a model's value, and whether it came from the cache.
JOB = """
    import os; os.umask(0)
    import numpy as np
    from fastopt._compile.codegen.likelihood import compile_function
    factor = float(os.environ.get("FACTOR", 2))
    function = compile_function(lambda a: factor * (a + 1), 1, 0)
    print(function(np.ones(1), 1, np.zeros(1), np.zeros(2)), "hit" if function.dispatcher.stats.cache_hits else "miss")
"""


def job(folder, **environment):
    return run_python(JOB, FASTOPT_CACHE_DIR=folder, **environment)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled") / "cache"
    assert job(folder) == "4.0 miss"
    return folder


@pytest.fixture
def cache(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "cache")


def test_a_second_process_loads_and_a_changed_model_does_not(cache):
    assert job(cache) == "4.0 hit"
    assert job(cache, FACTOR=3) == "6.0 miss"


def test_only_the_owner_can_write_whatever_the_umask(filled):
    assert [path for path in (filled, *filled.rglob("*")) if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("damage", ["truncated", "one bit", "swapped"])
def test_damage_is_repaired(cache, damage):
    archives = sorted(cache.rglob("*.zip"))
    contents = [bytearray(path.read_bytes()) for path in archives]
    for path, content in zip(archives, contents[::-1] if damage == "swapped" else contents, strict=True):
        content[len(content) // 2] ^= damage == "one bit"
        path.write_bytes(content[:100] if damage == "truncated" else content)
    assert job(cache) == "4.0 miss"
    assert job(cache) == "4.0 hit"


def test_a_folder_that_others_could_write_to_is_not_trusted(cache):
    (build,) = cache.iterdir()
    build.chmod(0o777)
    assert job(cache) == "4.0 miss"
    assert build.stat().st_mode & 0o777 == 0o700


def test_a_read_only_cache_is_used(cache):
    for path in [*cache.rglob("*"), cache]:
        path.chmod(0o500)
    assert job(cache) == "4.0 hit"
    assert job(cache, FACTOR=3) == "6.0 miss"


def test_a_cache_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert job(tmp_path / "file" / "cache") == "4.0 miss"


def test_concurrent_processes_share_one_folder(tmp_path):
    processes = [start_python(JOB, FASTOPT_CACHE_DIR=tmp_path, FACTOR=factor) for factor in (2, 3, 2, 3)]
    assert [output_of(process).split()[0] for process in processes] == ["4.0", "6.0"] * 2
    assert job(tmp_path, FACTOR=3) == "6.0 hit"


def test_an_edit_to_any_kernel_gives_a_new_cache(tmp_path):
    package = shutil.copytree(ROOT / "fastopt", tmp_path / "fastopt")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import fastopt; print(fastopt.cache_folder())"
    before = run_python(code)
    with open(package / "_kernels" / "ldl.py", "a") as source:
        source.write("# edited\n")
    assert run_python(code) != before


def test_precompiling_reaches_every_entry_point():
    code = """
        import importlib, inspect, pathlib, runpy, sys, typing, fastopt as fo
        from fastopt._compile import cache
        loaded, compile_one = set(), cache._compile
        cache._compile = lambda function, signature: loaded.add(function.__code__) or compile_one(function, signature)
        sys.argv[1:] = ["precompile"]
        runpy.run_module("fastopt", run_name="__main__")
        from fastopt._kernels.core.jit import INLINED
        for module in [module for name, module in sys.modules.items() if name.startswith("fastopt._kernels")]:
            for name, found in inspect.getmembers(module, inspect.isfunction):
                hints = found.__annotations__.values()
                is_entry = found not in INLINED and any(hasattr(hint, "__metadata__") for hint in hints)
                if is_entry and found.__module__ == module.__name__ and found.__code__ not in loaded:
                    print(name)
    """
    assert run_python(code) == str(fo.cache_folder())


def test_precompiling_says_when_it_cannot_write(tmp_path, monkeypatch):
    fo.precompile("linear")
    monkeypatch.setenv("FASTOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("fastopt._compile.cache._write", lambda *_: None)
    with pytest.raises(OSError, match="nothing could be written"):
        fo.precompile("linear")
    with pytest.raises(ValueError, match="unknown part 'lasso'"):
        fo.precompile("lasso")


def test_a_shared_cache_is_readable_by_all_and_still_trusted(cache, monkeypatch):
    monkeypatch.setenv("FASTOPT_CACHE_DIR", str(cache))
    share_cache()
    assert {path.stat().st_mode & 0o066 for path in (cache, *cache.rglob("*"))} == {0o044}
    assert job(cache) == "4.0 hit"
