"""Why a plan's likeliest route stops short of an end."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from askwise.models.worlds.solution import Solution


@dataclass(frozen=True)
class Stall:
    """A route that comes back to a state that it has been in.

    Attributes
    ----------
    state
        The position of that state.
    steps
        How many it takes to come back, so 1 for staying put.
    chance
        Of coming back in just that way.
    """

    state: int
    steps: int
    chance: float

    @property
    def endless(self) -> bool:
        """Whether the plan means to stay, rather than wait for luck."""
        return self.chance > 1 - 1e-9


def find_stall(solution: Solution, route: list[tuple[Any, Any]]) -> Stall | None:
    """Where one of `solution`'s routes comes back on itself, if it does."""
    visited = [solution.mdp.state_labels.position(state) for state, _ in route]
    if not visited or (again := solution.likeliest_after(visited[-1])) not in visited:
        return None
    loop = visited[visited.index(again) :]
    chances = [solution.mdp.outcomes(state, solution.choices[state])[1].max() for state in loop]
    return Stall(again, len(loop), float(np.prod(chances)))
