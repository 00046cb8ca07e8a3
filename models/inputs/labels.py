"""The one place where labels become positions."""

import difflib
import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs.checks import finite_array


class Labels:
    """Distinct hashable names for the positions ``0..count-1``.

    Parameters
    ----------
    kind
        What is being named, such as ``"state"``. It appears in errors and names the index.
    count
        How many there are.
    names
        The labels, in order. By default the positions themselves.
    """

    def __init__(self, kind: str, count: int, names: Iterable[Hashable] | None = None) -> None:
        self.kind = kind
        self.names: tuple[Any, ...] = tuple(range(count) if names is None else map(_plain, names))
        if len(self.names) != count:
            raise ValueError(f"expected {count} {kind} labels, but got {len(self.names)}")
        self._positions = {name: position for position, name in enumerate(self.names)}
        if len(self._positions) < count:
            [(repeated, _)] = Counter(self.names).most_common(1)
            raise ValueError(f"the {kind} label {repeated!r} is used more than once")

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __getitem__(self, position: int | np.integer) -> Any:
        return self.names[position]

    def __contains__(self, label: object) -> bool:
        try:
            return label in self._positions
        except TypeError:
            return False

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.names[:6]))
        return f"[{shown}, ... {len(self)} in all]" if len(self) > 6 else f"[{shown}]"

    @functools.cached_property
    def index(self) -> pd.Index:
        """The labels as a pandas index. Tuples stay whole."""
        mixed = len(set(map(type, self.names))) > 1
        return pd.Index(
            self.names, name=self.kind, dtype=object if mixed else None, tupleize_cols=False
        )

    @property
    def coords(self) -> list[Any]:
        """The labels in a form that ArviZ and netCDF can store: all integers, or all text."""
        if all(type(name) is int for name in self.names):
            return list(self.names)
        return [str(name) for name in self.names]

    def position(self, label: Any) -> int:
        """Find a label, or raise an error that suggests the nearest known one."""
        if label in self:
            return self._positions[label]
        raise ValueError(self.describe_unknown(label))

    def positions(self, labels: Iterable[Any]) -> Ints:
        """Find many labels, looking each distinct one up once."""
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise TypeError(f"expected a sequence of {self.kind} labels, but got {labels!r}")
        if not isinstance(labels, np.ndarray | pd.Series | pd.Index) or labels.ndim != 1:
            labels = np.fromiter(map(_plain, labels), dtype=object)
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        return np.array([self.position(label) for label in distinct], dtype=np.intp)[codes]

    def align(self, name: str, values: Any, missing: float | None = None) -> Floats:
        """Arrange one number per label, given by label (a dict or Series) or by position.

        A label that is left out gets `missing`, or is an error if that is None.
        """
        array = finite_array(name, arrange(name, values, [self], missing))
        if array.shape != (len(self),):
            raise ValueError(
                f"{name} must have one entry per {self.kind}, shape ({len(self)},), "
                f"but has shape {array.shape}"
            )
        return array

    def describe_unknown(self, label: Any) -> str:
        """Say that a label is unknown, and what was probably meant."""
        by_text = {str(name).casefold(): name for name in self.names}
        nearest = difflib.get_close_matches(str(label).casefold(), by_text, n=1)
        if nearest and (isinstance(label, str) or isinstance(by_text[nearest[0]], str)):
            return f"unknown {self.kind} {_plain(label)!r}; did you mean {by_text[nearest[0]]!r}?"
        return f"unknown {self.kind} {_plain(label)!r}; the known ones are {self}"


def arrange(
    name: str, values: Any, axes: Sequence[Labels | None], missing: float | None = None
) -> Any:
    """Sort a dict, Series, DataFrame or DataArray by the labels of its leading `axes`.

    Anything else passes through, and so does an axis whose labels are None. In a dict or Series, a
    label that is left out gets `missing`, or is an error if that is None.
    """
    if isinstance(values, pd.DataFrame):
        orders = [_order(index, labels) for index, labels in zip(values.axes, axes, strict=False)]
        return values.iloc[*orders]
    if hasattr(values, "dims") and hasattr(values, "indexes"):
        for dim, labels in zip(values.dims, axes, strict=False):
            if labels is not None and dim in values.indexes:
                values = values.isel({dim: _coordinate_order(values.indexes[dim], labels)})
        return values
    if not axes or (labels := axes[0]) is None:
        return values
    if isinstance(values, pd.Series) and not _is_positional(values.index, labels):
        values = dict(values.iloc[_order(values.index, labels)].items())
    if not isinstance(values, Mapping):
        return values
    labels.positions(values.keys())
    if missing is None and len(values) < len(labels):
        absent = next(label for label in labels if label not in values)
        raise ValueError(f"{name} has no entry for {labels.kind} {absent!r}")
    if all(map(np.isscalar, values.values())):
        return [values.get(label, missing) for label in labels]
    rows = (arrange(name, values.get(label, missing), axes[1:], missing) for label in labels)
    return np.broadcast_arrays(*rows)


def _order(index: pd.Index, labels: Labels | None) -> Ints | slice:
    if labels is None or _is_positional(index, labels):
        return slice(None)
    positions = labels.positions(index)
    if index.has_duplicates:
        raise ValueError(f"the {labels.kind} {index[index.duplicated()][0]!r} appears twice")
    return np.argsort(positions)


def _coordinate_order(index: pd.Index, labels: Labels) -> Ints | slice:
    """PyMC stores labels as `Labels.coords`, and numbers any axis that was given none."""
    known = labels if index[0] in labels else Labels(labels.kind, len(labels), labels.coords)
    if index.equals(pd.RangeIndex(len(index))):
        return _order(pd.RangeIndex(len(index)), known if index.name == labels.kind else None)
    return _order(index, known if any(label in known for label in index) else None)


def _is_positional(index: pd.Index, labels: Labels) -> bool:
    """Whether a pandas index is just the default numbering, and so names none of `labels`."""
    return isinstance(index, pd.RangeIndex) and not all(label in labels for label in index)


def _plain(label: Any) -> Any:
    if isinstance(label, np.generic):
        return label.item()
    return tuple(map(_plain, label)) if isinstance(label, np.ndarray | list) else label
