"""Reading saved answers."""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from askwise.files.events import FORMAT, VERSION, Event, Header, Line, fingerprint, legend
from askwise.files.settings import check_version, explain
from askwise.files.text import FilePath, blaming, loosely
from askwise.models.queries.base import Query
from askwise.models.worlds.mdp import MDP

_OPENING = f'{{"format": "{FORMAT}"'.encode()
_FOREIGN = "it is not a file of answers saved by `askwise ask`"


@dataclass(frozen=True)
class Saved:
    """An answer or a skip that has not been undone."""

    line: int
    query: Query
    answer: Any
    skipped: bool


@dataclass(frozen=True)
class Contents:
    """What an answers file holds.

    Attributes
    ----------
    header
        None if nothing whole has been written yet.
    intact
        The number of bytes before any torn last line.
    """

    header: Header | None
    steps: list[Saved]
    intact: int


def read_answers(path: FilePath, mdp: MDP) -> list[tuple[Query, Any]]:
    """Read the answers that ``askwise ask`` saved, for `Belief.observe_all`.

    Skipped questions and undone answers are left out. A file from another world is refused.

    Returns
    -------
    list of (query, answer)
    """
    contents = parse_answers(Path(path).read_bytes(), mdp, path)
    if contents.header is None:
        raise ValueError(f"{path}: it is empty")
    return [(step.query, step.answer) for step in contents.steps if not step.skipped]


def parse_answers(data: bytes, mdp: MDP, path: FilePath) -> Contents:
    """Replay the bytes of an answers file."""
    intact = _intact_length(data)
    with blaming(path):
        lines = (
            data[:intact].decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        )
        numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
        if not numbered:
            if not _OPENING.startswith(data[intact:].rstrip(b"\0")[: len(_OPENING)]):
                raise ValueError(_FOREIGN)
            return Contents(None, [], intact)
        header = _header(numbered[0][1], mdp)
    steps: list[Saved] = []
    for number, line in numbered[1:]:
        with blaming(f"{path}, line {number}"):
            event = _validated(Event, _object(line))
            if event.event != "undo":
                steps.append(Saved(number, *event.read(mdp), event.event == "skip"))
            elif steps:
                steps.pop()
            else:
                raise ValueError("there is nothing to undo")
    return Contents(header, steps, intact)


def _intact_length(data: bytes) -> int:
    """A crash can leave the start of a line, or zeros. A mistyped line is neither, and is kept."""
    tail = data[data.rfind(b"\n") + 1 :]
    written = tail.rstrip(b"\0").removeprefix(codecs.BOM_UTF8)
    try:
        from_json(written)
    except ValueError as error:
        if written[:1] in (b"", b"{") and str(error).startswith("EOF while parsing"):
            return len(data) - len(tail)
    return len(data.rstrip(b"\0"))


def _object(line: str) -> dict[str, Any]:
    try:
        found = from_json(line)
    except ValueError as error:
        raise ValueError(f"it is not valid JSON: {str(error).replace('line 1 ', '')}") from None
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


def _validated[T: Line](kind: type[T], fields: dict[str, Any]) -> T:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def _header(line: str, mdp: MDP) -> Header:
    try:
        fields = _object(line)
    except ValueError as error:
        raise ValueError(f"{_FOREIGN}; its first line is {line[:40]!r}, and {error}") from None
    if fields.get("format") != FORMAT:
        raise ValueError(_FOREIGN)
    header = _validated(Header, fields)
    check_version(header.version, VERSION)
    if header.world != fingerprint(mdp):
        raise ValueError(
            f"these answers were given in a different world (problem {header.problem!r}): its "
            "states, actions, transitions or map were not the same as this problem's"
        )
    now = legend(mdp)
    for symbol, name in (header.legend or {}).items():
        if loosely(name) != loosely(now.get(symbol, symbol)):
            raise ValueError(
                f"these answers were given in a different world, where {symbol!r} on the map was "
                f"{name!r} and not {now.get(symbol, symbol)!r}. Put the legend back or, if the "
                "names mean the same, change it on this file's first line too"
            )
    return header
