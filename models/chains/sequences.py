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
    def read(cls, y: Any, lengths: ArrayLike | None, shape: tuple[int, ...]) -> "Sequences":
        """Accept one sequence, several cut by `lengths`, or a list of them.

        `shape` is that of one observation.
        """
        if is_several(y, len(shape)):
            if lengths is not None:
                raise ValueError("give either a list of sequences or lengths, not both")
            lengths = [len(sequence) for sequence in y]
            if 0 in lengths:
                raise ValueError(f"sequence {lengths.index(0)} is empty")
            parts = [_fit(as_array(sequence), shape) for sequence in y]
            values, times = np.concatenate(parts), None
        else:
            values, times = _fit(as_array(y), shape), _times(y)
        spans = sequence_spans(lengths, len(values))
        return cls(values, None if lengths is None else np.diff(spans)[:, 0], times)

    @property
    def ends(self) -> Ints:
        """The last step of each sequence."""
        return sequence_spans(self.lengths, len(self.values))[:, 1] - 1

    @property
    def coords(self) -> dict[Hashable, Any]:
        """The coordinates of a result's time axis."""
        coords: dict[Hashable, Any] = {}
        if self.times is not None:
            coords["time"] = self.times
        if self.lengths is not None:
            coords["sequence"] = "time", np.repeat(np.arange(len(self.lengths)), self.lengths)
        return coords


def is_several(y: Any, observation_ndim: int) -> bool:
    """Whether `y` is a list of sequences and not one sequence."""
    if not isinstance(y, list | tuple) or not y:
        return False
    return bool(np.ndim(y[0]) > observation_ndim)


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


def _times(y: Any) -> pd.Index | None:
    index = None
    if isinstance(y, pd.Series | pd.DataFrame):
        index = y.index
    elif isinstance(y, xr.DataArray):
        index = y.indexes.get(y.dims[0])
    return None if index is None else index.to_flat_index().rename("time")
