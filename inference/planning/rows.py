"""The two inner loops of sparse algebra, on floats or lanes.

Most rows hold a handful of entries. LLVM unrolls a plain loop for long ones, and its set-up then
costs as much as the work, so these are unrolled by hand.
"""

from typing import Any

import numpy as np

from askwise.inference.kernels.compiled import inlined

# Adding a plain integer would make an index signed, and numba would check it for wrapping.
ONE, TWO, THREE, FOUR = np.arange(1, 5, dtype=np.uint64)


@inlined
def add_products(total: Any, entries: Any, x: Any, columns: Any, at: Any, stop: Any) -> Any:
    """``total + entries[at:stop] @ x[columns[at:stop]]``."""
    while at + FOUR <= stop:
        first = entries[at] * x[columns[at]] + entries[at + ONE] * x[columns[at + ONE]]
        second = entries[at + TWO] * x[columns[at + TWO]]
        total += first + (second + entries[at + THREE] * x[columns[at + THREE]])
        at += FOUR
    if at < stop:
        total += entries[at] * x[columns[at]]
        if at + ONE < stop:
            total += entries[at + ONE] * x[columns[at + ONE]]
            if at + TWO < stop:
                total += entries[at + TWO] * x[columns[at + TWO]]
    return total


@inlined
def add_multiple(x: Any, columns: Any, multiple: Any, entries: Any, at: Any, stop: Any) -> None:
    """``x[columns[at:stop]] += multiple * entries[at:stop]``."""
    while at < stop:
        x[columns[at]] += multiple * entries[at]
        if at + ONE == stop:
            break
        x[columns[at + ONE]] += multiple * entries[at + ONE]
        at += TWO
