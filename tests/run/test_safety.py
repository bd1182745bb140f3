"""Forks and Ctrl-C during a compilation, points that an objective keeps, and the sizes of Numba's values."""

import inspect
import signal
import threading

import numba
import numpy as np
import pytest
from numba.core import event

import fastopt as fo
from fastopt._compile import guards
from fastopt._compile.bind import layout
from fastopt._run.blocks import in_background_if_long

from ..support import regression_data, run_python
from .test_runner import posix_only


@posix_only
def test_a_child_forked_during_a_compilation_can_compile():
    code = """
        import os, signal, threading, time, fastopt as fo
        from numba.core.compiler_lock import global_compiler_lock
        held = threading.Event()
        def compiling():
            with global_compiler_lock:
                held.set()
                time.sleep(0.3)
        threading.Thread(target=compiling).start()
        held.wait()
        if not (child := os.fork()):
            signal.alarm(250)
            os._exit(round(fo.find_root(lambda x: x - 7, (0, 9), jit=True).x))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(code) == "7"


@pytest.fixture
def ctrl_c():
    """A function that sends Ctrl-C to the main thread."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@posix_only
def test_ctrl_c_inside_llvm_is_not_lost(ctrl_c):
    class Swallowing(event.Listener):
        """It loses an exception, as LLVM's callbacks do."""

        sent = False

        def on_start(self, _):
            if not self.sent and threading.current_thread() is threading.main_thread():
                self.sent = True
                try:
                    ctrl_c()
                    sum(range(1000))
                except KeyboardInterrupt:
                    pass

        def on_end(self, _):
            pass

    fun = numba.njit(lambda x: x - 3.0)
    with event.install_listener("numba:compile", Swallowing()), pytest.raises(KeyboardInterrupt):
        fo.find_root(fun, (0, 9))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert fo.find_root(fun, (0, 9)).x == pytest.approx(3.0)


@posix_only
@pytest.mark.parametrize("run", [guards.compile_aside, lambda step: in_background_if_long(lambda: 1e12)(step)()])
def test_ctrl_c_does_not_wait_for_a_step_that_cannot_be_interrupted(run, ctrl_c):
    heard, steps = threading.Event(), []

    def step():
        ctrl_c()
        steps.append(heard.wait(60))

    with pytest.raises(KeyboardInterrupt):
        run(step)
    assert not steps
    heard.set()


KEPT = []


@numba.njit
def keeps_in_a_list(x, seen):
    seen.append(x)
    return (x[0] - 1) ** 2 + (x[1] - 2) ** 2


@numba.njit
def keeps_in_python(x):
    with numba.objmode():
        keep(x)
    return (x[0] - 1) ** 2 + (x[1] - 2) ** 2


def keep(x):
    KEPT.append(x)


@pytest.mark.filterwarnings("ignore::numba.NumbaWarning")
def test_a_jitted_objective_may_keep_its_points():
    seen = numba.typed.List.empty_list(numba.float64[::1])
    for fun, args, kept in ((keeps_in_a_list, (seen,), seen), (keeps_in_python, (), KEPT)):
        found = fo.minimize(fun, [5.0, 5.0], args=args, method="nelder-mead")
        points = [x.tolist() for x in kept]
        assert [5.0, 5.0] in points[-found.nfev :]
        assert found.x.tolist() in points


def test_a_numba_with_larger_values_is_refused(monkeypatch):
    layout.check_data_model()
    monkeypatch.setattr(layout, "IDENTITY", 1)
    with pytest.raises(RuntimeError, match=r"Numba .* stores a function in \d+ bytes"):
        layout.check_data_model()


@pytest.mark.parametrize("function", [fo.lasso_cv, fo.lasso_knots, fo.lasso_constrained, fo.stability_selection])
def test_an_unknown_option_names_the_function_that_was_called(function):
    bound = [1.0] if "bound" in inspect.signature(function).parameters else []
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) got an unexpected keyword argument 'scoring'"):
        function(*regression_data(20, 3, 0.0), *bound, scoring="roc_auc")


def test_a_long_argument_has_room():
    found = fo.find_root(numba.njit(lambda x, text: x - len(text)), (0, 900), args=(np.str_("a" * 500),))
    assert found.x == pytest.approx(500)
