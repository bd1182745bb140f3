"""Global search by a population."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ..._checks import check_choice, check_count
from ..._kernels.global_search import state
from ..._run.resume import distributed
from ._driver import Exploration
from ._result import GlobalResult

VARIATIONS = {"crossover": state.CROSSOVER, "differential": state.DIFFERENTIAL}
_MOST_MEMBERS = 10**6


@distributed
def genetic(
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
    population: int = 24,
    variation: str = "crossover",
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
) -> GlobalResult:
    """As ``anneal``, by a real-coded genetic algorithm. Each chain is a separate ``population`` of that size.

    Children come from ``"crossover"`` and mutation, or by ``"differential"`` evolution.
    """
    method = VARIATIONS[check_choice("variation", variation, VARIATIONS)]
    members = check_count("population", population, least=4, most=_MOST_MEMBERS)
    shared = dict(chains=chains, max_evals=max_evals, target=target, maximize=maximize, seed=seed, workers=workers)
    return Exploration(
        "genetic", method, members, progress=progress, executor=executor, device=device, **shared
    ).minimise(fun, bounds, args, x0, polish, jit)


@distributed
def ant_colony(
    fun: Callable[..., Any],
    bounds: Any = None,
    *,
    population: int = 30,
    chains: int | None = None,
    max_evals: int | None = None,
    args: Any = (),
    x0: ArrayLike | None = None,
    target: float | None = None,
    maximize: bool = False,
    polish: bool | str = True,
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
) -> GlobalResult:
    """As ``genetic``, by the continuous ant colony method ACO-R. ``population`` is the size of its archive."""
    members = check_count("population", population, least=4, most=10**4)
    shared = dict(chains=chains, max_evals=max_evals, target=target, maximize=maximize, seed=seed, workers=workers)
    return Exploration(
        "ant colony", state.COLONY, members, progress=progress, executor=executor, device=device, **shared
    ).minimise(fun, bounds, args, x0, polish, jit)
