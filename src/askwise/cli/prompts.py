"""Putting each kind of question to a person, and understanding what they type."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.text import Text

from askwise.cli.maps import draw
from askwise.cli.road import draw_road
from askwise.cli.terminal import paragraphs, percent, plain, table
from askwise.cli.views import route_words
from askwise.files.problem import Problem
from askwise.files.text import tidy
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query
from askwise.models.queries.rating import RatingQuery
from askwise.models.queries.trajectory import TrajectoryQuery

COMMANDS = ("undo", "skip", "quit")
_MOST_OUTCOMES = 3


@dataclass(frozen=True)
class Option:
    """An answer, what it is called, and what else the person should know about it."""

    answer: Any
    name: str
    detail: str = ""


@dataclass(frozen=True)
class Prompt:
    """A question as the person sees it."""

    picture: RenderableType | None
    question: str
    options: tuple[Option, ...]

    @property
    def numbered(self) -> bool:
        """Answers whose names are numbers get no menu numbers, which would clash with them."""
        return not any(option.name.lstrip("+-").isdecimal() for option in self.options)

    def view(self) -> RenderableType:
        keys = [f"{n} " if self.numbered else "" for n in range(1, len(self.options) + 1)]
        names = [
            Text.assemble((key, "bold cyan"), plain(option.name, "" if key else "bold cyan"))
            for key, option in zip(keys, self.options, strict=True)
        ]
        menu: RenderableType = Text("  ") + Text("   ").join(names)
        if any(option.detail for option in self.options):
            rows = zip(names, self.options, strict=True)
            menu = table(
                ["", ""], [(Text("  ") + n, plain(o.detail, "dim")) for n, o in rows], (0, 1)
            )
        above = [self.picture, ""] if self.picture else []
        return Group(*above, paragraphs(self.question, "bold"), menu)

    def name_of(self, answer: Any) -> str:
        return next(option.name for option in self.options if option.answer == answer)

    def understand(self, typed: str) -> Option | str | None:
        """The option or the command that was meant, or None if that is not clear.

        Answers come before commands, so that ``u`` is ``up``. A slash forces a command.
        """
        typed = tidy(typed)
        folded = typed.casefold()
        names = [(option, option.name.casefold()) for option in self.options]
        labels = [
            o for o in self.options if isinstance(o.answer, str) and o.answer.casefold() == folded
        ]
        readings: list[list[Any]] = [
            [option for option in self.options if option.name == typed],
            [option for option, name in names if name == folded],
            [o for n, o in enumerate(self.options, 1) if self.numbered and str(n) == typed],
            labels,
            [command for command in COMMANDS if command == folded],
            [option for option, name in names if self.numbered and name.startswith(folded)],
            [command for command in COMMANDS if command.startswith(folded.removeprefix("/"))],
        ]
        meant = next(filter(None, readings), [])
        return meant[0] if typed and len(meant) == 1 else None


@functools.singledispatch
def prompt_for(query: Query, problem: Problem, screen: Console) -> Prompt:
    """Prepare a question. A kind with no form of its own describes itself."""
    options = tuple(Option(answer, str(answer)) for answer in query.answers(problem.mdp))
    return Prompt(None, query.describe(), options)


@prompt_for.register
def _action(query: ActionQuery, problem: Problem, screen: Console) -> Prompt:
    mdp, picture = problem.mdp, picture_of(problem, query.state, screen)
    state = mdp.state_labels.position(query.state)
    options = tuple(
        Option(
            mdp.actions[action],
            problem.wording.action(mdp.actions[action]),
            "" if picture else _outcomes(problem, state, action),
        )
        for action in np.flatnonzero(mdp.allowed[state]).tolist()
    )
    return Prompt(picture, _words(problem, "action", query.state, "What would you do"), options)


@prompt_for.register
def _rating(query: RatingQuery, problem: Problem, screen: Console) -> Prompt:
    options = tuple(Option(level, problem.wording.level(level)) for level in query.levels)
    question = _words(problem, "rating", query.state, "How do you like it")
    return Prompt(picture_of(problem, query.state, screen), question, options)


@prompt_for.register
def _comparison(query: TrajectoryQuery, problem: Problem, screen: Console) -> Prompt:
    pictures, options = [], []
    for place, route in enumerate(query.trajectories):
        options.append(Option(place, str(place + 1), route_words(problem, route, whole=True)))
        if picture := draw(problem.mdp, screen, route[0][0], route):
            pictures.append(Text.assemble((f"  Route {place + 1}\n", "cyan"), picture))
    question = problem.wording.questions.get("comparison", "Which of these would you rather do?")
    return Prompt(Columns(pictures, padding=(0, 3)) if pictures else None, question, tuple(options))


def picture_of(problem: Problem, state: Any, screen: Console) -> Text | None:
    """A drawing of the person in a state, if the world has one."""
    return draw(problem.mdp, screen, state) or draw_road(state)


def _words(problem: Problem, kind: str, state: Any, opening: str) -> str:
    name = problem.wording.state(state)
    if kind in problem.wording.questions:
        return problem.wording.questions[kind].replace("{state}", name)
    if isinstance(state, str) or state in problem.wording.states:
        return f"Your situation: {name}\n{opening}?"
    return f"{opening} here?" if problem.mdp.layout else f"{opening} in state {name}?"


def _outcomes(problem: Problem, state: int, action: int) -> str:
    successors, chances = problem.mdp.outcomes(state, action)
    likeliest = np.argsort(-chances, kind="stable")[:_MOST_OUTCOMES]
    names = [problem.wording.state(problem.mdp.states[s]) for s in successors[likeliest]]
    if len(chances) == 1:
        return f"next: {names[0]}"
    listed = [
        f"{name} ({percent(chance)})"
        for name, chance in zip(names, chances[likeliest], strict=True)
    ]
    return "next: " + ", ".join(listed) + (" or elsewhere" if len(chances) > len(names) else "")
