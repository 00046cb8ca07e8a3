"""Keeping the finished parts of an experiment, so that it can resume."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from askwise.inference.arrays import Floats, Seed

_APPLICATION = 0x61736B31  # "ask1": marks the file as ours, and the version of its layout.


class ForeignCheckpointError(ValueError):
    """The file is not that of this experiment."""


class Checkpoint:
    """Results by (strategy, trial), in an SQLite file or, without a path, in memory.

    Attributes
    ----------
    seed
        The experiment's seed. When none is given, a file that is being resumed supplies it.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None, settings: Iterable[Any], random_seed: Seed
    ) -> None:
        digest = "" if path is None else _digest(settings)
        self.seed = int(np.random.default_rng(random_seed).integers(2**63))
        try:
            self._database = sqlite3.connect(":memory:" if path is None else path, autocommit=True)
        except sqlite3.Error as error:
            raise OSError(f"cannot open the checkpoint {path}: {error}") from None
        try:
            stored_digest, stored_seed = self._header(digest)
            if stored_digest != digest or (random_seed is not None and stored_seed != self.seed):
                raise ValueError(f"{path} belongs to another problem, seed or set of strategies")
        except (sqlite3.Error, ValueError) as error:
            self._database.close()
            raise ForeignCheckpointError(f"cannot resume from {path}: {error}") from None
        self.seed = stored_seed

    def _header(self, digest: str) -> tuple[str, int]:
        run = self._database.execute
        if not run("SELECT * FROM sqlite_master").fetchone():
            self._database.executescript(f"""
                BEGIN;
                PRAGMA application_id = {_APPLICATION};
                CREATE TABLE experiment AS SELECT '{digest}' AS digest, {self.seed} AS seed;
                CREATE TABLE results (strategy, trial, result, PRIMARY KEY (strategy, trial));
                COMMIT;
            """)
        if run("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise ValueError("it is not an askwise checkpoint")
        return run("SELECT digest, seed FROM experiment").fetchone()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def __contains__(self, task: tuple[str, int]) -> bool:
        return self._fetch(task) is not None

    def __getitem__(self, task: tuple[str, int]) -> Floats:
        return np.frombuffer(self._fetch(task)[0], "<f8").reshape(2, -1)

    def __setitem__(self, task: tuple[str, int], result: Floats) -> None:
        row = (*task, result.astype("<f8").tobytes())
        self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)

    def _fetch(self, task: tuple[str, int]) -> Any:
        query = "SELECT result FROM results WHERE strategy = ? AND trial = ?"
        return self._database.execute(query, task).fetchone()


def _digest(settings: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for setting in settings:
        if isinstance(setting, np.ndarray):
            setting = setting.tobytes()
        digest.update(setting if isinstance(setting, bytes) else repr(setting).encode())
    return digest.hexdigest()
