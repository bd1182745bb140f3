"""Bootstrap replicates of a few named estimates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._checks import check_number
from .._kernels.core.status import Status
from .._report import Tabular, count_statuses, describe_counts, frozen, succeeded, warn_of_failures

Floats = NDArray[np.float64]


class ReplicateTable(Tabular):
    """What every bootstrap offers. A subclass has ``params``, ``se``, ``confint``, ``status`` and ``kind``."""

    params: Any
    se: Any
    confint: Any
    status: NDArray[np.int8]
    kind: str

    @property
    def success(self) -> NDArray[np.bool_]:
        return succeeded(self.status)

    @property
    def counts(self) -> dict[Status, int]:
        """How many replicates ended in each way."""
        return count_statuses(self.status)

    @property
    def n_failed(self) -> int:
        return len(self) - int(np.count_nonzero(self.success))

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each replicate."""
        import pandas

        return pandas.DataFrame({**self.params, "status": self.status})

    def __len__(self) -> int:
        return len(self.status)

    def _report_beside(self, estimates: Any) -> Any:
        low, high = zip(*self.confint().values(), strict=True)
        columns = {"": self.params, "estimate": estimates, "se": self.se.values(), "2.5%": low, "97.5%": high}
        kind = "resampled" if self.kind == "resample" else self.kind
        notes = [f"{self.n_failed:,} failed, and are not in these figures"] * bool(self.n_failed)
        return [f"{len(self):,} {kind} replicates: {describe_counts(self.counts)}", *notes], columns, []


@dataclass(frozen=True, eq=False, repr=False)
class Replicates(ReplicateTable):
    """Arrays with an entry for each replicate. A failed one keeps its place, with NaN for its estimates."""

    _original: dict[str, float]
    _estimates: Floats
    status: NDArray[np.int8]
    kind: str
    seed: int

    @classmethod
    def of(cls, original: dict[str, float], estimates: Floats, status: NDArray[np.int8], *details: Any) -> Self:
        """Warns of failures."""
        estimates[~succeeded(status)] = np.nan
        frozen(estimates, status)
        warn_of_failures(status, "replicates")
        return cls(original, estimates, status, *details)

    @property
    def params(self) -> dict[str, Floats]:
        return dict(zip(self._original, self._estimates.T, strict=True))

    @property
    def se(self) -> dict[str, float]:
        good = self._estimates[self.success]
        spreads = good.std(axis=0, ddof=1) if len(good) > 1 else np.full(good.shape[1], np.nan)
        return dict(zip(self.params, spreads.tolist(), strict=True))

    def confint(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """``name -> (low, high)``, from percentiles."""
        ends = percentiles(self._estimates[self.success], level).T.tolist()
        return {name: (low, high) for name, (low, high) in zip(self.params, ends, strict=True)}

    def _report(self) -> Any:
        return self._report_beside(self._original.values())


def percentiles(rows: Floats, level: float) -> Floats:
    half = 0.5 * check_number("level", level, above=0.0, below=1.0)
    return np.quantile(rows, [0.5 - half, 0.5 + half], axis=0) if len(rows) else np.full((2, rows.shape[1]), np.nan)
