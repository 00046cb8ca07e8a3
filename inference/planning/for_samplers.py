"""Planning in a single compiled call, for samplers that never return to Python."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel, subroutine
from askwise.inference.kernels.lanes import (
    absolute,
    constant,
    empty,
    if_greater,
    load,
    maximum,
    store,
)
from askwise.inference.planning.bellman import action_values
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.evaluation import keep_factors, new_shelf
from askwise.inference.planning.gradient import pull_back_reusing
from askwise.inference.planning.iteration import Method, Workspace, iterate, new_workspace
from askwise.inference.planning.memory import recall
from askwise.inference.planning.packing import Packed, checksum, unpack
from askwise.inference.planning.settling import settle

_TOLERANCE = 1e-11  # Relative to the largest reward.
# Evaluations to try from the last values, and from converged ones. Typed, so as not to be literals.
_WARM_ROUNDS, _COLD_ROUNDS = np.intp(12), np.intp(1)


@functools.cache
def kernels(width: tuple[float, ...]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The function from rewards (S, A, n) and rationalities (1, n) to Q-values, and its pullback.

    The first broadcasts its rewards, and also returns the factors that the second takes.
    """

    @kernel
    def forward(rewards: Floats, rationality: Floats, packed: Packed) -> tuple[Floats, Floats]:
        states, actions = unpack(packed)[0].allowed.shape
        table = _broadcast(rewards, states, actions, rationality.shape[1])
        q, shelf = _optimal_q(_by_pair(table), rationality, packed, width)
        return q.reshape(table.shape), shelf

    @kernel
    def backward(
        q: Floats, rationality: Floats, q_gradient: Floats, shelf: Floats, packed: Packed
    ) -> tuple[Floats, Floats]:
        dynamics, method, soft = unpack(packed)
        if q_gradient.shape != q.shape:
            raise ValueError("the gradient does not have the shape of the action values")
        by_reward, by_rationality = pull_back_reusing(
            shelf, dynamics, method, _by_pair(q), soft, rationality, _by_pair(q_gradient), width
        )
        return by_reward.reshape(q.shape), by_rationality

    return forward, backward


@subroutine
def _broadcast(rewards: Floats, states: int, actions: int, count: int) -> Floats:
    """numba's own broadcasting is slow, both to compile and to run."""
    rows, by_action, by_column = rewards.shape
    if rows != states or by_action not in (1, actions) or by_column not in (1, count):
        raise ValueError("the reward no longer has the shape of the world and its subjects")
    table = np.empty((states, actions, count))
    for state in range(states):
        for action in range(actions):
            own = min(action, by_action - 1)
            for column in range(count):
                table[state, action, column] = rewards[state, own, min(column, by_column - 1)]
    return table


@subroutine
def _by_pair(table: Floats) -> Floats:
    states, actions, count = table.shape
    return table.reshape(states * actions, count)


@subroutine
def _optimal_q(
    rewards: Floats, rationality: Floats, packed: Packed, width: Any
) -> tuple[Floats, Floats]:
    """Optimal action values (S * A, n), with NaN for a column that has none; and their factors.

    Only a hard backup with a direct method starts warm. The others never reach a last policy,
    so their rounding would depend on the start.
    """
    dynamics, method, soft = unpack(packed)
    pairs, count = rewards.shape
    settles = not soft and (method.doubling or len(method.pattern.order) > 0)
    work = new_workspace(dynamics, method, pairs, width)
    some_q, alpha = empty(pairs, width), empty(1, width)
    q, shelf = np.empty(rewards.shape), new_shelf(method.pattern, count, settles)
    memory = recall(checksum(packed) + count, 1 + len(work.values), count)
    was_clear, last_values = memory[0], memory[1:]

    for first in range(0, count, len(width)):
        load(rewards, first, work.rewards, width)
        clear = False
        if settles and was_clear[first]:
            load(last_values, first, work.values, width)
            clear = settle(dynamics, method, work, some_q, _WARM_ROUNDS, width)
        if not clear:
            load(rationality, first, alpha, width)
            tolerance = 0.0 if settles else _TOLERANCE
            _solve_cold(dynamics, method, work, soft, alpha[0], tolerance, some_q, width)
            store(some_q, q, first, width)  # This stands unless some policy is clear.
            clear = settles and settle(dynamics, method, work, some_q, _COLD_ROUNDS, width)
        was_clear[first] = clear
        if clear:
            store(some_q, q, first, width)
            store(work.values, last_values, first, width)
            keep_factors(work.factors, shelf, first, width)
    return q, shelf


@subroutine
def _solve_cold(
    dynamics: Dynamics,
    method: Method,
    work: Workspace,
    soft: bool,
    rationality: Any,
    tolerance: float,
    q: Any,
    width: Any,
) -> None:
    """Iterate from zero, and fill ``work.values`` and `q`."""
    values = work.values
    largest, poison = constant(values, 0.0), 0.0 * rationality if soft else constant(values, 0.0)
    for reward in work.rewards:
        largest, poison = maximum(largest, absolute(reward)), poison + 0.0 * reward
    # Zero times a number is NaN unless the number is finite. Starting from NaN ends the
    # iteration at once, since no comparison with it holds.
    for state in range(len(values)):
        values[state] = poison
    low, high, excess = iterate(
        dynamics, method, work, soft, rationality, tolerance * largest, 0, method.patience, width
    )
    shift = poison + if_greater(excess, 0.0, np.nan, (low + high) / 2)
    for state in range(len(values)):
        # This shifts terminal states too, but no transition reads them.
        values[state] += shift
    action_values(dynamics, work.rewards, values, q)
    for pair in range(len(q)):
        q[pair] += 0.0 * shift
