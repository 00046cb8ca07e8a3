"""Gradients through the optimal plan.

At the optimum ``dV = (I - γP)⁻¹ dr`` under the optimal policy, hard or soft, so a gradient costs
one transposed solve and never passes through the iterations.
"""

from typing import Any

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel, loop, subroutine
from askwise.inference.kernels.lanes import (
    absolute,
    any_greater,
    constant,
    empty,
    load,
    log,
    maximum,
    store,
)
from askwise.inference.planning.bellman import choose
from askwise.inference.planning.doubling import follow
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.evaluation import factorise, restore_factors, substitute_transposed
from askwise.inference.planning.iteration import Method, Workspace, new_workspace
from askwise.inference.planning.rows import add_multiple


@kernel
def pull_back(
    dynamics: Dynamics,
    method: Method,
    q: Floats,
    soft: bool,
    rationality: Floats,
    q_gradient: Floats,
    width: Any,
) -> tuple[Floats, Floats]:
    """Turn a gradient in the optimal `q` (S * A, n) into one in the rewards and the rationality.

    `rationality` is (1, n), and the results are (S * A, n) and (1, n).
    """
    nothing = np.empty((0, q.shape[1]))
    return pull_back_reusing(nothing, dynamics, method, q, soft, rationality, q_gradient, width)


@subroutine
def pull_back_reusing(
    kept: Floats,
    dynamics: Dynamics,
    method: Method,
    q: Floats,
    soft: bool,
    rationality: Floats,
    q_gradient: Floats,
    width: Any,
) -> tuple[Floats, Floats]:
    """`pull_back`, which factorises only where `kept` lacks the optimal policy's factors."""
    n_actions = dynamics.allowed.shape[1]
    work, few = new_workspace(dynamics, method, len(q), width), empty(1, width)
    gradient, visits, policy = work.rewards, work.values, work.policy
    flow, moving = empty(len(q), width), empty(len(visits), width)
    reward_gradient, rationality_gradient = np.empty(q.shape), np.empty(rationality.shape)
    for first in range(0, q.shape[1], len(width)):
        load(q, first, policy, width)
        load(q_gradient, first, gradient, width)
        load(rationality, first, few, width)
        choose(policy, few[0], soft, visits)
        carry(dynamics, gradient, visits)
        if len(method.pattern.order):
            if not restore_factors(kept, first, work.factors, width):
                factorise(dynamics, method.pattern, policy, work.factors)
            substitute_transposed(method.pattern, work.factors, visits)
        elif method.doubling:
            follow(dynamics, policy, visits, True, width)
        else:
            _sum_visits(dynamics, method, work, moving, flow)

        surprise = constant(few, 0.0)
        for state in range(len(visits)):
            for pair in range(state * n_actions, (state + 1) * n_actions):
                taken = visits[state] * policy[pair]
                gradient[pair] += taken
                if soft:  # A soft value holds the policy's entropy, divided by the rationality.
                    surprise += taken * log(maximum(policy[pair], 1e-300))
        few[0] = surprise / (few[0] * few[0]) if soft else surprise
        store(gradient, reward_gradient, first, width)
        store(few, rationality_gradient, first, width)
    return reward_gradient, rationality_gradient


@loop
def carry(dynamics: Dynamics, flow: Any, arrivals: Any) -> None:
    """Move mass on state-action pairs one discounted step."""
    for state in range(len(arrivals)):
        arrivals[state] = constant(arrivals, 0.0)
    for pair in range(len(flow)):
        mass = flow[pair]
        if any_greater(absolute(mass), 0.0):
            start, stop = dynamics.starts[pair], dynamics.starts[pair + 1]
            add_multiple(arrivals, dynamics.successors, mass, dynamics.chances, start, stop)


@loop
def _sum_visits(dynamics: Dynamics, method: Method, work: Workspace, now: Any, flow: Any) -> None:
    """Replace ``work.values`` by the sum of where it flows at every later step.

    Once the chain has mixed, each term is the last one discounted, and the tail has a closed form.
    """
    visits, after, n_actions = work.values, work.improved, dynamics.allowed.shape[1]
    states, decay = range(len(visits)), method.horizon / (1 + method.horizon)
    goal = constant(visits, 0.0)
    for state in states:
        now[state] = visits[state]
        goal += absolute(now[state]) * max(1e-11 * (1 - decay), method.rounding)
    for _ in range(method.patience):
        for state in states:
            for pair in range(state * n_actions, (state + 1) * n_actions):
                flow[pair] = now[state] * work.policy[pair]
        carry(dynamics, flow, after)
        unmixed = constant(visits, 0.0)
        for state in states:
            unmixed += absolute(after[state] - decay * now[state])
            now[state] = after[state]
            visits[state] += now[state]
        if not any_greater(unmixed, goal):
            break
    for state in states:
        visits[state] += method.horizon * now[state]
