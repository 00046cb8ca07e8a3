"""One elimination order and fill pattern that serve every policy.

``I - γP`` is diagonally dominant under any policy, so Gaussian elimination needs no pivoting.
The pattern of its factors can therefore be worked out once, from the union of all actions.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from askwise.inference.arrays import Ints
from askwise.inference.kernels.compiled import kernel
from askwise.inference.planning.dynamics import Dynamics, Indices, Offsets

_QUICK_TO_ORDER = 3000  # States.


class Elimination(NamedTuple):
    """The pattern of the triangular factors. Empty when no factorisation is used.

    Step i eliminates state ``order[i]``. Its row of the lower factor lists earlier *steps*, and
    its row of the upper factor lists the *states* of later steps.
    """

    order: Indices
    lower_starts: Offsets
    lower_steps: Indices
    upper_starts: Offsets
    upper_states: Indices

    @property
    def work(self) -> float:
        """The multiply-adds in one factorisation and solve."""
        lengths = np.diff(self.upper_starts).astype(float)
        return float((lengths * (lengths + 4)).sum())


NO_ELIMINATION = Elimination(*(np.empty(0, kind) for kind in ("u4", "u8", "u4", "u8", "u4")))


def analyse(dynamics: Dynamics, most_fill: int) -> Elimination | None:
    """Find the pattern, or None if a factor would hold more than `most_fill` entries."""
    n_states, n_actions = dynamics.allowed.shape
    links = sparse.csr_array(
        (
            np.ones(len(dynamics.successors), dtype=bool),
            dynamics.successors.astype(np.int32),
            dynamics.starts[::n_actions].astype(np.int32),
        ),
        shape=(n_states, n_states),
    )
    links = links + links.T
    # Ordering a large tangle takes minutes and cannot be interrupted. Fill per state grows with
    # size, so ever larger neighbourhoods show in good time that the whole will not fit.
    if halvings := (n_states // _QUICK_TO_ORDER).bit_length():
        nearest = reverse_cuthill_mckee(links, symmetric_mode=True)[::-1]
        for halving in range(halvings, 0, -1):
            part = nearest[: n_states >> halving]
            if _eliminate(links[part][:, part], most_fill >> halving) is None:
                return None
    if (found := _eliminate(links, most_fill)) is None:
        return None
    order, starts, steps = found
    upper = sparse.csr_array((np.ones(len(steps), bool), steps, starts), links.shape).tocsc()
    lower = upper.tocsr()  # The round trip sorts each row.
    return Elimination(
        order.astype(np.uint32),
        lower.indptr.astype(np.uint64),
        lower.indices.astype(np.uint32),
        upper.indptr.astype(np.uint64),
        order[upper.indices].astype(np.uint32),
    )


def _eliminate(links: sparse.csr_array, most_fill: int) -> tuple[Ints, Ints, Ints] | None:
    """An order, and the rows of the lower factor that it gives, unless they hold too much."""
    order = _minimum_degree(links)
    links = links[order][:, order]
    starts, steps = _fill(links.indptr.astype(np.intp), links.indices.astype(np.intp), most_fill)
    return None if starts[-1] > most_fill else (order, starts, steps)


def _minimum_degree(links: sparse.csr_array) -> Ints:
    # A state linked to very many others, such as a reset, makes the search quadratic.
    # It belongs at the end in any case.
    hubs = np.diff(links.indptr) > 16 + 8 * np.sqrt(links.shape[0])
    ordinary = np.flatnonzero(~hubs)
    if hubs.any():
        links = links[ordinary][:, ordinary]
    if len(ordinary):
        # SciPy offers the ordering only as part of a factorisation, so ask for a trivial one.
        matrix = 1e-12 * links + sparse.eye_array(len(ordinary), format="csr")
        factors = spilu(
            matrix.T,
            drop_tol=0.5,
            fill_factor=1,
            permc_spec="MMD_AT_PLUS_A",
            panel_size=1,
            relax=1,
            options={"SymmetricMode": True},
        )
        ordinary = ordinary[np.argsort(factors.perm_c)]
    return np.concatenate([ordinary, np.flatnonzero(hubs)])


@kernel
def _fill(starts: Ints, neighbours: Ints, most: int) -> tuple[Ints, Ints]:
    """List each row of the lower factor: the paths up the elimination tree from its entries."""
    size = len(starts) - 1
    parent, seen_by = np.empty(size, np.intp), np.empty(size, np.intp)
    row_starts, columns = np.empty(size + 1, np.intp), np.empty(most + size, np.intp)
    count = row_starts[0] = 0
    for row in range(size):
        parent[row], seen_by[row] = -1, row
        for entry in range(starts[row], starts[row + 1]):
            column = neighbours[entry]
            while column < row and seen_by[column] != row and count <= most:
                seen_by[column] = row
                columns[count] = column
                count += 1
                if parent[column] < 0:
                    parent[column] = row
                column = parent[column]
        row_starts[row + 1] = count
    return row_starts, columns[:count]
