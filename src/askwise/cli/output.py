"""Writing results to files, without harming any that are there."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from askwise.cli.terminal import tell
from askwise.models.inputs.words import spelt_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Output:
    """A folder for one command's files."""

    folder: Path

    def table(self, name: str, frame: pd.DataFrame) -> None:
        """Write a CSV file in which a spreadsheet finds the accents intact and no formula."""
        inert = frame.rename(columns=_inert)
        for place, kind in enumerate(inert.dtypes):
            if not pd.api.types.is_numeric_dtype(kind):
                inert.isetitem(place, inert.iloc[:, place].map(_inert))
        inert.to_csv(self.folder / name, index=False, encoding="utf-8-sig")

    @contextmanager
    def plot(self, name: str, size: tuple[float, float] = (7, 5)) -> Iterator["Axes"]:
        """Give axes to draw on, and save them. No window system is involved."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=size, layout="constrained")
        yield figure.subplots()
        figure.savefig(self.folder / name, dpi=150)


@contextmanager
def writing(
    command: str, folder: Path | None, names: Sequence[str], force: bool
) -> Iterator[Output]:
    """Claim a folder for the files `names`, before any long work, and report on it afterwards."""
    created = folder is None or not folder.exists()
    if folder is None:
        folder = _new_folder(f"askwise-{command}")
    if folder.is_file():
        raise NotADirectoryError(f"--out takes a folder, but {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    if (taken := [name for name in names if (folder / name).exists()]) and not force:
        raise FileExistsError(
            f"{folder} already holds {', '.join(taken)}; choose another --out, or pass --force"
        )
    try:
        yield Output(folder)
    finally:
        if created and not any(folder.iterdir()):
            folder.rmdir()
    tell(f"Wrote {', '.join(name for name in names if (folder / name).exists())} in {folder}")


def _new_folder(stem: str) -> Path:
    folder, attempts = Path(stem), itertools.count(2)
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = Path(f"{stem}-{next(attempts)}")


def _inert(label: Any) -> str:
    text = spelt_out(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
