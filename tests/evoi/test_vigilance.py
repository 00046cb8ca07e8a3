import numpy as np
import pytest
from scipy import stats

import askwise as aw
from askwise.evoi.vigilance import COLLAPSED, MISFIT

PARK = aw.domains.park()
SMALL = "the expected loss is small enough"


def conducted(belief, people, seed, **options):
    person = aw.SimulatedPerson(people, random_seed=seed)
    interview = aw.Interview(belief, **options)
    for query in interview:
        interview.answer(person.answer(query))
    return interview


def assert_rare(alarms):
    """Not significantly above 5%."""
    assert stats.binomtest(sum(alarms), len(alarms), 0.05, "greater").pvalue > 0.01


@pytest.mark.parametrize("changing", [False, True])
def test_answers_that_fit_no_hypothesis_do_not_end_on_a_small_loss(changing):
    elsewhere = aw.Belief(PARK.mdp, [PARK.mdp.on_entering({(5, 0): 20})], PARK.user)
    person, states = aw.SimulatedPerson(elsewhere, random_seed=0), PARK.mdp.states[1:-1:2]
    states = [state for state in states if state not in PARK.mdp.terminal]
    actions = [person.answer(aw.ActionQuery(state)) for state in states]
    belief = aw.ChangingBelief(PARK, 1e-4) if changing else PARK
    interview = conducted(belief.observe_actions(states, actions), elsewhere, 0, regret=1)
    assert interview.belief.regret() <= 1
    assert interview.stop_reason == interview.warning == MISFIT


def test_one_contradiction_is_checked_before_stopping():
    interview = aw.Interview(PARK, regret=1)
    for state, action in ((0, 3), "down"), ((3, 3), "up"):
        interview.answer(action, aw.ActionQuery(state))
    assert interview.stop_reason == SMALL
    interview.answer("right", aw.ActionQuery((2, 6)))  # Into the fence.
    assert interview.belief.regret() <= 1
    assert (interview.stop_reason, interview.warning) == (None, None)


@pytest.mark.parametrize("user", [PARK.user, aw.Boltzmann(0.3)], ids=["sharp", "noisy"])
def test_people_who_fit_seldom_raise_an_alarm(user):
    belief = PARK.answering_as(user)
    assert_rare([conducted(belief, belief, seed).warning is not None for seed in range(60)])


@pytest.fixture(scope="module")
def draws():
    mdp, rng = aw.domains.gridworld(["S....", ".....", "....."] * 2, 0.9), np.random.default_rng(0)
    features = rng.normal(size=(mdp.n_states, 8))
    return [
        aw.Belief(mdp, aw.Linear(features, rng.normal(size=(300, 8))), aw.Boltzmann(5.0))
        for _ in range(2)
    ]


def test_draws_that_collapse_are_put_to_the_test(draws):
    belief, others = draws
    regret = belief.regret() / 1000
    assert_rare(
        [conducted(belief, belief, s, regret=regret).warning is not None for s in range(30)]
    )
    reasons = [conducted(belief, others, seed, regret=regret).stop_reason for seed in range(20)]
    assert reasons.count(COLLAPSED) > reasons.count(SMALL)


def test_comparisons_go_on_until_the_loss_is_small():
    def propose(belief, state):
        return aw.trajectory_queries(belief, count=2, state=state)

    for seed in range(12):
        interview = conducted(PARK, PARK, seed, queries=propose, regret=0.01)
        assert interview.stop_reason == SMALL
        assert len({step.query.identity for step in interview.steps}) == len(interview.steps)
