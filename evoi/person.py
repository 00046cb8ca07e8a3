"""Simulated people."""

from typing import Any

import numpy as np

from askwise.inference.arrays import Seed
from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query


class SimulatedPerson:
    """Someone who holds one of a belief's hypotheses and answers as its response model says.

    One drawn from a `ChangingBelief` changes as it expects, by a step with each answer.

    Parameters
    ----------
    population
        The belief to draw the person from. It need not be the one that the agent holds.
    hypothesis
        The person's reward. By default it is drawn.
    """

    def __init__(
        self, population: BaseBelief, hypothesis: Any = None, random_seed: Seed = None
    ) -> None:
        self.population, self._rng = population, np.random.default_rng(random_seed)
        self._truth = population.draw_truth(self._rng, hypothesis)

    @property
    def hypothesis(self) -> Any:
        """The label of the person's present reward."""
        return self._truth.name

    def answer(self, query: Query) -> Any:
        """Draw an answer."""
        return self._truth.answer(query, self._rng)

    def loss(self, belief: BaseBelief, state: Any = None) -> float:
        """What this person loses if the agent follows the policy of `belief`."""
        return self._truth.loss(belief.solution, state)

    def __repr__(self) -> str:
        return f"SimulatedPerson({self.hypothesis!r})"
