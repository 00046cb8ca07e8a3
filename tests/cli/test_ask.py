import errno
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from askwise.cli.main import main
from askwise.cli.prompts import understand
from askwise.models.queries.wording import Option, Question
from fixtures import errands
from fixtures.errands import WORLD, edit

ASK = "ask plain.toml --answers new.jsonl --regret 0"


@pytest.fixture(autouse=True)
def plain(folder):
    """The saved problem, with free questions about actions alone."""
    text = Path("problem.toml").read_text("utf-8")
    text = text[: text.index("[questions")] + text[text.index("[wording]") :]
    Path("plain.toml").write_text(text, "utf-8")


def events(path="new.jsonl"):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()[1:]]


def test_the_best_question_comes_first_and_the_result_is_bayes_rule(askwise):
    result = askwise(f"{ASK} --json", typed="walk\nride\n").json
    given = [(answer["state"], answer["answer"]) for answer in result["answers"]]
    evoi = WORLD.evoi()
    assert given[0] == (errands.STATES[max(evoi, key=evoi.get)], "walk")
    assert given == [(event["state"], event["answer"]) for event in events()]
    after = errands.after(errands.chances(given))
    np.testing.assert_allclose(list(result["probabilities"].values()), after.weights)
    assert result["regret"] == pytest.approx(after.regret())


def test_undo_skip_quit_and_a_mistyped_answer(askwise):
    result = askwise(ASK, typed="undo\nfly\n\n9\n1\nundo\nskip\nTAKE\nquit\n1\n")
    assert result.code == 0
    assert result.out.count("Please type one of walk, take the tram") == 3
    assert "There is nothing to undo" in result.out
    answer, _, skip, last = saved = events()
    assert [event["event"] for event in saved] == ["answer", "undo", "skip", "answer"]
    assert answer["state"] == skip["state"] != last["state"]
    assert last["answer"] == "ride"


def test_resuming_gives_the_same_interview_as_one_sitting(askwise):
    whole = askwise("ask plain.toml --regret 0 --json", typed="1\nskip\n2\n").json
    for line in "1\n", "skip\n", "2\n":
        resumed = askwise(f"{ASK} --json", typed=line).json
    assert {**resumed, "file": ""} == {**whole, "file": ""}
    assert len(whole["answers"]) == 3


def test_a_finished_interview_can_be_corrected(askwise):
    askwise(f"{ASK} --questions 1", typed="walk\n")
    result = askwise(f"{ASK} --questions 1 --undo --json", typed="ride\n").json
    assert [answer["answer"] for answer in result["answers"]] == ["ride"]


def test_the_saved_interview_resumes_after_a_torn_line(askwise):
    whole = Path("answers.jsonl").read_bytes()
    Path("answers.jsonl").write_bytes(whole + b'{"event": "answer", "kind": "act')
    result = askwise("ask problem.toml --answers answers.jsonl --json").json
    expected = errands.after(errands.saved_chances()).weights
    np.testing.assert_allclose(list(result["probabilities"].values()), expected)


def test_a_file_from_another_world_is_refused_and_left_alone(askwise):
    before = Path("answers.jsonl").read_bytes()
    result = askwise("ask park --answers answers.jsonl", typed="1\n")
    assert result.code == 1
    assert "different world" in result.err
    assert Path("answers.jsonl").read_bytes() == before


def test_with_no_arguments_it_asks_about_the_park_and_says_where_it_saved(askwise, folder):
    result = askwise("ask", typed="up\n")
    [path] = folder.glob("data/answers/*")
    assert f"Saving answers in {path}" in result.out
    assert f"--answers {path}" in result.err
    assert [event["answer"] for event in events(path)] == ["up"]
    for part in "@ you", "Expected loss", "The route I would take":
        assert part in result.out


def test_with_no_input_at_all_it_ends_and_leaves_no_file(monkeypatch, folder):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(SystemExit) as ended:
        main(["ask"])
    assert not ended.value.code
    assert not list(folder.glob("data/answers/*"))


def test_a_script_stops_at_a_full_disk_so_that_its_answers_do_not_shift(askwise, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    askwise(ASK, typed="1\n")
    monkeypatch.setattr(os, "fsync", full)
    result = askwise(ASK, typed="2\n1\n")
    assert result.code == 1
    assert "Error: new.jsonl: No space left on device" in result.err
    assert "Saved:" not in result.out
    assert len(events()) == 1


@pytest.mark.parametrize(
    ("section", "typed", "answer"),
    [
        ("[questions.rating]\nlevels = { poor = -1, fine = 2 }", "fine", 2),
        ("[questions.rating]\nlevels = [-2, 1, 2]", "1", 1),
        ("[questions.comparison]", "2", 2),
    ],
)
def test_other_kinds_of_question_are_asked_and_saved(askwise, section, typed, answer):
    edit(Path("plain.toml"), "[wording]", f"{section}\n[wording]")
    first = askwise(f"{ASK} --questions 1 --json", typed=f"{typed}\n").json
    [event] = events()
    assert (event["kind"], event["answer"]) == (re.search(r"\.(\w+)", section)[1], answer)
    assert askwise(f"{ASK} --questions 1 --json").json == first


def test_an_answer_that_no_hypothesis_allows_is_not_saved(askwise):
    Path("plain.toml").write_text(
        'discount = 0.9\nrationality = inf\nmap = "ASB"\nterminal = ["A", "B"]\n'
        "hypotheses = { a = { A = 1 }, b = { B = 1 } }"
    )
    assert "No hypothesis that is left would do that" in askwise(ASK, typed="up\nleft\n").out
    assert [event["answer"] for event in events()] == ["left"]


def test_a_simulated_person_is_found_and_never_passes_for_a_real_one(askwise):
    edit(Path("plain.toml"), "1.5", "inf")
    edit(Path("plain.toml"), "0.05", "0")
    for truth in errands.HYPOTHESES:
        result = askwise(f"ask plain.toml --truth {truth} --json").json
        assert result["simulated"] == {"hypothesis": truth, "loss": 0}
        assert result["file"] is None
    mixed = askwise("ask plain.toml --simulate --answers answers.jsonl")
    assert mixed.code == 1
    assert "holds a real person's answers" in mixed.err


@pytest.mark.parametrize(
    ("names", "typed", "meant"),
    [
        (["up", "down"], "u", "up"),
        (["up", "down"], " DOWN ", "down"),
        (["skip", "hop"], "skip", "skip"),
        (["skip", "hop"], "/skip", "/skip"),
        (["left", "leap"], "le", None),
        (["2", "1"], "1", "1"),
        (["10", "20"], "1", None),
        (["up", "down"], "q", "/quit"),
    ],
)
def test_what_was_typed_is_understood_or_asked_again(names, typed, meant):
    found = understand(Question("?", tuple(Option(name, name) for name in names)), typed)
    assert (found.answer if isinstance(found, Option) else found and f"/{found}") == meant
