"""The data behind a fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._checks import as_floats
from ..._inputs.labels import align_like, as_mapping, is_pandas, is_xarray
from ..families._process import EXPOSURE
from ..search._problem import Problem
from ..search._structure import natural_values
from ._sample import Floats, column_of


class Record(NamedTuple):
    """A fit's own copy of the rows in its likelihood, and what is known of those that were left out.

    ``n_total`` values were present, above any threshold or not, and they stand for ``weight_present`` observations.
    """

    problem: Problem
    columns: Floats
    n_total: int
    n_missing: int
    weight_present: float
    threshold: float | None
    obs_per_year: float | None
    sign: float  # For a lower tail it is -1, and the data and the threshold are held negated.

    @property
    def n(self) -> int:
        """The rows in the likelihood."""
        return self.columns.shape[1]

    @property
    def observed(self) -> int:
        """The observations among the ``n`` rows."""
        return int(np.count_nonzero(self.columns[EXPOSURE] == 0.0)) if self.problem.structure.process else self.n

    @property
    def per_year(self) -> float:
        """Draws from the family's distribution. That of a point process is the annual maximum's."""
        return 1.0 if self.problem.structure.process or self.obs_per_year is None else self.obs_per_year

    @property
    def rate(self) -> float:
        """The share of observations above the threshold."""
        if self.threshold is None or not self.weight_present:
            return 1.0
        share = self.total_weight / self.weight_present
        return share if share < 1.0 - 1e-12 else 1.0  # The two sums of weights round differently.

    @property
    def total_weight(self) -> float:
        """The observations that the rows stand for."""
        weights = column_of(self.problem, self.columns, "weights")
        return self.observed if weights is None else float(weights.sum())

    def columns_at(self, at: Mapping[str, Any] | None, like: Any = None) -> list[Any]:
        """Stand-ins for the columns, with the covariates and trials that ``at`` names. The others are None.

        Labelled values are put in the order of ``like``, the probabilities, or else of one of themselves.
        """
        problem, family = self.problem, self.problem.family
        names = {
            i: name
            for predictor in problem.predictors
            for i, name in zip(predictor.columns, problem.names[predictor.first + 1 :], strict=False)
        }
        if family.model is None:
            names |= dict(enumerate(family.columns[1:], 1))
        given, columns = _read_at(at, like), list[Any]([None] * len(self.columns))
        short_names = {name: name.partition(".")[2] or name for name in names.values()}
        for unknown in (key for key in given if key not in short_names and key not in short_names.values()):
            known = ", ".join(map(repr, dict.fromkeys(short_names.values())))
            raise ValueError(
                f"at names {unknown!r}, but the fit {f'depends only on {known}' if known else 'has no covariates'}"
            )
        for i, name in names.items():
            short = short_names[name]
            if name in given or short in given:
                columns[i] = given[name if name in given else short]
            elif not self.n or np.ptp(self.columns[i]):
                raise ValueError(f"this depends on {short!r}: give its value, as at={{{short!r}: ...}}")
            else:
                columns[i] = self.columns[i, 0]
        return columns

    def family_values(self, columns: Any, coefficients: Any) -> list[Any]:
        """What the family's functions take after the first column."""
        others = columns[1 : len(self.problem.family.columns)]
        return [*others, *natural_values(self.problem.predictors, columns, coefficients)]


def _read_at(at: Any, like: Any) -> dict[str, Floats]:
    """The entries of a mapping, a data frame or a labelled row, by name."""
    if at is None:
        return {}
    named = at if hasattr(at, "columns") else as_mapping("at", at)
    if named is None:
        raise TypeError(f"at must map the names of covariates to values, not be a {type(at).__name__}")
    values = {f"at[{key!r}]": named[key] for key in named}
    labelled = {
        name: value for name, value in ({"probability": like} | values).items() if is_pandas(value) or is_xarray(value)
    }
    if labelled:
        widest = max(labelled, key=lambda name: labelled[name].ndim)
        values = {name: align_like(name, value, widest, labelled[widest]) for name, value in values.items()}
    return {str(key): as_floats(name, value) for key, (name, value) in zip(named, values.items(), strict=True)}
