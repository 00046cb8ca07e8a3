"""The stationary distribution, by the elimination of Grassmann, Taksar and Heyman (1985).

States are removed one by one, and the moves through each are added to those that skip it. The
chance of leaving a state is the sum of its moves, never 1 minus the chance of staying. Nothing is
subtracted, so the rarest move keeps all its digits.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Transition
from askwise.inference.chains.logspace import log_add
from askwise.inference.kernels.compiled import kernel
from askwise.inference.planning.dynamics import compress
from askwise.inference.planning.elimination import analyse

_MOST_FILL = 30_000_000  # entries of one triangular factor
_SAFE_FACTOR = 1e-150  # The product of two cannot underflow.


def stationary(transition: Transition) -> Floats:
    """The one distribution (K,) that a move leaves unchanged; an error if there are several."""
    if transition.ndim == 3:
        raise ValueError("a chain that varies with time has no stationary distribution")
    moves = sparse.csr_array(transition, dtype=float)
    order, pattern = _elimination(moves, _closed_class(moves))
    starts, columns = pattern.indptr.astype(np.intp), pattern.indices.astype(np.intp)
    chances = moves[order[np.repeat(np.arange(len(order)), np.diff(starts))], order[columns]]
    factors = chances.copy()
    shares, _ = _solve(starts, columns, factors, False)
    if ((factors > 0) & (factors < _SAFE_FACTOR)).any():
        with np.errstate(divide="ignore"):
            shares, _ = _solve(starts, columns, np.log(chances), True)
    return np.bincount(order, shares, moves.shape[0]).astype(float)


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


def _elimination(moves: sparse.csr_array, states: Ints) -> tuple[Ints, sparse.csr_array]:
    """An order of `states` that creates few new moves, and all the entries that it will need."""
    count, links = len(states), moves[states][:, states]
    found = analyse(compress(links, 1.0, np.ones((count, 1), bool)), _MOST_FILL)
    if found is None:
        raise ValueError(
            f"these {count:,} states are too tangled for an exact stationary distribution: "
            "give initial as probabilities, and use predict to look far ahead"
        )
    lower = np.ones(len(found.lower_steps), bool), found.lower_steps, found.lower_starts
    pattern = sparse.csr_array(lower, (count, count)) + sparse.eye_array(count, dtype=bool)
    return states[found.order], (pattern + pattern.T).sorted_indices()


@kernel
def _solve(
    starts: Ints, columns: Ints, chances: Floats, in_logs: bool | np.bool_
) -> tuple[Floats, int]:
    """Return the distribution, and the first state that leads to no later one.

    The distribution is NaN unless that state is the last. `chances` are sorted sparse rows with
    room for the diagonal and the fill. They are left holding the chance of leaving each state on
    the diagonal, where it then goes above it, and the moves into each state below it.
    """
    states, never = len(starts) - 1, -np.inf if in_logs else 0.0
    row, diagonal = np.empty(states), np.empty(states, np.intp)
    for state in range(states):
        leaving = never
        for entry in range(starts[state], starts[state + 1]):
            row[columns[entry]] = chances[entry]
        for entry in range(starts[state], starts[state + 1]):
            other = columns[entry]
            chance = chances[entry] = row[other]
            if other > state:
                leaving = log_add(leaving, chance) if in_logs else leaving + chance
            elif other == state:
                diagonal[state] = entry
            elif chance != never:
                for onward in range(diagonal[other] + 1, starts[other + 1]):
                    to, then = np.uintp(columns[np.uintp(onward)]), chances[np.uintp(onward)]
                    row[to] = (
                        log_add(row[to], chance + then) if in_logs else row[to] + chance * then
                    )
        if leaving == never and state < states - 1:
            return np.full(states, np.nan), state
        chances[diagonal[state]] = leaving
        for entry in range(diagonal[state] + 1, starts[state + 1]):
            chances[entry] = chances[entry] - leaving if in_logs else chances[entry] / leaving

    # What flows into a state flows out. Shares are logs, since their ratios can pass any float.
    shares, total = np.full(states, -np.inf), -np.inf
    shares[-1] = 0.0
    for state in range(states - 1, -1, -1):
        total = log_add(total, shares[state])
        for entry in range(starts[state], diagonal[state]):
            other = columns[entry]
            entering, leaving = chances[entry], chances[diagonal[other]]
            odds = entering - leaving if in_logs else np.log(entering) - np.log(leaving)
            shares[other] = log_add(shares[other], shares[state] + odds)
    for state in range(states):
        shares[state] = math.exp(shares[state] - total)
    return shares, states - 1


@kernel
def with_gradient(transition: Floats, cotangent: Floats) -> tuple[Floats, Floats]:
    """The distribution of a dense chain, NaN unless unique, and the gradient of ``cotangent @`` it.

    Entry (i, j) of the gradient is for probability that moves there from entry (i, i).
    """
    states = len(transition)
    if not states == transition.shape[1] == len(cotangent) > 0:
        raise ValueError("transition must be square")
    order, factors = np.arange(states), np.empty(states * states)
    starts, columns = np.arange(0, states * states + 1, states), np.empty(len(factors), np.intp)
    for _ in range(2):  # The last state must be one that the chain keeps returning to.
        for entry in range(len(factors)):
            columns[entry] = entry % states
            factors[entry] = transition[order[entry // states], order[entry % states]]
        shares, closed = _solve(starts, columns, factors, np.False_)
        if closed == states - 1:
            break
        order[closed], order[-1] = order[-1], order[closed]

    # Read `cotangent` as a reward. `excess` is what a state earns over the mean before it reaches
    # a later one, and `lead` how much more one state earns than another in the long run. Leads are
    # not taken as differences of values, which are huge where groups of states seldom meet.
    distribution, mean = np.empty(states), 0.0
    excess, lead, gradient = (
        np.empty(states),
        np.zeros((states, states)),
        np.zeros((states, states)),
    )
    for i in range(states):
        distribution[order[i]] = shares[i]
        mean += shares[i] * cotangent[order[i]]
    for i in range(states - 1):
        excess[i] = cotangent[order[i]] - mean
        for k in range(i):
            excess[i] += factors[i * states + k] * excess[k]
        excess[i] /= factors[i * states + i]
    for i in range(states - 2, -1, -1):
        for j in range(i + 1, states):
            ahead = excess[i]
            for k in range(i + 1, states):
                ahead += factors[i * states + k] * lead[k, j]
            lead[i, j], lead[j, i] = ahead, -ahead
            gradient[order[i], order[j]] = -shares[i] * ahead
            gradient[order[j], order[i]] = shares[j] * ahead
    return distribution, gradient
