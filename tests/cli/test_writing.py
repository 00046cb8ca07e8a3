"""Files appear whole and together, and every option that is given counts."""

import errno
import os
import shutil
import signal
import stat
import time
from pathlib import Path

import numpy as np
import pytest

from askwise.cli.output import Output
from fixtures import errands

FIRST, SECOND = (f"track . choices.csv --out out --force --subject {who}" for who in ("ada", "bo"))


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def interrupt(*_, **__):
    signal.raise_signal(signal.SIGINT)


def disguised(*_, **__):
    try:
        interrupt()
    except KeyboardInterrupt as error:
        raise SystemError("as compiled code reports it") from error


def swallowed(*_, **__):
    type("Callback", (), {"__del__": interrupt})()
    for _ in range(1000):
        time.sleep(0.01)
    Path("out", "ran on").touch()


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(autouse=True)
def listening():
    """A run that was started in the background ignores Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("event", "code"), [(interrupt, 130), (disguised, 130), (swallowed, 130), (full, 1)]
)
def test_a_fit_that_ends_early_leaves_the_old_results(askwise, monkeypatch, event, code):
    Path("out").mkdir()
    for name in "posterior.nc", "summary.csv", "policy.png":
        Path("out", name).write_text("old")
    monkeypatch.setattr(Output, "plot", event)
    result = askwise("fit . choices.csv --out out --force")
    assert (result.code, result.out) == (code, "")
    assert contents() == dict.fromkeys(["posterior.nc", "summary.csv", "policy.png"], b"old")


@pytest.mark.parametrize(("event", "code"), [(interrupt, 130), (full, 1)])
def test_the_files_change_all_together_or_not_at_all(askwise, monkeypatch, event, code):
    askwise(FIRST)
    os.chmod("out/track.csv", 0o600)
    old, replace, moves = contents(), os.replace, []

    def troubled(source, target):
        moves.append(target)
        if len(moves) == 4:
            event()
        replace(source, target)

    monkeypatch.setattr(os, "replace", troubled)
    assert askwise(SECOND).code == code
    assert [contents()[name] == old[name] for name in old] == [event is full] * 2
    assert contents().keys() == old.keys()
    assert stat.S_IMODE(os.stat("out/track.csv").st_mode) == 0o600


def test_init_writes_all_of_its_files_or_none(askwise, monkeypatch):
    monkeypatch.setattr(os, "fsync", full)
    assert askwise("init study").code == 1
    assert not Path("study").exists()


def test_every_file_of_answers_is_used(askwise):
    for name in "b.jsonl", "c.jsonl":
        shutil.copy("answers.jsonl", name)
    found = askwise("fit . --answers answers.jsonl --answers b.jsonl --answers c.jsonl --json").json
    expected = errands.after(errands.saved_chances() ** 3).weights
    np.testing.assert_allclose(list(found["probabilities"].values()), expected)


def test_no_file_of_answers_is_used_twice(askwise):
    os.link("answers.jsonl", "other.jsonl")
    result = askwise("rank . --answers answers.jsonl --answers other.jsonl")
    assert (result.code, "other.jsonl is given twice" in result.err) == (1, True)


@pytest.mark.parametrize(
    "command",
    [
        "ask . --answers a.jsonl --answers b.jsonl",
        "ask . --strategy random --strategy=hybrid",
        "rank . --choices choices.csv --choices answers.jsonl",
        "fit . choices.csv --subject ada --subject bo",
    ],
)
def test_an_option_that_takes_one_value_is_not_given_two(askwise, command):
    result = askwise(command)
    assert (result.code, "given more than once" in result.err) == (2, True)


def test_questions_are_not_chosen_for_a_blend_of_people_who_differ(askwise):
    rows = "ada,home,walk\nbo,home,ride\n" * 30
    Path("both.csv").write_text(f"subject,state,action\n{rows}")
    result = askwise("rank . --choices both.csv")
    assert (result.code, "want different things" in result.err) == (1, True)
    Path("both.csv").write_text(f"subject,state,action\n{rows.replace('ride', 'walk')}")
    assert askwise("rank . --choices both.csv").code == 0
