"""What would you do here?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from askwise.models.queries.base import Person, Query
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class ActionQuery(Query):
    """Ask which action the person would take in `state`. The answer is an action label."""

    state: Hashable

    @classmethod
    def everywhere(cls, mdp: MDP, cost: float = 0.0) -> list[Self]:
        """One query for each non-terminal state."""
        return [
            cls(mdp.states[state], cost=cost) for state in np.flatnonzero(~mdp.is_terminal).tolist()
        ]

    def answers(self, mdp: MDP) -> Sequence[Any]:
        return mdp.actions

    @classmethod
    def log_likelihood(cls, queries: Sequence[Self], person: Person) -> Any:
        states = person.mdp.live_positions([query.state for query in queries])
        allowed = person.mdp.allowed[states]
        return person.choose(person.q(states), None if allowed.all() else allowed)

    def describe(self) -> str:
        return f"What would you do in state {self.state}?"
