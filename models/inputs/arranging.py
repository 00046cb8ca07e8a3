"""Putting labelled input in the order of its labels.

A dict, Series, DataFrame or DataArray is labelled, at any depth. A list or an array is not.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs.checks import finite_array
from askwise.models.inputs.labels import Labels

#: The labels of an axis. An axis that may come in any order is its name, or None.
type Axis = Labels | str | None

_NUMBERED_BY_PYMC = re.compile(r".*dim_\d+")
_OF_A_MOVE = ("state", "hidden state", "next_state")
_EARLIER = re.compile(r"(?<![a-z])(prev|from|source|origin|old|last|before)", re.IGNORECASE)
_LATER = re.compile(r"(?<![a-z])(next|to(?![a-z])|succ|dest|target|new|after)", re.IGNORECASE)


def arrange(name: str, values: Any, axes: Sequence[Axis], missing: float | None = None) -> Any:
    """Sort whatever is labelled in `values` by the labels of its leading `axes`.

    A table's axes are told apart by their names or their labels, so they too may come in any order.
    A label that a dict or Series leaves out gets `missing`, or is an error if that is None. Axes
    that are not sorted keep their labels, for `names_along`.
    """
    if not axes or sparse.issparse(values):
        return values
    if _is_table(values):
        return _arrange_table(name, values, axes)
    labels, deeper = axes[0], axes[1:]
    if isinstance(values, pd.Series) and isinstance(labels, Labels):
        if _only_counts(values.index, labels):
            values = values.tolist()
        elif values.index.nlevels > 1 and not any(key in labels for key in values.index):
            raise ValueError(
                f"{name} is a stacked Series, whose keys are not {labels.kind}s: pass "
                "its .unstack(fill_value=0), or its .to_xarray().fillna(0) for three levels"
            )
        else:
            _positions(name, values.index, labels)
            values = dict(values.items())
    if isinstance(values, Mapping) and isinstance(labels, Labels):
        rows, positions = [missing] * len(labels), labels.positions(values.keys())
        for position, row in zip(positions, values.values(), strict=True):
            rows[position] = row
        if missing is None:
            _require_all(name, positions, labels)
        rows = arrange(name, rows, [None, *deeper], missing)
        # One number stands for a whole row of them.
        numbers = [np.isscalar(row) for row in rows]
        return np.broadcast_arrays(*rows) if any(numbers) and not all(numbers) else rows
    if isinstance(values, Mapping | pd.Series) and deeper:
        return {key: arrange(name, row, deeper, missing) for key, row in values.items()}
    if isinstance(values, list | tuple) and deeper and set(map(type, values)) - {int, float}:
        return [arrange(name, row, deeper, missing) for row in values]
    return values


def vector(name: str, values: Any, labels: Labels, missing: float | None = None) -> Floats:
    """One finite number for each label, given by label or by position."""
    array = finite_array(name, arrange(name, values, [labels], missing))
    if array.shape != (len(labels),):
        raise ValueError(
            f"{name} must have one entry per {labels.kind}, shape ({len(labels)},), "
            f"but has shape {array.shape}"
        )
    return array


def names_along(values: Any, axis: int) -> list[Any] | None:
    """The labels that `values` carries on an axis, in order of appearance, if it carries any."""
    if _is_table(values) or (isinstance(values, pd.Series) and axis == 0):
        index = _indexes(values)[axis] if axis < values.ndim else None
        return None if index is None or _only_counts(index, None) else list(index)
    if sparse.issparse(values):
        return None
    if axis == 0:
        return list(values) if isinstance(values, Mapping) else None
    if not isinstance(values, Mapping | list | tuple | pd.Series):
        return None
    names = [name for row in rows_of(values) for name in names_along(row, axis - 1) or ()]
    return list(dict.fromkeys(names)) or None


def rows_of(values: Any) -> Any:
    """The entries along the first axis. Those of a DataFrame are Series."""
    if isinstance(values, pd.DataFrame):
        return [row for _, row in values.iterrows()]
    if sparse.issparse(values):
        return values.toarray()
    if hasattr(values, "__array__"):
        return np.asarray(values)
    return list(values.values() if isinstance(values, Mapping) else values)


def depth(values: Any) -> int:
    """The number of axes, also of nested dicts."""
    if isinstance(values, Mapping | list | tuple) and not sparse.issparse(values):
        rows = rows_of(values)
        return 1 + max(map(depth, rows if isinstance(values, Mapping) else rows[:1]), default=0)
    return getattr(values, "ndim", 0)


def paired(first: Any, second: Any) -> Any:
    """`second` in the order of `first`, where both carry the same labels. Otherwise as it is."""
    if not all(isinstance(one, pd.Series) or hasattr(one, "dims") for one in (first, second)):
        return second
    wanted, held = _indexes(first)[0], _indexes(second)[0]
    if wanted is None or held is None or len(wanted) != len(held) or wanted.equals(held):
        return second
    if not (wanted.isin(held).all() and held.isin(wanted).all()):
        return second
    if not held.is_unique:
        raise ValueError("two columns have the same repeated index in different orders: sort them")
    return getattr(second, "iloc", second)[held.get_indexer(wanted)]


def _is_table(values: Any) -> bool:
    return isinstance(values, pd.DataFrame) or hasattr(values, "indexes")


def _indexes(table: Any) -> list[pd.Index | None]:
    if isinstance(table, pd.DataFrame | pd.Series):
        return list(table.axes)
    return [table.indexes.get(dim) for dim in table.dims]


def _arrange_table(name: str, table: Any, axes: Sequence[Axis]) -> Any:
    framed = isinstance(table, pd.DataFrame)
    axes = [*axes, *[None] * table.ndim][: table.ndim]
    dims = [index.name for index in table.axes] if framed else table.dims
    if (order := _axis_order(dims, _indexes(table), axes)) != sorted(order):
        table = table.T if framed else table.transpose(*(dims[axis] for axis in order))
    picks = tuple(
        _sorting(name, index, labels, framed)
        for index, labels in zip(_indexes(table), axes, strict=True)
    )
    return table.iloc[picks] if framed else table[picks]


def _axis_order(
    dims: Sequence[Any], indexes: Sequence[pd.Index | None], axes: Sequence[Axis]
) -> list[int]:
    """Which dimension is each axis: the one with its name, or else its labels, or else the next."""

    def by_name(dim: int, axis: Axis) -> bool:
        return axis is not None and dims[dim] == getattr(axis, "kind", axis)

    def by_labels(dim: int, axis: Axis) -> bool:
        index = indexes[dim]
        if not isinstance(axis, Labels) or index is None or len(index) != len(axis):
            return False
        # Numbers could be any axis's.
        return index.dtype.kind not in "iu" and all(map(axis.recognises, index))

    found, free = dict[int, int](), list(range(len(dims)))
    for matches in by_name, by_labels, lambda *_: True:
        for slot, axis in enumerate(axes):
            dim = None if slot in found else next((d for d in free if matches(d, axis)), None)
            if dim is not None:
                found[slot] = dim
                free.remove(dim)
    kinds = [getattr(axis, "kind", axis) for axis in axes]
    if "next_state" in kinds:
        # "state" may be the one moved from or the one moved to: the other's name tells.
        slots = [slot for slot, kind in enumerate(kinds) if kind in _OF_A_MOVE]
        in_turn = sorted((found[slot] for slot in slots), key=lambda dim: (_time(dims[dim]), dim))
        found.update(zip(slots, in_turn, strict=True))
    return [found[slot] for slot in range(len(axes))]


def _time(name: Any) -> int:
    """Whether the name of an axis of states puts it before (-1) or after (1) a move."""
    return bool(_LATER.search(str(name))) - bool(_EARLIER.search(str(name)))


def _sorting(name: str, index: pd.Index | None, labels: Axis, framed: bool) -> Ints | slice:
    if index is None or not isinstance(labels, Labels) or _only_counts(index, labels):
        return slice(None)
    if not framed and index[0] not in labels:
        if labels.numbered and index[0] not in labels.texts:
            return slice(None)  # A model's own names for what has none here.
        labels = labels.texts  # PyMC and netCDF store labels as text.
    positions = _positions(name, index, labels)
    _require_all(name, positions, labels)
    return slice(None) if (np.diff(positions) > 0).all() else np.argsort(positions)


def _only_counts(index: pd.Index, labels: Labels | None) -> bool:
    """Whether an index is the numbering that pandas or PyMC gives to an axis without labels."""
    if not index.equals(pd.RangeIndex(len(index))):
        return False
    if labels is None or _NUMBERED_BY_PYMC.fullmatch(str(index.name)):
        return True
    return not all(label in labels for label in index)


def _positions(name: str, index: pd.Index, labels: Labels) -> Ints:
    if index.has_duplicates:
        repeated = index[index.duplicated()][0]
        raise ValueError(f"the {labels.kind} {repeated!r} appears twice in {name}")
    return labels.positions(index)


def _require_all(name: str, positions: Ints, labels: Labels) -> None:
    if len(absent := np.setdiff1d(np.arange(len(labels)), positions)):
        raise ValueError(f"{name} has no entry for {labels.kind} {labels[absent[0]]!r}")
