import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import askwise as aw
from oracles import parity_world, random_world, worlds


def by_state(table):
    return {query.state: evoi for query, evoi in zip(table["query"], table.evoi, strict=True)}


@settings(max_examples=200)
@given(worlds)
def test_evoi_equals_brute_force_and_lies_between_zero_and_the_regret(world):
    belief, expected = world.belief(), world.evoi()
    table, slack = aw.rank_queries(belief), 1e-8 * belief.value_scale + 1e-14
    assert by_state(table) == pytest.approx(expected, abs=slack)
    assert table.evoi.between(0, belief.regret()).all()
    assert (table.error <= slack).all()
    assert (np.diff(table.evoi) <= slack).all()
    best = aw.best_query(belief)
    assert best.query == table["query"][0]
    assert best.evoi == pytest.approx(max(expected.values()), abs=slack)


def test_evoi_from_another_state_and_from_a_distribution():
    world = random_world(7)
    one, two = world.evoi(1), world.evoi(2)
    assert by_state(aw.rank_queries(world.belief(), state=2)) == pytest.approx(two, abs=1e-8)
    mixed = by_state(aw.rank_queries(world.belief(), state={1: 0.3, 2: 0.7}))
    assert mixed == pytest.approx({s: 0.3 * one[s] + 0.7 * two[s] for s in one}, abs=1e-8)


@pytest.mark.parametrize(
    "make",
    [
        lambda: aw.domains.slippery_grid(14, 300),
        lambda: aw.domains.random_sparse(400, hypotheses=20),
        aw.domains.taxi,
    ],
)
@pytest.mark.parametrize("tolerance", [1e-8, 1e-2])
def test_pruning_never_loses_the_best_and_errors_are_honest(make, tolerance, rng):
    belief = make()
    costs = rng.random(belief.mdp.n_states) * 0.2 * belief.regret()
    queries = [
        replace(q, cost=c)
        for q, c in zip(aw.ActionQuery.everywhere(belief.mdp), costs, strict=False)
    ]
    table = aw.rank_queries(belief, queries, tolerance=tolerance)
    best = aw.best_query(belief, queries, tolerance=tolerance)
    assert (
        best.evoi - best.query.cost
        >= (table.evoi - table.cost).max() - tolerance * belief.value_scale
    )
    for row in table.iloc[::60].itertuples():
        exact = (
            sum(p * after.value() for _, p, after in belief.outcomes(row.query)) - belief.value()
        )
        assert abs(row.evoi - exact) <= row.error <= tolerance * belief.value_scale


@pytest.mark.parametrize(
    "make",
    [
        lambda: aw.domains.slippery_grid(16, 80),
        lambda: aw.domains.random_sparse(300, hypotheses=30),
        lambda: aw.domains.random_sparse(300, successors=1, hypotheses=30, discount=0.9999),
        aw.domains.taxi,
    ],
)
def test_the_best_query_tops_the_ranking_all_through_an_interview(make):
    belief = make()
    person = aw.SimulatedPerson(belief, random_seed=0)
    for _ in range(7):
        best, table = aw.best_query(belief), aw.rank_queries(belief).set_index("query")
        assert abs(best.evoi - table.evoi.iloc[0]) <= 2e-8 * belief.value_scale
        assert abs(best.evoi - table.evoi[best.query]) <= best.error + table.error[best.query]
        belief = belief.observe(best.query, person.answer(best.query))


@pytest.mark.parametrize(
    "rewards", [np.zeros((3, 5)), np.arange(5.0)[None], np.tile(np.arange(5.0), (3, 1))]
)
@pytest.mark.parametrize("rationality", [2.0, np.inf])
def test_degenerate_rewards_leave_nothing_to_ask(rewards, rationality):
    belief = aw.Belief(random_world(0).mdp(), rewards, aw.Boltzmann(rationality))
    assert belief.regret() == aw.best_query(belief).evoi == 0
    assert (aw.rank_queries(belief).evoi == 0).all()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("backup", ["hard", "soft"])
def test_evoi_scales_with_the_rewards(scale, backup):
    world = random_world(7, backup=backup)
    scaled = replace(world, rewards=world.rewards * scale, rationality=world.rationality / scale)
    expected = {state: evoi * scale for state, evoi in world.evoi().items()}
    assert by_state(aw.rank_queries(scaled.belief())) == pytest.approx(expected, abs=1e-8 * scale)


def test_a_huge_rationality_is_as_good_as_an_infinite_one():
    world = random_world(7, rationality=1e6)
    expected = replace(world, rationality=np.inf).evoi()
    assert by_state(aw.rank_queries(world.belief())) == pytest.approx(expected, abs=1e-8)


def test_ties_go_to_the_more_informative_question():
    world = parity_world(2)
    rewards = world.rewards.copy()
    rewards[:, 1] = 0
    table = aw.rank_queries(replace(world, rewards=rewards).belief(), map(aw.ActionQuery, [1, 2]))
    assert (table["query"][0].state, *table.evoi) == (2, 0, 0)
    np.testing.assert_allclose(table.information_gain, [np.log(2), 0], atol=1e-12)


def test_memory_does_not_grow_with_states_times_queries():
    belief = aw.domains.random_sparse(3000, hypotheses=4, successors=2, discount=0.3)
    aw.best_query(belief, [aw.ActionQuery(state) for state in range(9)])
    tracemalloc.start()
    aw.rank_queries(belief)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 3000 * 12_000 / 2


def test_bad_arguments_are_named():
    belief = random_world(0).belief()
    with pytest.raises(TypeError, match="ActionQuery"):
        aw.rank_queries(belief, [0, 1])
    with pytest.raises(ValueError, match="unknown state 5"):
        aw.rank_queries(belief, [aw.ActionQuery(5)])
    with pytest.raises(ValueError, match="no query"):
        aw.best_query(belief, [])
    with pytest.raises(ValueError, match="lookahead"):
        aw.best_query(belief, lookahead=0)
    with pytest.raises(ValueError, match="cannot be guaranteed"):
        aw.best_query(belief, tolerance=1e-20)
    assert aw.rank_queries(belief, []).empty


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([2, 3]), st.sampled_from([1.0, np.inf]))
def test_lookahead_finds_the_best_plan_of_a_small_problem(seed, depth, rationality):
    world = random_world(seed, states=3, actions=2, hypotheses=6, rationality=rationality)
    expected, best = world.plan_values(depth), aw.best_query(world.belief(), lookahead=depth)
    assert best.evoi == pytest.approx(max(expected.values()), abs=1e-7)
    assert best.evoi == pytest.approx(expected[best.query.state], abs=1e-7)


def test_lookahead_sees_questions_that_only_help_together():
    belief, queries = parity_world(2).belief(), [aw.ActionQuery(1), aw.ActionQuery(2)]
    assert aw.best_query(belief, queries).evoi == 0
    assert aw.best_query(belief, queries, lookahead=2).evoi == pytest.approx(belief.regret())
