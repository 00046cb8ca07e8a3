"""The lines of an answers file. Later releases may add keys, but never change what one means."""

import hashlib
import json
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from askwise.files.schema import Label, Number
from askwise.models.inputs.labels import Labels
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query
from askwise.models.queries.rating import RatingQuery
from askwise.models.queries.trajectory import TrajectoryQuery
from askwise.models.worlds.mdp import MDP

FORMAT, VERSION = "askwise answers", 1

_NEEDS = {"action": ("state",), "rating": ("state", "levels"), "comparison": ("routes",)}


class Line(BaseModel):
    """One JSON object. Keys that this release does not know are ignored."""

    model_config = ConfigDict(frozen=True)

    def encode(self) -> bytes:
        text = json.dumps(self.model_dump(exclude_none=True), ensure_ascii=False)
        # Accents stay readable, and nothing that a terminal would obey is left in the file.
        return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text).encode() + b"\n"


class Header(Line):
    """The first line."""

    format: str = FORMAT
    version: int = Field(ge=1)
    problem: str = ""
    world: str
    simulated: bool = False


class Event(Line):
    """Any later line. Labels are written as text."""

    event: Literal["answer", "skip", "undo"]
    kind: Literal["action", "rating", "comparison"] | None = None
    state: Label | None = None
    levels: list[Number] | None = None
    routes: list[list[tuple[Label, Label]]] | None = None
    answer: Any = None
    time: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = [] if self.event == "undo" else ["kind", *_NEEDS.get(str(self.kind), ())]
        for key in needed + ["answer"] * (self.event == "answer"):
            if getattr(self, key) is None:
                raise ValueError(f"{key} is missing")
        return self


class Codec:
    """Turns the questions and answers of one world into events, and back."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        self._states, self._actions = mdp.axes

    @staticmethod
    def fields(query: Query, answer: Any = None) -> dict[str, Any]:
        """The keys of an event that describe a question and any answer to it."""
        given = answer is not None
        match query:
            case ActionQuery(state):
                return {
                    "kind": "action",
                    "state": str(state),
                    "answer": str(answer) if given else None,
                }
            case RatingQuery(state, levels):
                return {
                    "kind": "rating",
                    "state": str(state),
                    "levels": [*levels],
                    "answer": answer,
                }
            case TrajectoryQuery(paths):
                routes = [[(str(state), str(action)) for state, action in path] for path in paths]
                # People count routes from 1, on the screen and so in the file.
                return {
                    "kind": "comparison",
                    "routes": routes,
                    "answer": answer + 1 if given else None,
                }
        raise TypeError(f"an answers file cannot hold a {type(query).__name__}")

    def query(self, event: Event) -> Query:
        """The question of an answer or a skip."""
        if event.kind == "comparison":
            paths = [
                [
                    (self._states.spelt(state), self._actions.spelt(action))
                    for state, action in route
                ]
                for route in event.routes or ()
            ]
            query = TrajectoryQuery(paths)
            self._mdp.pair_positions(*zip(*(step for path in paths for step in path), strict=True))
            return query
        state = self._states.spelt(str(event.state))
        self._mdp.live_positions([state])
        return (
            RatingQuery(state, event.levels or ()) if event.kind == "rating" else ActionQuery(state)
        )

    def answer(self, event: Event, query: Query) -> Any:
        """The answer, as `query` labels it."""
        if isinstance(query, ActionQuery):
            action = self._actions.spelt(str(event.answer))
            self._mdp.pair_positions([query.state], [action])
            return action
        options = query.answers(self._mdp)
        written = options if event.kind == "rating" else range(1, len(options) + 1)
        return options[Labels("answer", len(options), written).position(event.answer)]


def fingerprint(mdp: MDP) -> str:
    """Identify what the person was told: states, actions, transitions and the terrain on a map.

    The order of rows in a file makes no difference, nor does rounding. Nor do the discount and the
    start, on which no question depends. Saved files hold this value, so it must never change.
    """
    states, actions = [str(s) for s in mdp.states], [str(a) for a in mdp.actions]
    terrain = [""] * len(states)
    if layout := mdp.layout:
        terrain = [layout.rows[row][column].replace("S", ".") for row, column in layout.cells]
    state_rank, action_rank = _ranks(states), _ranks(actions)
    entries = mdp.transitions.tocoo()
    state, action = np.divmod(entries.row, mdp.n_actions)
    keys = np.stack([state_rank[state], action_rank[action], state_rank[entries.col]])
    order = np.lexsort(keys[::-1])
    names = [sorted(zip(states, terrain, strict=True)), sorted(actions)]
    digest = hashlib.sha256(json.dumps(names).encode())
    digest.update(keys[:, order].astype("<i8").tobytes())
    digest.update(entries.data[order].astype("<f4").tobytes())
    return digest.hexdigest()[:32]


def _ranks(texts: list[str]) -> np.ndarray:
    return np.argsort(sorted(range(len(texts)), key=texts.__getitem__))
