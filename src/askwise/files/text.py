"""How text and labels are spelled in files."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from askwise.models.inputs.labels import Labels

type FilePath = str | os.PathLike[str]

#: UTF-8, with or without the byte-order mark that Windows programs add.
ENCODING = "utf-8-sig"

_CELL = re.compile(r"[(\[]?\s*(\d+)\s*[,; ]\s*(\d+)\s*[)\]]?")


def tidy(text: str) -> str:
    """Remove the differences that a person cannot see: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip())


def letters(name: str) -> str:
    """What is left of a column's name when case and the spacing of words are set aside."""
    return re.sub(r"[\s_.:-]", "", tidy(name).casefold())


def loosely(label: str) -> str:
    """What is left of a label without its case, spaces, width of letters and final period."""
    return re.sub(r"[\s\0\u200b]|\.$", "", unicodedata.normalize("NFKC", label).casefold())


@contextlib.contextmanager
def blaming(where: FilePath) -> Iterator[None]:
    """Start the message of any error about the input with `where`, such as a file and line."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(
            f"{where} is not UTF-8 text; save it again with that encoding "
            '(in a spreadsheet, as "CSV UTF-8" or as .xlsx)'
        ) from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


class Spellings:
    """Finds labels of any type by the text that stands for them in a file.

    That text is ``str(label)``. A cell of a map, ``(2, 3)``, may also be written ``2,3``.
    """

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._texts = Labels(labels.kind, len(labels), map(str, labels))

    def position(self, text: str) -> int:
        """Find a label's position, or raise an error that suggests the nearest known one."""
        if text not in self._texts and (cell := _CELL.fullmatch(text)):
            pair = f"({cell[1]}, {cell[2]})"
            text = pair if pair in self._texts else text
        return self._texts.position(text)

    def label(self, text: str) -> Any:
        """Find the label itself."""
        return self._labels[self.position(text)]
