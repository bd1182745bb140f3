"""The data behind a fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._checks import as_floats
from ._problem import Problem
from ._process import EXPOSURE
from ._sample import Floats, Samples, column_of
from ._solve import Batch
from ._structure import natural_values
from ._surface import Surface


class Record(NamedTuple):
    """``n`` of the ``n_total`` values present enter the likelihood.

    With ``borrowed``, the surface that was fitted, ``given`` is the user's own array and not a copy.
    """

    problem: Problem
    given: Floats
    n: int
    n_total: int
    n_missing: int
    threshold: float | None
    obs_per_year: float | None
    borrowed: Surface | None = None
    sign: float = 1.0  # For a lower tail, the data and the threshold are held negated.

    @property
    def observed(self) -> int:
        """The observations among the ``n`` rows."""
        return int(np.count_nonzero(self.given[EXPOSURE] == 0.0)) if self.problem.structure.process else self.n

    @property
    def per_year(self) -> float:
        """Draws from the family's distribution. That of a point process is the annual maximum's."""
        return 1.0 if self.problem.structure.process else self.obs_per_year or 1.0

    @property
    def rate(self) -> float:
        """The share of values above the threshold."""
        return 1.0 if self.threshold is None else self.n / self.n_total

    @property
    def columns(self) -> Floats:
        if self.borrowed is not None:
            now = Surface(self.problem, Batch(*Samples.of_equal_size(self.given)), self.borrowed.frame[2:], 1)
            if not np.allclose(now.sums, self.borrowed.sums, rtol=1e-11, atol=1e-11 * self.n):
                raise ValueError("the data array has been changed since this fit, which holds no copy of it: fit again")
        return self.given if self.n == self.given.shape[1] else self.given.compress(~np.isnan(self.given[0]), axis=1)

    @property
    def design(self) -> Floats:
        """The columns, for a use that replaces the data in them."""
        return self.given if len(self.given) > 1 else np.zeros((1, self.n))

    @property
    def total_weight(self) -> float:
        weights = column_of(self.problem, self.given, "weights")
        return self.observed if weights is None else float(weights.sum())

    def columns_at(self, at: Mapping[str, Any] | None) -> list[Any]:
        """Stand-ins for the columns, with the covariates and trials that ``at`` names. The others are None."""
        problem, family = self.problem, self.problem.family
        columns: list[Any] = [None] * len(self.given)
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
            if not keys and np.ptp(self.given[i]):
                raise ValueError(f"this depends on {short!r}: give its value, as at={{{short!r}: ...}}")
            columns[i] = as_floats(f"at[{keys[0]!r}]", at[keys[0]]) if at is not None and keys else self.given[i, 0]
        return columns

    def family_values(self, columns: Any, coefficients: Any) -> list[Any]:
        """What the family's functions take after the first column."""
        others = columns[1 : len(self.problem.family.columns)]
        return [*others, *natural_values(self.problem.predictors, columns, coefficients)]
