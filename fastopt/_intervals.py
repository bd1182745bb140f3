"""The one type of interval, and the labelled forms of it that return levels, return periods and bands take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._checks import is_lazy
from ._report import Tabular

Floats = NDArray[np.float64]
_FIGURES = "estimate", "se", "low", "high"
_ROWS_AT_EACH_END = 10  # What is printed of a long table.


@dataclass(frozen=True, eq=False, repr=False)
class Interval(Tabular):
    """Estimates with their confidence limits and standard errors.

    Attributes
    ----------
    estimate, low, high, se : float or array
        Numbers for one quantity, and arrays of one shape for several.
    level : float
        The confidence.
    method : str
        How the limits were found.

    Examples
    --------
    >>> from fastopt import fit
    >>> scale = fit("exponential", [1.0, 2.0, 6.0]).interval("scale")
    >>> round(scale.estimate, 2), round(scale.low, 2), round(scale.high, 2)
    (3.0, 1.16, 12.06)
    """

    estimate: Any
    low: Any
    high: Any
    se: Any
    level: float
    method: str

    @classmethod
    def _shaped(cls, flat: Interval, shape: tuple[int, ...], *labels: Floats) -> Self:
        """The same figures in another shape, followed by a subclass's own fields. The shape () gives numbers."""
        arrays = [np.reshape(values, shape) for values in (flat.estimate, flat.low, flat.high, flat.se, *labels)]
        estimate, low, high, se, *own = arrays if shape else [array.item() for array in arrays]
        return cls(estimate, low, high, se, flat.level, flat.method, *own)

    def _by_name(self, names: Sequence[str]) -> dict[str, tuple[float, float]]:
        """What ``confint`` returns."""
        return dict(zip(names, zip(self.low.tolist(), self.high.tolist(), strict=True), strict=True))

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each estimate."""
        import pandas

        return pandas.DataFrame(self._columns())

    def _columns(self) -> dict[str, Floats]:
        return {name: np.ravel(getattr(self, name)) for name in _FIGURES}

    def _title(self) -> str:
        interval = f"{100 * self.level:g}% {self.method} interval"
        return f"Estimates with {interval}s" if np.ndim(self.estimate) else f"Estimate with a {interval}"

    def _report(self) -> Any:
        columns, shown = self._columns(), _ROWS_AT_EACH_END
        if np.size(self.estimate) <= 3 * shown:
            return [self._title()], columns, []
        ends = {name: [*values[:shown], "...", *values[-shown:]] for name, values in columns.items()}
        return [self._title()], ends, [f"shape {np.shape(self.estimate)}"]


@dataclass(frozen=True, eq=False, repr=False)
class Band(Interval, Sequence[Any]):
    """An ``Interval`` for each point of a curve. It unpacks and is indexed as ``(estimate, low, high)``.

    Examples
    --------
    >>> from fastopt import curve_fit
    >>> estimate, low, high = curve_fit(lambda x, a: a * x, [1, 2, 3], [2.1, 3.9, 6.2]).band([1, 10])
    >>> low.round(1), high.round(1)
    (array([ 1.9, 18.7]), array([ 2.2, 22. ]))
    """

    def __iter__(self) -> Iterator[Any]:
        return iter((self.estimate, self.low, self.high))

    def __getitem__(self, index: Any) -> Any:
        return (self.estimate, self.low, self.high)[index]

    def __len__(self) -> int:
        return 3


@dataclass(frozen=True, eq=False, repr=False)
class ReturnLevel(Interval):
    """An ``Interval`` for the level that is exceeded once in each ``period``, in years.

    Of many fits, the figures have the axis of the periods first, and then those of the samples.

    Examples
    --------
    >>> from fastopt import fit
    >>> fit("gumbel", [31.0, 45.0, 38.0, 62.0]).return_level([10, 100]).period
    array([ 10., 100.])
    """

    period: Any

    def _columns(self) -> dict[str, Floats]:
        figures = super()._columns()
        periods = np.repeat(self.period, np.size(self.estimate) // np.size(self.period))
        return {"period": periods, "level": figures.pop("estimate"), **figures}

    def _report(self) -> Any:
        title, periods = f"Return levels with {100 * self.level:g}% {self.method} intervals", np.ravel(self.period)
        if is_lazy(self.estimate):
            return [f"{title}, not yet computed"], {"period": periods}, []
        tables = {name: values.reshape(len(periods), -1) for name, values in self._columns().items()}
        if (count := tables["level"].shape[1]) > 1:
            title += f": medians over {count:,} fits"
        medians = {name: np.ma.median(np.ma.array(rows, mask=np.isnan(rows)), axis=1) for name, rows in tables.items()}
        return [title], {name: values.filled(np.nan) for name, values in medians.items()}, []


@dataclass(frozen=True, eq=False, repr=False)
class ReturnPeriod(Interval):
    """An ``Interval`` for the mean years between exceedances of each ``value``.

    It is found for the period's logarithm, so ``se`` is the estimate times the standard error of that logarithm.

    Examples
    --------
    >>> from fastopt import fit
    >>> round(fit("gumbel", [31.0, 45.0, 38.0, 62.0]).return_period(58.6).estimate)
    10
    """

    value: Any

    @classmethod
    def _of_logarithms(cls, logarithms: Interval, values: Floats) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            estimate, low, high = np.exp([logarithms.estimate, logarithms.low, logarithms.high])
            periods = Interval(estimate, low, high, estimate * logarithms.se, logarithms.level, logarithms.method)
        return cls._shaped(periods, values.shape, values)

    def _columns(self) -> dict[str, Floats]:
        columns = {"value": self.value, "period": self.estimate, "low": self.low, "high": self.high}
        return {name: np.ravel(values) for name, values in columns.items()}

    def _title(self) -> str:
        return f"Return periods with {100 * self.level:g}% {self.method} intervals"
