"""The lines of an answers file. Later releases may add keys, but never change what one means."""

import hashlib
import json
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from askwise.files.schema import Label, Number
from askwise.models.queries.base import Query, kind_saved_as
from askwise.models.worlds.mdp import MDP

FORMAT, VERSION = "askwise answers", 1


class Line(BaseModel):
    """One JSON object. Keys that this release does not know are ignored."""

    model_config = ConfigDict(frozen=True)

    def encode(self) -> bytes:
        text = json.dumps(self.model_dump(exclude_none=True), ensure_ascii=False, default=_plain)
        # Accents stay readable, and nothing that a terminal would obey is left in the file.
        return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text).encode() + b"\n"


class Header(Line):
    """The first line."""

    format: str = FORMAT
    version: int = Field(ge=1)
    problem: str = ""
    world: str
    legend: dict[str, str] | None = None
    simulated: bool = False


class Event(Line):
    """Any later line. Its other keys are the query's own, with labels written as text."""

    model_config = ConfigDict(extra="allow")

    event: Literal["answer", "skip", "undo"]
    kind: str | None = None
    state: Label | None = None
    levels: list[Number] | None = None
    routes: list[list[tuple[Label, Label]]] | None = None
    answer: Any = None
    time: str | None = None

    def read(self, mdp: MDP) -> tuple[Query, Any]:
        """The question of an answer or a skip, and any answer as the query labels it."""
        saved = self.model_dump(exclude_none=True)
        try:
            query = kind_saved_as(saved["kind"]).from_saved(saved, mdp)
            skipped = self.event == "skip"
            return query, None if skipped else query.restored_answer(saved["answer"], mdp)
        except KeyError as error:
            raise ValueError(f"{error.args[0]} is missing") from None
        except TypeError as error:
            raise ValueError(f"it does not describe a {self.kind} question: {error}") from None


def saved_form(query: Query, answer: Any, skipped: bool = False) -> dict[str, Any]:
    """The keys of an event that describe a question, and any answer to it."""
    given = None if skipped else query.saved_answer(answer)
    return {"kind": query.saved_as, **query.to_saved(), "answer": given}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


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


def legend(mdp: MDP) -> dict[str, str]:
    """What the person was told that each character of the map stands for."""
    return {symbol: str(name) for symbol, name in mdp.layout.legend.items()} if mdp.layout else {}


def _ranks(texts: list[str]) -> np.ndarray:
    return np.argsort(sorted(range(len(texts)), key=texts.__getitem__))
