"""A chain's possible moves, listed state by state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel

#: (K, K), dense or sparse, or dense (moves, K, K) for a chain that varies with time.
type Transition = Floats | sparse.sparray


class Edges(NamedTuple):
    """State s has the edges ``starts[s]`` to ``starts[s + 1]``, in order of neighbour.

    `probabilities` and `logs` have one row per move, or one row if the chain never varies.
    The indices are unsigned, which spares the kernels a test for negative ones.
    """

    starts: NDArray[np.uintp]
    neighbours: NDArray[np.uintp]
    probabilities: Floats
    logs: Floats


def stacked(transition: Floats) -> Floats:
    """Give a dense transition its leading axis of moves."""
    return np.require(transition, np.float64, ["C", "W"]).reshape(-1, *np.shape(transition)[-2:])


def list_edges(transition: Transition, *, incoming: bool) -> Edges:
    """List the moves into each state, or out of it."""
    if isinstance(transition, np.ndarray):
        return dense_edges(stacked(transition), incoming)
    matrix = sparse.csr_array(transition.T if incoming else transition, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    starts, neighbours = matrix.indptr.astype(np.uintp), matrix.indices.astype(np.uintp)
    return Edges(starts, neighbours, matrix.data[None], np.log(matrix.data)[None])


@kernel
def dense_edges(transitions: Floats, incoming: bool | np.bool_) -> Edges:
    """List the entries of ``(moves, K, K)`` that are not zero throughout."""
    moves, states = len(transitions), transitions.shape[1]
    starts = np.zeros(states + 1, np.uintp)
    neighbours = np.empty(states * states, np.uintp)
    probabilities = np.empty((moves, states * states))
    logs = np.empty((moves, states * states))
    edge = 0
    for state in range(states):
        for neighbour in range(states):
            i, j = (neighbour, state) if incoming else (state, neighbour)
            possible = False
            for move in range(moves):
                probability = probabilities[move, edge] = transitions[move, i, j]
                logs[move, edge] = np.log(probability) if probability else -np.inf
                possible |= probability != 0
            neighbours[edge] = neighbour
            edge += possible
        starts[state + 1] = edge
    return Edges(starts, neighbours, probabilities, logs)
