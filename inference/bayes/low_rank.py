"""Finding the few features behind many rewards, as with draws of linear weights."""

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.product import product

_PROBES = 48
_BLOCK = 256
#: What factors may miss any entry by, as a share of the largest.
ROUNDING = 64 * float(np.finfo(float).eps)


def factors(table: Floats) -> tuple[Floats, Floats] | None:
    """A basis (N, d) and weights (K, d) that give `table` (N, K) to rounding, if d is small."""
    if min(table.shape) < _PROBES or table.shape[1] < _BLOCK:
        return None
    axes, sizes, _ = np.linalg.svd(table[:, :: table.shape[1] // _PROBES], full_matrices=False)
    if not 0 < (rank := int(np.sum(sizes > 1e-13 * sizes[0]))) < _PROBES - 4:
        return None
    basis = np.ascontiguousarray(axes[:, :rank])
    weights, allowed = np.empty((table.shape[1], rank)), ROUNDING * max(table.max(), -table.min())
    for first in range(0, table.shape[1], _BLOCK):
        block = table[:, first : first + _BLOCK]
        own = product(basis.T, block)
        own += product(basis.T, block - product(basis, own))  # Long sums lose a few digits.
        if abs(block - product(basis, own)).max() > allowed:
            return None
        weights[first : first + _BLOCK] = own.T
    return basis, weights
