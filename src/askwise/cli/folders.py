"""Writing a command's files so that they appear whole and together, or not at all."""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from askwise.cli.interrupts import uninterrupted


@dataclass(frozen=True)
class Draft:
    """Files that are being written in `scratch`, out of sight, and are meant for `folder`."""

    folder: Path
    scratch: Path
    names: Sequence[str]
    force: bool

    def publish(self) -> None:
        """Put the files in their place. If that fails, any that they replace are put back."""
        for name in self.names:
            with (self.scratch / name).open("r+b") as file:
                os.fsync(file.fileno())
        with uninterrupted(), contextlib.ExitStack() as undo:
            taken = _taken(self.folder, self.names, self.force)
            for name in taken:
                if (self.folder / name).is_file():  # Results that were private stay so.
                    shutil.copymode(self.folder / name, self.scratch / name)
            # All the old files leave first, so that not even a killed process can mix two runs.
            moves = [(self.folder / name, self.scratch / f"{name}.old") for name in taken]
            moves += [(self.scratch / name, self.folder / name) for name in self.names]
            for source, target in moves:
                os.replace(source, target)
                undo.callback(os.replace, target, source)
            undo.pop_all()


@contextlib.contextmanager
def drafting(folder: Path, names: Sequence[str], force: bool, new: bool = False) -> Iterator[Draft]:
    """Claim a folder for the files `names`, before any long work. A `new` one gets a free name."""
    with contextlib.ExitStack() as cleanup:
        with uninterrupted():
            if new or not folder.exists():
                folder = _new_folder(folder) if new else folder
                folder.mkdir(parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, folder)
            elif not folder.is_dir():
                raise NotADirectoryError(f"the command takes a folder, but {folder} is a file")
            _taken(folder, names, force)
            scratch = Path(tempfile.mkdtemp(prefix=".askwise-", dir=folder))
            cleanup.callback(_remove, scratch)
        yield Draft(folder, scratch, names, force)


def _taken(folder: Path, names: Sequence[str], force: bool) -> list[str]:
    taken = [name for name in names if os.path.lexists(folder / name)]
    if taken and not force:
        raise FileExistsError(
            f"{folder} already holds {', '.join(taken)}; choose another --out, or pass --force"
        )
    for name in taken:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"{folder / name} is a folder; choose another --out")
    return taken


def _new_folder(stem: Path) -> Path:
    folder, attempts = stem, itertools.count(2)
    while True:
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = Path(f"{stem}-{next(attempts)}")


def _remove(scratch: Path) -> None:
    with uninterrupted():
        shutil.rmtree(scratch, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
