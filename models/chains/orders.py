"""A chain of any order, as the first-order chain that the passes need."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.chains.edges import Edges, Transition, list_edges
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.chains.shapes import checked_sparse
from askwise.inference.chains.stationary import stationary
from askwise.models.inputs import limits
from askwise.models.inputs.checks import distributions
from askwise.models.inputs.rounding import check_totals

#: Past this many histories, listing the possible moves beats multiplying by a matrix of zeros.
_LARGEST_DENSE = 100


def read_transition(transition: Any, order: int) -> Transition:
    """Copy and check a transition: ``order + 1`` axes of states, after an optional one of time."""
    checked = (
        _sparse_distributions(transition)
        if sparse.issparse(transition)
        else frozen(distributions("transition", transition))
    )
    axes = order + 1
    if checked.ndim not in (axes, axes + 1) or len(set(checked.shape[-axes:])) > 1:
        states = ", ".join(["states"] * axes)
        raise ValueError(
            f"transition must have shape ({states}) or (moves, {states}), but has {checked.shape}"
        )
    return checked


def _sparse_distributions(transition: Any) -> sparse.csr_array:
    matrix = checked_sparse(transition)
    if not (matrix.data >= 0).all():
        raise ValueError("transition has a probability that is negative or NaN")
    totals = matrix.sum(axis=1)
    check_totals(matrix, lambda row: f"transition row {row}")
    matrix.data /= np.repeat(totals, np.diff(matrix.indptr))
    return matrix


def read_initial(initial: Any, transition: Transition, order: int) -> Floats:
    """Copy and check the joint distribution of the first `order` states."""
    shape = transition.shape[-order:]
    if isinstance(initial, str):
        count = int(np.prod(shape))
        histories = Histories.of(np.full(shape, 1 / count), transition)
        return frozen(stationary(histories.transition)[-count:].reshape(shape))
    if np.shape(initial) != shape:
        meaning = "" if order == 1 else f", the joint distribution of the first {order} states"
        raise ValueError(f"initial must have shape {shape}{meaning}, but has {np.shape(initial)}")
    return frozen(distributions("initial", np.ravel(initial)).reshape(shape))


@dataclass(frozen=True, eq=False)
class Histories:
    """The first-order chain whose states are the last `order` states of another.

    Shorter histories serve the first few steps. So no state from before the start is ever summed
    or maximised over, and a path of histories stands for exactly one path of states.

    Histories are numbered by length and then as base-K numerals, latest state last.
    """

    initial: Floats
    transition: Transition
    states: int
    order: int

    @classmethod
    def of(cls, initial: Floats, transition: Transition) -> "Histories":
        """Build from the joint distribution of the first states, which has one axis per order."""
        states, order = len(initial), initial.ndim
        if order == 1:
            return cls(initial, transition, states, order)
        # Where the histories of each length from 1 to `order` begin, and where they end.
        offsets = np.cumsum([0, *(states**length for length in range(1, order + 1))])
        count, time = offsets[-1], transition.shape[: -order - 1]
        if time:
            limits.check_size("the chain of histories", moves=time[0], rows=count, columns=count)

        # Each history has one row of K probabilities, and K neighbouring successors.
        next_state = np.empty((*time, count, states))
        successor = np.empty(count, np.intp)
        for length in range(1, order):
            these = slice(offsets[length - 1], offsets[length])
            next_state[..., these, :] = opening(initial, length).reshape(-1, states)
            successor[these] = offsets[length] + np.arange(states**length) * states
        full = offsets[-2]
        next_state[..., full:, :] = transition.reshape(*time, -1, states)
        successor[full:] = full + np.arange(states**order) * states % states**order

        sources = np.repeat(np.arange(count), states)
        targets = (successor[:, None] + np.arange(states)).ravel()
        if time or count <= _LARGEST_DENSE:
            moves = np.zeros((*time, count, count))
            moves[..., sources, targets] = next_state.reshape(*time, -1)
        else:
            moves = sparse.csr_array((next_state.ravel(), (sources, targets)), (count, count))
        start = np.zeros(count)
        start[:states] = opening(initial, 0)
        return cls(start, moves, states, order)

    @functools.cached_property
    def incoming(self) -> Edges:
        """The moves into each history."""
        return list_edges(self.transition, incoming=True)

    def spread(self, evidence: LogLikelihoods) -> LogLikelihoods:
        """Give each history the log-likelihoods of its latest state."""
        limits.check_size("the log-likelihoods", rows=len(evidence.table), states=len(self.initial))
        return evidence.repeated(len(self.initial) // self.states)

    def collapse(self, probabilities: Floats) -> Floats:
        """Turn distributions over histories into distributions over the latest state."""
        if self.order == 1:
            return probabilities
        return probabilities.reshape(*probabilities.shape[:-1], -1, self.states).sum(axis=-2)

    def latest(self, path: Ints) -> Ints:
        """Turn a path of histories into a path of states."""
        return path % self.states if self.order > 1 else path


def opening(initial: Floats, known: int) -> Floats:
    """The distribution of the next state, given the first `known` of a joint distribution."""
    joint = initial.sum(axis=tuple(range(known + 1, initial.ndim)))
    joint = np.where(joint.any(axis=-1, keepdims=True), joint, 1.0)  # Never reached: any will do.
    return joint / joint.sum(axis=-1, keepdims=True)
