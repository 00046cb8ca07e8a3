"""The transition structure, in the form that kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.kernels.compiled import kernel

# Unsigned, so that numba does not check each index for wrapping around.
type Offsets = NDArray[np.uint64]
type Indices = NDArray[np.uint32]


class Dynamics(NamedTuple):
    """Discounted transitions in compressed rows; row ``s * A + a`` is action a in state s.

    A terminal state allows no action. It is worth nothing, so steps into it are left out.
    """

    starts: Offsets
    successors: Indices
    chances: Floats
    allowed: Mask

    @property
    def deterministic(self) -> bool:
        """Whether no action has more than one successor."""
        return bool(np.diff(self.starts).max() <= 1)

    @property
    def sweep_work(self) -> int:
        """The operations in one backup of every state."""
        return len(self.successors) + self.allowed.size

    def entries(self, row: int, successors: Ints) -> Ints:
        """Where the moves from one row to some of its successors are held."""
        first, stop = self.starts[row : row + 2].tolist()
        return first + np.searchsorted(self.successors[first:stop], successors)


def compress(transitions: sparse.csr_array, discount: float, allowed: Mask) -> Dynamics:
    """Keep the entries of `transitions` (S * A, S) that can affect a value."""
    kept = np.repeat(allowed.ravel(), np.diff(transitions.indptr))
    kept &= allowed.any(axis=1)[transitions.indices]
    starts = np.concatenate([[0], np.cumsum(kept)])[transitions.indptr]
    return Dynamics(
        starts.astype(np.uint64),
        transitions.indices[kept].astype(np.uint32),
        discount * transitions.data[kept],
        allowed.copy(),
    )


def endless_states(transitions: sparse.csr_array, allowed: Mask) -> Mask:
    """Mark the states from which some policy never reaches a terminal state."""
    arrivals = transitions.tocsc()
    return _unresolved(
        arrivals.indptr.astype(np.intp), arrivals.indices.astype(np.intp), allowed.copy()
    )


@kernel
def _unresolved(starts: NDArray[np.intp], rows: NDArray[np.intp], escapes: Mask) -> Mask:
    # Work back from the terminal states: a state ends once each action may lead to one that does.
    n_states, n_actions = escapes.shape
    remaining = escapes.sum(axis=1)
    ending = [state for state in range(n_states) if remaining[state] == 0]
    while ending:
        target = ending.pop()
        for row in rows[starts[target] : starts[target + 1]]:
            state, action = divmod(row, n_actions)
            if escapes[state, action]:
                escapes[state, action] = False
                remaining[state] -= 1
                if remaining[state] == 0:
                    ending.append(state)
    return remaining > 0
