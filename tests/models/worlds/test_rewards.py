"""Rewards are read as they were meant, or refused."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import askwise as aw

TEXTBOOK = aw.domains.gridworld(["...G", ".#.P", "S..."], 0.999999, slip=0.2, terminal="GP")
ENDS = aw.domains.terrain_features(TEXTBOOK)


def test_a_reward_on_a_terminal_state_points_to_on_entering():
    arriving = ENDS @ [1, -1]
    reward = arriving.where(arriving != 0, -0.04)
    for use in (
        lambda: aw.solve(TEXTBOOK, reward),
        lambda: aw.solve(TEXTBOOK, reward.to_numpy()[:, None] - [0, 0.1, 0.2, 0.3]),
        lambda: aw.Belief(TEXTBOOK, {"goal": {(0, 3): 1}, "pit": {(1, 3): 1}}),
        lambda: aw.Belief(TEXTBOOK, np.array([reward, -reward])),
        lambda: aw.Belief(TEXTBOOK, aw.Linear(ENDS, np.eye(2))),
        lambda: aw.DirichletBelief(TEXTBOOK, reward),
        lambda: aw.Belief(TEXTBOOK.replace(discount=0.9), [{(0, 0): 1}]).transfer(
            TEXTBOOK.replace(terminal=[*TEXTBOOK.terminal, (0, 0)])
        ),
    ):
        with pytest.raises(ValueError, match="on_entering"):
            use()
    # Russell and Norvig's value for the start.
    solution = aw.solve(TEXTBOOK, TEXTBOOK.on_entering(arriving) - 0.04)
    assert solution.values[2, 0] == pytest.approx(0.705, abs=5e-4)


def test_step_costs_and_free_rewards_may_cover_terminal_states(rng):
    mud = np.isin(np.arange(11), [0, 1, 2, 4, 5, 7]) * -2.0
    for reward in np.full(11, -1.0), mud - 0.1, np.tile([-1.0, -2, -1, 0], (11, 1)):
        unpaid = (reward.T * ~TEXTBOOK.is_terminal).T
        assert_allclose(aw.solve(TEXTBOOK, reward).values, aw.solve(TEXTBOOK, unpaid).values)
    draws = xr.Dataset({"reward": (["chain", "draw", "x"], rng.normal(size=(1, 20, 11)))})
    assert aw.Belief.from_draws(TEXTBOOK, draws, user=aw.Boltzmann()).regret() > 0


def test_noise_and_rival_goals_do_not_hide_a_terminal_reward(rng):
    line = aw.domains.gridworld(["A...B"], 0.9, terminal="AB")
    noisy = (ENDS @ [10, -10]).to_numpy() + rng.normal(-0.04, 0.01, (50, 11))
    for use in (
        lambda: aw.solve(TEXTBOOK, noisy[0]),
        lambda: aw.Belief(TEXTBOOK, noisy),
        lambda: aw.Belief(line, [[0, -1, -1, -1, -1], [-1, -1, -1, -1, 0]]),
        lambda: aw.Belief(line, rng.normal(size=5) + np.eye(5)[[0, 4]]),
        lambda: aw.solve(line, line.on_entering([0, 0, -1, 0, 0]) + np.c_[[5, 0, 0, 0, 5]]),
    ):
        with pytest.raises(ValueError, match="on_entering"):
            use()


def test_free_rewards_may_be_far_wider_where_no_data_reach(rng):
    draws = rng.normal(size=(500, 11)) * np.where(TEXTBOOK.is_terminal, 100, 1)
    world = TEXTBOOK.replace(discount=0.9)
    expected = aw.Belief(world, draws * ~world.is_terminal).value()
    assert aw.Belief(world, draws).value() == pytest.approx(expected)


@pytest.mark.parametrize("cost", [0.1, 0.3, 1, 7, -0.2, np.array([0.1, 0.2, 0.3, 0.4])])
def test_a_step_cost_may_be_taken_from_rewards_for_entering(cost):
    line = aw.domains.gridworld(["SggmG"], 0.9, terminal="G")
    for mdp, prizes in (line, [1, 2, 3, 4, 10]), (TEXTBOOK.replace(discount=0.9), np.arange(11)):
        reward = mdp.on_entering(prizes) - cost
        expected = aw.solve(mdp, reward * mdp.allowed).values
        assert_allclose(aw.solve(mdp, reward).values, expected)


def test_a_table_of_features_may_be_paid_on_entering():
    features, weights = ENDS.assign(step=-0.04), [{"step": 1, "P": -1, "G": 1}]
    with pytest.raises(ValueError, match=r"Linear\(mdp.on_entering\(features\), weights\)"):
        aw.Belief(TEXTBOOK, aw.Linear(features, weights))
    for table in features, features[::-1], features.reset_index(drop=True):
        belief = aw.Belief(TEXTBOOK, aw.Linear(TEXTBOOK.on_entering(table), weights))
        assert belief.value() == pytest.approx(0.705, abs=5e-4)
    assert TEXTBOOK.on_entering(features.T).shape == (3, 11, 4)


@pytest.mark.parametrize("name", ["Taxi-v4", "CliffWalking-v1", "FrozenLake-v1"])
def test_the_rewards_of_gymnasium_are_accepted(name):
    pytest.importorskip("gymnasium")
    mdp, reward = aw.MDP.from_gymnasium(name), aw.gymnasium_reward(name)
    for table in reward, reward - 0.01:
        assert_allclose(aw.solve(mdp, table).values, aw.solve(mdp, table * mdp.allowed).values)


def test_minus_infinity_may_mark_an_action_that_does_not_exist():
    """Puterman's example 6.2.1."""
    transitions = [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
    mdp, reward = aw.MDP(transitions, 0.95, allowed=[[1, 1], [1, 0]]), [[5, 10], [-1, -np.inf]]
    for solution in (
        aw.solve(mdp, reward),
        aw.solve(mdp, sparse.csr_array(reward)),
        aw.Belief(mdp, np.array([reward])).solution,
        aw.Belief(mdp, aw.Linear(np.array(reward)[..., None], [[1]])).solution,
    ):
        assert_allclose(solution.values, [-60 / 7, -20])
    with pytest.raises(ValueError, match="allowed="):
        aw.solve(aw.MDP(transitions), reward)


def test_sparse_rewards_and_features_are_as_dense_ones(rng):
    mdp, table = aw.domains.gridworld(["S..", "..."]), rng.normal(size=(2, 6))
    for rewards in sparse.csr_array(table), aw.Linear(sparse.csc_array(table.T), np.eye(2)):
        assert aw.Belief(mdp, rewards).regret() == pytest.approx(aw.Belief(mdp, table).regret())


@pytest.mark.parametrize(
    ("row", "rounded"),
    [
        ([0.33, 0.33, 0.33], True),
        ([0.666, 0.333, 0], True),
        ([0.9546, 0.0244, 0.0209], True),
        (np.float32([0.1, 0.2, 0.7]), True),
        ([0.99, 0, 0], False),
        ([0.999, 0, 0], False),
        ([0.5, 0.49, 0], False),
        ([0.9, 0.09, 0], False),
        ([0.333, 0.333, 0.324], False),
        ([0.3, 0.3, 0.3], False),
    ],
)
def test_only_rounding_is_absorbed(row, rounded):
    for make in (
        lambda: aw.MDP(np.tile(row, (3, 1, 1))).transitions.toarray()[0],
        lambda: aw.MDP(np.eye(3)[:, None], start=row).start,
        lambda: aw.HMM("stationary", sparse.csr_array(np.tile(row, (3, 1)))).initial,
    ):
        if rounded:
            assert_allclose(make(), row / np.sum(row), rtol=1e-6)
        else:
            with pytest.raises(ValueError, match="not 1"):
                make()


@given(st.integers(0, 10**6), st.sampled_from([0, 0.1]), st.booleans())
def test_rewards_for_entering_follow_the_new_dynamics(seed, slip, linear):
    rng, chart = np.random.default_rng(seed), ["S.m.", ".#.G", "...."]
    old, new = (aw.domains.gridworld(chart, 0.9, x, "G") for x in (slip, 0.4))
    arriving, by_action = rng.normal(size=(3, 11)), rng.integers(2) * rng.normal(size=4)
    by_state = rng.integers(2) * rng.normal(size=(11, 1)) * ~old.is_terminal[:, None]
    own = rng.normal(size=(11, 4))

    def belief(mdp):
        live = ~mdp.is_terminal[:, None]
        table = np.array([*(mdp.on_entering(arriving) + (by_action + by_state) * live), own * live])
        return aw.Belief(mdp, aw.Linear(np.moveaxis(table, 0, -1), np.eye(4)) if linear else table)

    moved, expected = belief(old).transfer(new), belief(new)
    assert_allclose(moved.losses(), expected.losses(), atol=1e-6)
    assert moved.value() == pytest.approx(expected.value(), abs=1e-6)


def test_a_transfer_that_could_go_either_way_asks_for_the_rewards():
    old, new = (aw.MDP([[[p, 1 - p], [1 - p, p]]] * 2, 0.9) for p in (1, 0.7))
    belief = aw.Belief(old, old.on_entering(np.eye(2)))  # Or is it paid for the action?
    with pytest.raises(ValueError, match="pass rewards="):
        belief.transfer(new)
    assert belief.transfer(new, new.on_entering(np.eye(2))).value() == pytest.approx(5)


@pytest.mark.parametrize("linear", [False, True])
def test_a_huge_constant_changes_nothing(linear):
    mdp = aw.MDP(np.ones((1, 2, 1)), 0.9999)

    def belief(constant):
        rewards = np.array([[[0.1, 0]], [[0, 0.2]]])
        if linear:
            features = np.dstack([*rewards, np.ones((1, 2))])
            rewards = aw.Linear(features, [[1, 0, constant], [0, 1, constant]])
        return aw.Belief(mdp, rewards if linear else rewards + constant, aw.Boltzmann(np.inf))

    plain, raised = belief(0), belief(1e6)
    assert raised.observe(aw.ActionQuery(0), 0).probabilities.tolist() == [1, 0]
    assert raised.policy()[0] == aw.solve(mdp, [[1e6, 1e6 + 0.1]]).policy[0] == 1
    assert_allclose(raised.losses(), plain.losses(), rtol=1e-6)
    assert aw.best_query(raised).evoi == pytest.approx(aw.best_query(plain).evoi)
    assert raised.value() - plain.value() == pytest.approx(1e6 / (1 - 0.9999), rel=1e-12)


def test_tables_past_the_limit_are_refused_before_they_are_built(rng):
    mdp, rewards = aw.MDP(np.ones((1, 2, 1))), rng.normal(size=(100_000, 1))
    with pytest.raises(ValueError, match="20,000 rationalities × 100,000 hypotheses"):
        aw.Belief(mdp, rewards, aw.Boltzmann(aw.Grid(np.arange(20_000))))
    with pytest.raises(ValueError, match="20,000 answers"):
        aw.Belief(mdp, rewards).predict(aw.RatingQuery(0, range(20_000)))
