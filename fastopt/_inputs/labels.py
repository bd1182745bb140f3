"""Match pandas and xarray arguments to each other by their labels.

One rule serves rows, columns and the names of parameters:

- Equal labels are used as they are, even if some repeat.
- Unique labels that include all those wanted are put in the wanted order, and the others are dropped.
- A default index, 0 to n - 1, that shares no label with the other counts as no labels.
- Any other labels are refused, with an error that names both arguments.
- An argument without labels goes by position, and its caller checks its length.

pandas is imported only once a labelled argument shows that the user has imported it.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas

    type Labels = pandas.Index | Sequence[Hashable]

_NAMES_OF_TIME = ("time", "date", "year")  # xarray's groupby("time.year") leaves whole numbers along "year".


def is_pandas(value: object) -> bool:
    """Whether it is a pandas series or data frame."""
    return hasattr(value, "iloc")


def is_xarray(value: object) -> bool:
    """Whether it is an xarray ``DataArray``."""
    return hasattr(value, "dims") and hasattr(value, "variable") and not is_pandas(value)


def is_labelled(value: object) -> bool:
    return is_pandas(value) or is_xarray(value)


def labels_of(value: Any, axis: int = 0) -> pandas.Index | None:
    """The labels along an axis, or None for a plain array, a missing axis or a dimension without a coordinate."""
    if not is_labelled(value) or not -value.ndim <= axis < value.ndim:
        return None
    return value.axes[axis] if is_pandas(value) else value.indexes.get(value.dims[axis])


def positions(name: str, own: Labels | None, other: str, wanted: Labels | None) -> NDArray[np.intp] | None:
    """Where each of the ``wanted`` labels lies among the ``own``, or None if the argument is to be used as it is.

    ``name`` and ``other`` are what an error calls the arguments that have the ``own`` and the ``wanted`` labels.
    """
    if own is None or wanted is None or own is wanted:
        return None
    have, want = _as_index(own), _as_index(wanted)
    if have.equals(want):
        return None
    found = _find(have, want)
    if (found < 0).all() and (_is_default(have) or _is_default(want)):
        return None
    if (found < 0).any():
        cause = f"{name} lacks the label {want[found < 0].tolist()[0]!r}"
    elif not have.is_unique:
        cause = f"{name} repeats the label {have[have.duplicated()].tolist()[0]!r}"
    elif not want.is_unique and len(want) == len(have):
        # Frames that were joined end to end repeat their row numbers, and then position may be what is meant.
        cause = f"{other} repeats the label {want[want.duplicated()].tolist()[0]!r}"
    else:
        return found
    raise ValueError(
        f"{name} cannot be matched to {other} by label: {cause}. Give them the same index, or pass a plain array to "
        "match by position"
    )


def align(name: str, value: Any, other: str, wanted: Labels | None, axis: int = 0) -> Any:
    """``value``, of the same type, with one axis in the order of the ``wanted`` labels. A lazy array stays lazy.

    For example, ``align("weights", weights, "X", labels_of(X))`` matches rows, and
    ``align("X", X, "the fitted columns", names, axis=1)`` matches columns.
    """
    order = positions(name, labels_of(value, axis), other, wanted)
    return value if order is None else take(value, order, axis)


def take(value: Any, order: NDArray[np.intp], axis: int = 0) -> Any:
    """The entries of an array, labelled or not, at these positions along an axis."""
    return value.isel({value.dims[axis]: order}) if is_xarray(value) else value.take(order, axis=axis % value.ndim)


def align_like(name: str, value: Any, other: str, like: Any, along: int = 0) -> Any:
    """``value`` with every axis matched to ``like``, for an argument that has an entry for each of its entries.

    Two xarray arguments are matched by the names of their dimensions. The result then has all those of ``like``, in
    order, with length 1 where ``value`` does not vary. Otherwise a 1-D ``value`` lies ``along`` that axis of ``like``,
    and one with as many axes as ``like`` is matched axis by axis.
    """
    if value is like or not (is_labelled(value) and is_labelled(like)) or not value.ndim:
        return value
    if is_xarray(value) and is_xarray(like) and not value.ndim == like.ndim == 1:
        for unknown in (dim for dim in value.dims if dim not in like.dims):
            raise ValueError(f"{name} has the dimension {unknown!r}, but the dimensions of {other} are {like.dims}")
        for axis, dim in enumerate(value.dims):
            value = align(name, value, other, labels_of(like, like.dims.index(dim)), axis)
        return value.expand_dims([dim for dim in like.dims if dim not in value.dims]).transpose(*like.dims)
    if value.ndim == 1:
        return align(name, value, other, labels_of(like, along))
    for axis in range(value.ndim if value.ndim == like.ndim else 0):
        value = align(name, value, other, labels_of(like, axis), axis)
    return value


def align_together(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that are to be broadcast together, each matched to the first labelled one with the most axes.

    xarray arguments are broadcast by the names of their dimensions. A pandas series lies along the last axis.
    """
    labelled = {name: value for name, value in arguments.items() if is_labelled(value) and value.ndim}
    if len(labelled) < 2:
        return dict(arguments)
    leader = max(labelled, key=lambda name: labelled[name].ndim)
    like = labelled[leader]
    for value in labelled.values() if is_xarray(like) else ():
        for axis, dim in enumerate(value.dims if is_xarray(value) else ()):
            if dim not in like.dims:
                like = like.expand_dims({dim: value.shape[axis]}, axis=like.ndim)
            if dim not in like.indexes and dim in value.indexes:
                like = like.assign_coords({dim: value.indexes[dim]})
    return {name: align_like(name, value, leader, like, -1) for name, value in arguments.items()}


class Rows:
    """The labels of a leading argument, to which several others are matched in turn.

    Those that go by position, for want of labels in the leader, must not disagree with each other about the order.
    """

    def __init__(self, name: str, labels: Labels | None) -> None:
        self.name, self.labels = name, labels
        self._by_position: tuple[str, pandas.Index] | None = None

    def align(self, name: str, value: Any, axis: int = 0) -> Any:
        value = align(name, value, self.name, self.labels, axis)
        own = labels_of(value, axis)
        if own is None or (self.labels is not None and includes(own, self.labels)):
            return value
        if self._by_position is not None and positions(name, own, *self._by_position) is not None:
            raise ValueError(
                f"{name} and {self._by_position[0]} have their labels in different orders, and {self.name} has none "
                "to say which is its own. Give them the same index"
            )
        if self._by_position is None or not _is_default(own):
            self._by_position = name, own
        return value


def includes(own: Labels | None, wanted: Labels | None) -> bool:
    """Whether both are labels, and every one that is ``wanted`` is among the ``own``."""
    if own is None or wanted is None:
        return False
    have, want = _as_index(own), _as_index(wanted)
    return have.equals(want) or bool((_find(have, want) >= 0).all())


def names_among(own: Labels | None, names: Labels | None) -> bool:
    """Whether labels show that an axis runs over these ``names``. Two default indexes agree by accident, and do not."""
    return names is not None and includes(own, names) and not _is_default(_as_index(names))


def as_mapping(name: str, value: Any, names: Labels | None = None) -> Mapping[Any, Any] | None:
    """The entries of a mapping or of a labelled 1-D argument by name, or None if they go by position.

    A labelled argument that has all the ``names`` may hold more, as a row of results does, and those are dropped.
    """
    if isinstance(value, Mapping):
        return value
    labels = labels_of(value)
    if labels is None or value.ndim != 1 or _is_default(labels):
        return None
    if not labels.is_unique:
        raise ValueError(f"{name} repeats the label {labels[labels.duplicated()].tolist()[0]!r}")
    entries = dict(zip(labels, value.to_numpy(), strict=True))
    return {own: entries[own] for own in names} if names is not None and names_among(labels, names) else entries


def observation_axis(name: str, value: Any) -> int | None:
    """The axis along which labelled data hold their observations: a frame's rows, or a dated array's time.

    None if nothing says. Data that could be read in two ways are refused.
    """
    if is_xarray(value):
        axes = [axis for axis in range(value.ndim) if _holds_dates(labels_of(value, axis))]
        axes = axes or [axis for axis, dim in enumerate(value.dims) if str(dim).lower() in _NAMES_OF_TIME]
        # The files of stations often number their rows, and give time as a further coordinate.
        clocks = {each.dims for key, each in value.coords.items() if str(key).lower() in ("time", "date")}
        axes = axes or [axis for axis, dim in enumerate(value.dims) if (dim,) in clocks]
        if len(axes) > 1:
            dims = " and ".join(repr(value.dims[axis]) for axis in axes)
            raise ValueError(f"{name} has time along both {dims}: give axis=, the one that holds the observations")
        return axes[0] if axes else None
    if not hasattr(value, "columns"):
        return None
    if _holds_dates(labels_of(value, 1)) and not _holds_dates(labels_of(value, 0)):
        raise ValueError(f"{name} has dates as its columns: give axis=1 if each row is a sample, or else axis=0")
    return 0


def _as_index(labels: Labels) -> pandas.Index:
    import pandas

    return labels if isinstance(labels, pandas.Index) else pandas.Index(labels)


def _find(have: pandas.Index, want: pandas.Index) -> NDArray[np.intp]:
    """The place of each wanted label among the distinct labels that there are, or -1."""
    # pandas would take a number for the label of the interval that holds it, as in the bins of a histogram.
    comparable = (have.inferred_type == "interval") == (want.inferred_type == "interval")
    return have.unique().get_indexer_for(want) if comparable else np.full(len(want), -1)


def _is_default(labels: pandas.Index) -> bool:
    return labels.dtype.kind in "iu" and labels.equals(_as_index(range(len(labels))))


def _holds_dates(labels: pandas.Index | None) -> bool:
    # Time stamps, periods, date objects and the dates of cftime's calendars have no common type, but all have these.
    return labels is not None and len(labels) > 0 and hasattr(labels[0], "year") and hasattr(labels[0], "month")
