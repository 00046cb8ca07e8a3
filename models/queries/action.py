"""What would you do here?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from askwise.models.inputs.words import percent
from askwise.models.queries.base import Person, Query
from askwise.models.queries.wording import Option, Question, Scene, Wording
from askwise.models.worlds.mdp import MDP

_MOST_OUTCOMES = 3


@dataclass(frozen=True)
class ActionQuery(Query):
    """Ask which action the person would take in `state`. The answer is an action label."""

    saved_as = "action"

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

    def answers_on_offer(self, mdp: MDP) -> Sequence[Any]:
        return list(compress(mdp.actions, mdp.allowed[mdp.state_labels.position(self.state)]))

    def answer_position(self, mdp: MDP, answer: Any) -> int:
        position = mdp.action_labels.position(answer)
        if not mdp.allowed[mdp.state_labels.position(self.state), position]:
            mdp.pair_positions([self.state], [answer])  # It says what is wrong.
        return position

    def describe(self) -> str:
        return f"What would you do in state {self.state}?"

    def pose(self, wording: Wording) -> Question:
        drawn = wording.mdp.layout or wording.mdp.picture
        options = tuple(
            Option(action, wording.action(action), "" if drawn else self._next(wording, action))
            for action in self.answers_on_offer(wording.mdp)
        )
        text = wording.about("action", self.state, "What would you do")
        return Question(text, options, Scene(self.state))

    def headline(self, wording: Wording) -> str:
        return f"action at {self.state}"

    def to_saved(self) -> dict[str, Any]:
        return {"state": str(self.state)}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], mdp: MDP) -> Self:
        return cls(mdp.live_state(saved["state"]))

    def saved_answer(self, answer: Any) -> str:
        return str(answer)

    def restored_answer(self, saved: Any, mdp: MDP) -> Any:
        action = mdp.action_labels.spelt(str(saved))
        return mdp.actions[self.answer_position(mdp, action)]

    def _next(self, wording: Wording, action: Any) -> str:
        """Where an action is likely to lead."""
        mdp = wording.mdp
        [state], [taken] = mdp.pair_positions([self.state], [action])
        successors, chances = mdp.outcomes(state, taken)
        likeliest = np.argsort(-chances, kind="stable")[:_MOST_OUTCOMES]
        names = [wording.state(mdp.states[successor]) for successor in successors[likeliest]]
        if len(chances) > 1:
            names = [f"{a} ({percent(b)})" for a, b in zip(names, chances[likeliest], strict=True)]
        return "next: " + ", ".join(names) + (" or elsewhere" if len(chances) > len(names) else "")
