import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import askwise as aw
from oracles import random_world, worlds


def possible_choices(world, count, seed):
    rng, table = np.random.default_rng(seed), world.likelihood()
    states = rng.choice(world.live, count)
    return states, np.array([rng.choice(table.shape[2], p=table[0, state]) for state in states])


@given(worlds, st.integers(0, 99))
def test_updates_are_bayes_rule_in_any_order(world, seed):
    states, actions = possible_choices(world, 4, seed)
    joint = world.weights * world.likelihood()[:, states, actions].prod(axis=1)
    backwards = world.belief()
    for state, action in zip(states[::-1], actions[::-1], strict=True):
        backwards = backwards.observe(aw.ActionQuery(state), action)
    for belief in backwards, world.belief().observe_actions(states, actions):
        np.testing.assert_allclose(belief.probabilities, joint / joint.sum(), atol=1e-7)
        assert belief.log_evidence == pytest.approx(np.log(joint.sum()), abs=1e-6)


@given(worlds)
def test_the_expected_posterior_is_the_prior(world):
    belief, query = world.belief(), aw.ActionQuery(0)
    chances = belief.predict(query)
    expected = sum(
        p * belief.observe(query, a).probabilities for a, p in chances[chances > 0].items()
    )
    np.testing.assert_allclose(expected, world.weights, atol=1e-12)


@given(worlds)
def test_value_regret_and_losses(world):
    belief = world.belief()
    slack = 1e-9 * belief.value_scale + 1e-14
    assert belief.value() == pytest.approx(world.value(), abs=slack)
    assert belief.regret() == pytest.approx(world.regret(), abs=slack)
    assert belief.losses() @ belief.probabilities == pytest.approx(world.regret(), abs=slack)


def test_a_hypothesis_can_come_back_from_below_the_smallest_float():
    belief = aw.Belief(aw.MDP(np.ones((1, 2, 1))), [[[1, 0]], [[0, 1]]], aw.Boltzmann(5))
    there = belief.observe_actions([0] * 1000, [0] * 1000)
    assert there.probabilities[1] == 0
    np.testing.assert_allclose(there.observe_actions([0] * 1000, [1] * 1000).probabilities, 0.5)


def test_observing_shares_the_q_values_and_leaves_the_old_belief_alone():
    belief = random_world(0).belief()
    before, after = belief.probabilities, belief.observe(aw.ActionQuery(0), 0)
    assert after.hypotheses is belief.hypotheses
    assert list(after.history) == [(aw.ActionQuery(0), 0)]
    pd.testing.assert_series_equal(belief.probabilities, before)
    assert pickle.loads(pickle.dumps(after)).regret() == after.regret()


@pytest.mark.parametrize("shape", [(5, 2), (5, 3, 2)])
def test_every_form_of_the_same_rewards_gives_the_same_belief(shape, rng):
    mdp, features, weights = random_world(0).mdp(), rng.normal(size=shape), rng.normal(size=(6, 2))
    table = np.moveaxis(features @ weights.T, -1, 0)
    forms = [
        table,
        dict(enumerate(table)),
        aw.Linear(features, weights),
        aw.Parametric(lambda w: features @ w, weights),
    ]
    first, *others = (aw.Belief(mdp, form).observe(aw.ActionQuery(0), 0) for form in forms)
    mean = np.tensordot(first.probabilities, table, 1)
    for belief in others:
        np.testing.assert_allclose(
            aw.rank_queries(belief).evoi, aw.rank_queries(first).evoi, atol=1e-8
        )
        np.testing.assert_allclose(belief.mean_reward(), mean)
        np.testing.assert_allclose(
            belief.reward_sd() ** 2, np.tensordot(first.probabilities, (table - mean) ** 2, 1)
        )


def test_mean_parameters_do_not_stand_in_for_a_non_linear_reward():
    mdp = aw.MDP(np.ones((1, 2, 1)), 0, actions=["safe", "bold"])

    def reward(theta):
        return [[0.5, theta**2]]

    belief = aw.Belief(mdp, aw.Parametric(reward, [-1.0, 1.0]))
    assert aw.solve(mdp, reward(0.0)).policy[0] == "safe"
    assert (belief.policy()[0], belief.value()) == ("bold", 1)


@pytest.mark.parametrize("backup", ["hard", "soft"])
def test_a_grid_of_rationalities_is_summed_out(backup):
    world, levels, prior = (
        random_world(2, backup=backup, lapse=0.05),
        [0.3, 2.0, np.inf],
        [0.2, 0.5, 0.3],
    )
    states, actions = possible_choices(world, 6, 0)
    tables = np.array([replace(world, rationality=level).likelihood() for level in levels])
    joint = np.outer(prior, world.weights) * tables[:, :, states, actions].prod(axis=2)
    user = aw.Boltzmann(aw.Grid(levels, prior), backup, 0.05)
    belief = aw.Belief(world.mdp(), world.rewards, user, world.weights).observe_actions(
        states, actions
    )
    assert belief.log_evidence == pytest.approx(np.log(joint.sum()))
    joint /= joint.sum()
    np.testing.assert_allclose(belief.probabilities, joint.sum(axis=0))
    np.testing.assert_allclose(belief.rationality_probabilities, joint.sum(axis=1))
    after = replace(world, weights=joint.sum(axis=0))
    likelihood = np.einsum("gk,gka->ka", joint / joint.sum(axis=0), tables[:, :, 1])
    assert aw.best_query(belief, [aw.ActionQuery(1)]).evoi == pytest.approx(
        after.worth(likelihood), abs=1e-8
    )


def test_a_rationality_per_hypothesis():
    world, levels = random_world(2), [0.0, 1.0, 3.0, np.inf]
    belief = aw.Belief(world.mdp(), world.rewards, aw.Boltzmann(levels), world.weights)
    each = [replace(world, rationality=level).likelihood()[k, 0] for k, level in enumerate(levels)]
    np.testing.assert_allclose(belief.predict(aw.ActionQuery(0)), world.weights @ each)


def test_transfer_plans_afresh_under_new_dynamics():
    world = random_world(4)
    learned = world.belief().observe(aw.ActionQuery(0), 0)
    moved = replace(
        world,
        transitions=random_world(5).transitions,
        allowed=np.ones((5, 3), bool),
        weights=learned.weights,
    )
    belief = learned.transfer(moved.mdp())
    assert (belief.value(), belief.regret()) == pytest.approx((moved.value(), moved.regret()))
    committed = replace(moved, allowed=np.eye(3, dtype=bool)[belief.policy()])
    values = [committed.optimal_values(reward)[0] for reward in world.rewards]
    assert belief.value_interval(1.0) == pytest.approx((min(values), max(values)))
    optimal = replace(moved, rationality=np.inf).likelihood()
    np.testing.assert_allclose(
        belief.action_probabilities(), np.tensordot(moved.weights, optimal, 1)
    )


@pytest.fixture
def commuter():
    transitions = np.eye(3)[[[0, 1], [1, 2], [2, 2]]]
    mdp = aw.MDP(
        transitions,
        0.9,
        "home",
        ["home", "work", "bed"],
        ["stay", "go"],
        ["bed"],
        [[1, 1], [1, 0], [1, 1]],
    )
    return aw.Belief(
        mdp,
        {"homely": [1, 0, 0], "keen": [0, 1, 0]},
        aw.Boltzmann(np.inf),
        {"keen": 3, "homely": 1},
    )


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [
        (["hoem"], ["go"], "unknown state 'hoem'; did you mean 'home'"),
        ([-1], ["go"], "unknown state -1"),
        (["home"], [2], "unknown action 2"),
        (["home"], [np.nan], "unknown action nan"),
        (["bed"], ["go"], "'bed' is terminal"),
        (["work"], ["go"], "'go' is not allowed in state 'work'"),
        (["home", "home"], ["go"], "2 states but 1 actions"),
        (
            ["work", "home", "home", "work"],
            ["stay", "go", "stay", "stay"],
            r"'stay'.*'home'.*step 2.*impossible",
        ),
    ],
)
def test_bad_answers_are_refused_and_the_belief_stays_usable(commuter, states, actions, message):
    with pytest.raises(ValueError, match=message):
        commuter.observe_actions(states, actions)
    if len(states) == 1:
        with pytest.raises(ValueError, match=message):
            commuter.observe(aw.ActionQuery(*states), *actions)
    assert commuter.probabilities.to_dict() == pytest.approx({"homely": 0.25, "keen": 0.75})
    assert commuter.observe(aw.ActionQuery("home"), "go").probabilities["keen"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rewards": np.ones((2, 4))}, r"\(K, 3\) or \(K, 3, 2\).*\(2, 4\)"),
        ({"rewards": np.ones(3)}, "shape"),
        ({"rewards": []}, "at least one"),
        ({"rewards": {"odd": [0, np.nan, 0]}}, "'odd'.*NaN"),
        ({"rewards": aw.Linear(np.ones((3, 2)), np.ones((4, 3)))}, r"\(K, 2\)"),
        ({"rewards": np.broadcast_to(0.0, (10**9, 3))}, r"would need 48\.0 GB"),
        ({"prior": [1, -1]}, "negative"),
        ({"prior": [0, 0]}, "no weight"),
        ({"prior": [1]}, "one entry per hypothesis"),
        ({"user": aw.Boltzmann([1, 2, 3])}, "one per hypothesis"),
    ],
)
def test_a_bad_belief_is_refused_with_the_cause(commuter, arguments, message):
    with pytest.raises(ValueError, match=message):
        aw.Belief(commuter.mdp, **{"rewards": np.ones((2, 3)), **arguments})


@pytest.mark.parametrize(
    "arguments", [(-1,), (np.nan,), (1, "firm"), (1, "hard", 1.5), (0, "soft")]
)
def test_a_bad_person_is_refused(arguments):
    with pytest.raises(ValueError, match=r"rationality|backup|lapse"):
        aw.Boltzmann(*arguments)


def test_the_exact_path_imports_nothing_heavy():
    program = (
        "import sys, askwise as aw; aw.best_query(aw.domains.park()); aw.HMM; aw.Interview;"
        "assert not {'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
