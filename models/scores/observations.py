"""What a model was fitted to, kept so that unlike scores are never compared."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Ints, Mask
from askwise.models.inputs.labels import Labels
from askwise.models.queries.record import Record


class Folds(NamedTuple):
    """The group (n,) of each observation, numbered in order of appearance, and their names."""

    numbers: Ints
    labels: Labels


@dataclass(frozen=True, eq=False)
class Observations:
    """Observed values, laid end to end.

    Attributes
    ----------
    values
        The numbers that are not missing. An answer is its position among the options.
    present
        Which observations are not missing. Only those are scored.
    record
        The questions and answers by name, if they are known.
    """

    values: np.ndarray
    present: Mask
    record: Record | None = None

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.given, np.ones(len(record), bool), record)

    def __len__(self) -> int:
        return int(self.present.sum())

    def folds(self, groups: Iterable[Any]) -> Folds:
        """Read one group label per observation."""
        if isinstance(groups, str) or not isinstance(groups, Iterable):
            raise TypeError(f"groups must hold one label per observation, but is {groups!r}")
        # A list may hold tuples, which must stay whole.
        whole = hasattr(groups, "__array__")
        labels = np.asarray(groups).ravel() if whole else np.fromiter(groups, object)
        if len(labels) != len(self.present):
            raise ValueError(f"got {len(labels)} group labels for {len(self.present)} observations")
        numbers, names = pd.factorize(labels[self.present])
        for missing in np.flatnonzero(self.present)[numbers < 0][:1]:
            raise ValueError(f"observation {missing} has no group label")
        return Folds(numbers, Labels("group", len(names), names))

    def difference(self, other: "Observations") -> str | None:
        """The first way in which two sets of observations differ, if there is one."""
        if (len(self), self.values.size) != (len(other), other.values.size):
            return f"one has {self.values.size:,} and the other {other.values.size:,}"
        if self.record is None or other.record is None:
            for step in np.flatnonzero(self.values != other.values)[:1]:
                one, another = self.values[step], other.values[step]
                return f"value {step} is {one} in one and {another} in the other"
            return None
        numbers: dict[Any, int] = {}
        mine, theirs = _numbered(self.record, numbers), _numbered(other.record, numbers)
        for step in np.flatnonzero(mine != theirs)[:1]:
            (asked, given), (also_asked, also_given) = (
                self.record.pair(step),
                other.record.pair(step),
            )
            return (
                f"answer {step} is {given!r} to {asked} in one and {also_given!r} to {also_asked} "
                "in the other"
            )
        return None


def require_same(named: Mapping[Any, Observations]) -> None:
    """Refuse models that were not all fitted to the same observations, in the same order."""
    # One that knows its questions makes the strictest yardstick.
    ordered = sorted(named.items(), key=lambda item: item[1].record is None)
    for name, observations in ordered[1:]:
        if difference := ordered[0][1].difference(observations):
            raise ValueError(
                f"{ordered[0][0]!r} and {name!r} were fitted to different observations, so they "
                f"cannot be compared: {difference}"
            )


def require_whole_sequences(folds: Folds | None, sequences: Callable[[], Ints]) -> None:
    """Refuse to leave out part of a time series. `sequences` numbers each observation's own."""
    if folds is None or np.diff(folds.numbers)[np.diff(sequences()) == 0].any():
        raise ValueError(
            "in a time series the later terms depend on the one left out, so the score would "
            "use the future; use aw.lfo, or groups that hold whole sequences"
        )


def _numbered(record: Record, numbers: dict[Any, int]) -> Ints:
    """Number each (query, answer) by its labels, since two MDPs may order their actions apart."""
    keys = record.asked * (record.given.max() + 1) + record.given
    _, firsts, steps = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([numbers.setdefault(record.pair(at), len(numbers)) for at in firsts])[steps]
