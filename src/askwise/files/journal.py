"""Saving answers so that none is ever lost."""

import contextlib
import datetime
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock
import platformdirs

from askwise.files.answers import parse_answers
from askwise.files.events import VERSION, Event, Header, fingerprint, legend, saved_form
from askwise.models.queries.base import Query
from askwise.models.worlds.mdp import MDP


def default_path(problem: str) -> Path:
    """A new name in the user's own data folder, which nobody else may enter."""
    folder = platformdirs.user_data_path("askwise", appauthor=False) / "answers"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    name = re.sub(r"\W+", "-", problem)[:40]
    return folder / f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.jsonl"


class Journal:
    """An answers file, open for appending and locked against any other writer.

    When a method returns, its line is on disk. When it raises, the file is as it was.

    Attributes
    ----------
    earlier
        The answers and skips that the file held when it was opened.
    """

    def __init__(self, path: Path, mdp: MDP, problem: str, simulated: bool = False) -> None:
        self.path, self._mdp = path, mdp
        if path.exists() and not path.is_file():
            raise OSError(f"cannot save answers in {path}: it is not an ordinary file")
        with contextlib.ExitStack() as held:
            self._file = held.enter_context(open(path, "a+b", buffering=0, opener=_private))
            held.enter_context(_locked(path))
            self._resume(mdp, problem, simulated)
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def answer(self, query: Query, answer: Any) -> None:
        self._log(query, event="answer", **saved_form(query, answer))

    def skip(self, query: Query) -> None:
        self._log(query, event="skip", **saved_form(query, None, skipped=True))

    def undo(self) -> None:
        self._log(None, event="undo")

    def _resume(self, mdp: MDP, problem: str, simulated: bool) -> None:
        self._file.seek(0)
        data = self._file.read()
        contents = parse_answers(data, mdp, self.path)
        if contents.header and contents.header.simulated != simulated:
            whose = "a simulated" if contents.header.simulated else "a real"
            raise ValueError(f"{self.path} holds {whose} person's answers; use another file")
        self.earlier, self._length, self._size = contents.steps, contents.intact, len(data)
        # An editor may have dropped the last line break.
        self._lead = b"" if data[: contents.intact][-1:] in (b"", b"\n") else b"\n"
        if contents.header is None:
            world: dict[str, Any] = {"world": fingerprint(mdp), "legend": legend(mdp) or None}
            header = Header(version=VERSION, problem=problem, simulated=simulated, **world)
            self._append(header.encode())
            _sync_folder(self.path.parent)

    def _log(self, query: Query | None, /, **fields: Any) -> None:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        line = Event(**fields, time=now).encode()
        if query is not None and Event.model_validate_json(line).read(self._mdp)[0] != query:
            raise TypeError(f"{query} would not be read back as it is: give it a to_saved method")
        self._append(line)

    def _append(self, line: bytes) -> None:
        status = os.fstat(self._file.fileno())
        if not status.st_nlink or status.st_size != self._size:
            raise ValueError(f"another program changed {self.path}; run again to resume from it")
        data, done = self._lead + line, 0
        try:
            # This drops any torn line, which nobody was told was saved.
            self._file.truncate(self._length)
            while done < len(data):
                done += self._file.write(data[done:])
            os.fsync(self._file.fileno())
        except OSError as error:
            with contextlib.suppress(OSError):
                self._file.truncate(self._length)
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        finally:
            self._size = os.fstat(self._file.fileno()).st_size
        self._length, self._lead = self._length + len(data), b""


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a file beside `path`, since on Windows a lock on the file itself shuts out readers.

    The system drops the lock when the process dies, so a file that is left behind does no harm.
    """
    beside = Path(f"{path.resolve()}.lock")
    with open(beside, "ab", opener=_private) as file:
        won = filelock.lock_descriptor(file.fileno(), blocking=False)
        # The last holder may have removed this file between its opening and now.
        if not (won and os.fstat(file.fileno()).st_nlink):
            raise OSError(f"another interview is writing to {path}")
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows does not remove a file that is open.
                if not beside.stat().st_size:
                    beside.unlink()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync_folder(folder: Path) -> None:
    """A new file survives a power cut only if its folder is on disk too. Not on Windows."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
