"""Finding a table's header and rows in a text file or a workbook."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askwise.files.text import ENCODING, blaming, letters, tidy
from askwise.models.inputs import limits

type Rows = Iterator[tuple[int, list[str]]]

#: The columns that mean something in one of askwise's tables.
LABEL_COLUMNS = ("state", "action", "next_state", "hypothesis", "feature", "subject", "episode")
NUMBER_COLUMNS = ("probability", "reward", "value", "weight", "prior")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines from the top
_WORKBOOK = re.compile(r"(.*\.(?:xlsx|xlsm|xls|ods))(?:#(.+))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Sheet:
    """A table that is about to be read.

    Attributes
    ----------
    source
        The file, and the sheet in it, for messages.
    rows
        The line number and cells of each row below the header.
    separator
        None in a workbook.
    """

    source: str
    header: list[str]
    rows: Rows
    separator: str | None = None


def column_name(cell: str, expected: Iterable[str]) -> str:
    """The expected name that a header cell spells, as ``Next State`` does, or else its own text."""
    found = letters(cell)
    spelled = (name for name in expected if found in (letters(name), letters(name) + "s"))
    return next(spelled, tidy(cell))


@contextlib.contextmanager
def open_sheet(path: Path, required: Sequence[str], topic: str) -> Iterator[Sheet]:
    """Find the table with the `required` columns. Among several sheets, `topic` names the one."""
    if workbook := _WORKBOOK.fullmatch(str(path)):
        with blaming(workbook[1]):
            sheet = _workbook_sheet(Path(workbook[1]), workbook[2], required, topic)
        yield sheet
        return
    with path.open(encoding=ENCODING, newline="") as file:
        with blaming(path):
            _check_length(path)
            top = list(itertools.islice(file, _HEADER_WITHIN))
            splits = [_split(line, required) for line in top]
            above = _find_header([cells for cells, _ in splits], required)
        header, separator = splits[above]
        lines = itertools.chain(top[above + 1 :], file)
        yield Sheet(str(path), header, _text_rows(path, lines, separator, above + 1), separator)


def _matches(cells: Sequence[str], required: Sequence[str]) -> int:
    expected = required or (*LABEL_COLUMNS, *NUMBER_COLUMNS)
    return len({column_name(cell, expected) for cell in cells} & set(expected))


def _find_header(rows: Sequence[Sequence[str]], required: Sequence[str]) -> int:
    """Skip titles and notes: the header is the first row that names the columns."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    scores = [_matches(row, required) for row in filled]
    for number, row in enumerate(filled):
        if scores[number] >= max(len(required), 1) and len(row) > 1:
            return number
    nearest = filled[
        max(range(len(rows)), key=lambda n: (scores[n], len(filled[n]) > 1, bool(filled[n])))
    ]
    named = {column_name(cell, required) for cell in nearest}
    missing = " or ".join(repr(name) for name in required if name not in named)
    raise ValueError(
        f"it has no column {missing or 'of data under a known name'}; the row that looks most "
        f"like a header has {[cell[:40] for cell in nearest[:12]]}"
    )


def _split(line: str, required: Sequence[str]) -> tuple[list[str], str]:
    """Split a line as if it were the header, by the separator that suits that best."""
    splits = [([line], ",")]
    for separator in _SEPARATORS:
        with contextlib.suppress(csv.Error):
            splits.append(
                (next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator)
            )
    return max(splits, key=lambda split: (_matches(split[0], required), len(split[0])))


def _text_rows(path: Path, lines: Iterable[str], separator: str, skipped: int) -> Rows:
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    with blaming(path):
        try:
            for cells in reader:
                if ended:  # Only an open quote makes the reader look past the last line.
                    raise csv.Error
                yield line, cells
                line = skipped + reader.line_num + 1
        except csv.Error:
            raise ValueError(
                f'a cell on line {line} does not end; is a closing quote (") missing?'
            ) from None


def _check_length(path: Path) -> None:
    """Counting lines is a hundred times faster than reading them as a table."""
    if (size := path.stat().st_size) > limits.MAX_ROWS:
        with path.open("rb") as file:
            lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
        limits.check_count(f"rows ({size / 1e6:,.0f} MB)", lines - 1, limits.MAX_ROWS)


def _workbook_sheet(path: Path, chosen: str | None, required: Sequence[str], topic: str) -> Sheet:
    pages = _pages(path)
    if chosen is not None and chosen not in pages:
        raise ValueError(f"it has no sheet {chosen!r}, only {list(pages)}")
    found, faults = {}, []
    for name in pages if chosen is None else [chosen]:
        rows = ([_cell_text(cell) for cell in row] for row in pages[name])
        top = list(itertools.islice(rows, _HEADER_WITHIN))
        try:
            above = _find_header(top, required)
        except ValueError as error:
            faults.append(f"sheet {name!r}: {error}")
            continue
        below = enumerate(itertools.chain(top[above + 1 :], rows), above + 2)
        found[name] = Sheet(f"{path}, sheet {name!r}", top[above], below)
    if not found:
        raise ValueError("; ".join(faults))
    names = [name for name in found if letters(name) == topic] or list(found)
    if len(names) > 1:
        raise ValueError(
            f"the sheets {names} all have the right columns; name one, as in {path.name}#{names[0]}"
        )
    return found[names[0]]


def _pages(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = (book.get_sheet_by_name(x, load_merged_cells=False) for x in book.sheet_names)
            return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook ({error})") from None


def _cell_text(cell: Any) -> str:
    """A workbook stores the label 7 as the float 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
