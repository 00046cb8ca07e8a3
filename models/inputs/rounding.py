"""Whether probabilities that miss 1 do so only by rounding."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats, Mask

_NOISE = 1e-6  # What single precision can lose.
_MOST = 0.0101


def check_totals(rows: Floats | sparse.csr_array, describe: Callable[[int], str]) -> None:
    """Refuse the first row that is no distribution, naming it by ``describe(position)``."""
    if (wrong := unexplained(rows)).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"the probabilities of {describe(row)} sum to {rows[[row]].sum():.7g}, not 1; add the "
            "outcome that is missing, or divide them by their sum"
        )


def unexplained(rows: Floats | sparse.csr_array) -> Mask:
    """Mark the rows whose total is further from 1 than the digits that they show can explain.

    Three times 0.33 is explained. A lone 0.99 is not, since 1 would have been written as 1.
    """
    gaps = abs(rows.sum(axis=1) - 1)
    wrong = gaps > _NOISE
    if len(near := np.flatnonzero(wrong & (gaps < _MOST))):
        wrong[near] = ~_rounded(sparse.csr_array(rows[near]), gaps[near])
    return wrong


def _rounded(rows: sparse.csr_array, gaps: Floats) -> Mask:
    rows.eliminate_zeros()
    chances, starts, counts = rows.data, rows.indptr[:-1], np.diff(rows.indptr)
    last_digit = np.zeros(len(chances))
    for decimals in range(6, -1, -1):
        last_digit[abs(chances - chances.round(decimals)) < 5e-8] = 10.0**-decimals
    unit = np.minimum.reduceat(last_digit, starts)
    explained = gaps < counts * unit / 2 - _NOISE / 2
    for parts in 3, 6, 7, 9, 12:  # Fractions that were cut short, such as 0.666 and 0.333.
        whole = np.rint(chances * parts)
        cut = np.maximum.reduceat(abs(chances - whole / parts), starts)
        explained |= (np.add.reduceat(whole, starts) == parts) & (cut < 0.95 * unit)
    return explained
