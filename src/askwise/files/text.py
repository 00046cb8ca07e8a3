"""How text and labels are spelled in files."""

import contextlib
import functools
import os
import re
import unicodedata
from collections.abc import Iterator

type FilePath = str | os.PathLike[str]

#: UTF-8, with or without the byte-order mark that Windows programs add.
ENCODING = "utf-8-sig"


def tidy(text: str) -> str:
    """Remove the differences that a person cannot see: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip())


@functools.lru_cache(1024)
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
