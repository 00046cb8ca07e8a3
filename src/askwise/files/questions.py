"""The questions that a problem offers, and the words in which they are put."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from askwise.evoi.comparisons import trajectory_queries
from askwise.files.schema import ActionQuestions, ComparisonQuestions, ProblemFile
from askwise.files.text import blaming
from askwise.files.world import find_states
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.labels import Labels
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query
from askwise.models.queries.rating import RatingQuery
from askwise.models.queries.wording import Wording
from askwise.models.worlds.mdp import MDP


def read_wording(settings: ProblemFile, mdp: MDP) -> Wording:
    """Read the ``[wording]`` section."""
    section, rating = settings.wording, settings.questions.rating
    named = rating.levels if rating and isinstance(rating.levels, dict) else {}
    questions = section.model_dump(exclude_none=True, exclude={"states", "actions"})
    for kind in ("action", "rating") if mdp.layout is None else ():
        if "{state}" not in questions.get(kind, "{state}"):
            raise ValueError(f"wording.{kind} must contain {{state}}, to say where the person is")
    return Wording(
        mdp,
        questions,
        _by_label("wording.states", section.states, mdp.state_labels),
        _by_label("wording.actions", section.actions, mdp.action_labels),
        {level: name for name, level in named.items()},
    )


@dataclass(frozen=True)
class Offer:
    """The questions that may be asked.

    Attributes
    ----------
    fixed
        Those that are the same whatever is believed.
    comparisons
        How to propose routes to compare, if any are wanted.
    """

    fixed: tuple[Query, ...]
    comparisons: ComparisonQuestions | None = None

    @classmethod
    def of(cls, settings: ProblemFile, mdp: MDP) -> Self:
        """Read the ``[questions]`` section."""
        fixed: list[Query] = []
        if action := settings.questions.action:
            with blaming("questions.action"):
                fixed += [ActionQuery(state, cost=action.cost) for state in _states(action, mdp)]
        if rating := settings.questions.rating:
            levels = [*rating.levels.values()] if isinstance(rating.levels, dict) else rating.levels
            with blaming("questions.rating"):
                fixed += [RatingQuery(s, levels, cost=rating.cost) for s in _states(rating, mdp)]
        return cls(tuple(fixed), settings.questions.comparison)

    def queries(self, belief: Belief, state: Any = None) -> list[Query]:
        """All of them, with the comparisons that suit `belief`."""
        if self.comparisons is None:
            return list(self.fixed)
        return [
            *self.fixed,
            *trajectory_queries(belief, state=state, **self.comparisons.model_dump()),
        ]


def _states(section: ActionQuestions, mdp: MDP) -> list[Any]:
    if section.states is None:
        return [mdp.states[state] for state in np.flatnonzero(~mdp.is_terminal).tolist()]
    states = list(dict.fromkeys(find_states("states", section.states, mdp.state_labels)))
    mdp.live_positions(states)
    return states


def _by_label(key: str, texts: Mapping[str, str], labels: Labels) -> dict[Any, str]:
    with blaming(key):
        return {labels.spelt(name): text for name, text in texts.items()}
