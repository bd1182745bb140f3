"""The data behind a fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._checks import as_floats
from ._problem import Problem
from ._process import EXPOSURE
from ._sample import Floats, column_of
from ._structure import natural_values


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
        return 1.0 if self.problem.structure.process else self.obs_per_year or 1.0

    @property
    def rate(self) -> float:
        """The share of observations above the threshold."""
        return 1.0 if self.threshold is None else min(self.total_weight / self.weight_present, 1.0)

    @property
    def total_weight(self) -> float:
        """The observations that the rows stand for."""
        weights = column_of(self.problem, self.columns, "weights")
        return self.observed if weights is None else float(weights.sum())

    def columns_at(self, at: Mapping[str, Any] | None) -> list[Any]:
        """Stand-ins for the columns, with the covariates and trials that ``at`` names. The others are None."""
        problem, family = self.problem, self.problem.family
        columns: list[Any] = [None] * len(self.columns)
        names = {
            i: name
            for predictor in problem.predictors
            for i, name in zip(predictor.columns, problem.names[predictor.first + 1 :], strict=False)
        }
        if family.model is None:
            names |= dict(enumerate(family.columns[1:], 1))
        for i, name in names.items():
            short = name.partition(".")[2] or name
            keys = [key for key in (name, short) if at is not None and key in at]
            if not keys and np.ptp(self.columns[i]):
                raise ValueError(f"this depends on {short!r}: give its value, as at={{{short!r}: ...}}")
            columns[i] = as_floats(f"at[{keys[0]!r}]", at[keys[0]]) if at is not None and keys else self.columns[i, 0]
        return columns

    def family_values(self, columns: Any, coefficients: Any) -> list[Any]:
        """What the family's functions take after the first column."""
        others = columns[1 : len(self.problem.family.columns)]
        return [*others, *natural_values(self.problem.predictors, columns, coefficients)]
