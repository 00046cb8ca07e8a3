"""The cells of a workbook as text, with those that hold no value marked."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

#: Starts the text of a cell that has no value, and says why. No workbook can hold this character.
FAULT = "\uffff"
_UNCALCULATED = f"{FAULT}a formula that was never calculated; save the file from a spreadsheet"


@dataclass(frozen=True)
class Page:
    """One sheet of a workbook, with all its rows equally long."""

    hidden: bool
    rows: list[list[Any]]


def read_pages(path: Path) -> dict[str, Page]:
    """Every sheet, by name."""
    data, pages = path.read_bytes(), {}
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for sheet in book.sheets_metadata:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                pages[sheet.name] = Page(sheet.visible != SheetVisibleEnum.Visible, rows)
        # calamine gives these as empty, or as the 0 that some programs write in their place.
        for name, row, column in _uncalculated(data):
            _mark(pages[name].rows, row, column)
    except (CalamineError, ElementTree.ParseError, zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"it cannot be read as a workbook ({error})") from None
    return pages


def cell_text(cell: Any) -> str:
    """A cell as it would be typed. A workbook stores the label 7 as the float 7.0."""
    if isinstance(cell, CellError):
        return f"{FAULT}the error {cell.value}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _mark(rows: list[list[Any]], row: int, column: int) -> None:
    width = max(len(rows[0]) if rows else 0, column + 1)
    if rows and width > len(rows[0]):
        for cells in rows:
            cells += [""] * (width - len(cells))
    rows += ([""] * width for _ in range(row + 1 - len(rows)))
    rows[row][column] = _UNCALCULATED


def _uncalculated(data: bytes) -> Iterator[tuple[str, int, int]]:
    """The sheet, row and column of each formula that has no result."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" in archive.namelist():
                yield from _in_excel(archive)
            elif "content.xml" in archive.namelist():
                yield from _in_open_document(archive.read("content.xml"))


def _in_excel(archive: zipfile.ZipFile) -> Iterator[tuple[str, int, int]]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): link.attrib["Target"].lstrip("/") for link in links}
    stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        text = archive.read("xl/" + parts[_attributes(sheet)["id"]].removeprefix("xl/"))
        if not re.search(rb"<(\w+:)?f[\s/>]", text):
            continue
        results = {
            place: cell.findtext("{*}v", "")
            for place, cell in _excel_cells(ElementTree.fromstring(text))
            if cell.find("{*}f") is not None and cell.get("t") not in ("str", "inlineStr")
        }
        placeholders = stale and set(results.values()) <= {"", "0"}
        yield from (
            (sheet.attrib["name"], *at) for at, x in results.items() if placeholders or not x
        )


def _excel_cells(
    sheet: ElementTree.Element,
) -> Iterator[tuple[tuple[int, int], ElementTree.Element]]:
    """A row or cell that does not give its place follows the one before."""
    row = 0
    for cells in sheet.iterfind("{*}sheetData/{*}row"):
        row, column = int(cells.get("r", row + 1)), 0
        for cell in cells:
            letters = cell.get("r", "").rstrip("0123456789")[::-1]
            column = sum((ord(x) - 64) * 26**n for n, x in enumerate(letters)) or column + 1
            yield (row - 1, column - 1), cell


def _in_open_document(text: bytes) -> Iterator[tuple[str, int, int]]:
    if b":formula=" not in text:
        return
    for sheet in ElementTree.fromstring(text).iterfind(".//{*}table"):
        row = 0
        for cells in sheet.iterfind(".//{*}table-row"):
            column = 0
            for cell in cells:
                given = _attributes(cell)
                if "formula" in given and "value-type" not in given and not len(cell):
                    yield _attributes(sheet)["name"], row, column
                column += int(given.get("number-columns-repeated", 1))
            row += int(_attributes(cells).get("number-rows-repeated", 1))


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}
