"""A PyMC model as plain functions of unconstrained points, many at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from askwise.inference.arrays import Floats, Mask
from askwise.models.distributions.graphs import batched, unconstrained_draws


class Coordinates:
    """A model's free variables as one unconstrained vector of length D.

    Parameters
    ----------
    example
        Any draws of those variables, to tell their shapes.
    """

    def __init__(self, model: pm.Model, example: xr.Dataset) -> None:
        self.model, self._example = model, example.isel(chain=[0], draw=[0])
        self._values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        self._shapes = [
            column.shape[1:] for column in unconstrained_draws(self.model, self._example)
        ]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]

    @property
    def discrete(self) -> Mask:
        """Which of the D coordinates are whole numbers."""
        return np.repeat(
            [value in self.model.discrete_value_vars for value in self._values], self._sizes
        )

    def points(self, draws: xr.Dataset) -> Floats:
        """Transform draws over ``chain`` and ``draw`` to (chains * draws, D)."""
        columns = unconstrained_draws(self.model, draws)
        return np.hstack([column.reshape(len(column), -1) for column in columns], dtype=float)

    def batched(self, outputs: Sequence[Any]) -> Callable[[Floats], list[np.ndarray]]:
        """Turn expressions in the value variables into a function of points (n, D)."""
        function = batched(self._values, outputs)
        return lambda points: function(*self._columns(points))

    def _columns(self, points: Floats) -> list[np.ndarray]:
        """Each value variable's part of points (..., D)."""
        parts = np.split(points, np.cumsum(self._sizes)[:-1], axis=-1)
        return [
            part.reshape((*points.shape[:-1], *shape)).astype(value.dtype)
            for value, part, shape in zip(self._values, parts, self._shapes, strict=True)
        ]
