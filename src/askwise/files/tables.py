"""The one reader of tables: CSV, TSV and spreadsheets, as people save them."""

import difflib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from askwise.files.numbers import ambiguous, parse_number
from askwise.files.sheets import LABEL_COLUMNS, NUMBER_COLUMNS, column_name, find_sheet
from askwise.files.text import FilePath, letters, loosely, tidy
from askwise.files.typos import typos
from askwise.files.workbooks import FAULT
from askwise.inference.arrays import Floats, Ints, Mask
from askwise.models.inputs.labels import Labels

_OTHER_NAMES = dict.fromkeys(["to", "tostate", "next", "newstate", "successor"], "next_state")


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
    table = Table.read(path, columns, () if columns else numbers, others=not columns, empty=True)
    return table.frame(
        {
            name: table.numbers(name) if name in numbers else table.texts(name, bool(columns))
            for name in columns or table.columns
        }
    )


@dataclass(frozen=True)
class Column:
    """Each distinct text once, in order of appearance, and each row's position among them."""

    texts: list[str]
    codes: Ints

    @classmethod
    def of(cls, cells: Any) -> Self:
        """Hold cells as small integers, since a long table repeats a few labels many times."""
        codes, distinct = pd.factorize(cells)
        texts: dict[str, int] = {}
        decoded = (x.decode(errors="ignore") if type(x) is bytes else x for x in distinct.tolist())
        merged = [texts.setdefault(tidy(text), len(texts)) for text in decoded]
        return cls(list(texts), codes if len(texts) == len(merged) else np.take(merged, codes))

    @property
    def blank(self) -> Mask:
        return self.codes == (self.texts.index("") if "" in self.texts else -1)

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


@dataclass(frozen=True)
class Table:
    """Columns of text that know where they came from, so that errors can name file and line."""

    source: str
    separator: str | None
    header: list[str]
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
        empty: bool = False,
        topic: str = "",
    ) -> Self:
        """Read the `required` columns, any `optional` ones, and with `others` all the rest.

        A table that is only a header is refused, unless it may be `empty`.
        """
        expected = [*required, *optional]
        if not required:
            expected += [*LABEL_COLUMNS, *NUMBER_COLUMNS]
        sheet = find_sheet(Path(path), required, topic)
        places: dict[str, int] = {}
        for place, cell in enumerate(sheet.header):
            name = column_name(cell, expected)
            if name in places:
                raise ValueError(f"{sheet.source}: the header has the column {name!r} twice")
            if name in expected or (others and name):
                places[name] = place
        cells, lines = sheet.body(places.values())
        columns = {name: Column.of(cells[place]) for name, place in places.items()}
        if all("" in column.texts for column in columns.values()):
            kept = _filled_rows(cells, next(iter(columns.values())))
            columns = {name: Column.of(cells[place][kept]) for name, place in places.items()}
            lines = lines[kept]
        if not (len(lines) or empty):
            raise ValueError(f"{sheet.source}: it has a header but no rows")
        return cls(sheet.source, sheet.separator, sheet.header, columns, lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def error(self, row: int, message: str) -> ValueError:
        """An error about one row."""
        unit = "line" if self.separator else "row"
        return ValueError(f"{self.source}, {unit} {self.lines[row]}: {message}")

    def frame(self, columns: dict[str, Any]) -> pd.DataFrame:
        """Columns made from this table, indexed by ``line``."""
        return pd.DataFrame(columns, pd.Index(self.lines, name="line"), copy=False)

    def uses(self, name: str) -> bool:
        """Whether there is such a column, and anybody filled it in."""
        return name in self and any(self.columns[name].texts)

    def column(self, name: str, filled: bool = True) -> Column:
        """A column in which no cell holds a spreadsheet's error or, if `filled`, is empty."""
        column = self.columns[name]
        for code, text in enumerate(() if self.separator else column.texts):
            if text.startswith(FAULT):
                raise self.error(column.first_row(code), f"{name!r} holds {text[1:]}")
        if filled and "" in column.texts:
            raise self.error(int(column.blank.argmax()), f"{name!r} is empty")
        return column

    def texts(self, name: str, filled: bool = True) -> pd.api.extensions.ExtensionArray:
        """A column as text."""
        column = self.column(name, filled)
        return pd.array(column.texts, dtype="str").take(column.codes)

    def labels(self, name: str) -> Labels:
        """The labels that a column introduces, in order of appearance."""
        texts = self.column(name).texts
        return Labels(name, len(texts), texts)

    def positions(self, name: str, labels: Labels) -> Ints:
        """Look a column up among known labels."""
        return self.look_up(name, lambda text: labels.position(labels.spelt(text)))

    def look_up(self, name: str, position: Callable[[str], int]) -> Ints:
        """Find the position of each distinct text once, and blame the first row for any error."""
        column, found = self.column(name), []
        try:
            for text in column.texts:
                found.append(position(text))
        except ValueError as error:
            raise self.error(column.first_row(len(found)), str(error)) from None
        return np.array(found, np.intp).take(column.codes)

    def has_numbers(self, name: str) -> bool:
        """Whether a column holds any number, and so is more than notes."""
        return any(not np.isnan(parse_number(text)) for text in self.columns[name].texts)

    def numbers(self, name: str) -> Floats:
        """A column of finite numbers."""
        column = self.column(name)
        values = np.array([parse_number(text) for text in column.texts], float)
        if np.isnan(values).any():
            code = int(np.isnan(values).argmax())
            message = f"{name!r} must be a finite number, but is {column.texts[code]!r}"
            raise self.error(column.first_row(code), message)
        # No probability runs to thousands.
        if name != "probability" and (doubtful := ambiguous(column.texts, self.separator == ";")):
            text = column.texts[doubtful[0]]
            raise self.error(
                column.first_row(doubtful[0]),
                f"{text!r} could be a decimal or a number of thousands; write {text}0 for the "
                f"first or {text[:-4]}{text[-3:]} for the second",
            )
        return values[column.codes]

    def check_unique(self, **keys: Ints) -> None:
        """Refuse two rows that agree in all of `keys`, which are positions by column name."""
        frame = pd.DataFrame(keys)
        if (repeated := frame.duplicated()).any():
            row = int(repeated.argmax())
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
        if (respelt := pd.Index(family).duplicated() & ~np.isin(family, meant)).any():
            code = int(respelt.argmax())
            raise self._same(name, code, int(np.argmax(family == family[code])), "rename one")

    def check_typos(self, name: str, context: Ints, meant: Collection[str], remedy: str) -> None:
        """Refuse a label that is one slip from a commoner one, and shares no `context` with it.

        Those that are known to be `meant` pass, and the `remedy` says how to make that known.
        """
        column = self.column(name)
        counts = np.bincount(column.codes)
        for pair in typos(column.texts):
            rare, usual = sorted(pair, key=lambda n: (counts[n], column.texts[n] in meant, -n))
            contexts = (context[column.codes == code] for code in pair)
            if column.texts[rare] not in meant and not np.intersect1d(*contexts).size:
                raise self._same(name, rare, usual, remedy)

    def check_header(self, *optional: str, but: Collection[str] = ()) -> None:
        """To pass over ``actoin`` as an extra column would silently change what the table says."""
        absent = [name for name in optional if name not in self]
        for cell in self.header:
            if tidy(cell) in but:
                continue
            word = _OTHER_NAMES.get(letters(cell), letters(cell))
            alike = [name for name in absent if abs(len(name) - len(word)) <= 1 + name.count("_")]
            if alike and (nearest := difflib.get_close_matches(word, alike, cutoff=0.8)):
                raise ValueError(
                    f"{self.source}: is the column {cell!r} meant to be {nearest[0]!r}? Spell it "
                    "so, or give it another name"
                )

    def _same(self, name: str, code: int, other: int, remedy: str) -> ValueError:
        column = self.columns[name]
        return self.error(
            column.first_row(code),
            f"is {column.texts[code]!r} the same {name} as {column.texts[other]!r} on line "
            f"{self.lines[column.first_row(other)]}? Spell them alike, or {remedy}",
        )


def _filled_rows(cells: list[Any], column: Column) -> Ints:
    """The rows that hold anything, given one `column` that has been read already."""
    blank = np.flatnonzero(column.blank)
    for other in cells:
        blank = blank[Column.of(other[blank]).blank]
    return np.delete(np.arange(len(column.codes)), blank)
