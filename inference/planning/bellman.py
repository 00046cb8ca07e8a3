"""Bellman backups, on floats or lanes.

`rewards` holds one entry per state, or one per state and action.
"""

from typing import Any

import numpy as np

from askwise.inference.kernels.compiled import inlined, loop
from askwise.inference.kernels.lanes import constant, exp, if_greater, log, maximum, minimum
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.rows import ONE, add_products


@inlined
def _action_value(dynamics: Dynamics, rewards: Any, values: Any, state: Any, pair: Any) -> Any:
    starts, successors, chances, _ = dynamics
    reward = rewards[np.uint64(state if len(rewards) == len(values) else pair)]
    return add_products(reward, chances, values, successors, starts[pair], starts[pair + ONE])


@inlined  # So that a caller with no use for the changes does not pay for them.
def sweep(dynamics: Dynamics, rewards: Any, values: Any, result: Any, backwards: bool) -> Any:
    """Apply the hard backup, and return the least and the greatest change.

    With `result` the same array as `values` this is a Gauss-Seidel sweep.
    """
    n_states, n_actions = dynamics.allowed.shape
    low, high = constant(values, np.inf), constant(values, -np.inf)
    for step in range(n_states):
        state = np.uint64(n_states - 1 - step if backwards else step)
        best, terminal = constant(values, -np.inf), True
        for action in range(n_actions):
            if dynamics.allowed[state, action]:
                pair = state * np.uint64(n_actions) + np.uint64(action)
                best = maximum(best, _action_value(dynamics, rewards, values, state, pair))
                terminal = False
        if terminal:
            best = constant(values, 0.0)
        change = best - values[state]
        low, high = minimum(low, change), maximum(high, change)
        result[state] = best
    return low, high


@loop
def action_values(dynamics: Dynamics, rewards: Any, values: Any, q: Any) -> None:
    """Fill `q` (S * A,). An action that is not allowed is worth minus infinity."""
    n_states, n_actions = dynamics.allowed.shape
    for state in range(n_states):
        for action in range(n_actions):
            pair = np.uint64(state * n_actions + action)
            if dynamics.allowed[state, action]:
                q[pair] = _action_value(dynamics, rewards, values, state, pair)
            else:
                q[pair] = constant(q, -np.inf)


@inlined
def best_among(q: Any, pairs: range) -> tuple[Any, Any]:
    """The largest of one state's action values, and 1; or two zeros if it has no action."""
    best, zero = constant(q, -np.inf), constant(q, 0.0)
    for pair in pairs:
        best = maximum(best, q[pair])
    live = if_greater(best, -np.inf, 1.0, zero)
    return if_greater(live, 0.0, best, zero), live


@loop
def choose(q: Any, rationality: Any, soft: bool, values: Any) -> None:
    """Turn `q` (S * A,) into action probabilities, and write the state values they give.

    The hard policy takes the first best action. The soft one is the softmax of `q`.
    """
    n_actions, zero = len(q) // len(values), constant(q, 0.0)
    for state in range(len(values)):
        pairs = range(state * n_actions, (state + 1) * n_actions)
        best, live = best_among(q, pairs)
        if soft:
            total = 1.0 - live
            for pair in pairs:
                q[pair] = exp(rationality * (q[pair] - best))
                total += q[pair]
            for pair in pairs:
                q[pair] /= total
            best += log(total) / rationality
        else:
            for pair in pairs:
                q[pair] = if_greater(best, q[pair], zero, live)
                live -= q[pair]
        values[state] = best
