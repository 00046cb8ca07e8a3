"""Simulated people."""

from typing import Any

import numpy as np

from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.queries.base import Query, checked


class SimulatedPerson:
    """Someone who holds one of a belief's hypotheses and answers as its response model says.

    Parameters
    ----------
    population
        The belief to draw the person from. It need not be the one that the agent holds.
    hypothesis
        The person's reward. By default it is drawn.

    Attributes
    ----------
    hypothesis
        The label of the person's reward.
    """

    def __init__(
        self, population: Belief, hypothesis: Any = None, random_seed: Seed = None
    ) -> None:
        self.population, self._rng = population, np.random.default_rng(random_seed)
        hypotheses, weights = population.hypotheses, population.weights
        if hypothesis is not None:
            weights = np.zeros(hypotheses.shape)
            weights[:, hypotheses.rewards.labels.position(hypothesis)] = (
                hypotheses.grid.prior if hypotheses.grid else 1
            )
        self._case = self._rng.choice(len(hypotheses), p=weights.ravel())
        self._reward = self._case % len(hypotheses.rewards)
        self.hypothesis = hypotheses.rewards.labels[self._reward]

    def answer(self, query: Query) -> Any:
        """Draw an answer."""
        chances = np.exp(
            self.population.hypotheses.log_likelihood([checked(query)])[0, :, self._case]
        )
        return query.answers(self.population.mdp)[self._rng.choice(len(chances), p=chances)]

    def loss(self, belief: Belief, state: Any = None) -> float:
        """What this person loses if the agent follows the policy of `belief`."""
        return float(self.population.losses(state, belief.solution).iloc[self._reward])

    def __repr__(self) -> str:
        return f"SimulatedPerson({self.hypothesis!r})"
