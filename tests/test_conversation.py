import dataclasses
import datetime
import json

import numpy as np
import pytest

import askwise as aw


@dataclasses.dataclass(frozen=True)
class EitherOr(aw.Query):
    state: object
    pair: tuple = ("up", "down")

    def answers(self, mdp):
        return self.pair

    @classmethod
    def log_likelihood(cls, queries, person):
        states = person.mdp.live_positions([query.state for query in queries])
        pairs = [person.mdp.action_labels.positions(query.pair) for query in queries]
        return person.choose(person.q(states)[np.arange(len(states))[:, None], pairs])

    def describe(self):
        return f"{' or '.join(self.pair)}?"


PARK = aw.domains.park()
OWN = [EitherOr((2, 3)), EitherOr((0, 3), ("left", "right")), EitherOr((4, 3), ("left", "right"))]


def conversation(path, queries=OWN, belief=PARK):
    return aw.Conversation(aw.Interview(belief, queries, regret=0), path)


def test_a_users_own_kind_is_asked_saved_and_replayed(tmp_path):
    path = tmp_path / "ada.jsonl"
    with conversation(path) as talk:
        question = talk.ask()
        assert question.text == talk.interview.ask().describe()
        talk.answer(question.options[0].answer)
        talk.undo()
        assert talk.ask() == question
        talk.answer(question.options[1].answer)
        talk.skip()
        steps, upcoming = talk.interview.steps, talk.ask()
    assert aw.read_answers(path, PARK.mdp) == [(steps[0].query, question.options[1].answer)]
    with conversation(path) as talk:
        assert talk.ask() == upcoming
        assert talk.interview.belief.probabilities.equals(steps[-1].belief.probabilities)


def test_every_question_is_plain_data():
    for query in aw.ActionQuery((0, 3)), aw.RatingQuery((0, 3)), aw.trajectory_queries(PARK)[0]:
        question = conversation(None, [query]).ask()
        found = json.loads(json.dumps(dataclasses.asdict(question)))
        assert [option["answer"] for option in found["options"]] == list(query.answers(PARK.mdp))


def test_a_bad_answer_reaches_neither_the_belief_nor_the_file(tmp_path):
    sure = aw.Belief(aw.MDP(np.ones((1, 3, 1))), [[[1, 0, 0]], [[0, 1, 0]]], aw.Boltzmann(np.inf))
    with conversation(path := tmp_path / "ada.jsonl", None, sure) as talk:
        before = path.read_bytes()
        for answer, fault in (2, "impossible"), (7, "unknown action"):
            with pytest.raises(ValueError, match=fault):
                talk.answer(answer)
        assert (path.read_bytes(), talk.interview.steps) == (before, [])


def test_a_query_that_would_come_back_changed_is_not_saved(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Dated(EitherOr):
        day: object = datetime.date(2020, 1, 1)

    with conversation(tmp_path / "ada.jsonl", [Dated((2, 3))]) as talk:
        with pytest.raises(TypeError, match="to_saved"):
            talk.answer("up")
        assert not talk.interview.steps


def test_a_kind_that_the_program_lacks_is_named(tmp_path):
    with conversation(path := tmp_path / "ada.jsonl") as talk:
        talk.skip()
    path.write_text(path.read_text().replace("EitherOr", "Neither"))
    with pytest.raises(ValueError, match="line 2: unknown kind of question 'Neither'"):
        aw.read_answers(path, PARK.mdp)
