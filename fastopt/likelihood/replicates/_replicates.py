"""Run many fits in blocks: on threads, an executor or a GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._checks import check_count
from ..._kernels.likelihood import task
from ..._run.backend import Backend
from ..._run.blocks import NEVER, run_tasks
from ..._run.cluster import Block, Keep, Piece
from ..._run.seeds import philox_key, resolve_seed
from ..data._record import Record
from ..data._sample import Floats, Samples
from ..search._problem import Problem
from ..search._solve import NO_GUESS, Solutions, Solver, condition, from_user
from ._designs import Simulation, Source, source_of

MAX_REPLICATES = 10**9
_BLOCK_VALUES = 1 << 15
_MOST_TASKS = 8192  # In one call, which bounds the temporary arrays.
_WORTH_A_BLOCK = 100_000  # Values times starts: about a millisecond of work.


class Run(NamedTuple):
    count: int  # type: ignore[assignment]
    seed: int
    backend: Backend

    @classmethod
    def read(cls, replicates: Any, seed: Any, *where: Any) -> Run:
        return cls(check_count("replicates", replicates, most=MAX_REPLICATES), resolve_seed(seed), Backend.read(*where))


class Work(NamedTuple):
    """``job(tasks, read(tasks), *solvers)`` gives a block for ``keep``. The job alone travels to an executor."""

    problems: list[Problem]
    job: Callable[..., Block]
    keep: Keep
    names: Sequence[str] = ()
    read: Callable[[range], Any] = lambda tasks: None


def in_blocks(work: Work, run: Run, n: int, unit: str, grain: int | None = None, sent: int = 0) -> None:
    """Do the work on ranges of tasks, which start at multiples of ``grain``. Each is ``sent`` so many values."""
    (problems, job, keep, names, read), backend = work, run.backend
    most = grain or min(max(8 * _BLOCK_VALUES // n, 1), _MOST_TASKS)
    if backend.gpu:
        most = _tasks_for_gpu(problems[0], backend.gpu, n, sent)
        most = grain = most + -most % (grain or 1)

    def pieces(tasks: range) -> list[range]:
        return [tasks[i : i + most] for i in range(0, len(tasks), most)]

    if backend.cluster:

        def remote(tasks: range, given: list[Any]) -> list[Piece]:
            solvers = [Solver(problem, NEVER) for problem in problems]
            return [(piece, job(piece, own, *solvers)) for piece, own in zip(pieces(tasks), given, strict=True)]

        options = dict(names=names, unit=unit, grain=grain or 1, input_bytes=8 * sent, **backend.options)
        return backend.cluster.run(remote, run.count, keep, inputs=lambda tasks: [*map(read, pieces(tasks))], **options)
    for problem in problems if backend.is_local else ():
        problem.compile()

    @contextmanager
    def worker(stop: Any) -> Iterator[Callable[[int, int], None]]:
        solvers = [Solver(problem, stop, backend.gpu) for problem in problems]

        def block(first: int, last: int) -> None:
            for piece in pieces(range(first, last)):
                if not stop[0]:
                    keep(piece, job(piece, read(piece), *solvers))

        yield block

    brief = backend.is_local and n <= 2000 and not any(problem.family.whole_sample for problem in problems)
    least = 1 + _WORTH_A_BLOCK // ((n + 30) * sum(problem.runs for problem in problems)) * brief
    return run_tasks(
        worker, run.count, unit=unit, interruptible=brief, grain=grain or 1, least=least, **backend.options
    )


def _tasks_for_gpu(problem: Problem, gpu: Any, n: int, sent: int) -> int:
    if problem.family.whole_sample:
        raise TypeError("a whole-sample model works on arrays, which a GPU's thread cannot make: leave out device")
    workspace = problem.sample_size(n) + problem.work_size
    return gpu.block_size(workspace, sent + task.ESTIMATES + problem.size * (3 + problem.size))


def on_draws(work: Work, source: Source, run: Run) -> None:
    """The job is called as ``job(tasks, samples, generator, *solvers)``. Each fixed block has its own generator."""
    grain, seed, job = min(max(_BLOCK_VALUES // source.n, 1), 256), run.seed, work.job

    def block(tasks: range, _: None, *solvers: Solver) -> Block:
        generators = [np.random.default_rng([seed, 2, first]) for first in tasks[::grain]]
        # In full, so that a shorter run is the start of a longer one.
        columns, offsets = Samples.joined([source.draw(rng, grain) for rng in generators])
        if len(tasks) % grain:
            columns, offsets = np.ascontiguousarray(columns[:, : offsets[len(tasks)]]), offsets[: len(tasks) + 1]
        return job(tasks, Samples(columns, offsets), generators[-1], *solvers)

    sent = source.n * work.problems[0].predictors[-1].columns.stop if run.backend.gpu else 0
    in_blocks(work._replace(job=block), run, source.n, "replicates", grain, sent)


def _takes_parent(problem: Problem) -> bool:
    """Whether a replicate's search gains by its parent's estimate as one more start.

    A walk along the shape leaves it nothing to find, and moments lie nearer to the only maximum of a plain sample.
    """
    is_walked = problem.has_tail_shape and problem.planned_starts != 1
    return not (is_walked or (problem.is_unimodal and not problem.has_covariates))


def fit_from(solver: Solver, samples: Samples, coefficients: Floats, *, polish: int = 0, **details: Any) -> Solutions:
    """Fit each sample, with the user's ``coefficients`` as a further start where the search can use one."""
    problem = solver.problem
    batch = condition(problem, samples)
    if not _takes_parent(problem):
        return solver(batch, problem.settings(0, polish), NO_GUESS, **details)
    guess = from_user(problem, batch.maps, coefficients)
    return solver(batch, problem.settings(task.USE_GUESS, polish), guess, **details)


def refit(
    record: Record,
    coefficients: Floats,
    kind: str,
    run: Run,
    digest: Callable[[range, Solutions], Block],
    keep: Keep,
    relabel: Callable[[Solver, Samples, Solutions], Solutions],
    *,
    in_full: bool,
) -> None:
    """Fit bootstrap replicates, ``relabel`` them, and hand what ``digest`` makes of each block of them to ``keep``."""
    problem, truth = record.problem, coefficients[None]
    source = source_of(record, None if kind == "resample" else coefficients)

    def from_samples(tasks: range, samples: Samples, rng: Any, solver: Solver) -> Block:
        return digest(tasks, relabel(solver, samples, fit_from(solver, samples, truth, in_full=in_full)))

    work = Work([problem], from_samples, keep, (*problem.names, "status"))
    if not (isinstance(source, Simulation) and problem.simulates_itself):
        return on_draws(work, source, run)
    batch, key = condition(problem, Samples.of_equal_size(source.columns)), philox_key(run.seed)
    guess = from_user(problem, batch.maps, truth)
    settings = problem.settings(task.SIMULATE | task.USE_GUESS * _takes_parent(problem))
    problem.simulating_functions  # noqa: B018

    def simulated(tasks: range, _: None, solver: Solver) -> Block:
        return digest(tasks, solver(batch, settings, guess, in_full=in_full, simulated=tasks, key=key))

    return in_blocks(work._replace(job=simulated), run, source.n, "replicates")
