"""Run many fits in blocks on threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._checks import check_count
from .._kernels import task
from .._kernels.status import BAD_DATA, BOUNDARY, CONVERGED
from .._run.blocks import check_progress, resolve_workers, run_interruptibly, run_tasks
from .._run.seeds import philox_key, resolve_seed
from ._designs import Simulation, Source, source_of
from ._problem import Problem
from ._record import Record
from ._sample import Floats, Samples
from ._solve import NO_GUESS, Solutions, Solver, condition, from_user

MAX_REPLICATES = 10**9
_BLOCK_VALUES = 1 << 15
_MOST_TASKS = 8192  # In one call, which bounds the temporary arrays.
_PILOT = 32


class Run(NamedTuple):
    count: int  # type: ignore[assignment]
    seed: int
    workers: int
    progress: bool | None

    @classmethod
    def read(cls, replicates: Any, seed: Any, workers: Any, progress: Any) -> "Run":
        check_progress(progress)
        count = check_count("replicates", replicates, most=MAX_REPLICATES)
        return cls(count, resolve_seed(seed), resolve_workers(workers), progress)


def in_blocks(
    problems: list[Problem], job: Callable[..., None], run: Run, n: int, unit: str, grain: int | None = None
) -> None:
    """Call ``job(tasks, *solvers)`` on ranges of tasks: of ``grain`` each, if that is given."""
    most = grain or min(max(8 * _BLOCK_VALUES // n, 1), _MOST_TASKS)
    for problem in problems:
        problem.kernel, problem.functions  # noqa: B018 (Compiled here, where Ctrl-C is heard.)

    @contextmanager
    def worker(stop: Any) -> Iterator[Callable[[int, int], None]]:
        solvers = [Solver(problem, stop) for problem in problems]

        def block(first: int, last: int) -> None:
            for start in range(first, last, most):
                if not stop[0]:
                    job(range(start, min(start + most, last)), *solvers)

        yield block

    brief = n <= 2000 and not any(problem.family.whole_sample for problem in problems)
    run_tasks(
        worker, run.count, workers=run.workers, progress=run.progress, unit=unit, interruptible=brief, grain=grain or 1
    )


def on_draws(problems: list[Problem], source: Source, job: Callable[..., None], run: Run) -> None:
    """Call ``job(tasks, samples, generator, *solvers)``. Each fixed block of tasks has its own generator."""
    grain = min(max(_BLOCK_VALUES // source.n, 1), 256)

    def block(tasks: range, *solvers: Solver) -> None:
        rng = np.random.default_rng([run.seed, 2, tasks.start])
        columns, offsets = source.draw(rng, grain)  # In full, so that a shorter run is the start of a longer one.
        if len(tasks) < grain:
            columns, offsets = np.ascontiguousarray(columns[:, : offsets[len(tasks)]]), offsets[: len(tasks) + 1]
        job(tasks, Samples(columns, offsets), rng, *solvers)

    in_blocks(problems, block, run, source.n, "replicates", grain)


def fit_from(
    solver: Solver, samples: Samples, coefficients: Floats, options: int, polish: int = 0, **details: Any
) -> Solutions:
    """Fit each sample, with the user's ``coefficients`` as a further start where the search can use one."""
    problem = solver.problem
    batch = condition(problem, samples)
    if problem.is_extreme or (problem.runs == 1 and not problem.has_covariates and problem.family.model is None):
        return solver(batch, problem.settings(options, polish), NO_GUESS, **details)
    return solver(
        batch,
        problem.settings(options | task.USE_GUESS, polish),
        from_user(problem, batch.maps, coefficients),
        **details,
    )


def has_one_optimum(pilot: Solutions) -> bool:
    """Whether full searches found that every start leads to the same place."""
    regular = np.isin(pilot.status, (CONVERGED, BOUNDARY))
    return bool(regular.any() and (regular | (pilot.status == BAD_DATA)).all() and not pilot.rows[:, task.RIVALS].any())


def _one_start_is_enough(problem: Problem, source: Source, truth: Floats, seed: int) -> bool:
    if problem.runs == 1 or problem.starts is not None:
        return problem.runs == 1
    samples = source.draw(np.random.default_rng([seed, 3]), min(max(4 * _BLOCK_VALUES // source.n, 2), _PILOT))
    pilot = run_interruptibly(lambda stop: fit_from(Solver(problem, stop), samples, truth, 0), brief=False)
    return has_one_optimum(pilot)


def refit(
    record: Record,
    coefficients: Floats,
    kind: str,
    run: Run,
    keep: Callable[[range, Solutions], None],
    *,
    in_full: bool,
) -> None:
    """Fit bootstrap replicates, and hand each block of them to ``keep``."""
    problem, truth = record.problem, coefficients[None]
    source = source_of(record, None if kind == "resample" else coefficients)
    if problem.has_tail_shape and problem.starts is None:
        options = task.SCREENED if kind == "resample" else task.QUICK
    else:
        options = task.QUICK if _one_start_is_enough(problem, source, truth, run.seed) else 0

    def from_samples(tasks: range, samples: Samples, rng: Any, solver: Solver) -> None:
        keep(tasks, fit_from(solver, samples, truth, options, in_full=in_full))

    if not (isinstance(source, Simulation) and problem.simulates_itself):
        return on_draws([problem], source, from_samples, run)
    batch, key = condition(problem, Samples.of_equal_size(source.columns)), philox_key(run.seed)
    guess = from_user(problem, batch.maps, truth)
    settings = problem.settings(task.SIMULATE | options | task.USE_GUESS * (not problem.is_extreme))
    problem.simulating_functions  # noqa: B018

    def simulated(tasks: range, solver: Solver) -> None:
        keep(tasks, solver(batch, settings, guess, in_full=in_full, simulated=tasks, key=key))

    return in_blocks([problem], simulated, run, source.n, "replicates")
