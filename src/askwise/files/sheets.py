"""Finding a table's header and cells in a text file or a workbook."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from askwise.files.text import blaming, letters, tidy
from askwise.files.workbooks import FAULT, Page, cell_text, read_pages
from askwise.inference.arrays import Ints
from askwise.models.inputs import limits

#: An array of cells for each column, and the line of each row.
type Body = tuple[list[Any], Ints]

#: The columns that mean something in one of askwise's tables.
LABEL_COLUMNS = ("state", "action", "next_state", "hypothesis", "feature", "subject", "episode")
NUMBER_COLUMNS = ("probability", "reward", "value", "weight", "prior")

_TOPICS = {"transitions", "rewards", "features", "hypotheses", "prior", "choices"}
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines from the top
_SHORT = 10_000  # Bytes. A shorter file is walked in less time than pandas takes to start.
_WORKBOOK = re.compile(r"(.*\.(?:xlsx|xlsm|xls|ods))(?:#(.+))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Sheet:
    """A table that is about to be read.

    Attributes
    ----------
    source
        The file, and the sheet in it, for messages.
    body
        Reads what is below the header, given the places of the columns that are wanted. A cell of
        any other column may come as its first few bytes, which show whether it is blank.
    separator
        None in a workbook.
    """

    source: str
    header: list[str]
    body: Callable[[Collection[int]], Body]
    separator: str | None = None


def column_name(cell: str, expected: Iterable[str]) -> str:
    """The expected name that a header cell spells, as ``Next State`` does, or else its own text."""
    found = letters(cell)
    spelled = (name for name in expected if found in (letters(name), letters(name) + "s"))
    return next(spelled, tidy(cell))


def find_sheet(path: Path, required: Sequence[str], topic: str) -> Sheet:
    """Find the table with the `required` columns. Among several sheets, `topic` names the one."""
    if workbook := _WORKBOOK.fullmatch(str(path)):
        with blaming(workbook[1]):
            return _workbook_sheet(Path(workbook[1]), workbook[2], required, topic)
    with blaming(path):
        return _text_sheet(path, required)


def _matches(cells: Sequence[str], required: Sequence[str]) -> int:
    expected = required or (*LABEL_COLUMNS, *NUMBER_COLUMNS)
    return len({column_name(cell, expected) for cell in cells} & set(expected))


def _find_header(rows: Iterable[Sequence[str]], required: Sequence[str]) -> int:
    """Skip titles and notes: the header is the first row that names the columns."""
    passed: list[list[str]] = []
    for row in itertools.islice(rows, _HEADER_WITHIN):
        filled = [cell.strip() for cell in row if cell.strip()]
        if len(filled) > 1 and _matches(filled, required) >= max(len(required), 1):
            return len(passed)
        passed.append(filled)
    if not any(passed):
        raise ValueError("it is empty")
    nearest = max(passed, key=lambda row: (_matches(row, required), len(row) > 1, bool(row)))
    named = {column_name(cell, required) for cell in nearest}
    missing = " or ".join(repr(name) for name in required if name not in named)
    raise ValueError(
        f"it has no column {missing or 'of data under a known name'}; the row that looks most "
        f"like a header has {[cell[:40] for cell in nearest[:12]]}"
    )


def _split(line: str, required: Sequence[str]) -> tuple[list[str], str]:
    """Split a line as if it were the header, by the separator that suits that best."""
    splits = [([line], ",")]
    for separator in filter(line.__contains__, _SEPARATORS):
        with contextlib.suppress(csv.Error):
            splits.append((next(_reader([line], separator)), separator))
    return max(splits, key=lambda split: (_matches(split[0], required), len(split[0])))


def _text_sheet(path: Path, required: Sequence[str]) -> Sheet:
    data, length = _contents(path)
    above = _find_header((_split(line, required)[0] for line in _lines(data)), required)
    *titles, line = itertools.islice(_lines(data), above + 1)
    data, separator = data[len("".join(titles).encode()) :], _split(line, required)[1]
    rows = _rows(data, separator, above + 1)
    header = next(rows)[1]

    def body(wanted: Collection[int]) -> Body:
        with blaming(path):
            if len(data) < _SHORT:
                walked = dict(rows)
                columns = itertools.zip_longest(header, *walked.values(), fillvalue="")
                return [np.array(x[1:], object) for x in columns], np.array([*walked], np.intp)
            kinds = {place: "category" if place in wanted else "S8" for place in range(len(header))}
            frame, lines = None, np.arange(above + 2, length + 1)
            with contextlib.suppress(pd.errors.ParserError):
                frame = _parse(data, separator, dtype=kinds)
            # pandas counts rows, not lines. Where they differ or it finds a fault, walk the file.
            if frame is None or len(frame) != len(lines):
                lines = np.fromiter((line for line, _ in rows), np.intp)
                limits.check_count("rows", len(lines), limits.MAX_ROWS)
                frame = _parse(data, separator, dtype=kinds, usecols=[*kinds])
        return [cells.values for _, cells in frame.items()], lines

    return Sheet(str(path), header, body, separator)


def _parse(data: bytes, separator: str, **options: Any) -> pd.DataFrame:
    """The rows below the header, which is read as a row so that it sets their width."""
    return pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        header=None,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=b'"' in data,  # It is slow, and matters only before a quote.
        low_memory=False,
        **options,
    )[1:]


def _contents(path: Path) -> tuple[bytes, int]:
    """A file's UTF-8 and its number of lines. Even an endless pipe is refused quickly."""
    blocks, breaks = [], 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            blocks.append(block)
            breaks += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.check_count("rows so far", breaks - 1, limits.MAX_ROWS)
    data = b"".join(blocks).removeprefix(codecs.BOM_UTF8)
    if not data.isascii():
        data.decode()  # Columns that nobody wants are never decoded, but must be UTF-8 too.
    return data, breaks if data.endswith(b"\n") else breaks + 1


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(data: bytes, separator: str, top: int) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each row, from the header, which is on line `top`."""
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from _lines(data)
        ended = True

    reader, line = _reader(watched(), separator), top
    try:
        for cells in reader:
            if ended:  # Only an open quote makes the reader look past the last line.
                raise csv.Error
            if line == top:
                width, named = len(cells), max(n for n, x in enumerate(cells, 1) if x.strip())
            elif len(cells) > width and "".join(cells[named:]).strip():
                raise ValueError(
                    f"line {line}: it has {len(cells)} cells but the header has {width}; put "
                    f"quotes around any label or number with {separator!r} in it"
                )
            yield line, cells
            line = top + reader.line_num
    except csv.Error:
        raise ValueError(
            f'a cell on line {line} does not end; is a closing quote (") missing?'
        ) from None


def _workbook_sheet(path: Path, chosen: str | None, required: Sequence[str], topic: str) -> Sheet:
    pages = read_pages(path)
    if chosen is not None and chosen not in pages:
        raise ValueError(f"it has no sheet {chosen!r}, only {list(pages)}")
    names = [chosen] if chosen else _likely_sheets(pages, required, topic)
    found, faults = {}, []
    for name in names:
        try:
            found[name] = _find_header(_texts(pages[name].rows), required)
        except ValueError as error:
            faults.append(f"sheet {name!r}: {error}")
    if not found:
        raise ValueError("; ".join(faults))
    name, *rivals = [name for name in found if letters(name) == topic] or found
    if rivals:
        raise ValueError(
            f"the sheets {[name, *rivals]} all have the right columns; name one, as in "
            f"{path.name}#{name}"
        )
    cells = np.array([*_texts(pages[name].rows[found[name] :])], object)

    def body(wanted: Collection[int]) -> Body:
        columns = [
            column if place in wanted else np.where([x[:1] == FAULT for x in column], "", column)
            for place, column in enumerate(cells[1:].T)
        ]
        return columns, np.arange(1, len(cells)) + found[name] + 1

    return Sheet(f"{path}, sheet {name!r}", list(cells[0]), body)


def _likely_sheets(pages: dict[str, Page], required: Sequence[str], topic: str) -> list[str]:
    """The sheets that may be meant. A hidden one counts only if no visible one may be."""
    # A sheet of transitions has all the columns that choices need, but its name says what it is.
    plausible = [
        name
        for name, page in pages.items()
        if not (topic and letters(name) in _TOPICS - {topic})
        and any(_matches(row, required) for row in _texts(page.rows[:_HEADER_WITHIN]))
    ]
    if plausible and all(pages[name].hidden for name in plausible):
        return plausible
    return [name for name, page in pages.items() if not page.hidden] or list(pages)


def _texts(rows: Iterable[list[Any]]) -> Iterator[list[str]]:
    return ([cell_text(cell) for cell in row] for row in rows)
