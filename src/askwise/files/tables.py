"""The one reader of tables: CSV, TSV and spreadsheets, as people save them."""

import difflib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from askwise.files.numbers import ambiguous, parse_number
from askwise.files.rows import LABEL_COLUMNS, NUMBER_COLUMNS, Sheet, column_name, open_sheet
from askwise.files.text import FilePath, letters, loosely, tidy
from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs import limits
from askwise.models.inputs.labels import Labels


def read_table(
    path: FilePath, columns: Sequence[str] = (), numbers: Iterable[str] = NUMBER_COLUMNS
) -> pd.DataFrame:
    """Read a CSV, TSV or spreadsheet file the way the command line does.

    The separator, the spelling of the header, titles above it and empty rows make no difference.

    Parameters
    ----------
    path
        The file. ``"book.xlsx#Sheet2"`` picks a sheet.
    columns
        The columns to return. Each must be there, with no empty cell. By default all of them.
    numbers
        The columns that hold numbers. The rest stay text, so ``NA`` and ``007`` are labels.

    Returns
    -------
    DataFrame
        Indexed by ``line``, each row's place in the file.
    """
    numbers = [numbers] if isinstance(numbers, str) else list(numbers)
    columns = [columns] if isinstance(columns, str) else columns
    table = Table.read(path, columns, () if columns else numbers, others=not columns)
    return pd.DataFrame(
        {
            name: table.numbers(name)
            if name in numbers
            else table.texts(name, filled=bool(columns))
            for name in columns or table.columns
        },
        pd.Index(table.lines, name="line"),
    )


@dataclass(frozen=True)
class Column:
    """Each distinct text once, in order of appearance, and each row's position among them."""

    texts: list[str]
    codes: Ints

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


@dataclass(frozen=True)
class Table:
    """Columns of text that know where they came from, so that errors can name file and line."""

    source: str
    separator: str | None
    columns: dict[str, Column]
    lines: Ints

    @classmethod
    def read(
        cls,
        path: FilePath,
        required: Sequence[str],
        optional: Sequence[str] = (),
        *,
        others: bool = False,
        topic: str = "",
    ) -> "Table":
        """Read the `required` columns, any `optional` ones, and with `others` all the rest."""
        expected = [*required, *optional]
        if not required:
            expected += [*LABEL_COLUMNS, *NUMBER_COLUMNS]
        with open_sheet(Path(path), required, topic) as sheet:
            places: dict[str, int] = {}
            for place, cell in enumerate(sheet.header):
                name = column_name(cell, expected)
                if name in places:
                    raise ValueError(f"{sheet.source}: the header has the column {name!r} twice")
                if name in expected or (others and name):
                    places[name] = place
            if not others:
                _refuse_misspelt(sheet, [name for name in optional if name not in places])
            columns, lines = _gather(sheet, list(places.values()))
        return cls(sheet.source, sheet.separator, dict(zip(places, columns, strict=True)), lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def error(self, row: int, message: str) -> ValueError:
        """An error about one row."""
        unit = "line" if self.separator else "row"
        return ValueError(f"{self.source}, {unit} {self.lines[row]}: {message}")

    def require_rows(self) -> "Table":
        """Refuse a table that is only a header."""
        if not len(self):
            raise ValueError(f"{self.source}: it has a header but no rows")
        return self

    def column(self, name: str) -> Column:
        """A column in which no cell may be empty."""
        column = self.columns[name]
        if "" in column.texts:
            fault = "is empty" if self.separator else "is empty or holds an error"
            raise self.error(column.first_row(column.texts.index("")), f"{name!r} {fault}")
        return column

    def texts(self, name: str, filled: bool = True) -> pd.api.extensions.ExtensionArray:
        """A column as text."""
        column = self.column(name) if filled else self.columns[name]
        return pd.array(column.texts, dtype="str").take(column.codes)

    def labels(self, name: str) -> Labels:
        """The labels that a column introduces, in order of appearance."""
        texts = self.column(name).texts
        return Labels(name, len(texts), texts)

    def positions(self, name: str, labels: Labels) -> Ints:
        """Look a column up among known labels."""
        column, found = self.column(name), []
        for code, text in enumerate(column.texts):
            try:
                found.append(labels.position(labels.spelt(text)))
            except ValueError as error:
                raise self.error(column.first_row(code), str(error)) from None
        return np.array(found, np.intp)[column.codes]

    def has_numbers(self, name: str) -> bool:
        """Whether a column holds any number, and so is more than notes."""
        return any(not np.isnan(parse_number(text)) for text in self.columns[name].texts)

    def numbers(self, name: str) -> Floats:
        """A column of finite numbers."""
        column = self.column(name)
        values = np.array([parse_number(text) for text in column.texts], float)
        for code in np.flatnonzero(np.isnan(values))[:1]:
            message = f"{name!r} must be a finite number, but is {column.texts[code]!r}"
            raise self.error(column.first_row(code), message)
        # No probability runs to thousands.
        doubtful = [] if name == "probability" else ambiguous(column.texts, self.separator == ";")
        for code in doubtful[:1]:
            text = column.texts[code]
            raise self.error(
                column.first_row(code),
                f"{text!r} could be a decimal or a number of thousands; write {text}0 for the "
                f"first or {text[:-4]}{text[-3:]} for the second",
            )
        return values[column.codes]

    def check_unique(self, **keys: Ints) -> None:
        """Refuse two rows that agree in all of `keys`, which are positions by column name."""
        frame = pd.DataFrame(keys)
        for row in np.flatnonzero(frame.duplicated())[:1]:
            first = np.argmax((frame == frame.iloc[row]).all(axis=1))
            entry = ", ".join(f"{name} {self.texts(name)[row]!r}" for name in keys)
            raise self.error(row, f"{entry} is a duplicate of line {self.lines[first]}")

    def check_spelling(self, name: str, context: Ints) -> None:
        """Refuse what looks like one label typed in two ways, such as ``bus`` and ``Bus``.

        Two that occur in the same `context`, a number for each row, are plainly meant to differ.
        """
        column = self.column(name)
        family = pd.factorize(np.array([loosely(text) for text in column.texts], object))[0]
        if family.max() + 1 == len(family):
            return
        uses = pd.DataFrame({"code": column.codes, "context": context}).drop_duplicates()
        uses["family"] = family[uses["code"]]
        meant = uses["family"][uses.duplicated(["family", "context"])]
        for code in np.flatnonzero(pd.Index(family).duplicated() & ~np.isin(family, meant))[:1]:
            first = int(np.argmax(family == family[code]))
            raise self.error(
                column.first_row(code),
                f"is {column.texts[code]!r} the same {name} as {column.texts[first]!r} on line "
                f"{self.lines[column.first_row(first)]}? Spell them alike, or rename one",
            )


def _refuse_misspelt(sheet: Sheet, absent: Sequence[str]) -> None:
    """To pass over ``actoin`` as an extra column would silently change what the table says."""
    for cell in sheet.header:
        alike = [name for name in absent if abs(len(name) - len(letters(cell))) <= 1]
        for name in difflib.get_close_matches(letters(cell), alike, n=1, cutoff=0.8):
            raise ValueError(
                f"{sheet.source}: is the column {cell!r} meant to be {name!r}? Spell it so, or "
                "give it another name"
            )


def _gather(sheet: Sheet, places: list[int]) -> tuple[list[Column], Ints]:
    """Hold cells as small integers, since a long table repeats a few labels many times."""
    width, lines = len(sheet.header), array("q")
    named = max(place for place, cell in enumerate(sheet.header) if cell.strip()) + 1
    stores = [(place, dict[str, int](), array("i")) for place in places]
    for line, cells in sheet.rows:
        if not "".join(cells).strip():
            continue
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif len(cells) > width and "".join(cells[named:]).strip():
            raise ValueError(
                f"{sheet.source}, line {line}: it has {len(cells)} cells but the header has "
                f"{width}; put quotes around any label or number with {sheet.separator!r} in it"
            )
        lines.append(line)
        if len(lines) > limits.MAX_ROWS:  # A pipe cannot be measured beforehand.
            raise ValueError(f"{sheet.source} has more than the limit of {limits.MAX_ROWS:,} rows")
        for place, seen, codes in stores:
            codes.append(seen.setdefault(cells[place], len(seen)))
    return [_tidied(seen, codes) for _, seen, codes in stores], np.array(lines, np.intp)


def _tidied(texts: Iterable[str], codes: Sequence[int]) -> Column:
    distinct: dict[str, int] = {}
    merged = np.array([distinct.setdefault(tidy(text), len(distinct)) for text in texts], np.intp)
    return Column(list(distinct), merged[np.asarray(codes, np.intp)])
