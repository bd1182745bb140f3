"""A fit to each of many samples."""

from typing import Any

from ..._checks import is_lazy
from ..._run.backend import Backend
from ..._run.resume import distributed
from ..data._inputs import Options, check_threshold, read_family, read_inputs, read_tail
from ..search._global import SEARCHES
from ._batch import fit_all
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
    obs_per_year: Any = None,
    tail: str = "upper",
    start: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
    **options: Any,
) -> ManyFits:
    """Fit each of many samples by maximum likelihood, with the search that ``fit`` would give it.

    Parameters
    ----------
    family
        The name of a built-in family, or a function decorated with ``model``.
    data
        An array, a data frame, a ``DataArray`` or a list of samples of any lengths. NaN and masked entries are left
        out. A Dask array gives lazy results.
    axis : int or str, optional
        Where the observations lie. By default a data frame's samples are its columns, a dated array's observations
        lie along time, and those of any other array along its last axis.
    threshold : float or array-like, optional
        One number, or one for each sample; for a point process, also one for each observation.
    obs_per_year : float or array-like, optional
        How many values make a year, for return levels: one number, or one for each sample.
    tail : {"upper", "lower"}
        ``"lower"`` fits an extreme-value family to the negated data.
    start : mapping, sequence or callable, optional
        One more start for every sample, or a function of a sample's columns that gives one.
    workers : int, optional
        Threads; by default, every CPU that the process may use.
    progress : bool, optional
        Whether to show a bar; by default, only for a long job on a terminal.
    executor, device : optional
        A Dask client or a ``concurrent.futures`` executor to run on; or ``device="cuda"`` for a GPU.
    **options
        ``covariates``, ``links``, ``weights``, ``trials``, ``censored``, ``left_censored``, ``interval_end``,
        ``truncation``, ``shape_prior``, ``fixed``, ``starts`` and ``method``, with their meanings in ``fit``. What has
        a value for each observation is 1-D, and shared by all samples, or has the form of ``data``. Give several
        covariates as a mapping. Labelled arguments are matched to the data by label.

    Returns
    -------
    ManyFits
        Arrays with an entry for each sample. One that cannot be used has the status ``BAD_DATA``.

    Warns
    -----
    ConvergenceWarning
        Once, if any fits fail. A sample whose values are all missing is no failure.

    Examples
    --------
    >>> fit_many("normal", [[1.0, 2.0, 6.0], [3.0, 5.0, 10.0]]).params["loc"]
    array([3., 6.])
    """
    for unknown in options.keys() - Options._fields:
        raise TypeError(f"fit_many() got an unexpected keyword argument {unknown!r}")
    chosen = read_family(family)
    check_threshold(chosen, threshold, obs_per_year)
    backend = Backend.read(workers, progress, executor, device)
    problem, inputs = read_inputs(chosen, data, Options(**options), many=True)
    if problem.method in SEARCHES:
        raise ValueError(
            f"method={problem.method!r} is for one sample, in fit. For more thorough batches, raise starts"
        )
    sign = read_tail(tail, problem)
    if is_lazy(next(iter(inputs.observed.values()))):
        from ._lazy import Chunks

        return Chunks(problem, inputs, axis, threshold, obs_per_year, sign, start, device, backend).fits()
    source = Source(problem, inputs, axis, threshold, obs_per_year, sign)
    source.take_ownership()
    return fit_all(source, Plan.of(source, start), backend)
