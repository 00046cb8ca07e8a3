"""Questions as plain data, in the words that a person reads."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from askwise.models.worlds.mdp import MDP

type Route = Sequence[tuple[Any, Any]]

_MOST_LEGS = 12


@dataclass(frozen=True)
class Scene:
    """What to draw, if the world can be drawn: the person in `state`, and any route from there."""

    state: Any
    route: Route = ()


@dataclass(frozen=True)
class Option:
    """An answer, what it is called, and what else the person should know about it."""

    answer: Any
    name: str
    detail: str = ""
    scene: Scene | None = None


@dataclass(frozen=True)
class Question:
    """A query as the person meets it. Its texts are plain, and hold no markup."""

    text: str
    options: tuple[Option, ...]
    scene: Scene | None = None

    def name_of(self, answer: Any) -> str:
        return next(option.name for option in self.options if option.answer == answer)


@dataclass(frozen=True)
class Wording:
    """What the person reads in place of a world's labels.

    Attributes
    ----------
    questions
        By kind of question. ``{state}`` stands for the state.
    """

    mdp: MDP
    questions: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[Any, str] = field(default_factory=dict)
    actions: Mapping[Any, str] = field(default_factory=dict)
    levels: Mapping[float, str] = field(default_factory=dict)

    def state(self, label: Any) -> str:
        return self.states.get(label, str(label))

    def action(self, label: Any) -> str:
        return self.actions.get(label, str(label))

    def about(self, kind: str, state: Any, opening: str) -> str:
        """A question about a state, which by default begins with `opening`."""
        name = self.state(state)
        if kind in self.questions:
            return self.questions[kind].replace("{state}", name)
        if isinstance(state, str) or state in self.states:
            return f"Your situation: {name}\n{opening}?"
        return f"{opening} here?" if self.mdp.layout else f"{opening} in state {name}?"

    def route(self, route: Route, whole: bool = False) -> str:
        """A route in a line, such as ``up x2, left, ending at café``. Only `whole` keeps it all."""
        if not route:
            return "nothing is left to do"
        on_map = self.mdp.layout is not None
        steps = [
            self.action(action) if on_map else f"{self.state(state)}: {self.action(action)}"
            for state, action in route
        ]
        runs = [(step, len(list(same))) for step, same in itertools.groupby(steps)]
        legs = [step if times == 1 else f"{step} x{times}" for step, times in runs]
        if len(legs) > _MOST_LEGS and not whole:
            legs[_MOST_LEGS:] = ["and so on"]
        elif (end := self._ending(*route[-1])) is not None:
            legs.append(f"ending at {end}" if on_map else f"{end}: the end")
        return (", " if on_map else "; ").join(legs)

    def _ending(self, state: Any, action: Any) -> str | None:
        mdp = self.mdp
        successors, chances = mdp.outcomes(
            mdp.state_labels.position(state), mdp.action_labels.position(action)
        )
        likeliest = successors[chances >= chances.max() - 1e-9]
        if len(ends := likeliest[mdp.is_terminal[likeliest]]) != 1:
            return None
        terrain = mdp.layout.terrain(ends[0]) if mdp.layout else None
        return self.states.get(mdp.states[ends[0]]) or terrain or str(mdp.states[ends[0]])
