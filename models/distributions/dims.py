"""A model's dims and coords are labels too: putting its variables in the order of ours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from askwise.models.distributions.graphs import known_shape, now
from askwise.models.inputs.arranging import Axis, arrange
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import is_symbolic


def in_order(name: str, variable: Any, axes: Sequence[Axis]) -> tuple[Any, list[pd.Index | None]]:
    """`arrange` for a variable of the model in context. Also gives the coords of each axis."""
    if hasattr(variable.type, "dims"):
        raise TypeError(f"pass {name} from pymc.dims as pm.Deterministic(..., x.values, dims=...)")
    labels = [axis for axis in axes if isinstance(axis, Labels)]
    if not (coords := _coords(variable)):
        _require_order(name, variable, labels)
        return variable, [None] * variable.ndim
    shape = known_shape(variable)
    places = xr.DataArray(np.arange(np.prod(shape)).reshape(shape), dims=list(coords))
    # Coords that share no label with ours are the model's own names, and say nothing of order.
    known = {dim: index for dim, index in coords.items() if any(_names(index, x) for x in labels)}
    moved = arrange(name, places.assign_coords(known), axes)
    if not np.array_equal(moved, places):
        variable = variable.ravel()[moved.to_numpy()]
    return variable, [coords[dim] for dim in moved.dims]


def labels_now(values: Any, labels: Labels) -> Any:
    """The labels that `values` stand for now. Symbolic values are positions."""
    if not is_symbolic(values):
        return values
    if any(isinstance(label, int) and label != place for place, label in enumerate(labels)):
        raise ValueError(
            f"pm.Data holds positions, which the {labels.kind} labels {labels} could be taken for; "
            "pass the labels themselves, or number them from 0"
        )
    return labels.index.take(Labels(labels.kind, len(labels)).positions(now(values)))


def _coords(variable: Any) -> dict[Any, pd.Index | None]:
    """The dims that the model in context gives a variable, each with its coords if it has any."""
    model = pm.modelcontext(None)
    if model.named_vars.get(variable.name) is not variable:
        return {}
    coords = {}
    for axis, dim in enumerate(model.named_vars_to_dims.get(variable.name, ())):
        values = model.coords.get(dim)
        index = None if values is None else pd.Index(list(values), tupleize_cols=False)
        coords[axis if dim is None or dim in coords else dim] = index
    return coords


def _names(index: pd.Index | None, labels: Labels) -> bool:
    return index is not None and any(map(labels.recognises, index))


def _require_order(name: str, expression: Any, axes: Sequence[Labels]) -> None:
    """An expression has no dims to be sorted by, so what it is made of must be in order."""
    parts = {part: _coords(part) for part in ancestors([expression])}
    for labels in axes:
        own = {
            part: (dim, index)
            for part, coords in parts.items()
            for dim, index in coords.items()
            # Numbers could be any axis's.
            if index is not None and (dim == labels.kind or index.dtype.kind not in "iu")
            if set(map(str, index)) == set(labels.texts)
        }
        for part in ancestors([expression], blockers=own):
            if part in own and list(map(str, own[part][1])) != list(labels.texts):
                raise ValueError(
                    f"{name} is made from {part.name!r}, whose dimension {own[part][0]!r} is not "
                    f"in the order {labels}; give {name} its own dims with pm.Deterministic"
                )
