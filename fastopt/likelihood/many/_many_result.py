"""The result of ``fit_many``."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._inputs.labels import labels_of
from ..._intervals import ReturnLevel
from ..._kernels.core.status import Status
from ..._report import Tabular, count_statuses, describe_counts, succeeded, warn_of_failures
from .._result import Fit
from ..data._sample import Floats
from ._cells import cell_levels
from ._source import Source

# The fields of ``ManyFits`` that have one number for each sample, in their order.
COLUMN_TYPES: dict[str, type] = {
    "loglik": np.float64,
    "n": np.int64,
    "status": np.int8,
    "n_starts": np.int32,
    "rivals": np.int32,
    "_dimension": np.int8,
    "_total_weight": np.float64,
    "empty": np.bool_,
}


@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Tabular):
    """The result of ``fit_many``: arrays with an entry for each sample, labelled if the data were.

    Attributes
    ----------
    family : str
        The name of the distribution.
    params, se : dict of arrays
        The estimates and their standard errors, which are NaN where a fit failed.
    loglik, aic, bic : array
        With every constant included.
    n : array
        The observations in each likelihood.
    status, success : array
        Each fit's ``Status``, as a small integer, and whether that is a success.
    n_starts, rivals : array
        How many starts each search followed, and how many other regular maxima it found below the best.
    empty : array
        True for a sample whose values are all missing, such as sea in a grid of land. Its status is ``BAD_DATA``,
        but it is not counted as a failure.
    counts : dict
        How many of the samples that are not empty ended with each status.

    Examples
    --------
    >>> fits = fit_many("normal", [[1.0, 2.0, 6.0], [np.nan, np.nan, np.nan]])
    >>> fits.params["loc"], fits.empty
    (array([ 3., nan]), array([False,  True]))
    """

    family: str
    params: dict[str, Any]
    se: dict[str, Any]
    loglik: Any
    n: Any
    status: Any
    n_starts: Any
    rivals: Any
    _dimension: Any
    _total_weight: Any
    empty: Any
    # A record that stands for all, each block's solutions, and each sample's threshold, count present and obs_per_year.
    _inference: Any
    _source: Source | None
    _index: Any = None  # The label of each sample of pandas data.

    @property
    def success(self) -> Any:
        return succeeded(self.status)

    @property
    def counts(self) -> dict[Status, int]:
        return count_statuses(self._attempted)

    @property
    def _attempted(self) -> NDArray[np.int8]:
        """The statuses of the samples that are not empty."""
        return np.asarray(self.status)[~np.asarray(self.empty)]

    def _warn_of_failures(self) -> None:
        warn_of_failures(self._attempted, "fits")

    @property
    def aic(self) -> Any:
        return 2.0 * (self._dimension - self.loglik)

    @property
    def bic(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._dimension * np.log(self._total_weight) - 2.0 * self.loglik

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
        n_starts, rivals = (np.asarray(values).flat[number] for values in (self.n_starts, self.rivals))
        return self._source.fit(number, start, n_starts, rivals)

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
        empty, contested = (np.count_nonzero(np.asarray(values)) for values in (self.empty, self.rivals))
        outcomes = ", ".join(filter(None, [describe_counts(self.counts), f"{empty:,} empty" * bool(empty)]))
        notes = [f"{contested:,} of them found rival maxima"] * bool(contested)
        return [f"{kept.size:,} {self.family} fits: {outcomes}"], columns, notes
