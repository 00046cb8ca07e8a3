"""A matrix product for use inside worker threads.

BLAS starts threads of its own, which would fight ours for the cores, and its rounding may depend
on how many there are.
"""

from typing import Any

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.compiled import kernel
from askwise.inference.lanes import WIDE, constant, empty, load, store


def product(left: Floats, right: Floats) -> Floats:
    """Multiply `left` (m, k) by `right` (k, n)."""
    if right.shape[1] == 1:
        return np.einsum("mk,k->m", left, right[:, 0])[:, None]
    result = np.empty((len(left), right.shape[1]))
    _multiply(_read_only(left), _read_only(right), result, WIDE)
    return result


def _read_only(matrix: Floats) -> Floats:
    # numba would compile once more for each mix of writable and read-only arguments.
    view = np.ascontiguousarray(matrix, dtype=float).view()
    view.flags.writeable = False
    return view


@kernel
def _multiply(left: Floats, right: Floats, result: Floats, width: Any) -> None:
    columns, totals, last = empty(len(right), width), empty(len(left) + 3, width), len(left) - 1
    for first in range(0, right.shape[1], len(width)):
        load(right, first, columns, width)
        for row in range(0, len(left), 4):  # Four sums at once keep the adders busy.
            second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
            a = b = c = d = constant(totals, 0.0)
            for inner in range(len(right)):
                a += left[row, inner] * columns[inner]
                b += left[second, inner] * columns[inner]
                c += left[third, inner] * columns[inner]
                d += left[fourth, inner] * columns[inner]
            totals[row], totals[row + 1], totals[row + 2], totals[row + 3] = a, b, c, d
        store(totals, result, first, width)
