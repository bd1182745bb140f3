"""fastopt as the ``method`` of ``scipy.optimize.minimize``."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._kernels.core.status import Status
from ..._report import warn
from ._minimize import minimize

_RENAMED = {"maxfev": "max_evals", "maxfun": "max_evals", "xatol": "xtol", "fatol": "ftol", "tol": "xtol"}
_OWN = {"method", "max_evals", "xtol", "ftol", "blocks", "update", "maximize", "jit"}


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    *,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    maxiter: int | None = None,
    disp: bool = False,
    **options: Any,
) -> Any:
    """Pass this as ``method=`` to ``scipy.optimize.minimize``, with those of ``fo.minimize`` as its ``options``.

    The result's ``status`` is SciPy's kind of code, zero for success, and ``fastopt_status`` is the ``Status``.
    """
    from scipy.optimize import OptimizeResult, OptimizeWarning

    if constraints:
        raise ValueError("fastopt takes bounds, but not constraints")
    options = {_RENAMED.get(name, name): value for name, value in options.items() if value is not None}
    if unknown := sorted(options.keys() - _OWN):
        warn(f"fastopt ignores the options {', '.join(unknown)}", OptimizeWarning)
    options = {name: options[name] for name in options.keys() & _OWN}
    if "xtol" in options and "method" not in options:
        options["method"] = "l-bfgs-b" if len(x0) > 200 else "bfgs"  # SciPy's tolerance does not hint at noise.
    iterations = itertools.count(1)
    wants_result = callback is not None and set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def watch(x: Any, value: float) -> None:
        if callback is not None:
            callback(intermediate_result=OptimizeResult(x=x, fun=value)) if wants_result else callback(x)
        if next(iterations) == maxiter:
            raise StopIteration

    derivatives: Any = {"jac": jac if callable(jac) else None, "hess": hess if callable(hess) else None}
    watched = watch if callback is not None or maxiter is not None else None
    if isinstance(bounds, tuple | list | np.ndarray):
        bounds = [tuple(pair) for pair in bounds]  # SciPy's minimize takes pairs, however they are written.
    found = minimize(fun, x0, args, bounds=bounds, callback=watched, **derivatives, **options)
    if disp:
        print(found)
    code = 0 if found.success else 1 if found.status == Status.MAX_EVALS else 2
    fields = {name: getattr(found, name) for name in ("fun", "success", "message", "nfev", "nit", "njev")}
    return OptimizeResult(x=np.array(found.x), status=code, fastopt_status=found.status, **fields)
