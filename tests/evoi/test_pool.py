import threading

import numpy as np
import pytest
from hypothesis import given

import askwise as aw
from askwise.evoi.candidates import valuation_of
from askwise.strategies import Auto, Pool, Turn
from oracles import worlds


@given(worlds)
def test_the_pools_bounds_never_pass_the_true_values(world):
    belief = world.belief()
    bounds, _ = valuation_of(belief).lower_bounds(belief.default_queries())
    slack = 5e-3 * belief.regret() + 1e-8 * belief.value_scale + 1e-12
    exact = list(world.evoi().values())
    assert (bounds <= np.add(exact, slack)).all()
    assert bounds.max() >= max(exact) - slack


@pytest.mark.parametrize("shortlist", [None, 40])
def test_the_pool_finds_nearly_the_best_question(shortlist, monkeypatch):
    if shortlist:
        monkeypatch.setattr("askwise.evoi.mixtures.pool._MOST_NUMBERS", 0)
        monkeypatch.setattr("askwise.evoi.mixtures.pool._SHORTLIST", shortlist)
    shares = []
    for seed in range(3):
        for belief in (
            aw.domains.slippery_grid(14, 150, seed),
            aw.domains.random_sparse(300, random_seed=seed),
        ):
            query = Pool().choose(Turn(belief, belief.default_queries()))
            shares.append(aw.best_query(belief, [query]).evoi / aw.best_query(belief).evoi)
    assert np.mean(shares) >= 0.97


@pytest.mark.parametrize("repeat", [False, True])
def test_two_ahead_finds_nearly_the_best_plan_and_its_exact_value(repeat):
    belief = aw.domains.slippery_grid(8, 120, random_seed=1)
    queries = belief.default_queries()

    def worth(first):
        rest = [query for query in queries if repeat or query != first]
        onward = (
            p * (b.value() + aw.best_query(b, rest).evoi) for _, p, b in belief.outcomes(first)
        )
        return sum(onward) - belief.value()

    values = {query: worth(query) for query in queries}
    chosen = aw.strategies.Lookahead().choose(Turn(belief, queries, remaining=2, repeat=repeat))
    assert values[chosen] >= 0.995 * max(values.values())
    if repeat:
        plan = aw.best_query(belief, lookahead=2)
        assert 0.995 * max(values.values()) <= plan.evoi <= values[plan.query] + plan.error


def test_auto_is_exact_on_small_worlds_alone():
    for size, exact in (10, True), (50, False):
        belief = aw.domains.slippery_grid(size, 2)
        assert Auto().is_exact(Turn(belief, belief.default_queries())) == exact


@pytest.mark.parametrize("strategy", ["emg-aqs", "random", "pool"])
def test_thinking_ahead_changes_no_question(strategy):
    belief, asked, threads = aw.domains.slippery_grid(8), [], threading.active_count()
    for ahead in False, True:
        person = aw.SimulatedPerson(belief, random_seed=0)
        interview = aw.Interview(
            belief, strategy=strategy, regret=0, max_questions=6, random_seed=0
        )
        for turn, query in enumerate(interview):
            if ahead:
                interview.think_ahead()
            if turn == 2:
                interview.undo()
            elif turn == 4:
                interview.skip()
            else:
                interview.answer(person.answer(query))
        asked.append([(step.query, step.answer, step.belief.regret()) for step in interview.steps])
    assert asked[0] == asked[1]
    assert threading.active_count() == threads


def test_what_was_thought_ahead_is_taken_up_and_not_done_again():
    class Watched(aw.strategies.Strategy):
        def __init__(self):
            self.threads, self.done = [], threading.Event()

        def choose(self, turn):
            self.threads.append(threading.current_thread())
            if len(self.threads) == 5:
                self.done.set()
            return turn.queries[0]

    interview = aw.Interview(aw.domains.park(), strategy=(watched := Watched()), regret=0)
    interview.think_ahead()
    assert watched.done.wait(60)
    with pytest.raises(ValueError, match="unknown action"):
        interview.answer("sideways")
    interview.answer("down")
    assert interview.ask() is not None
    assert watched.threads.count(threading.current_thread()) == 1
