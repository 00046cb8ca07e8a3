"""Checks on the shapes of a chain and its sequences. The kernels check no bounds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Transition


def sequence_spans(lengths: ArrayLike | None, steps: int | None = None) -> Ints:
    """Turn lengths into (sequences, 2) first steps and ends. They must add up to `steps`."""
    if steps == 0:
        raise ValueError("a sequence needs at least one step")
    counts = np.asarray([steps] if lengths is None else lengths)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not len(counts) or counts.min() < 1:
        raise ValueError(f"lengths must be a list of whole numbers of at least 1, not {lengths!r}")
    counts = counts.astype(np.intp)
    ends = counts.cumsum()
    if steps is not None and ends[-1] != steps:
        raise ValueError(f"lengths add up to {ends[-1]}, but there are {steps} observations")
    return np.column_stack([ends - counts, ends])


def checked_chain(
    initial: Floats, transition: Transition, spans: Ints
) -> tuple[Floats, Transition]:
    """Convert a chain to floats, unless it has the wrong size or too few moves for `spans`."""
    initial = np.array(initial, dtype=float)
    transition = transition if sparse.issparse(transition) else np.asarray(transition, dtype=float)
    shape, states, needed = transition.shape, len(initial), spans[-1, 1] - 1
    if initial.ndim != 1 or len(shape) not in (2, 3) or shape[-2:] != (states, states):
        raise ValueError(f"initial has shape {initial.shape}, but transition has shape {shape}")
    if len(shape) == 3 and (shape[0] < needed or (len(spans) > 1 and shape[0] > needed + 1)):
        raise ValueError(
            f"transition varies with time and holds {shape[0]} moves, but {needed + 1} steps need "
            f"{needed}" + (": sequences are counted end to end" if len(spans) > 1 else "")
        )
    return initial, transition
