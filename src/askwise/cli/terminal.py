"""Writing to the terminal. Whatever a label holds, it comes out as text."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from askwise.assessment.strict_json import jsonable
from askwise.models.inputs.words import spelt_out


def plain(value: Any, style: str = "") -> Text:
    """One line of anyone's text, in a style."""
    return Text(spelt_out(value), style)


def paragraphs(text: str, style: str = "") -> Text:
    """Anyone's text, with its line breaks kept."""
    return Text("\n".join(map(spelt_out, text.split("\n"))), style)


def console(stderr: bool = False) -> Console:
    """A console that never reads markup or emoji codes in a string."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def tell(message: str, style: str = "dim") -> None:
    """Say something on stderr, unwrapped so that a path in it can be copied."""
    console(stderr=True).print(paragraphs(message, style), soft_wrap=True)


def complain(error: BaseException) -> None:
    """Report an error, with no traceback."""
    tell(f"Error: {describe(error)}", "red")


def describe(error: BaseException) -> str:
    """An error in words, without the number that the system puts first."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


@contextlib.contextmanager
def working(message: str) -> Iterator[None]:
    """Show a spinner on stderr, if that is a terminal."""
    screen = console(stderr=True)
    with screen.status(Text(message, "dim")) if screen.is_terminal else contextlib.nullcontext():
        yield


def number(value: float) -> str:
    """Three significant digits, without an exponent for sizes that people meet."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], left: int | Sequence[int] = 0
) -> Table:
    """A borderless table of numbers, apart from the columns at `left`. Nothing is cut short."""
    words = [left] if isinstance(left, int) else left
    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(header))
    for place, name in enumerate(header):
        grid.add_column(plain(name), justify="left" if place in words else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def print_json(result: Any) -> None:
    """Print strict JSON on stdout."""
    sys.stdout.write(json.dumps(jsonable(result, infinity=str), indent=2) + "\n")
