"""How much do you like it here?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from askwise.models.inputs import checks
from askwise.models.queries.base import Person, Query
from askwise.models.queries.wording import Option, Question, Scene, Wording
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class RatingQuery(Query):
    """Ask the person to rate the reward of `state`. The answer is one of `levels`.

    The levels are in units of reward. The person chooses among them as among actions, the nearer
    the better, so the rationality sets the noise. A reward that depends on the action is averaged.
    """

    saved_as = "rating"

    state: Hashable
    levels: Sequence[float] = (-1, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = checks.finite_array("levels", self.levels)
        if levels.ndim != 1 or not 2 <= len(levels) == len(set(levels)):
            raise ValueError(f"a rating needs two or more different levels, not {self.levels!r}")
        object.__setattr__(self, "levels", tuple(np.asarray(self.levels).tolist()))

    def answers(self, mdp: MDP) -> Sequence[Any]:
        return self.levels

    @classmethod
    def log_likelihood(cls, queries: Sequence[Self], person: Person) -> Any:
        states = person.mdp.live_positions([query.state for query in queries])
        allowed = person.mdp.allowed[states]
        rewards = person.reward(*np.broadcast_arrays(states[:, None], np.arange(allowed.shape[1])))
        shares = allowed / allowed.sum(axis=1, keepdims=True)
        felt = (rewards * shares[..., None]).sum(axis=1, keepdims=True)
        levels = np.array([query.levels for query in queries], float)
        return person.choose(-abs(felt - levels[..., None]))

    @property
    def identity(self) -> Hashable:
        return self.saved_as, self.state, frozenset(self.levels)

    def describe(self) -> str:
        return f"How would you rate being in state {self.state}?"

    def pose(self, wording: Wording) -> Question:
        options = tuple(Option(x, wording.levels.get(x, f"{x:g}")) for x in self.levels)
        text = wording.about("rating", self.state, "How do you like it")
        return Question(text, options, Scene(self.state))

    def headline(self, wording: Wording) -> str:
        return f"rating of {self.state}"

    def to_saved(self) -> dict[str, Any]:
        return {"state": str(self.state), "levels": list(self.levels)}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], mdp: MDP) -> Self:
        return cls(mdp.live_state(saved["state"]), saved["levels"])
