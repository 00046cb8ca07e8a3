"""The chain by itself, without evidence."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from askwise.inference.arrays import Floats, Ints, Seed
from askwise.inference.chains import paths
from askwise.inference.chains.edges import Transition, list_edges
from askwise.inference.chains.problem import as_transition, check_chain, sequence_spans


def predict_states(current: Floats, transition: Transition, steps: int, now: int = 0) -> Floats:
    """Move distributions (..., K) that hold at step `now` on by 1 to `steps`: (..., steps, K)."""
    varies = transition.ndim == 3
    if varies and transition.shape[0] < now + steps:
        raise ValueError(
            f"transition varies with time and holds {transition.shape[0]} moves, "
            f"but reaching step {now + steps} needs {now + steps}"
        )
    predicted = np.empty((*current.shape[:-1], steps, current.shape[-1]))
    for step in range(steps):
        current = current @ (transition[now + step] if varies else transition)
        predicted[..., step, :] = current
    return predicted


def simulate_states(
    initial: Floats, transition: Transition, lengths: ArrayLike, random_seed: Seed = None
) -> Ints:
    """Run the chain once for each of `lengths`, and return the paths end to end."""
    initial, transition = np.array(initial, dtype=float), as_transition(transition)
    spans = sequence_spans(lengths)
    check_chain(initial, transition, spans)
    uniforms = np.random.default_rng(random_seed).random(spans[-1, 1])
    return paths.walk(initial, list_edges(transition, incoming=False), spans, uniforms)


def stationary(transition: Transition) -> Floats:
    """The one distribution (K,) that a move leaves unchanged; an error if there are several."""
    if transition.ndim == 3:
        raise ValueError("a chain that varies with time has no stationary distribution")
    moves = sparse.csr_array(transition)
    moves = moves - sparse.diags_array(moves.diagonal())
    recurrent = _closed_class(moves)
    distribution = np.zeros(moves.shape[0])
    distribution[recurrent] = _balance(moves[recurrent][:, recurrent]) if len(recurrent) > 1 else 1
    return distribution


def _closed_class(moves: sparse.csr_array) -> Ints:
    count, member_of = connected_components(moves > 0, connection="strong")
    sources, targets = (member_of[ends] for ends in moves.nonzero())
    closed = np.setdiff1d(np.arange(count), sources[sources != targets])
    if len(closed) > 1:
        raise ValueError(
            f"the stationary distribution is not unique: the chain has {len(closed)} groups of "
            "states that it never leaves"
        )
    return np.flatnonzero(member_of == closed[0])


def _balance(moves: sparse.csr_array) -> Floats:
    # Solve for the chain of jumps, then weigh each state by how long a visit lasts. This never
    # forms 1 − P(stay), which loses every digit in a sticky chain.
    count, leaving = moves.shape[0], moves.sum(axis=1)
    balance = (sparse.diags_array(1 / leaving) @ moves - sparse.eye_array(count)).tocsc()
    system = sparse.hstack([balance[:, :-1], np.ones((count, 1))], format="csc")
    visits = spsolve(system.T, np.eye(1, count, count - 1)[0])
    time_spent = np.maximum(visits, 0) / leaving
    return time_spent / time_spent.sum()
