"""Reading log-probabilities out of a table."""

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.compiled import kernel


@kernel
def look_up(table: Floats, rows: Ints, columns: Ints) -> Floats:
    """``table[rows, columns]``, with minus infinity for NaN or a column out of range."""
    if len(rows) != len(columns):
        raise ValueError("there must be one answer for each question")
    found = np.full(len(rows), -np.inf)
    for i in range(len(rows)):
        if not 0 <= rows[i] < len(table):
            raise IndexError("a state or subject is out of range")
        if 0 <= columns[i] < table.shape[1] and not np.isnan(table[rows[i], columns[i]]):
            found[i] = table[rows[i], columns[i]]
    return found
