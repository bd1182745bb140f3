"""Simulated annealing, over numbers or a user's own moves."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, check_choice, check_count, check_number
from ..._compile.bind.forms import INTEGER_STATE, STATE, Form
from ..._compile.bind.objective import Floats, as_arguments, prepare_objective
from ..._kernels.core.status import CONVERGED, MAX_EVALS, NOT_FINITE, UNBOUNDED
from ..._kernels.global_search import state
from ..._report import warn
from ..._run.resume import distributed
from ._driver import Exploration
from ._result import GlobalResult

_SHARES = np.linspace(0.0, 1.0, state.STAGES)
_SCHEDULES: dict[str, Callable[[float], Any]] = {
    "geometric": lambda last: last**_SHARES,
    "linear": lambda last: 1.0 + (last - 1.0) * _SHARES,
    "reciprocal": lambda last: 1.0 / (1.0 + (1.0 / last - 1.0) * _SHARES**3),
    "logarithmic": lambda last: 1.0 / np.log2(2.0 + 1000.0 * _SHARES),
}
_MOST_ENTRIES = 10**7
_QUIET_STAGES = 4


@distributed
def anneal(
    fun: Callable[..., Any],
    bounds: Any = None,
    *,
    chains: int | None = None,
    max_evals: int | None = None,
    args: Any = (),
    x0: ArrayLike | None = None,
    target: float | None = None,
    maximize: bool = False,
    polish: bool | str = True,
    temperature: float | None = None,
    acceptance: float = 0.5,
    cooling: str | Callable[[float], float] = "geometric",
    replicas: int = 1,
    move: Callable[..., Any] | None = None,
    change: Callable[..., Any] | None = None,
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
) -> GlobalResult:
    """Search for the global minimum of ``fun(x, *args)`` inside finite ``bounds``, by simulated annealing.

    Parameters
    ----------
    chains, max_evals
        Independent chains, 4 by default, and the evaluations that they share with the polish.
    x0, target
        A start for the first chain, and a value that is good enough to stop at.
    polish
        Whether a local search finishes and checks each chain's best point, or the name of its method.
    temperature, acceptance
        The first temperature. By default, that at which the share ``acceptance`` of uphill moves is taken.
    cooling
        ``"geometric"``, ``"linear"``, ``"reciprocal"``, ``"logarithmic"``, or a function from the share of the run
        that is over to the share of the first temperature.
    replicas
        With more than one, each chain is a ladder of fixed temperatures that exchange states.
    move, change
        For a discrete problem, with the array ``x0`` as its state and no bounds. ``move(state, u, *args)`` turns the
        state, in place, into the neighbour that the four uniform numbers ``u`` choose. ``change``, called likewise,
        gives the change in ``fun`` that this would make, and saves evaluating it.
    maximize, jit, seed, workers, progress, executor, device
        As for ``multistart``.
    """
    shared = dict(chains=chains, max_evals=max_evals, target=target, maximize=maximize, seed=seed, workers=workers)
    job = Exploration(
        "annealing",
        state.ANNEAL,
        check_count("replicas", replicas, most=56),
        progress=progress,
        executor=executor,
        device=device,
        **shared,
    )
    job.options[state.ACCEPTANCE] = check_number("acceptance", acceptance, above=0.0, below=1.0)
    if temperature is not None:
        job.options[state.TEMPERATURE] = check_number("temperature", temperature, above=0.0)
    job.options[state.COOLING :] = read_cooling(cooling, 1e-5 if move is None else 1e-3)
    if move is None and change is None:
        return job.minimise(fun, bounds, args, x0, polish, jit)
    if move is None or x0 is None or bounds is not None:
        raise ValueError("a discrete problem needs move and a starting state x0, and takes no bounds")
    result = anneal_states(job, fun, change, move, x0, as_arguments(args), job.backend.jit(jit))
    if not result.success:
        warn(f"{result.status}: {result.message}")
    return result


def read_cooling(cooling: Any, last: float) -> Floats:
    if not callable(cooling):
        return _SCHEDULES[check_choice("cooling", cooling, _SCHEDULES)](last)
    shares = as_floats("what cooling returns", [cooling(share) for share in _SHARES.tolist()])
    if shares.shape != _SHARES.shape or not np.all((shares >= 0.0) & (shares < np.inf)):
        raise ValueError("cooling must return a finite number, zero or more, for each share from 0 to 1")
    return shares


def anneal_states(
    job: Exploration, fun: Any, change: Any, move: Any, x0: Any, args: Any, jit: bool | None
) -> GlobalResult:
    given = np.asarray(x0)
    whole = given.dtype.kind in "iub"
    first = given.astype(np.int64) if whole else as_floats("x0", x0)
    if first.ndim != 1 or not 0 < len(first) <= _MOST_ENTRIES:
        raise ValueError(f"the state x0 must be 1-D, with 1 to {_MOST_ENTRIES:,} entries, not of shape {first.shape}")
    size, kind = state.DRAWS + len(first), INTEGER_STATE if whole else STATE
    points = np.empty((5, size))
    points[:, : state.DRAWS] = np.random.default_rng(0).random((5, state.DRAWS))
    points[:, state.DRAWS :] = first.view(float)
    forms = [Form(name, size, kind, sign=job.sign) for name in ("fun", "change", "move")]
    functions = [
        None
        if function is None and form.name == "change"
        else prepare_objective(function, args, points, jit, batch=True, form=form)
        for function, form in zip((fun, change, move), forms, strict=True)
    ]
    job.options[state.MOVES] = state.BY_ENERGY if change is None else state.BY_CHANGE
    total = job.max_evals or min(max(100 * len(first) ** 2, 10_000), 10**8) * job.chains
    count = max(min(job.chains, total // 20), 1)
    starts = np.tile(np.append(points[0], 0.0), (count, 1))
    checks = change is not None and total > 1
    bests = job.run_chains(functions, (np.zeros(size), np.zeros(size)), starts, total // count - checks, np.inf)
    values, stages = bests[:, size].copy(), job.rounds[0][1].reshape(count, state.STAGES, -1)
    for i in range(count if checks else 0):  # Sums of changes drift, and a wrong change would go unseen.
        exact = forms[0].evaluate(fun, args, bests[i, :size], 0)[0]
        job.nfev, largest = job.nfev + 1, np.abs(stages[i, :, state.LOWEST][np.isfinite(stages[i, :, state.LOWEST])])
        if abs(exact - values[i]) > 1e-6 * (largest.max(initial=0.0) + stages[i, 0, state.HEAT]):
            found = f"the changes add up to {job.sign * values[i]:.9g} where fun gives {job.sign * exact:.9g}"
            raise ValueError(f"change does not agree with fun and move: {found}")
        values[i] = exact if exact < np.inf else np.inf
    row = int(values.argmin())
    value, before = values[row], stages[row, -1 - _QUIET_STAGES]
    tried = stages[row, -1, state.EVALUATIONS] - before[state.EVALUATIONS]
    settled = before[state.LOWEST] - bests[row, size] <= 1e-12 * abs(value) and tried >= len(first)
    status = NOT_FINITE if value == np.inf else UNBOUNDED if value == -np.inf else MAX_EVALS
    status = CONVERGED if status == MAX_EVALS and (settled or value <= job.target) else status
    ends = bests[:, state.DRAWS : size].view(first.dtype).astype(bool if given.dtype.kind == "b" else first.dtype)
    return job.result(ends[row], value, status, all(each.compiled for each in functions if each), ends, values, 0.0)
