"""The commands and files that the manual shows."""

import re
import shutil
from pathlib import Path

import pytest

import askwise as aw
from askwise.files.schema import ProblemFile

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def examples(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("name", ["command-line.md", "saved-answers.md"])
def test_the_commands_run(askwise, name):
    for line in "".join(blocks(name, "sh")).splitlines():
        result = askwise(line.removeprefix("askwise "), typed="bus\n")
        assert result.code == 0, (line, result.err)


def test_the_output_is_what_they_print(askwise):
    commands = "ask {0}", "rank {0}", "track {0} {0}/choices.csv"
    for command, block in zip(commands, blocks("command-line.md", "text"), strict=True):
        printed = askwise(command.format("examples/trip"), typed="bus\n").out
        assert " ".join(block.split()) in " ".join(printed.split())


def test_the_problem_files_load(askwise):
    askwise("init study")
    for block in blocks("problem-files.md", "toml"):
        Path("study/shown.toml").write_text(block, "utf-8")
        assert "No faults found" in askwise("check study/shown.toml").out


def test_every_key_is_documented():
    for key in ProblemFile.model_fields:
        assert re.search(rf"`\[?{key}]?`", page("problem-files.md")), key


def test_the_answers_file_opens():
    Path("shown.jsonl").write_text(*blocks("saved-answers.md", "json"), "utf-8")
    answers = aw.read_answers("shown.jsonl", aw.load_problem("examples/trip").mdp)
    assert [answer for _, answer in answers] == [1, 1]
