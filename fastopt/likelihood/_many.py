"""A fit to each of many samples."""

from typing import Any

from .._checks import is_lazy
from .._run.place import Place
from .._run.resume import distributed
from ._batch import fit_all
from ._global import SEARCHES
from ._inputs import Options, check_threshold, read_family, read_inputs, read_tail
from ._many_result import ManyFits
from ._plan import Plan
from ._source import Source


@distributed
def fit_many(
    family: Any,
    data: Any,
    *,
    axis: int | str | None = None,
    threshold: Any = None,
    obs_per_year: float | None = None,
    tail: str = "upper",
    start: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
    **options: Any,
) -> ManyFits:
    """Fit each sample along one ``axis`` of an array, data frame or ``DataArray``, or each entry of a ragged list.

    By default a data frame's samples are its columns, a dated array's observations lie along time, and those of any
    other array along its last axis. Labelled arguments are matched to the data by label.

    The other options are those of ``fit``. What has a value for each observation is either 1-D, and shared by all
    samples, or has the form of ``data``; give several covariates as a mapping. ``threshold`` is one number, or one for
    each sample, or for a point process one for each observation.

    A sample that cannot be used gets the status ``BAD_DATA``, and failures give one warning in all. Data in a
    Dask array gives lazy results. ``executor`` and ``device`` are as for ``Fit.bootstrap``.
    """
    for unknown in options.keys() - Options._fields:
        raise TypeError(f"fit_many() got an unexpected keyword argument {unknown!r}")
    chosen = read_family(family)
    obs_per_year = check_threshold(chosen, threshold, obs_per_year)
    place = Place.read(workers, progress, executor, device)
    problem, inputs = read_inputs(chosen, data, Options(**options), many=True)
    if problem.method in SEARCHES:
        raise ValueError(
            f"method={problem.method!r} is for one sample, in fit. For more thorough batches, raise starts"
        )
    sign = read_tail(tail, problem)
    if is_lazy(next(iter(inputs.observed.values()))):
        from ._lazy import Chunks

        return Chunks(problem, inputs, axis, threshold, obs_per_year, sign, start, device, executor).fits()
    source = Source(problem, inputs, axis, threshold, obs_per_year, sign)
    source.take_ownership()
    return fit_all(source, Plan.of(source, start), place)
