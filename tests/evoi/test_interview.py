import itertools
import pickle

import numpy as np
import pytest

import askwise as aw
from oracles import parity_world, random_world


def conduct(interview, hypothesis=0):
    person = aw.SimulatedPerson(interview.prior, hypothesis, random_seed=0)
    for query in interview:
        interview.answer(person.answer(query))
    return [step.query for step in interview.steps]


@pytest.fixture(scope="module")
def belief():
    return random_world(5, states=9, hypotheses=12, rationality=0.5).belief()


def test_ask_answer_undo_skip_stop(belief):
    interview = aw.Interview(belief)
    first = interview.ask()
    assert first == interview.ask() == aw.best_query(belief).query
    with pytest.raises(ValueError, match="unknown action"):
        interview.answer("no such thing")
    assert interview.answer(0).log_evidence == belief.observe(first, 0).log_evidence
    assert interview.history.regret.tolist() == [belief.regret(), interview.belief.regret()]
    assert interview.undo().answer == 0
    assert (interview.belief, interview.ask()) == (belief, first)
    interview.skip()
    assert interview.ask() != first
    interview.stop()
    assert (interview.ask(), interview.stop_reason) == (None, "it was stopped")
    with pytest.raises(ValueError, match="no question is open"):
        interview.answer(0)


def test_no_question_is_put_twice_unless_that_is_asked_for(belief):
    asked = conduct(aw.Interview(belief.observe(aw.ActionQuery(0), 0), regret=0))
    assert len(asked) == len(set(asked)) > 3
    assert aw.ActionQuery(0) not in asked
    assert len(conduct(aw.Interview(belief, regret=0, repeat=True, max_questions=20))) == 20


def test_it_stops_at_the_first_small_enough_regret():
    interview = aw.Interview(aw.domains.park(), regret=0.1)
    conduct(interview, "lake, avoids mud, crosses grass")
    *before, last = interview.history.regret
    assert min(before) > 0.1 >= last


def test_it_stops_once_a_large_loss_is_unlikely():
    interview = aw.Interview(aw.domains.park(), risk=(1.0, 0.05))
    conduct(interview, "lake, avoids mud, crosses grass")
    beliefs = [interview.prior, *(step.belief for step in interview.steps)]
    *before, last = (b.probabilities[b.losses() > 1].sum() for b in beliefs)
    assert min(before) > 0.05 >= last


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("cost", [0, 0.01])
def test_it_goes_on_when_no_single_question_helps(bits, cost):
    interview = aw.Interview(
        parity_world(bits).belief(), [aw.ActionQuery(s + 1, cost=cost) for s in range(bits)]
    )
    assert len(conduct(interview)) == bits
    assert interview.belief.regret() == 0


@pytest.mark.parametrize("bits", [2, 4])
def test_it_stops_when_the_questions_cost_more_than_they_can_win(bits):
    belief = parity_world(bits).belief()
    cost = 1.1 * belief.regret() / bits
    interview = aw.Interview(belief, [aw.ActionQuery(s + 1, cost=cost) for s in range(bits)])
    assert "cost" in interview.stop_reason


def test_moving_the_agent_changes_the_question():
    interview = aw.Interview(aw.domains.park(), regret=0)
    interview.ask()
    interview.state = (5, 0)
    assert interview.ask() == aw.best_query(interview.belief, state=(5, 0)).query


def test_a_simulated_person_answers_with_the_models_probabilities():
    world = random_world(5, rationality=0.5)
    person = aw.SimulatedPerson(world.belief(), 2, random_seed=0)
    counts = np.bincount([person.answer(aw.ActionQuery(0)) for _ in range(2000)], minlength=3)
    np.testing.assert_allclose(
        counts / 2000, world.likelihood()[2, 0], atol=4 * 0.5 / np.sqrt(2000)
    )


def test_a_comparison_with_its_routes_swapped_is_the_same_question(belief):
    routes = [[(0, 0)], [(1, 0), (2, 0)]]
    both = [aw.TrajectoryQuery(routes), aw.TrajectoryQuery(routes[::-1])]
    assert len(conduct(aw.Interview(belief, both, regret=0))) == 1
    assert aw.Interview(belief.observe(both[0], 0), both[1:], regret=0).ask() is None
    losses = aw.simulate(belief, "emg-aqs", 2, queries=both).loss
    assert losses[2] == pytest.approx(losses[1])
    with pytest.raises(ValueError, match="2 different questions out of 1"):
        aw.best_questionnaire(belief, 2, both)


def test_a_resumed_interview_pickles_while_it_thinks():
    belief = aw.domains.park()
    first, person = aw.Interview(belief, regret=0), aw.SimulatedPerson(belief, random_seed=0)
    for query in itertools.islice(first, 2):
        first.answer(person.answer(query))
    resumed = aw.Interview(belief, regret=0)
    resumed.replay([(step.query, step.answer, False) for step in first.steps])
    resumed.think_ahead()
    copied = pickle.loads(pickle.dumps(resumed))
    resumed.stop_thinking()
    assert copied.ask() == first.ask()
    np.testing.assert_allclose(copied.history["regret"], first.history["regret"])
