import json
import os
from dataclasses import replace

import filelock
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import askwise as aw
from askwise.files.events import fingerprint
from askwise.files.journal import Journal
from fixtures import errands
from fixtures.errands import WORLD, edit

DATA = (errands.FOLDER / "answers.jsonl").read_bytes()
HOME, RATING = aw.ActionQuery("home"), aw.RatingQuery("007", [-1, 0, 2])
ROUTES = aw.TrajectoryQuery(
    [[("home", "walk"), ("café", "walk")], [("home", "ride"), ("007", "ride")]]
)
STANDING = [(HOME, "ride"), (RATING, 2), (ROUTES, 1)]


@pytest.fixture(scope="module")
def mdp():
    return aw.load_problem(errands.FOLDER).mdp


@pytest.fixture
def path(study):
    return study / "answers.jsonl"


def posterior(folder):
    problem = aw.load_problem(folder)
    answers = aw.read_answers(folder / "answers.jsonl", problem.mdp)
    return problem.belief().observe_all(answers).probabilities


def test_the_saved_answers_keep_their_meaning(mdp):
    assert aw.read_answers(errands.FOLDER / "answers.jsonl", mdp) == STANDING
    expected = errands.after(errands.saved_chances()).weights
    np.testing.assert_allclose(posterior(errands.FOLDER), expected)


def test_answers_about_the_built_in_park_will_still_open():
    assert fingerprint(aw.load_problem("park").mdp) == "9b2f494adc7b0599df57b7995733553d"


def test_changed_hypotheses_prior_and_discount_replay_the_same_answers(study):
    edit(study / "rewards.csv", "curious,007,2", "curious,007,0.5")
    edit(study / "problem.toml", "thirsty = 2", "thirsty = 8")
    edit(study / "problem.toml", "discount = 0.9", "discount = 0.5")
    rewards = np.where((np.arange(3) == 1)[:, None] & (WORLD.rewards == 2), 0.5, WORLD.rewards)
    world = replace(WORLD, rewards=rewards, weights=np.array([0.8, 0.1, 0.1]), discount=0.5)
    expected = errands.after(errands.saved_chances(world), world).weights
    np.testing.assert_allclose(posterior(study), expected)


def test_sorting_the_transitions_leaves_the_world_the_same(study):
    header, *rows = (study / "transitions.csv").read_text("utf-8").splitlines()
    (study / "transitions.csv").write_text("\n".join([header, *sorted(rows)]), "utf-8")
    np.testing.assert_allclose(posterior(study), posterior(errands.FOLDER))


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.75\nhome,ride,NA,0.25", "0.7\nhome,ride,NA,0.3"), ("walk", "run"), ("k,done", "k,home")],
)
def test_answers_from_another_world_are_refused(study, old, new):
    edit(study / "transitions.csv", old, new)
    with pytest.raises(ValueError, match=r"answers\.jsonl: .*different world"):
        posterior(study)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + DATA.replace(b"\n", b"\r\n"),
        DATA.rstrip(),
        DATA.replace(b"\n", b"\n\n"),
        DATA + b"\0" * 50,
        DATA.replace(b'"time"', b'"from a later release": [], "time"'),
    ],
    ids=["Windows", "no last line break", "empty lines", "zeros", "unknown keys"],
)
def test_a_file_that_was_saved_again_is_read_and_extended(path, mdp, data):
    path.write_bytes(data)
    with Journal(path, mdp, "errands") as journal:
        journal.answer(aw.ActionQuery("café"), "walk")
    assert aw.read_answers(path, mdp) == [*STANDING, (aw.ActionQuery("café"), "walk")]


def test_a_file_torn_at_any_byte_keeps_its_whole_lines_and_goes_on(path, mdp, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    ends = [place for place, byte in enumerate(DATA) if byte == ord("\n")]
    for cut in range(len(DATA)):
        path.write_bytes(DATA[:cut])
        with Journal(path, mdp, "errands") as journal:
            journal.skip(HOME)
        whole = max(sum(end <= cut for end in ends), 1)
        *kept, added = path.read_bytes().splitlines()
        assert kept == DATA.splitlines()[:whole]
        assert json.loads(added)["event"] == "skip"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*upgrade askwise"),
        ("askwise answers", "shopping", "not a file of answers"),
        ('"answer": "ride"', '"answer": "rid"', "line 4: unknown action 'rid'; did you mean"),
        ('"answer": "ride"', '"answer": ride', "line 4: it is not valid JSON"),
        ('"answer": "ride", ', "", "line 4: answer is missing"),
        ('"answer": 2, ', '"answer": 3, ', "line 10: unknown answer 3"),
        ('"answer": 2, ', '"answer": 2 ', "line 10: it is not valid JSON"),
        ('"simulated": false}', '"simulated": false}\n{"event": "undo"}', "line 2: .*nothing to"),
    ],
)
def test_a_damaged_file_is_explained_and_left_as_it_is(path, mdp, old, new, message):
    edit(path, old, new)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=rf"answers\.jsonl.*{message}"):
        Journal(path, mdp, "errands")
    assert path.read_bytes() == before


@pytest.mark.parametrize("data", [b"notes", b"state,action\nhome,walk\n", b'{"a": [1,', b"\xff"])
def test_somebody_elses_file_is_never_written_to(path, mdp, data):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"answers\.jsonl"):
        Journal(path, mdp, "errands")
    assert path.read_bytes() == data


def test_a_line_is_synced_before_the_call_returns(tmp_path, mdp, monkeypatch):
    path, synced = tmp_path / "new.jsonl", []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.read_bytes()))
    with Journal(path, mdp, "errands") as journal:
        journal.answer(HOME, "ride")
        assert json.loads(synced[-1].splitlines()[-1])["answer"] == "ride"
    assert path.stat().st_mode & 0o077 == 0


def test_a_file_that_an_editor_replaced_is_not_written_into_the_void(path, mdp):
    with Journal(path, mdp, "errands") as journal:
        path.with_suffix(".new").write_bytes(DATA)
        path.with_suffix(".new").replace(path)
        with pytest.raises(ValueError, match="another program changed"):
            journal.answer(HOME, "walk")


@given(st.lists(st.sampled_from([*STANDING, (HOME, None), (ROUTES, None), "undo", "reopen"])))
def test_any_session_is_read_back_as_a_stack(tmp_path_factory, mdp, moves):
    path, stack = tmp_path_factory.mktemp("session") / "answers.jsonl", []
    journal = Journal(path, mdp, "errands")
    for move in moves:
        before = path.read_bytes()
        if move == "reopen":
            journal.__exit__()
            journal = Journal(path, mdp, "errands")
            assert [(step.query, step.answer) for step in journal.earlier] == stack
        elif move != "undo":
            journal.skip(move[0]) if move[1] is None else journal.answer(*move)
            stack.append(move)
        elif stack:
            journal.undo()
            stack.pop()
        assert path.read_bytes().startswith(before)
    journal.__exit__()
    assert aw.read_answers(path, mdp) == [move for move in stack if move[1] is not None]


def reads_or_names_the_file(folder, data, mdp):
    (path := folder / "any.jsonl").write_bytes(data)
    try:
        outcome = aw.read_answers(path, mdp)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert str(path) in outcome
    else:
        assert aw.Belief(mdp, WORLD.rewards).observe_all(outcome).log_evidence <= 0


JSON = st.recursive(
    st.sampled_from([None, True, 0, 2, 1e400, "", "home", "done", "ride", "rating", "skip"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.integers(0, 9), st.integers(0, 5), JSON)
def test_any_value_gives_answers_or_a_clear_error(tmp_path_factory, mdp, line, key, value):
    lines = [json.loads(text) for text in DATA.splitlines()]
    lines[line][list(lines[line])[key % len(lines[line])]] = value
    data = "".join(json.dumps(fields) + "\n" for fields in lines).encode()
    reads_or_names_the_file(tmp_path_factory.getbasetemp(), data, mdp)


@settings(max_examples=200)
@given(st.integers(0, len(DATA)), st.integers(0, 200), st.binary(max_size=6))
def test_any_damage_gives_answers_or_a_clear_error(tmp_path_factory, mdp, place, cut, inserted):
    data = DATA[:place] + inserted + DATA[place + cut :]
    reads_or_names_the_file(tmp_path_factory.getbasetemp(), data, mdp)


def test_the_lock_is_beside_the_file_and_goes_with_the_writer(path, mdp):
    before = set(path.parent.iterdir())
    with Journal(path, mdp, "errands"), path.open("rb") as reader:
        assert filelock.lock_descriptor(reader.fileno(), blocking=False)
        (link := path.with_name("link.jsonl")).symlink_to(path)
        with pytest.raises(OSError, match="another interview"):
            Journal(link, mdp, "errands")
    assert set(path.parent.iterdir()) == before | {link}


def test_answers_are_refused_once_a_legend_gives_the_map_another_meaning(tmp_path):
    def world(**legend):
        return aw.domains.gridworld("A S B m", terminal="AB", legend=legend)

    path, query = tmp_path / "answers.jsonl", aw.ActionQuery((0, 1))
    with Journal(path, world(A="gate", B="shed"), "garden") as journal:
        journal.answer(query, "left")
    assert aw.read_answers(path, world(B="shed", A="Gate", m="mud")) == [(query, "left")]
    with pytest.raises(ValueError, match="'A' on the map was 'gate' and not 'shed'"):
        aw.read_answers(path, world(A="shed", B="gate"))
