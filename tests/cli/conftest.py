import io
import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass

import pexpect
import pytest

from askwise.cli.main import main
from fixtures import errands


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a copy of the saved problem, with a data folder that is not the user's own."""
    shutil.copytree(errands.FOLDER, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")
    monkeypatch.setenv("COLUMNS", "200")
    for name in "FORCE_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def askwise(capsys, monkeypatch):
    """Run a command in this process, with no terminal."""

    def run(command, *more, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main([*command.split(), *more])
        return Result(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start a command in a process of its own, on a pseudo-terminal."""
    children = []

    def start(command):
        assert command.startswith("rank") or "--answers" in command  # Spare the data folder.
        child = pexpect.spawn(
            sys.executable,
            ["-m", "askwise", *command.split()],
            env={**os.environ, "TERM": "xterm"},
            encoding="utf-8",
            codec_errors="replace",
            timeout=240,
            # A test run that was started in the background would hand down a deaf ear for Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        child.delaybeforesend, child.logfile_read = None, io.StringIO()
        children.append(child)
        return child

    yield start
    for child in children:
        child.close(force=True)
