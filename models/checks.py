"""Checks on the numbers that users hand in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats

#: How far a distribution's total may lie from 1 and still be put down to rounding.
ROUNDING = 0.0101


def finite_array(name: str, values: Any) -> Floats:
    """Copy `values` into a C-contiguous float array, refusing NaN and infinity."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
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

    check_totals(totals.ravel(), describe)
    return array / totals


def check_totals(totals: Floats, describe: Callable[[int], str]) -> None:
    """Refuse the first total that is not 1, naming it by ``describe(position)``."""
    for row in np.flatnonzero(abs(totals - 1) > ROUNDING)[:1]:
        raise ValueError(f"the probabilities of {describe(row)} sum to {totals[row]:g}, not 1")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, refusing anything else or anything under `least`."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    return int(value)
