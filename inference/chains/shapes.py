"""Checks on a chain and its sequences. The kernels check no bounds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Transition

#: The most that a row may sum to, rounding included. One that sums to less loses the rest.
_LARGEST_TOTAL = 1.0101


def sequence_spans(lengths: ArrayLike | None, steps: int | None = None) -> Ints:
    """Turn lengths into (sequences, 2) first steps and ends. They must add up to `steps`."""
    if steps == 0:
        raise ValueError("a sequence needs at least one step")
    counts = np.asarray([steps] if lengths is None else lengths)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not len(counts) or counts.min() < 1:
        raise ValueError(f"lengths must be a list of whole numbers of at least 1, not {lengths!r}")
    total = counts.sum(dtype=float)  # Integers could wrap around.
    if steps is not None and total != steps:
        raise ValueError(f"lengths add up to {total:.0f}, but there are {steps} observations")
    counts = counts.astype(np.intp)
    ends = counts.cumsum()
    return np.column_stack([ends - counts, ends])


def checked_chain(
    initial: Floats, transition: Transition, spans: Ints
) -> tuple[Floats, Transition]:
    """Convert a chain to floats, unless it has the wrong size or too few moves for `spans`."""
    initial = np.array(initial, dtype=float)
    transition = transition if sparse.issparse(transition) else np.asarray(transition, dtype=float)
    shape, states = transition.shape, initial.size
    if initial.ndim != 1 or len(shape) not in (2, 3) or shape[-2:] != (states, states):
        raise ValueError(f"initial has shape {initial.shape}, but transition has shape {shape}")
    if len(shape) == 3:
        check_moves(shape[0], spans)
    return initial, transition


def check_chances(initial: Floats, transition: Transition) -> None:
    """Refuse what cannot be probabilities, such as logs, counts or a matrix on its side."""
    states = len(initial)
    rows = (
        transition.reshape(-1, states)
        if isinstance(transition, np.ndarray)
        else checked_sparse(transition)
    )
    totals = np.append(rows @ np.ones(states), initial.sum())
    if (initial < 0).any() or (rows < 0).sum() or not totals.max() <= _LARGEST_TOTAL:
        raise ValueError("initial and each row of transition must be probabilities that sum to 1")


def check_moves(moves: int, spans: Ints) -> None:
    """Refuse a transition that varies with time, unless it has the moves for these sequences."""
    needed = spans[-1, 1] - 1
    if moves < needed or (len(spans) > 1 and moves > needed + 1):
        raise ValueError(
            f"transition varies with time and holds {moves} moves, but {needed + 1} steps need "
            f"{needed}" + (": sequences are counted end to end" if len(spans) > 1 else "")
        )


def checked_sparse(transition: sparse.sparray) -> sparse.csr_array:
    """Copy a sparse matrix, merging repeated entries. SciPy itself trusts the indices in one."""
    matrix = transition.copy()
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    matrix = sparse.csr_array(matrix, dtype=float)
    matrix.sum_duplicates()
    return matrix
