"""Labels that look like instructions to rich, a terminal, matplotlib or a spreadsheet."""

import csv
import json
from pathlib import Path

import pytest

from fixtures import errands

RENAMED = {
    "home": "[/bold] :smile: $\\nope{$",
    "café": "\x1b[31mred\x9b2J\x07",
    "walk": "[red]$\\frac$\x1b]0;title\x07",
    "thirsty": "=1+1",
    "curious": "@SUM(A1) $\\oops$ [/]\u202e",
    "ada": "-2+3",
    "bo": "+cmd",
}


@pytest.fixture(autouse=True)
def renamed(folder):
    for name in "transitions.csv", "rewards.csv", "choices.csv":
        rows = list(csv.reader(Path(name).read_text("utf-8").splitlines()))
        with open(name, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([RENAMED.get(cell, cell) for cell in row] for row in rows)
    Path("problem.toml").write_text(
        f"title = {json.dumps(RENAMED['café'])}\ndescription = {json.dumps(RENAMED['walk'])}\n"
        f'start = {json.dumps(RENAMED["home"])}\nterminal = "done"\ndiscount = 0.9\n'
        'transitions = "transitions.csv"\nrestrict_actions = true\nrewards = "rewards.csv"\n'
    )


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("check . --choices choices.csv", "home"),
        ("ask . --regret 0", "home"),
        ("rank .", "home"),
        ("fit . choices.csv", "thirsty"),
        ("track . choices.csv", "ada"),
    ],
)
def test_they_come_out_as_text(askwise, folder, command, label):
    result = askwise(command, typed="\x1b[2J\n1\n1\n1\n")
    shown = result.out + result.err
    assert not set(shown) & set("\x1b\x9b\x07\u202e")
    assert result.code == 0, result.err  # Matplotlib raises if it reads these as mathematics.
    assert RENAMED[label] in shown
    for path in folder.glob("askwise-*/*.csv"):
        rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
        assert f"'{RENAMED[label]}" in [cell for row in rows for cell in row]


def test_an_error_shows_them_as_text(askwise):
    message = askwise("rank . --state nowhere").err
    assert "[/bold] :smile:" in message
    assert message.strip().isprintable()


def test_json_and_saved_answers_keep_them_exactly(askwise):
    first = askwise("ask . --answers new.jsonl --regret 0 --json", typed="1\n1\n1\n").json
    assert {answer["answer"] for answer in first["answers"]} == {RENAMED["walk"]}
    assert list(first["probabilities"]) == [RENAMED.get(x, x) for x in errands.HYPOTHESES]
    assert askwise("ask . --answers new.jsonl --regret 0 --json").json == first
    assert Path("new.jsonl").read_text("utf-8").replace("\n", "").isprintable()
