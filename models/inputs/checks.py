"""Checks on the numbers that users hand in."""

import numbers
from typing import Any

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats
from askwise.models.inputs.rounding import check_totals


def float_array(name: str, values: Any, copy: bool | None = True) -> Floats:
    """Convert `values` to a C-contiguous float array."""
    if sparse.issparse(values):
        values = values.toarray()
    try:
        return np.array(values, dtype=np.float64, order="C", copy=copy)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def finite_array(name: str, values: Any, copy: bool | None = True) -> Floats:
    """Convert `values` to a C-contiguous float array, refusing NaN and infinity."""
    array = float_array(name, values, copy)
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        found = np.atleast_1d(array)[tuple(where)]
        raise ValueError(
            f"{name} must be finite, but has {'NaN' if np.isnan(found) else found} at {where}"
        )
    return array


def distributions(name: str, values: Any) -> Floats:
    """Copy `values` as probability distributions along the last axis, absorbing rounding."""
    array = finite_array(name, values)
    if array.ndim == 0:
        raise ValueError(f"{name} must be an array of probabilities, but is the number {array}")
    if (array < 0).any():
        where = np.argwhere(array < 0)[0].tolist()
        raise ValueError(f"{name} has a negative probability, {array[tuple(where)]:g}, at {where}")
    totals = array.sum(axis=-1, keepdims=True)

    def describe(row: int) -> str:
        where = ", ".join(map(str, np.unravel_index(row, totals.shape)[:-1]))
        return f"{name} row {where}" if where else name

    check_totals(array.reshape(totals.size, array.shape[-1]), describe)
    return array / totals


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, refusing anything else or anything under `least`."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = -np.inf, most: float = np.inf) -> float:
    """Return `value` as a float, refusing anything else or anything out of range."""
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        bounds = f"of at least {least:g}" if most == np.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be a number {bounds}, but is {value!r}")
    return float(value)


def weights(name: str, values: Any) -> Floats:
    """Copy non-negative weights, scaled to sum to 1."""
    array = finite_array(name, values)
    if (array < 0).any():
        raise ValueError(f"{name} has a negative weight, {array.min():g}")
    if not array.any():
        raise ValueError(f"{name} gives no weight to anything: its entries sum to 0")
    array /= array.max()
    return array / array.sum()
