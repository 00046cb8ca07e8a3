"""A matrix product for use inside worker threads.

BLAS starts threads of its own, which would fight ours for the cores, and its rounding may depend
on how many there are.
"""

from typing import Any

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel, loop, read_only
from askwise.inference.kernels.lanes import WIDE, constant, empty, load, maximum, store


def product(left: Floats, right: Floats) -> Floats:
    """Multiply `left` (m, k) by `right` (k, n)."""
    if right.shape[1] == 1:
        return np.einsum("mk,k->m", left, right[:, 0])[:, None]
    result = np.empty((len(left), right.shape[1]))
    _multiply(read_only(left), read_only(right), result, WIDE)
    return result


def largest_product(left: Floats, right: Floats) -> Floats:
    """The largest entry (n,) of each column of the product, which is never held whole."""
    result = np.empty((1, right.shape[1]))
    _multiply(read_only(left), read_only(right), result, WIDE)
    return result[0]


@kernel
def _multiply(left: Floats, right: Floats, result: Floats, width: Any) -> None:
    columns, totals = empty(len(right), width), empty(len(left), width)
    for first in range(0, right.shape[1], len(width)):
        load(right, first, columns, width)
        combine(left, columns, totals)
        for row in range(len(result), len(totals)):  # A result of one row takes the largest.
            totals[0] = maximum(totals[0], totals[row])
        store(totals, result, first, width)


@loop
def combine(matrix: Any, lanes: Any, result: Any) -> None:
    """Fill `result` (m,) with `matrix` (m, k) times `lanes` (k,)."""
    last = len(matrix) - 1
    for row in range(0, len(matrix), 3):  # Three sums at once keep the adders busy.
        second, third = min(row + 1, last), min(row + 2, last)
        a = b = c = constant(result, 0.0)
        for inner in range(len(lanes)):
            a += matrix[row, inner] * lanes[inner]
            b += matrix[second, inner] * lanes[inner]
            c += matrix[third, inner] * lanes[inner]
        result[row], result[second], result[third] = a, b, c
