"""Warnings, and the tables that results print."""

import contextlib
import contextvars
import html
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kernels.core.status import Status


class ConvergenceWarning(UserWarning):
    """A search or fit ended without success, or a result should not be taken at face value."""


class CompilationWarning(UserWarning):
    """An objective could not be compiled, and runs in Python."""


_FIRST_SUCCESS, _LAST_SUCCESS = np.int8(Status.CONVERGED), np.int8(Status.FLAT)
_is_quiet = contextvars.ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For an inner search whose failure means nothing to the user. A warnings filter would affect other threads."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn, pointing at the first line outside fastopt."""
    if _is_quiet.get():
        return
    frame: Any = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def succeeded(statuses: NDArray[np.int8]) -> NDArray[np.bool_]:
    return (statuses >= _FIRST_SUCCESS) & (statuses <= _LAST_SUCCESS)


def count_statuses(statuses: NDArray[np.int8]) -> dict[Status, int]:
    """How often each status occurs, leaving out those that do not."""
    counts = {status: int(np.count_nonzero(statuses == int(status))) for status in Status}
    return {status: count for status, count in sorted(counts.items(), key=lambda item: -item[1]) if count}


def describe_counts(counts: dict[Status, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def warn_of_failures(statuses: NDArray[np.int8], tasks: str) -> None:
    """One warning for a whole batch."""
    if not succeeded(statuses).all():
        failures = {status: count for status, count in count_statuses(statuses).items() if not status.success}
        warn(f"{sum(failures.values()):,} of {statuses.size:,} {tasks} failed: {describe_counts(failures)}")


def frozen(*arrays: NDArray[Any]) -> None:
    """Results are immutable, their arrays included."""
    for array in arrays:
        array.flags.writeable = False


def _cells(header: Iterable[str], rows: Iterable[Sequence[Any]]) -> list[list[str]]:
    return [list(header), *([f"{x:.6g}" if isinstance(x, float) else str(x) for x in row] for row in rows)]


def table(header: Iterable[str], rows: Iterable[Sequence[Any]]) -> str:
    """Columns of text, the first aligned left and the others right."""
    cells = _cells(header, rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(cell.rjust(w) if i else cell.ljust(w) for i, (cell, w) in enumerate(zip(row, widths, strict=True)))
        for row in cells
    )
    return "\n".join(lines)


def short(vector: NDArray[np.float64]) -> str:
    """A point on one line."""
    return np.array2string(vector, max_line_width=1000, threshold=8, separator=", ", formatter={"all": "{:.6g}".format})


class Tabular:
    """A result that shows itself as text, in a notebook and as a data frame."""

    def _report(self) -> tuple[list[str], dict[str, Any], list[str]]:
        """The lines above, the columns by name, and the lines below. A column without a name labels the rows."""
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The printed table as a pandas data frame."""
        import pandas

        columns = {name: list(values) for name, values in self._report()[1].items()}
        return pandas.DataFrame(index=columns.pop("", None), data=columns)

    def __repr__(self) -> str:
        above, columns, below = self._report()
        return "\n".join([*above, table(columns, zip(*columns.values(), strict=True)), *below])

    def _repr_html_(self) -> str:
        above, columns, below = self._report()
        header, *rows = _cells(columns, zip(*columns.values(), strict=True))

        def each(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(f"<tr>{each('td', row)}</tr>" for row in rows)
        return f"{each('p', above)}<table><tr>{each('th', header)}</tr>{body}</table>{each('p', below)}"
