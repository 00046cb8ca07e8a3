"""Planning in a single compiled call, for samplers that never return to Python.

PyTensor passes only arrays, so a planner travels as the ten that `flatten` gives.
"""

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
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.gradient import pull_back
from askwise.inference.planning.iteration import Method, iterate, new_workspace
from askwise.inference.planning.planner import Planner

_TOLERANCE = 1e-11  # Relative to the largest reward.


def flatten(planner: Planner, soft: bool) -> list[np.ndarray]:
    """The arrays that the kernels here take after their own arguments."""
    pattern, *numbers = planner.method_for(soft)
    return [*planner.dynamics, *pattern, np.array([*numbers, soft], float)]


@subroutine
def _unflatten(parts: Any) -> tuple[Dynamics, Method, bool]:
    # PyTensor does not promise contiguous arrays, and the loops are much faster knowing it.
    tidy = np.ascontiguousarray
    dynamics = Dynamics(tidy(parts[0]), tidy(parts[1]), tidy(parts[2]), tidy(parts[3]))
    pattern = Elimination(
        tidy(parts[4]), tidy(parts[5]), tidy(parts[6]), tidy(parts[7]), tidy(parts[8])
    )
    doubling, relaxations, horizon, rounding, patience, soft = parts[9]
    return (
        dynamics,
        Method(pattern, doubling > 0, int(relaxations), horizon, rounding, int(patience)),
        soft > 0,
    )


@subroutine
def _optimal_q(rewards: Floats, rationality: Floats, parts: Any, width: Any) -> Floats:
    """Optimal action values (S * A, n), with NaN for a column that has none."""
    dynamics, method, soft = _unflatten(parts)
    work, alpha = new_workspace(dynamics, method, len(rewards), width), empty(1, width)
    values, q = work.values, np.empty((dynamics.allowed.size, rewards.shape[1]))
    for first in range(0, rewards.shape[1], len(width)):
        load(rewards, first, work.rewards, width)
        load(rationality, first, alpha, width)
        largest, poison = constant(values, 0.0), 0.0 * alpha[0] if soft else constant(values, 0.0)
        for reward in work.rewards:
            largest, poison = maximum(largest, absolute(reward)), poison + 0.0 * reward
        # Zero times a number is NaN unless the number is finite. Starting from NaN ends the
        # iteration at once, since no comparison with it holds.
        for state in range(len(values)):
            values[state] = poison
        low, high, excess = iterate(
            dynamics, method, work, soft, alpha[0], _TOLERANCE * largest, 0, method.patience, width
        )
        shift = poison + if_greater(excess, 0.0, np.nan, (low + high) / 2)
        for state in range(len(values)):
            # This shifts terminal states too, but no transition reads them.
            values[state] += shift
        action_values(dynamics, work.rewards, values, work.policy)
        for pair in range(len(q)):
            work.policy[pair] += 0.0 * shift
        store(work.policy, q, first, width)
    return q


@functools.cache
def kernels(width: tuple[float, ...]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The function from rewards (N, n) and rationalities (1, n) to Q-values, and its pullback."""

    @kernel
    def forward(rewards: Floats, rationality: Floats, *parts: Any) -> Floats:
        return _optimal_q(
            np.ascontiguousarray(rewards), np.ascontiguousarray(rationality), parts, width
        )

    @kernel
    def backward(q: Floats, rationality: Floats, q_gradient: Floats, *parts: Any) -> Any:
        dynamics, method, soft = _unflatten(parts)
        return pull_back(
            dynamics,
            method,
            np.ascontiguousarray(q),
            soft,
            np.ascontiguousarray(rationality),
            np.ascontiguousarray(q_gradient),
            width,
        )

    return forward, backward
