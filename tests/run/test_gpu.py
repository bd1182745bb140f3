"""The GPU path: in Numba's simulator, with the GPU's own code run on this processor, and on a GPU if there is one."""

import re

import numba
import numpy as np
import pytest

import fastopt as fo
from benchmarks.agreement import CASES, disagreement, hyperbolic_secant
from benchmarks.suite.problems import gev_grid

from ..support import run_python

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
BOX = [(-3, 3)] * 2


@pytest.fixture
def gpu(monkeypatch):
    from .. import host_gpu

    host_gpu.install(monkeypatch)
    return host_gpu


def test_in_the_simulator():
    code = """
        import numpy as np, warnings, fastopt as fo
        from benchmarks.agreement import CASES, disagreement
        from fastopt._run import gpu
        warnings.simplefilter("ignore", fo.ConvergenceWarning)
        gpu._MOST_TASKS = 100
        print({disagreement(name, 300) for name in CASES} == {(0, 0.0)})
    """
    assert run_python(code, NUMBA_ENABLE_CUDASIM=1) == "True"


@pytest.mark.parametrize("case", list(CASES)[:6])  # The rest would take a minute more to compile.
def test_the_code_for_a_gpu_agrees_with_the_cpu(case, gpu, monkeypatch):
    monkeypatch.setattr("fastopt._run.gpu._MOST_TASKS", 300)
    statuses, difference = disagreement(case, 700)
    assert (statuses, difference < 1e-8) == (0, True)
    # No call by pointer, and none to the host.
    assert not re.search(r"callprototype|\.extern", gpu.PTX[-1])


def test_long_samples_on_a_small_gpu(gpu, monkeypatch):
    gpu.install(monkeypatch, free=1 << 22)
    grid = gev_grid(40, 3000)
    np.testing.assert_allclose(fo.fit_many("gev", grid, device="cuda").loglik, fo.fit_many("gev", grid).loglik, 1e-13)
    with pytest.raises(MemoryError, match="the GPU has 4 MB free"):
        fo.fit_many("gev", gev_grid(2, 300_000), device="cuda")


def test_an_exception_on_the_gpu_ends_the_call(gpu):
    @numba.njit
    def choosy(x):
        if x[0] > 2.9:
            raise ValueError("too far")
        return -x[0]

    with pytest.raises(ValueError, match="too far"):
        fo.anneal(choosy, BOX, device="cuda", seed=1, polish=False)


def test_what_cannot_run_on_a_gpu_is_refused(gpu):
    table = {"centre": 1.0}
    with pytest.raises(TypeError, match="cannot be compiled for a GPU"):
        fo.multistart(lambda x: np.sort(x)[0], BOX, 10, device="cuda")
    with pytest.raises(TypeError, match="cannot be compiled"):
        fo.multistart(lambda x: x[0] - table["centre"], BOX, 10, device="cuda")
    with pytest.raises(TypeError, match="Numba compiles"):
        fo.anneal(lambda x: x[0], BOX, jit=False, device="cuda")
    whole = fo.model(whole_sample=True, mean=(None, None))(lambda x, mean: -np.sum((x - mean) ** 2))
    with pytest.raises(TypeError, match="whole-sample"):
        fo.fit_many(whole, np.eye(5), device="cuda")
    with pytest.raises(ValueError, match="device"):
        fo.fit_many(hyperbolic_secant, np.eye(5), device="gpu")


def test_no_gpu_or_no_extra_is_an_error():
    code = """
        import sys, fastopt as fo
        for missing in ("gpu", "numba_cuda"):
            sys.modules[missing] = None
            try:
                fo.multistart(lambda x: x[0], [(0, 1)], device="cuda")
            except (RuntimeError, ImportError) as error:
                print(str(error)[:36])
    """
    expected = ['device="cuda" needs an NVIDIA GPU, a', 'device="cuda" needs the "cuda" extra']
    assert run_python(code, CUDA_VISIBLE_DEVICES="").splitlines() == expected


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_on_a_real_gpu(case):
    from numba import cuda

    if not cuda.is_available():
        pytest.skip("there is no NVIDIA GPU")
    statuses, difference = disagreement(case, 20_000)
    assert (statuses, difference < 1e-8) == (0, True)
