"""Rewards as a function of their soft values, with the determinant of its Jacobian.

``r(s) = v(s) - τ log Σ exp(γ P(s, a) v / τ)`` has the Jacobian ``I - γP`` of the softmax policy,
which is the matrix that the planner factorises. A terminal state has ``r = v``.

Neighbouring values rise and fall together, which a diagonal mass matrix cannot follow. So the
sampler's *point* x is a fixed linear map of them: v holds the values of a random walk that earns
``x + gain * mean(x)``. Its transitions are the world's, so its factors have the same pattern.

Tables have one column per reward: (S, n) by state, and (S * A, n) for a policy.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Mask
from askwise.inference.kernels.compiled import kernel, loop, subroutine
from askwise.inference.kernels.lanes import constant, empty, load, log, store
from askwise.inference.planning.bellman import action_values, choose
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.evaluation import (
    Factors,
    factorise,
    invert,
    new_factors,
    substitute,
    substitute_transposed,
)
from askwise.inference.planning.gradient import carry
from askwise.inference.planning.packing import Packed, unpack
from askwise.inference.planning.planner import Planner
from askwise.inference.planning.rows import add_products

# The walk goes on with this chance. One that never stopped would smooth too much: it spreads
# like the root of time, where a person heads straight for a goal.
_PERSISTENCE = 0.8
# How much looser the common level of the values is than their differences, per step of horizon.
_LOOSENESS = 5.0


class Chart(NamedTuple):
    """The coordinates of one value space.

    Attributes
    ----------
    sharpness
        ``1 / τ``.
    level : (S,)
        The gain, shared equally among the states that are not terminal.
    walk
        The factors of `random_walk`.
    """

    sharpness: float
    level: Floats
    walk: Factors

    @classmethod
    def of(cls, planner: Planner, packed: Packed, temperature: float) -> "Chart":
        """The chart for a planner, which is `packed` with a pattern for its factors."""
        live = planner.live
        walk, steps = _follow_walk(packed, random_walk(planner.dynamics.allowed).ravel())
        # Where an episode can end, expect a person who heads for the end.
        horizon = -planner.solve(lambda _: np.full((len(live), 1), -1.0), 1).values
        gain = _LOOSENESS * horizon[live].sum() / steps[live].sum() - 1
        return cls(1 / temperature, gain * live / live.sum(), walk)

    @property
    def gain(self) -> float:
        return float(self.level.sum())

    @property
    def log_determinant(self) -> float:
        """That of the linear map from points to values."""
        return float(np.log1p(self.gain) + np.log(self.walk.inverse_pivots).sum())

    @property
    def flat(self) -> Floats:
        """The one array that the kernels take."""
        return np.hstack([self.sharpness, self.level, *self.walk])


def random_walk(allowed: Mask) -> Floats:
    """The walk's chance of each action, (S, A). What is left over is its chance of stopping."""
    return _PERSISTENCE * allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1)


@kernel
def _follow_walk(packed: Packed, policy: Floats) -> tuple[Factors, Floats]:
    """The factors of `policy` (S * A,), and its discounted number of steps from each state."""
    dynamics, method, _ = unpack(packed)
    size, fill = len(dynamics.allowed), len(method.pattern.upper_states)
    factors = Factors(np.empty(fill), np.empty(fill), np.empty(size), np.zeros(size))
    steps = np.ones(size)
    factorise(dynamics, method.pattern, policy, factors)
    substitute(method.pattern, factors, steps)
    return factors, steps


class Kernels(NamedTuple):
    """The compiled functions for one width. Each ends with a flat chart and a packed planner.

    Attributes
    ----------
    rewards
        From points to rewards and the policy.
    pull_back
        From the policy and a gradient in the rewards to one in the points.
    log_determinant
        From points and their policy to ``log det(I - γP)``, (n,), and its gradient in the points.
    """

    rewards: Callable[..., Any]
    pull_back: Callable[..., Any]
    log_determinant: Callable[..., Any]


@functools.cache
def kernels(width: tuple[float, ...]) -> Kernels:
    """The functions that work on so many columns at a time."""

    @kernel
    def rewards(points: Floats, chart: Floats, packed: Packed) -> tuple[Floats, Floats]:
        return _rewards(points, *_unpack(chart, packed), width)

    @kernel
    def pull_back(policy: Floats, gradient: Floats, chart: Floats, packed: Packed) -> Floats:
        return _pull_back(policy, gradient, *_unpack(chart, packed), width)

    @kernel
    def log_determinant(_: Floats, policy: Floats, chart: Floats, packed: Packed) -> Any:
        return _log_determinant(policy, *_unpack(chart, packed), width)

    return Kernels(rewards, pull_back, log_determinant)


@subroutine
def _unpack(chart: Floats, packed: Packed) -> tuple[Chart, Dynamics, Elimination]:
    dynamics, method, _ = unpack(packed)
    size, fill = len(method.pattern.order), len(method.pattern.upper_states)
    rest = chart[1 + size :]
    walk = Factors(rest[:fill], rest[fill : 2 * fill], rest[2 * fill : -size], rest[-size:])
    return Chart(chart[0], chart[1 : 1 + size], walk), dynamics, method.pattern


@subroutine
def _rewards(
    points: Floats, chart: Chart, dynamics: Dynamics, pattern: Elimination, width: Any
) -> tuple[Floats, Floats]:
    size, count = points.shape
    if size != len(dynamics.allowed):
        raise ValueError("value_space needs a reward with one entry per state on its last axis")
    rewards, policy = np.empty(points.shape), np.empty((dynamics.allowed.size, count))
    values, ahead, q = empty(size, width), empty(size, width), empty(len(policy), width)
    for first in range(0, count, len(width)):
        load(points, first, values, width)
        _add_level(chart.level, values)
        substitute(pattern, chart.walk, values)
        for state in range(size):
            ahead[state] = constant(ahead, 0.0)
        action_values(dynamics, ahead, values, q)
        choose(q, constant(q, chart.sharpness), size > 0, ahead)  # Not a literal, as in `iterate`.
        for state in range(size):
            values[state] -= ahead[state]
        store(values, rewards, first, width)
        store(q, policy, first, width)
    return rewards, policy


@subroutine
def _pull_back(
    policy: Floats,
    gradient: Floats,
    chart: Chart,
    dynamics: Dynamics,
    pattern: Elimination,
    width: Any,
) -> Floats:
    (size, n_actions), result = dynamics.allowed.shape, np.empty(gradient.shape)
    some, arrivals, flow = empty(size, width), empty(size, width), empty(len(policy), width)
    for first in range(0, gradient.shape[1], len(width)):
        load(gradient, first, some, width)
        load(policy, first, flow, width)
        for state in range(size):
            for pair in range(state * n_actions, (state + 1) * n_actions):
                flow[pair] *= some[state]
        carry(dynamics, flow, arrivals)
        for state in range(size):
            some[state] -= arrivals[state]
        _to_points(chart, pattern, some)
        store(some, result, first, width)
    return result


@subroutine
def _log_determinant(
    policy: Floats, chart: Chart, dynamics: Dynamics, pattern: Elimination, width: Any
) -> tuple[Floats, Floats]:
    size, count = len(dynamics.allowed), policy.shape[1]
    result, gradient = np.empty((1, count)), np.empty((size, count))
    factors, total, some = new_factors(pattern, width), empty(1, width), empty(size, width)
    shares, flow = empty(len(policy), width), empty(len(policy), width)
    for first in range(0, count, len(width)):
        load(policy, first, shares, width)
        factorise(dynamics, pattern, shares, factors)
        total[0] = constant(total, 0.0)
        for inverse_pivot in factors.inverse_pivots:
            total[0] -= log(inverse_pivot)
        store(total, result, first, width)
        invert(pattern, factors, width)
        _by_action_value(dynamics, pattern, factors, shares, chart.sharpness, some, flow)
        carry(dynamics, flow, some)
        _to_points(chart, pattern, some)
        store(some, gradient, first, width)
    return result[0], gradient


@loop
def _add_level(level: Floats, x: Any) -> None:
    """Add ``gain * mean(x)``, leaving out terminal states. The map is its own transpose."""
    total = constant(x, 0.0)
    for state in range(len(x)):
        total += level[state] * x[state]
    for state in range(len(x)):
        if level[state] > 0:
            x[state] += total


@loop
def _to_points(chart: Chart, pattern: Elimination, gradient: Any) -> None:
    """Turn a gradient in the values into one in the points."""
    substitute_transposed(pattern, chart.walk, gradient)
    _add_level(chart.level, gradient)


@loop
def _by_action_value(
    dynamics: Dynamics,
    pattern: Elimination,
    inverse: Factors,
    policy: Any,
    sharpness: float,
    row: Any,
    gradient: Any,
) -> None:
    """Fill `gradient` (S * A,) with that of the log determinant in the action values.

    An action lowers the determinant by how often it leads back to its own state, and the softmax
    turns that into a comparison with the state's other actions. `row` (S,) is scratch space.
    """
    starts, successors, chances, allowed = dynamics
    order, lower_starts, lower_steps, upper_starts, upper_states = pattern
    n_actions, zero = allowed.shape[1], constant(row, 0.0)
    for step in range(len(order)):
        state = order[step]
        row[state] = inverse.inverse_pivots[step]
        for entry in range(lower_starts[step], lower_starts[step + 1]):
            row[order[lower_steps[entry]]] = inverse.lower[entry]
        for entry in range(upper_starts[step], upper_starts[step + 1]):
            row[upper_states[entry]] = inverse.upper[entry]

        pairs, mean = range(state * n_actions, (state + 1) * n_actions), zero
        for pair in pairs:
            returns = add_products(zero, chances, row, successors, starts[pair], starts[pair + 1])
            gradient[pair] = returns
            mean += policy[pair] * returns
        for pair in pairs:
            gradient[pair] = sharpness * policy[pair] * (mean - gradient[pair])
