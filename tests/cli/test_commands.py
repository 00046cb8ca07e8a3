import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from askwise.cli.templates import TEMPLATES
from fixtures import errands
from fixtures.errands import WORLD

COMMANDS = ["ask", "rank", "fit", "track", "simulate", "init", "check"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(askwise, command):
    result = askwise(f"{command} --help")
    assert result.code == 0
    assert f"askwise {command}" in result.out.partition("Example")[2]
    assert ("--json" in result.out) == (command != "init")


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("rank", 2, "PROBLEM"),
        ("fit problem.toml", 2, "give a CHOICES file"),
        ("ask --undo", 2, "--undo needs --answers"),
        ("simulate park --questions 0", 2, "--questions"),
        ("check prak", 1, "did you mean 'park'"),
        ("rank choices.csv", 1, "choices.csv: it is not valid TOML"),
        ("rank . --state hom", 1, "did you mean 'home'"),
        ("rank . --choices absent.csv", 1, "absent.csv: No such file"),
        ("rank . --choices choices.csv --subject adda", 1, "did you mean 'ada'"),
        ("rank . --choices answers.jsonl --answers answers.jsonl", 1, "given twice"),
        ("ask . --answers choices.csv", 1, "not a file of answers"),
        ("ask . --strategy best", 1, "choose from"),
        ("track . rewards.csv", 1, "no column 'action'"),
        ("fit . choices.csv --out rewards.csv", 1, "takes a folder"),
        ("init .", 1, "nothing was written"),
    ],
)
def test_errors_go_to_stderr_and_change_nothing(askwise, folder, command, code, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = askwise(command)
    assert (result.code, result.out) == (code, "")
    assert message in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_rewards_that_overflow_are_an_error_and_not_a_crash(askwise):
    Path("huge.toml").write_text('discount = 0.99\nmap = "S."\nweights = { step = [1, 1e308] }')
    result = askwise("rank huge.toml")
    assert result.code == 1
    assert "large" in result.err


def test_the_program_runs_without_a_terminal_and_without_pymc():
    script = (
        "import atexit, sys; from askwise.cli.main import main;"
        "atexit.register(lambda: print({'pymc', 'matplotlib'} & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", script, "ask", "--answers", "park.jsonl"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, input=b"\xff\n1\n", capture_output=True, env=environment)
    assert done.returncode == 0
    assert b"Saved: up" in done.stdout
    assert done.stdout.endswith(b"set()\n")


@pytest.mark.parametrize("kind", TEMPLATES)
def test_what_init_writes_passes_check(askwise, kind):
    assert askwise(f"init study --kind {kind}").code == 0
    assert "No faults found" in askwise("check study/problem.toml").out


def test_a_folder_with_the_name_of_a_built_in_is_not_passed_over(askwise):
    askwise("init park")
    assert askwise("check park --json").json["title"] == "Getting to work"


def test_check_says_what_the_files_hold(askwise):
    facts = askwise("check . --choices choices.csv --answers answers.jsonl --json").json
    assert (facts["states"], facts["hypotheses"]) == (errands.STATES, errands.HYPOTHESES)
    assert facts["questions"] == {"action": 4, "rating": 2, "comparison": 2}
    assert (facts["observations"], facts["subjects"]) == (8, ["ada", "bo"])
    assert {"park", "driving", "taxi"} <= set(askwise("check --json").json)


@pytest.mark.parametrize(
    ("options", "terms", "state"),
    [
        ("", np.ones((1, 3)), 0),
        ("--state 007", np.ones((1, 3)), 2),
        ("--choices choices.csv", errands.chances(errands.CHOICES), 0),
        ("--choices choices.csv --subject bo", errands.chances(errands.CHOICES[2:4]), 0),
        ("--answers answers.jsonl", errands.saved_chances(), 0),
    ],
)
def test_rank_agrees_with_brute_force(askwise, options, terms, state):
    ranking = askwise(f"rank problem.toml --json {options}").json
    found = {row["state"]: row["evoi"] for row in ranking if row["kind"] == "action"}
    expected = {errands.STATES[s]: x for s, x in errands.after(terms).evoi(state).items()}
    assert found == pytest.approx(expected, abs=1e-7)
    assert np.diff([row["evoi"] - row["cost"] for row in ranking]).max() <= 1e-7
    assert {row["kind"] for row in ranking} == {"action", "rating", "comparison"}


def test_rank_prints_as_many_as_were_asked_for(askwise):
    best = askwise("rank park --json --top 2").json
    lines = askwise("rank park --top 2").out.splitlines()
    assert len(best) == 2
    assert all(row["state"] in line for row, line in zip(best, lines[1:], strict=False))


def test_simulate_agrees_with_brute_force_and_keeps_earlier_results(askwise):
    text = Path("problem.toml").read_text("utf-8")
    Path("problem.toml").write_text(text.partition("[questions")[0], "utf-8")
    command = "simulate . --questions 1 --strategy emg-aqs --out results"
    rows = askwise(f"{command} --json").json
    expected = [WORLD.regret(), WORLD.regret() - max(WORLD.evoi().values())]
    assert [row["loss"] for row in rows] == pytest.approx(expected)
    assert pd.read_csv("results/losses.csv")["loss"].tolist() == pytest.approx(expected)
    assert Path("results/losses.png").read_bytes().startswith(b"\x89PNG")

    assert "choose another --out, or pass --force" in askwise(command).err
    trials = askwise(f"{command} --force --method trials --trials 5 --checkpoint new.db")
    assert "Mean loss of 5 simulated people" in trials.out


def paths_of(terms, rate):
    """The probability of the choices together with each sequence of hypotheses."""
    chain = (1 - rate) * np.eye(3) + rate * WORLD.weights
    joint = np.zeros((3,) * len(terms))
    for path in itertools.product(range(3), repeat=len(terms)):
        moves = chain[path[:-1], path[1:]].prod()
        joint[path] = WORLD.weights[path[0]] * moves * terms[range(len(terms)), path].prod()
    return joint


def test_track_agrees_with_enumerating_every_path_of_each_subject(askwise):
    result = askwise("track . choices.csv --switch-rate 0.2 --json").json
    terms = errands.chances(errands.CHOICES)
    joints = [paths_of(terms[rows], 0.2) for rows in ([0, 1, 4], [2, 3])]
    assert result["log_evidence"] == pytest.approx(sum(np.log(joint.sum()) for joint in joints))
    expected = [
        np.moveaxis(joint, step, 0).reshape(3, -1).sum(axis=1) / joint.sum()
        for joint in joints
        for step in range(joint.ndim)
    ]
    table = pd.read_csv("askwise-track/track.csv")
    assert table["line"].tolist() == [2, 3, 6, 4, 5]
    np.testing.assert_allclose(table.filter(like="P("), expected)


@pytest.mark.parametrize(
    ("later", "verdict", "periods"),
    [
        (
            "home,walk\ncafé,walk\n",
            "Preferences changed",
            ["1 to 20 +curious", "21 to 40 +thirsty"],
        ),
        ("home,ride\ncafé,ride\n", "does not show|stayed the same", ["1 to 40 +curious"]),
    ],
)
def test_track_finds_a_change_where_there_is_one(askwise, later, verdict, periods):
    rows = "home,ride\ncafé,ride\n" * 10 + later * 10
    Path("history.csv").write_text(f"state,action\n{rows}", "utf-8")
    shown = askwise("track . history.csv").out
    assert all(re.search(pattern, shown) for pattern in [verdict, *periods]), shown


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        ("frozen-lake", "left. The likeliest outcome (67%) is then to stay put, so the plan keeps"),
        ("sun.toml", "From there the plan is to stay put, for ever"),
        ("far.toml", "right x100. It goes on past these 100 steps."),
    ],
)
def test_a_route_that_reaches_no_end_says_why(askwise, problem, words):
    for name, gap in ("sun", 1), ("far", 120):
        text = f'discount = 0.99\nmap = "S{"." * gap}s"\nweights = {{ s = [1, 2] }}'
        Path(f"{name}.toml").write_text(text)
    assert words in askwise(f"ask {problem} --simulate --questions 0").out
