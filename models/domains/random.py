"""Random sparse MDPs."""

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks, limits
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import check_belief_size


def random_sparse(
    states: int = 1000,
    actions: int = 4,
    successors: int = 5,
    hypotheses: int = 50,
    discount: float = 0.95,
    random_seed: Seed = 0,
) -> Belief:
    """Each action leads to a few random states, and each hypothesis is random noise."""
    sizes = {"states": states, "actions": actions, "successors": successors}
    for name, size in {**sizes, "hypotheses": hypotheses}.items():
        checks.whole_number(name, size)
    limits.check_size("the transitions", **sizes)
    rng, pairs = np.random.default_rng(random_seed), states * actions
    chances = rng.dirichlet(np.ones(successors), pairs).ravel()
    targets, starts = rng.integers(states, size=len(chances)), np.arange(pairs + 1) * successors
    mdp = MDP(sparse.csr_array((chances, targets, starts), (pairs, states)), discount, start=0)
    check_belief_size(mdp, hypotheses)
    return Belief(mdp, rng.normal(size=(hypotheses, states)), Boltzmann(5.0))
