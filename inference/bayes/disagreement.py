"""How much weighted hypotheses disagree about what to do."""

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import kernel


@kernel
def policy_entropy(q: Floats, error: Floats, weights: Floats, bins: int) -> Floats:
    """Score each state of `q` (S, A, K), whose columns are exact to within `error` (K,).

    Each hypothesis's optimal policy gives an action some probability, with ties split evenly. The
    score is the entropy of those probabilities, binned and weighted, averaged over the actions.
    """
    n_states, n_actions, count = q.shape
    entropy, histogram = np.zeros(n_states), np.empty((n_actions, bins))
    for state in range(n_states):
        histogram[:] = 0
        for k in range(count):
            if weights[k] > 0:
                best, tied = -np.inf, 0
                for action in range(n_actions):
                    best = max(best, q[state, action, k])
                for action in range(n_actions):
                    tied += q[state, action, k] >= best - 2 * error[k]
                slot = min(bins // tied, bins - 1)
                for action in range(n_actions):
                    histogram[action, slot * (q[state, action, k] >= best - 2 * error[k])] += (
                        weights[k]
                    )
        for mass in histogram.flat:
            if mass > 0:
                entropy[state] -= mass * np.log(mass) / n_actions
    return entropy
