"""Reading a problem file's TOML, with errors in the file's own terms."""

import difflib
import re
import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from askwise.files.schema import VERSION, ProblemFile, Section
from askwise.files.text import ENCODING, blaming

_MOST_FAULTS = 5
_SYNONYMS = {"gamma": "discount", "alpha": "rationality", "beta": "rationality"}
_TOML_WORDS = {"valid dictionary": "table", "valid string": "text in quotes", "valid ": ""}


def read_settings(path: Path) -> ProblemFile:
    """Parse and validate a problem file, without opening the files that it names."""
    with blaming(path):
        text = path.read_text(ENCODING)
        if not (document := _parse(text)):
            raise ValueError("it is empty; `askwise init` writes an example")
        check_version(document.get("version"), VERSION)
        try:
            return ProblemFile.model_validate(document)
        except ValidationError as error:
            raise ValueError(explain(error)) from None


def check_version(version: Any, newest: int) -> None:
    """Refuse a format that a later release wrote."""
    if isinstance(version, int) and version > newest:
        raise ValueError(
            f"it has format version {version}, but the newest known is {newest}; upgrade askwise"
        )


def explain(error: ValidationError) -> str:
    """Put what pydantic found into a few lines. Unknown keys go first, as they explain the rest."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    return "\n  ".join(map(_describe, faults[:_MOST_FAULTS]))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply to be a problem file") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = " in " + repr(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise ValueError(f"it is not valid TOML: {error}{line}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    parts = [str(part) for part in fault["loc"] if not re.fullmatch(r"<\w+>|\[key]", str(part))]
    key, kind = ".".join(parts), fault["type"]
    hint = ""
    if len(parts) > 1 and parts[-1] in ProblemFile.model_fields and kind != "missing":
        hint = f" (if this is the file's own {parts[-1]}, move it above the first [section])"
    if kind == "missing":
        return f"{key} is missing"
    if kind == "extra_forbidden":
        word = _SYNONYMS.get(parts[-1].lower(), parts[-1].lower())
        nearest = difflib.get_close_matches(word, _keys(Section) - {parts[-1]}, n=1)
        guess = f"; did you mean {nearest[0]!r}?" if nearest else ""
        return f"unknown key {key!r}{hint or guess}"
    if kind == "value_error":
        return ": ".join(filter(None, [key, str(fault["ctx"]["error"])]))
    if kind in ("too_short", "string_too_short"):
        return f"{key} is empty"
    message = "should be a table" if kind == "model_type" else fault["msg"].removeprefix("Input ")
    for word, plainer in _TOML_WORDS.items():
        message = message.replace(word, plainer)
    return f"{key} {message}, but is {reprlib.repr(fault['input'])}{hint}".lstrip()


def _keys(section: type[Section]) -> set[str]:
    return set(section.model_fields).union(*map(_keys, section.__subclasses__()))
