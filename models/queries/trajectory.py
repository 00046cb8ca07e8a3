"""Which of these ways of behaving is best?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np

from askwise.models.queries.base import Person, Query
from askwise.models.queries.wording import Option, Question, Scene, Wording
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class TrajectoryQuery(Query):
    """Ask which of two or more trajectories is best. The answer is its position, from 0.

    Each trajectory is a sequence of (state, action) pairs, and is judged by its discounted return.
    """

    saved_as = "comparison"

    trajectories: Sequence[Sequence[tuple[Hashable, Hashable]]]

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            steps = tuple(
                tuple((state, action) for state, action in path) for path in self.trajectories
            )
        except (TypeError, ValueError):
            raise ValueError(
                "each trajectory must be a sequence of (state, action) pairs"
            ) from None
        if len(steps) < 2 or not all(steps):
            raise ValueError("a comparison needs two or more trajectories of at least one step")
        object.__setattr__(self, "trajectories", steps)

    def answers(self, mdp: MDP) -> Sequence[Any]:
        return range(len(self.trajectories))

    @classmethod
    def log_likelihood(cls, queries: Sequence[Self], person: Person) -> Any:
        paths = [path for query in queries for path in query.trajectories]
        lengths = np.array([len(path) for path in paths]).reshape(len(queries), -1, 1)
        steps = np.arange(lengths.max())
        real = steps < lengths  # Shorter paths are padded with steps that count for nothing.
        states, actions = np.zeros((2, *real.shape), np.intp)
        labels = zip(*(step for path in paths for step in path), strict=True)
        states[real], actions[real] = person.mdp.pair_positions(*labels)
        weights = real * person.mdp.discount**steps
        return person.choose((person.reward(states, actions) * weights[..., None]).sum(axis=2))

    @property
    def identity(self) -> Hashable:
        return self.saved_as, frozenset(self.trajectories)

    def __str__(self) -> str:
        def brief(path: Sequence[tuple[Hashable, Hashable]]) -> str:
            runs = ((action, len(list(run))) for action, run in groupby(a for _, a in path))
            return ", ".join(
                f"{action} ×{count}" if count > 1 else f"{action}" for action, count in runs
            )

        return " or ".join(f"[{brief(path)}]" for path in self.trajectories)

    def describe(self) -> str:
        options = (
            f"\n{number}: from {path[0][0]}, {', '.join(str(action) for _, action in path)}"
            for number, path in enumerate(self.trajectories)
        )
        return "Which of these would you rather do?" + "".join(options)

    def pose(self, wording: Wording) -> Question:
        options = tuple(
            Option(place, str(place + 1), wording.route(path, whole=True), Scene(path[0][0], path))
            for place, path in enumerate(self.trajectories)
        )
        text = wording.questions.get("comparison", "Which of these would you rather do?")
        return Question(text, options)

    def headline(self, wording: Wording) -> str:
        return " or ".join(f"[{wording.route(path)}]" for path in self.trajectories)

    def to_saved(self) -> dict[str, Any]:
        return {"routes": [[(str(s), str(a)) for s, a in path] for path in self.trajectories]}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], mdp: MDP) -> Self:
        states, actions = mdp.axes
        paths = [[(states.spelt(s), actions.spelt(a)) for s, a in path] for path in saved["routes"]]
        query = cls(paths)
        mdp.pair_positions(*zip(*(step for path in paths for step in path), strict=True))
        return query

    def saved_answer(self, answer: Any) -> int:
        return int(answer) + 1  # People count routes from 1, on the screen and so in the file.
