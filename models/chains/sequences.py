"""Observations as users hand them in, laid end to end."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from askwise.inference.arrays import Ints
from askwise.inference.chains.shapes import sequence_spans
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange, depth, names_along
from askwise.models.inputs.labels import Labels, labels_of


@dataclass(frozen=True, eq=False)
class Sequences:
    """One or more sequences of observations.

    Attributes
    ----------
    values : (T, ...)
    lengths : (sequences,), or None when a single sequence was given
    times : (T,), or None when the input had no index
    """

    values: np.ndarray
    lengths: Ints | None = None
    times: pd.Index | None = None

    @classmethod
    def read(
        cls,
        y: Any,
        lengths: ArrayLike | None,
        shape: tuple[int, ...],
        columns: Labels | None = None,
    ) -> "Sequences":
        """Accept one sequence, several cut by `lengths`, or a list of them.

        `shape` is that of one observation, and `columns` the labels of its first axis.
        """
        parts = list(y) if (several := is_several(y, len(shape))) else [y]
        if shape:
            columns = columns or labels_of("component", names_along(parts, 2))
            parts = arrange("y", parts, [None, "time", columns])
        if several:
            if lengths is not None:
                raise ValueError("give either a list of sequences or lengths, not both")
            lengths = [len(part) for part in parts]
            if 0 in lengths:
                raise ValueError(f"sequence {lengths.index(0)} is empty")
        arrays = [_fit(as_array(part), shape) for part in parts]
        values = np.concatenate(arrays) if several else arrays[0]
        spans = sequence_spans(lengths, len(values))
        return cls(values, None if lengths is None else np.diff(spans)[:, 0], _times(parts, spans))

    @property
    def count(self) -> int:
        """How many sequences there are."""
        return 1 if self.lengths is None else len(self.lengths)

    @property
    def coords(self) -> dict[Hashable, Any]:
        """The coordinates of a result's time axis."""
        coords: dict[Hashable, Any] = {}
        if self.times is not None:
            coords["time"] = self.times
        if self.lengths is not None:
            coords["sequence"] = "time", np.repeat(np.arange(len(self.lengths)), self.lengths)
        return coords


def check_forecast(steps: int, **sides: int) -> None:
    """Refuse a forecast that is too long, or too large with these other `sides`."""
    limits.check_size("the forecast", steps=steps, **sides)
    limits.check_count("steps ahead", steps, limits.MAX_ROWS)


def is_several(y: Any, observation_ndim: int) -> bool:
    """Whether `y` is a list of sequences and not one sequence."""
    if not isinstance(y, list | tuple) or not y:
        return False
    singles = (isinstance(part, list | tuple) and len(part) == 1 for part in y)
    if len(y) > 1 and not observation_ndim and all(singles):
        flat = f"[{y[0][0]!r}, {y[1][0]!r}, ...]"
        raise ValueError(
            f"[{y[0]}, {y[1]}, ...] may be one sequence or many of one step each: write {flat} "
            f"for one, or {flat} with lengths=[1] * {len(y)} for many"
        )
    return depth(y[0]) > observation_ndim


def as_array(y: Any) -> np.ndarray:
    """Convert without turning numbers into text. Masked entries become NaN."""
    if isinstance(y, np.ma.MaskedArray):
        return np.ma.filled(y.astype(float if y.dtype.kind in "biuf" else object), np.nan)
    values = np.asarray(y)
    return np.asarray(y, dtype=object) if values.dtype.kind in "US" else values


def _fit(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.ndim and values.shape[1:] == shape:
        return values
    if values.shape[1:] == (*shape, 1):  # A column, as hmmlearn takes.
        return values[..., 0]
    raise ValueError(
        f"expected a sequence of shape ({', '.join(['time', *map(str, shape)])}), but got shape "
        f"{values.shape}; pass several sequences as a list, or end to end with lengths"
    )


def _times(parts: list[Any], spans: Ints) -> pd.Index | None:
    """The index that the parts carry, end to end. Dates must not go back within a sequence."""
    indexes = []
    for part in parts:
        if isinstance(part, pd.Series | pd.DataFrame):
            indexes.append(part.index)
        elif isinstance(part, xr.DataArray) and part.dims[0] in part.indexes:
            indexes.append(part.indexes[part.dims[0]])
        else:
            return None
    times = indexes[0].append(indexes[1:]).to_flat_index().rename("time")
    if times.inferred_type in ("datetime64", "date", "period", "timedelta64"):
        back = np.setdiff1d(np.flatnonzero(times[1:] < times[:-1]) + 1, spans[:, 0])
        if len(back):
            raise ValueError(
                f"the observation at {times[back[0]]} follows the one at {times[back[0] - 1]}: "
                "sort them by time, and give lengths if there are several sequences"
            )
    return times
