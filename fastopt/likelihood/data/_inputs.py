"""Read the arguments that ``fit`` and ``fit_many`` share, and pose the problem that they describe."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats, check_choice, check_count, check_number, has_masks
from ..._inputs.labels import as_mapping, includes, is_xarray, labels_of
from ..families._families import BINOMIAL, FAMILIES, GPD, POINT_PROCESS
from ..families._family import Family, Parameter
from ..families._model import Model
from ..search._problem import MAX_COEFFICIENTS, MAX_STARTS, Problem, pose
from ..search._structure import INTERVAL, LINKS, RIGHT, Structure, linked_bounds, through_link

METHODS = ("newton", "nelder-mead", "anneal", "genetic", "ant_colony", "find_optima")


class Options(NamedTuple):
    covariates: Any = None
    links: Any = None
    weights: Any = None
    trials: Any = None
    censored: Any = None
    left_censored: Any = None
    interval_end: Any = None
    truncation: Any = None
    fixed: Any = None
    starts: Any = None
    method: Any = None
    shape_prior: Any = None


class Inputs(NamedTuple):
    """What has a value for each observation, as the user gave it, under the name that errors use."""

    observed: dict[str, Any]
    extras: dict[str, Any]
    covariates: dict[str, Any]


def read_family(family: Any) -> Family:
    if type(family) is str and family in FAMILIES:
        return FAMILIES[family]
    if isinstance(family, Model):
        return family._family()
    if callable(family):
        raise TypeError("family must be the name of a family, or a function decorated with @fastopt.model(...)")
    return FAMILIES[check_choice("family", family, FAMILIES)]


def check_threshold(family: Family, threshold: Any, obs_per_year: Any) -> None:
    if family is POINT_PROCESS and (threshold is None or obs_per_year is None):
        raise ValueError("the 'point_process' family needs a threshold, and obs_per_year")
    if threshold is not None and family not in (GPD, POINT_PROCESS):
        raise ValueError(f"threshold applies to the 'gpd' and 'point_process' families, not to {family.name!r}")


def read_tail(tail: Any, problem: Problem | None = None) -> float:
    """The sign that makes it an upper tail."""
    if tail == "upper" or check_choice("tail", tail, ("upper", "lower")) == "upper":
        return 1.0
    if problem and not (problem.family.extreme_helpers or problem.family is FAMILIES["gumbel"]):
        raise ValueError(f"tail applies to the extreme-value families, not to {problem.family.name!r}")
    if problem and (problem.structure.censoring or problem.structure.truncation):
        raise ValueError("a lower tail cannot be censored or truncated: negate the data and the limits yourself")
    return -1.0


def _read_prior(family: Family, prior: Any, shape_varies: bool) -> tuple[float, ...] | None:
    if prior is None:
        return None
    if not family.extreme_helpers or shape_varies:
        raise ValueError("shape_prior applies to a GEV, GPD or point process whose shape has no covariates")
    if isinstance(prior, str):
        check_choice("shape_prior", prior, ("geophysical",))
        return ()
    if np.shape(prior) != (2,):
        raise ValueError('shape_prior must be "geophysical", or the mean and standard deviation of a normal prior')
    return check_number("shape_prior[0]", prior[0]), check_number("shape_prior[1]", prior[1], above=0.0)


def read_inputs(family: Family, data: Any, options: Options, *, many: bool = False) -> tuple[Problem, Inputs]:
    observed, extras = _read_columns(family, data, options.trials), _read_extras(family, options)
    leader = next(iter(observed.values()))
    if "interval_end" in extras and has_masks(leader):
        extras["mask"] = _masks_of(leader)
    by_parameter = _by_parameter(family, "covariates", options.covariates)
    chosen = _by_parameter(family, "links", options.links)
    names, links, slopes = [], [], []
    covariates: dict[str, Any] = {}
    for parameter in family.parameters:
        own = _read_covariates(parameter.name, by_parameter.get(parameter.name), leader, many)
        if parameter.name in chosen and not own:
            raise ValueError(f"links names {parameter.name!r}, which has no covariates")
        links.append(_read_link(parameter, chosen.get(parameter.name)) if own else "identity")
        names += [parameter.name, *own]
        slopes.append(len(own))
        covariates |= own
    if len(names) > MAX_COEFFICIENTS:
        raise ValueError(f"the model has {len(names)} parameters and slopes, and the limit is {MAX_COEFFICIENTS}")

    censoring = (
        INTERVAL if extras.keys() & {"left_censored", "interval_end"} else RIGHT if "censored" in extras else None
    )
    truncation = tuple(side for side, name in _SIDES.items() if name in extras)
    kind = "weights" in extras, family is POINT_PROCESS, _read_prior(family, options.shape_prior, slopes[-1] > 0)
    structure = Structure(tuple(links), tuple(slopes), censoring, truncation, *kind)
    starts = None if options.starts is None else check_count("starts", options.starts, most=MAX_STARTS)
    method = "newton" if options.method is None else check_choice("method", options.method, METHODS)
    problem = pose(family, structure, tuple(names), (), starts, method)
    if options.fixed is not None:
        problem = pose(family, structure, problem.names, read_values(problem, "fixed", options.fixed), starts, method)
    return problem, Inputs(observed, extras, covariates)


_SIDES = {"floor": "truncation[0]", "ceiling": "truncation[1]"}


def read_values(problem: Problem, argument: str, values: Any) -> tuple[tuple[str, float], ...]:
    """Named values of coefficients, each within its bounds."""
    if (named := as_mapping(argument, values)) is None:
        raise TypeError(f"{argument} must map names of parameters to values, not be a {type(values).__name__}")
    bounds = {p.parameter.name: linked_bounds(p) for p in problem.predictors if not p.columns}
    pairs = []
    for name, value in named.items():
        if name not in problem.names:
            raise ValueError(f"{argument} names {name!r}, but the parameters are {', '.join(problem.names)}")
        low, high = bounds.get(name, (-math.inf, math.inf))
        value = high if value == math.inf > high >= 1e30 else check_number(f"{argument}[{name!r}]", value)
        if not low <= value <= high:
            raise ValueError(f"{argument}[{name!r}] is {value:g}, outside its bounds [{low:g}, {high:g}]")
        pairs.append((name, value))
    return tuple(sorted(pairs))


def read_start(problem: Problem, start: Any, *, natural: bool = False) -> NDArray[np.float64]:
    """Every coefficient, with zero for the slopes that are not named. ``natural`` values go through their links."""
    own = [predictor.parameter.name for predictor in problem.predictors]
    start = as_mapping("start", start, problem.names) or start
    if not isinstance(start, Mapping):
        free = [name for name, held in zip(problem.names, problem.held, strict=True) if not held]
        values = list(np.atleast_1d(as_floats("start", start)))
        fitting = [names for names in ([own] if natural else [problem.names, free]) if len(names) == len(values)]
        if not fitting:
            raise ValueError(f"start has {len(values)} values, but the parameters are {', '.join(problem.names)}")
        start = dict(zip(fitting[0], values, strict=True))
    named = dict(read_values(problem, "start", start))
    for predictor, name in zip(problem.predictors, own, strict=True):
        if natural and name in named:
            named[name] = through_link(predictor.link, named[name])
    named |= dict(problem.fixed)
    for missing in (name for name in own if name not in named):
        raise ValueError(f"start has no value for {missing!r}")
    return np.array([named.get(name, 0.0) for name in problem.names])


def _is_table(value: Any) -> bool:
    """A mapping, a data frame, an xarray dataset or a structured array."""
    return bool(_keys(value))


def _keys(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value)
    fields = getattr(getattr(value, "dtype", None), "names", None)
    return list(value.columns if hasattr(value, "columns") else fields or ())


def _masks_of(data: Any) -> Any:
    """Which entries are masked, in the form of the data. Those rows are left out, while a NaN may be an open end."""
    return [_masks_of(item) for item in data] if isinstance(data, list | tuple) else np.ma.getmaskarray(data)


def _read_columns(family: Family, data: Any, trials: Any) -> dict[str, Any]:
    if (trials is None) == (family is BINOMIAL):
        raise ValueError("the 'binomial' family needs trials=, and no other family takes it")
    if family is BINOMIAL:
        return {"data": data, "trials": trials}
    names = family.columns
    if family.model is not None and _is_table(data) and (len(names) > 1 or names[0] in _keys(data)):
        for missing in (name for name in names if name not in _keys(data)):
            raise ValueError(f"data has no column {missing!r}, which {family.name} takes; it has {_keys(data)}")
        return {f"data[{name!r}]": data[name] for name in names}
    if len(names) == 1:
        return {"data": data}
    if not isinstance(data, tuple | list) or len(data) != len(names):
        raise ValueError(f"{family.name} takes the columns {', '.join(names)}: give a tuple, mapping or data frame")
    return {f"data[{i}]": column for i, column in enumerate(data)}


def _read_extras(family: Family, options: Options) -> dict[str, Any]:
    extras = {name: getattr(options, name) for name in ("censored", "left_censored", "interval_end")}
    if options.truncation is not None:
        if not isinstance(options.truncation, tuple | list) or len(options.truncation) != 2:
            raise ValueError("truncation must be a pair (low, high), each a number, an array or None")
        extras |= dict(zip(_SIDES.values(), options.truncation, strict=True))
    extras = {name: value for name, value in extras.items() if value is not None}
    if extras and family.log_tails is None:
        name = next(iter(extras)).partition("[")[0]
        if family is POINT_PROCESS:
            raise ValueError(f"the 'point_process' family takes no {name}")
        advice = ": give the model a column for it, and use np.where" if family.model else ""
        raise ValueError(f"{name} applies to the built-in continuous families, not to {family.name!r}{advice}")
    if options.weights is not None:
        if family is POINT_PROCESS:
            raise ValueError("the 'point_process' family takes no weights")
        if family.whole_sample:
            raise ValueError("weights need a sum of independent terms: give a whole-sample model a column for them")
        extras["weights"] = options.weights
    return extras


def _by_parameter(family: Family, argument: str, value: Any) -> Mapping[str, Any]:
    names = [parameter.name for parameter in family.parameters]
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{argument} must be a mapping from names of parameters, such as {{{names[0]!r}: ...}}")
    for name in value or ():
        if name not in names:
            raise ValueError(f"{argument} names {name!r}, but the parameters of {family.name} are {', '.join(names)}")
    return value or {}


def _read_covariates(parameter: str, value: Any, data: Any, many: bool) -> dict[str, Any]:
    if value is None or (isinstance(value, Mapping) and not value):
        return {}
    # A frame with a column for each sample is one covariate, in the form of the data.
    if _is_table(value) and not (many and includes(labels_of(value, 1), labels_of(data, 1))):
        pairs = [(key, value[key]) for key in _keys(value)]
    elif not many and is_xarray(value) and value.ndim == 2:
        columns = value if value.dims[1:] == getattr(data, "dims", None) else value.T
        pairs = [(f"x{i}", column) for i, column in enumerate(columns)]
    elif not many and (array := as_floats(f"covariates[{parameter!r}]", value)).ndim == 2:
        pairs = [(f"x{i}", column) for i, column in enumerate(array.T)]
    else:
        pairs = [((None if _is_table(value) else getattr(value, "name", None)) or "x0", value)]
    own = {f"{parameter}.{key}": column for key, column in pairs}
    if len(own) < len(pairs):
        raise ValueError(f"the covariates of {parameter!r} repeat a name")
    return own


def _read_link(parameter: Parameter, link: Any) -> str:
    if link is None:
        return (
            "logit" if 0.0 <= parameter.low < parameter.high == 1.0 else "log" if parameter.low >= 0.0 else "identity"
        )
    link = check_choice("link", link, LINKS)
    if link != "identity" and (
        parameter.high <= 0.0 or (link == "logit" and not 0 <= parameter.low < parameter.high <= 1)
    ):
        raise ValueError(f"the {link} link does not suit the bounds of {parameter.name!r}")
    return link
