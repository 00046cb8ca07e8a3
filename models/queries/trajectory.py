"""Which of these ways of behaving is best?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np

from askwise.models.queries.base import Person, Query
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class TrajectoryQuery(Query):
    """Ask which of two or more trajectories is best. The answer is its position, from 0.

    Each trajectory is a sequence of (state, action) pairs, and is judged by its discounted return.
    """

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
        vars(self)["trajectories"] = steps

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

    def __str__(self) -> str:
        def brief(path: Sequence[tuple[Hashable, Hashable]]) -> str:
            runs = ((action, len(list(run))) for action, run in groupby(a for _, a in path))
            return ", ".join(f"{action}" + f" ×{count}" * (count > 1) for action, count in runs)

        return " or ".join(f"[{brief(path)}]" for path in self.trajectories)

    def describe(self) -> str:
        options = (
            f"\n{number}: from {path[0][0]}, {', '.join(str(action) for _, action in path)}"
            for number, path in enumerate(self.trajectories)
        )
        return "Which of these would you rather do?" + "".join(options)
