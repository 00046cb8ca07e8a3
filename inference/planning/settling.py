"""Policy iteration from a guess, to values that carry no trace of the guess.

A sampler's next reward seldom changes the optimal policy much, so the last values are a good
start. But a seeded chain repeats only if every bit of the result is the same from any start.
So each policy is evaluated from nothing, and the last is accepted only if it is *clear*: every
action either ties with the best, or loses by far more than rounding could explain, and the policy
takes the first that ties. No two policies can both be clear.
"""

from typing import Any

import numpy as np

from askwise.inference.kernels.compiled import loop, subroutine
from askwise.inference.kernels.lanes import absolute, any_greater, constant, if_greater, maximum
from askwise.inference.planning.bellman import action_values, best_among
from askwise.inference.planning.doubling import follow
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.evaluation import factorise, substitute
from askwise.inference.planning.iteration import Method, Workspace

_SLACK = 16  # What a direct solve may leave, in units of the rounding of one backup.


@subroutine
def settle(
    dynamics: Dynamics, method: Method, work: Workspace, q: Any, rounds: np.intp, width: Any
) -> bool:
    """Look for the clear policy of a hard backup, from ``work.values``, by a direct `method`.

    If it is found in every lane, `work` holds its values and its factors, and `q` (S * A,) its
    action values, with ties made exact. The rewards are by state and action.
    """
    rewards, values, _, policy, factors = work
    n_actions = dynamics.allowed.shape[1]
    never = len(q) < 0  # A literal False would have its callee compiled once more.
    _improve(dynamics, method, work, q)
    for _ in range(rounds):
        for state in range(len(values)):
            values[state] = constant(values, 0.0)
            for pair in range(state * n_actions, (state + 1) * n_actions):
                values[state] += policy[pair] * rewards[pair]
        if method.doubling:
            follow(dynamics, policy, values, never, width)
        else:
            factorise(dynamics, method.pattern, policy, factors)
            substitute(method.pattern, factors, values)
        changed, clear = _improve(dynamics, method, work, q)
        if not changed:
            return clear
    return False


@loop
def _improve(dynamics: Dynamics, method: Method, work: Workspace, q: Any) -> tuple[bool, bool]:
    """Make the policy greedy. Returns whether that changed it, and if not, whether it is clear."""
    rewards, values, _, policy, _ = work
    n_actions, zero = dynamics.allowed.shape[1], constant(values, 0.0)
    action_values(dynamics, rewards, values, q)
    size = doubts = changes = zero
    for value in values:
        size, doubts = maximum(size, absolute(value)), doubts + 0.0 * value  # NaN unless finite.
    residual = _SLACK * method.rounding * size
    error = 2 * residual * (1 + method.horizon)  # Of a gap between two actions.

    # Any accurate values put a clear policy's ties below `4 * error`, and all other gaps above.
    for state in range(len(values)):
        pairs = range(state * n_actions, (state + 1) * n_actions)
        best, undecided = best_among(q, pairs)
        doubts += if_greater(absolute(best - values[state]), residual, 1.0, zero)
        for pair in pairs:
            gap = best - q[pair]
            doubts += if_greater(gap, 8 * error, zero, if_greater(gap, residual, 1.0, zero))
            share = if_greater(gap, 4 * error, zero, undecided)
            changes += absolute(share - policy[pair])
            policy[pair], q[pair] = share, if_greater(gap, residual, q[pair], best)
            undecided -= share
    return any_greater(changes, 0.0), not any_greater(if_greater(0.5, doubts, zero, 1.0), 0.0)
