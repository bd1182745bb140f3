"""The result of ``fit_many``."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.labels import labels_of
from .._kernels import task
from .._kernels.status import Status
from .._report import Tabular, count_statuses, describe_counts, succeeded
from ._cells import cell_levels
from ._quantities import ReturnLevel
from ._result import Fit
from ._sample import Floats
from ._source import Source


@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Tabular):
    """Arrays with an entry for each sample, labelled if the data were. A failed fit has NaN estimates."""

    family: str
    params: dict[str, Any]
    se: dict[str, Any]
    loglik: Any
    status: Any
    n: Any
    _free: int
    _total_weight: Any
    _inference: Any  # A record that stands for all, each block's solutions, the thresholds and the counts present.
    _source: Source | None
    _index: Any = None  # The label of each sample of pandas data.

    @property
    def success(self) -> Any:
        return succeeded(self.status)

    @property
    def counts(self) -> dict[Status, int]:
        return count_statuses(np.asarray(self.status))

    @property
    def aic(self) -> Any:
        return 2.0 * (self._free - self.loglik)

    @property
    def bic(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._free * np.log(self._total_weight) - 2.0 * self.loglik

    def return_level(
        self,
        period: ArrayLike,
        *,
        level: float = 0.95,
        method: str = "delta",
        at: Mapping[str, Any] | None = None,
        replicates: int = 1000,
        seed: Any = None,
        progress: bool | None = None,
    ) -> ReturnLevel:
        """As for one fit, with arrays over the samples, after an axis for the periods if there are several.

        ``"profile"`` and ``"bootstrap"`` intervals take milliseconds a sample, and read the data again.
        """
        return cell_levels(self, period, level, method, at, replicates, seed, progress, range(np.size(self.n)))

    def fit_at(self, *index: Hashable) -> Fit:
        """The whole fit of one sample, from the data as it was given.

        Parameters
        ----------
        *index : int or label
            Where the sample lies along each axis of the results. A whole number is always a position. Anything else
            is a label: the name of a data frame's column, or a coordinate of a ``DataArray``.

        Returns
        -------
        Fit
            With its intervals, bootstrap and tests.

        Examples
        --------
        >>> table = pandas.DataFrame({"north": [1.0, 2.0, 6.0], "south": [3.0, 5.0, 10.0]})
        >>> fit_many("normal", table).fit_at("south").params["loc"]
        6.0
        """
        return self._fit_of(int(np.arange(np.size(self.n)).reshape(np.shape(self.n))[self._positions(index)]))

    def _positions(self, index: tuple[Hashable, ...]) -> tuple[int, ...]:
        if len(index) != np.ndim(self.n):
            raise IndexError(f"fit_at needs a position or a label for each of {np.ndim(self.n)} axes, not {len(index)}")
        found = []
        for axis, key in enumerate(index):
            labels = labels_of(self.n, axis) if self._index is None else self._index
            if labels is not None and not isinstance(key, int | np.integer) and key in labels:
                place = labels.get_loc(key)
            else:
                place = key
            if not isinstance(place, int | np.integer):
                raise KeyError(f"{key!r} is neither a position nor the label of just one sample")
            found.append(int(place))
        return tuple(found)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}  # The data stays behind.

    def _fit_of(self, number: int) -> Fit:
        if self._source is None:
            raise ValueError("this needs the data, which a pickled result does not keep")
        start = np.array([np.asarray(values).flat[number] for values in self.params.values()])
        found, loglik = self._source.fit(number, start), np.asarray(self.loglik).flat[number]
        # A full search may beat the batch's, but then it has met that one's maximum as a rival.
        is_better = found.loglik > loglik and found._solution.rows[0, task.RIVALS]
        if np.isfinite(loglik) and not (abs(found.loglik - loglik) <= 1e-5 + 1e-10 * abs(loglik) or is_better):
            raise ValueError("the data has been changed since these fits, which hold no copy of it: fit again")
        return found

    def _labelled(self, table: Floats, periods: Floats) -> Any:
        values = table.reshape(periods.shape + np.shape(self.n))
        if not hasattr(self.n, "dims"):
            return values
        like = self.n.expand_dims(period=periods) if periods.ndim else self.n
        return like.copy(data=values).rename("level")

    @property
    def _columns(self) -> dict[str, Any]:
        errors = {f"se.{name}": values for name, values in self.se.items()}
        return {**self.params, **errors, "loglik": self.loglik, "n": self.n, "status": self.status}

    def to_dataset(self) -> Any:
        """An xarray ``Dataset`` with the columns of ``to_frame``."""
        import xarray

        if self._index is not None:
            return self.to_frame().to_xarray()
        return xarray.Dataset({name: xarray.DataArray(values) for name, values in self._columns.items()})

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each sample."""
        import pandas

        columns, index = self._columns, self._index
        if self.n.ndim and hasattr(self.n, "dims"):
            index = self.n.to_series().index
        elif self.n.ndim > 1:
            index = pandas.MultiIndex.from_product([range(size) for size in self.n.shape])
        return pandas.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index=index)

    def _report(self) -> Any:
        kept = np.asarray(self.success)
        levels: Any = [
            np.quantile(np.asarray(v)[kept], [0.05, 0.5, 0.95], method="nearest") if kept.any() else [np.nan] * 3
            for v in self.params.values()
        ]
        columns = {"": list(self.params), **dict(zip(("5%", "median", "95%"), np.transpose(levels), strict=True))}
        return [f"{kept.size:,} {self.family} fits: {describe_counts(self.counts)}"], columns, []
