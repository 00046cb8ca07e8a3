"""Names for positions."""

import datetime
import difflib
import functools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from askwise.inference.arrays import Ints

_CELL = re.compile(r"[(\[]?\s*(\d+)\s*[,; ]\s*(\d+)\s*[)\]]?")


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
        return self._find(label) is not None

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.names[:6]))
        return f"[{shown}, ... {len(self)} in all]" if len(self) > 6 else f"[{shown}]"

    @functools.cached_property
    def numbered(self) -> bool:
        """Whether the labels are just the positions."""
        return self.names == tuple(range(len(self)))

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

    @functools.cached_property
    def texts(self) -> "Labels":
        """The labels as they are written in a file."""
        return Labels(self.kind, len(self), map(str, self))

    def recognises(self, label: Any) -> bool:
        """Whether this is a label, or one as text, which is how PyMC and netCDF store it."""
        return label in self or label in self.texts

    def position(self, label: Any) -> int:
        """Find a label, or raise an error that suggests the nearest known one."""
        if (position := self._find(label)) is None:
            raise ValueError(self.describe_unknown(label))
        return position

    def positions(self, labels: Iterable[Any]) -> Ints:
        """Find many labels, looking each distinct one up once."""
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise TypeError(f"expected a sequence of {self.kind} labels, but got {labels!r}")
        if hasattr(labels, "dims"):
            labels = np.asarray(labels)
        if not isinstance(labels, np.ndarray | pd.Series | pd.Index) or labels.ndim != 1:
            labels = np.fromiter(map(_plain, labels), dtype=object)
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        return np.array([self.position(label) for label in distinct], dtype=np.intp)[codes]

    def spelt(self, text: str) -> Any:
        """The label that is written as `text`. A cell of a map, ``(2, 3)``, may also be ``2,3``."""
        cell = None if text in self.texts else _CELL.fullmatch(text)
        if cell and (pair := f"({cell[1]}, {cell[2]})") in self.texts:
            text = pair
        return self[self.texts.position(text)]

    def describe_unknown(self, label: Any) -> str:
        """Say that a label is unknown, and what was probably meant."""
        by_text = {str(name).casefold(): name for name in self.names}
        nearest = difflib.get_close_matches(str(label).casefold(), by_text, n=1)
        if nearest and (isinstance(label, str) or isinstance(by_text[nearest[0]], str)):
            return f"unknown {self.kind} {_plain(label)!r}; did you mean {by_text[nearest[0]]!r}?"
        return f"unknown {self.kind} {_plain(label)!r}; the known ones are {self}"

    def _find(self, label: Any) -> int | None:
        try:
            position = self._positions.get(label)
        except TypeError:
            return None
        if position is None and isinstance(label, str):
            return self._positions.get(str(label))  # A kind of text may hash in its own way.
        if position is None and isinstance(label, np.datetime64 | datetime.date):
            # One day has three types, and they do not hash alike.
            moment = pd.Timestamp(label)
            day = moment.date() if moment == moment.normalize() else moment
            return self._positions.get(moment, self._positions.get(day))
        return position


def labels_of(kind: str, names: Iterable[Hashable] | None) -> Labels | None:
    """As many labels as there are `names`, if there are any."""
    return None if names is None else Labels(kind, len(listed := list(names)), listed)


def _plain(label: Any) -> Any:
    if not isinstance(label, np.generic):
        return tuple(map(_plain, label)) if isinstance(label, np.ndarray | list) else label
    plain = label.item()
    if label.dtype.kind in "mM" and isinstance(plain, int):  # Python has no type for nanoseconds.
        return pd.Index([label])[0]
    return plain
