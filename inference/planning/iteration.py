"""Iterating to the optimal values, with a bound on what is left.

If one backup changes every value by between `low` and `high`, the optimal values lie between
``low * horizon`` and ``high * horizon`` above the backed-up ones (MacQueen's bounds). They hold
however the values were reached, so every method below stops on the same certificate.
"""

from typing import Any, NamedTuple

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel, subroutine
from askwise.inference.kernels.lanes import (
    absolute,
    any_greater,
    constant,
    empty,
    load,
    maximum,
    minimum,
    store,
)
from askwise.inference.planning.bellman import action_values, choose, sweep
from askwise.inference.planning.doubling import follow
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.evaluation import Factors, factorise, new_factors, substitute

EPSILON = float(np.finfo(float).eps)


class Method(NamedTuple):
    """What one round does: evaluate the greedy policy, relax, then back up once.

    Attributes
    ----------
    pattern
        For evaluating by elimination, or empty.
    doubling
        Whether to follow paths instead, for a hard backup. With neither, there is no evaluation.
    relaxations
        Gauss-Seidel sweeps in a round. They spread improvements far faster than evaluations do.
    horizon
        The most discounted steps that any policy can expect to take after the first.
    rounding
        The relative error of one backup.
    patience
        The number of rounds after which to give up.
    """

    pattern: Elimination
    doubling: bool
    relaxations: int
    horizon: float
    rounding: float
    patience: int


class Workspace(NamedTuple):
    """The arrays for one block of lanes."""

    rewards: Any
    values: Any
    improved: Any
    policy: Any
    factors: Factors


@subroutine
def new_workspace(dynamics: Dynamics, method: Method, n_rewards: int, width: Any) -> Workspace:
    n_states = len(dynamics.allowed)
    return Workspace(
        empty(n_rewards, width),
        empty(n_states, width),
        empty(n_states, width),
        empty(dynamics.allowed.size, width),
        new_factors(method.pattern, width),
    )


@subroutine
def iterate(
    dynamics: Dynamics,
    method: Method,
    work: Workspace,
    soft: bool,
    rationality: Any,
    tolerance: Any,
    first_round: int,
    end_round: int,
    width: Any,
) -> Any:
    """Improve ``work.values`` until the bounds are `tolerance` apart, or as close as floats allow.

    Returns the least and the most that the values must still be raised by, and by how much the
    gap between those misses its goal. The last is zero or less once converged.
    """
    rewards, values, improved, policy, factors = work
    direct = len(method.pattern.order) > 0 or method.doubling
    states = range(len(values))
    never = first_round < 0  # A literal False would have its callee compiled once more.
    low = high = goal = constant(values, 0.0)
    for this_round in range(first_round, end_round):
        # A call that resumes has lost its policy, so it starts with a backup alone.
        resuming = direct and this_round == first_round > 0
        if direct and this_round > first_round:
            for state in states:
                improved[state] -= values[state]
            if method.doubling:
                follow(dynamics, policy, improved, never, width)
            else:
                factorise(dynamics, method.pattern, policy, factors)
                substitute(method.pattern, factors, improved)
            for state in states:
                values[state] += improved[state]

        for count in range(0 if soft or resuming else method.relaxations):
            low, high = sweep(dynamics, rewards, values, values, count % 2 == 0)
            if not any_greater((high - low) * method.horizon, goal):
                break

        if direct or soft:
            action_values(dynamics, rewards, values, policy)
            choose(policy, rationality, soft, improved)
        else:
            sweep(dynamics, rewards, values, improved, never)

        low, high = constant(values, np.inf), constant(values, -np.inf)
        size = 1.0 / rationality if soft else constant(values, 0.0)
        for state in states:
            change = improved[state] - values[state]
            low, high = minimum(low, change), maximum(high, change)
            size = maximum(size, absolute(improved[state]))
            if not direct:
                values[state] = improved[state]
        goal = maximum(tolerance, size * _attainable(method, this_round))
        if this_round == end_round - 1 or not any_greater((high - low) * method.horizon, goal):
            for state in states:
                values[state] = improved[state]
            break
    return low * method.horizon, high * method.horizon, (high - low) * method.horizon - goal


@subroutine
def _attainable(method: Method, rounds: int) -> float:
    """The relative gap to settle for. Rounding can sustain a cycle that grows with the rounds."""
    drift = min(rounds * EPSILON * method.horizon, 1e-9)
    return max(method.rounding * method.horizon, drift)


@kernel
def advance(
    dynamics: Dynamics,
    method: Method,
    rewards: Floats,
    values: Floats,
    soft: bool,
    settings: Floats,
    first_round: int,
    end_round: int,
    width: Any,
) -> Floats:
    """Run `iterate` on each column of `rewards` (N, n) and `values` (S, n), in place.

    The rows of `settings` (2, n) are the rationality and the tolerance. The rows of the result
    (3, n) are what `iterate` returns.
    """
    work = new_workspace(dynamics, method, len(rewards), width)
    few, outcome = empty(3, width), np.empty((3, rewards.shape[1]))
    for first in range(0, rewards.shape[1], len(width)):
        load(rewards, first, work.rewards, width)
        load(values, first, work.values, width)
        load(settings, first, few[:2], width)
        few[0], few[1], few[2] = iterate(
            dynamics, method, work, soft, few[0], few[1], first_round, end_round, width
        )
        store(work.values, values, first, width)
        store(few, outcome, first, width)
    return outcome


@kernel
def fill_q(
    dynamics: Dynamics, rewards: Floats, values: Floats, q: Floats, offset: int, width: Any
) -> None:
    """Write the action values of n columns into `q` (S * A, K), from column `offset` on."""
    some_rewards, some_values = empty(len(rewards), width), empty(len(values), width)
    some_q = empty(len(q), width)
    for first in range(0, rewards.shape[1], len(width)):
        load(rewards, first, some_rewards, width)
        load(values, first, some_values, width)
        action_values(dynamics, some_rewards, some_values, some_q)
        store(some_q, q, offset + first, width)
