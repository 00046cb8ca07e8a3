import tracemalloc
from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from quantecon.markov import DiscreteDP
from scipy import sparse

import askwise as aw
from oracles import optimal_q, random_world, worlds

STAY_OR_GO = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], float)


def labelled(transitions=STAY_OR_GO, **options):
    return aw.MDP(transitions, **{"states": ["home", "work"], "actions": ["stay", "go"], **options})


@given(worlds)
def test_solve_matches_the_oracle(world):
    solution = aw.solve(world.mdp(), world.rewards[0])
    expected = world.optimal_values(world.rewards[0])
    np.testing.assert_allclose(solution.values, expected, atol=1e-10 * abs(expected).max() + 1e-14)


@pytest.mark.parametrize("discount", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("as_sparse", [False, True])
def test_solve_agrees_with_quantecon(discount, as_sparse, rng):
    transitions, reward = rng.dirichlet(np.full(80, 0.02), (80, 3)), rng.normal(size=(80, 3))
    expected = DiscreteDP(reward, transitions, discount).solve("policy_iteration")
    given = sparse.coo_matrix(transitions.reshape(-1, 80)) if as_sparse else transitions
    solution = aw.solve(aw.MDP(given, discount), reward)
    np.testing.assert_allclose(solution.values, expected.v, rtol=1e-9)
    np.testing.assert_array_equal(solution.policy, expected.sigma)


def test_soft_values_have_their_closed_form():
    solution = aw.solve(aw.MDP(np.ones((1, 2, 1)), 0.9), [[0.0, 1.0]], soft=2.0)
    assert solution.values[0] == pytest.approx(np.log(1 + np.e**2) / 2 / 0.1)


def test_results_carry_labels_and_labelled_input_is_aligned():
    mdp = labelled(discount=0.5, start="home")
    for reward in (
        [0, 1],
        {"work": 1},
        pd.Series({"work": 1, "home": 0}),
        pd.DataFrame({"go": [1, 0], "stay": [1, 0]}, ["work", "home"]),
    ):
        solution = aw.solve(mdp, reward)
        assert solution.policy.to_dict() == {"home": "go", "work": "stay"}
        assert solution.q.loc["work", "stay"] == pytest.approx(2)
    assert solution.route() == [("home", "go"), ("work", "stay")]


def test_a_label_wins_over_a_distribution_that_looks_like_it():
    mdp = aw.MDP(STAY_OR_GO, states=[(1, 0), (0, 1)], start=(0, 1))
    np.testing.assert_array_equal(mdp.start, [0, 1])
    np.testing.assert_allclose(mdp.distribution([0.25, 0.75]), [0.25, 0.75])
    np.testing.assert_allclose(mdp.distribution({(1, 0): 1.0}), [1, 0])


def test_rewards_on_entering_are_paid_one_step_earlier():
    np.testing.assert_array_equal(labelled().on_entering([0, 5]), [[0, 5], [5, 0]])


def test_a_large_sparse_world_stays_sparse():
    size = 100_000
    onward = np.minimum(np.arange(size)[:, None] + [0, 1], size - 1).ravel()
    transitions = sparse.csr_array((np.ones(2 * size), onward, np.arange(2 * size + 1)))
    aw.solve(aw.MDP(transitions, 0.9), np.zeros(size))  # Compiling would count as memory.
    tracemalloc.start()
    values = aw.solve(aw.MDP(transitions, 0.9999), np.eye(1, size, size - 1)[0]).values
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(values, 0.9999 ** np.arange(size)[::-1] / (1 - 0.9999), atol=1e-6)
    assert peak < 1000 * transitions.nnz


def test_ties_go_to_the_first_action():
    mdp = aw.domains.gridworld(["." * 9] * 9, 0.9999)
    assert set(aw.solve(mdp, np.full(81, 0.1)).policy) == {"up"}


def test_a_discount_too_near_1_is_an_error_and_not_a_wrong_answer():
    with pytest.raises(ValueError, match="further from 1"):
        labelled(discount=1 - 1e-12)


def test_values_that_overflow_are_an_error():
    with pytest.raises(OverflowError):
        aw.solve(labelled(discount=0.9999), [1e306, 1e307])


def test_discount_1_works_when_every_policy_ends():
    transitions = np.array([[[0.999, 0.001], [0.5, 0.5]], [[0, 0], [0, 0]]])
    solution = aw.solve(aw.MDP(transitions, 1, terminal=[1]), [1, 0])
    np.testing.assert_allclose(solution.values, [1000, 0])


def test_discount_1_is_refused_when_some_policy_never_ends():
    with pytest.raises(ValueError, match=r"'home'.*never reaches a terminal"):
        labelled(discount=1, terminal=["work"])


def test_terminal_rows_count_for_nothing():
    world = random_world(3)
    transitions, allowed = world.transitions.copy(), np.ones((5, 3), bool)
    allowed[[1, 3]] = False
    expected = optimal_q(transitions, np.array([1.0, 0, 2, 0, 4]), 0.9, allowed)
    transitions[1], transitions[3] = np.nan, 0
    solution = aw.solve(aw.MDP(transitions, 0.9, terminal=[1, 3]), np.array([1.0, 0, 2, 0, 4]))
    np.testing.assert_allclose(solution.q, np.where(allowed, expected, 0))


def test_rounding_in_a_row_is_absorbed():
    mdp = aw.MDP(np.full((3, 1, 3), 0.333), 0.9999)
    np.testing.assert_allclose(aw.solve(mdp, np.ones(3)).values, 10_000)


def test_the_callers_arrays_are_neither_changed_nor_shared():
    transitions = sparse.csr_array(([0.666, 0.333, 1.0], [1, 0, 1], [0, 2, 3]))
    start, allowed, rewards = np.array([0.5, 0.5]), np.ones((2, 1), bool), np.eye(2)
    belief = aw.Belief(aw.MDP(transitions, start=start, allowed=allowed), rewards)
    expected = aw.Belief(aw.MDP(transitions, start=start), rewards).value()
    assert (transitions.indices.tolist(), transitions.data.tolist()) == (
        [1, 0, 1],
        [0.666, 0.333, 1],
    )
    for array in transitions.data, start, allowed, rewards:
        array[:] = 0
    assert belief.value() == expected


def changed(row):
    transitions = STAY_OR_GO.copy()
    transitions[1, 0] = row
    return transitions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transitions": changed([0.5, 0.4])}, r"state 'work', action 'stay' sum to 0\.9"),
        ({"transitions": changed([0, 0])}, "state 'work', action 'stay' sum to 0"),
        ({"transitions": changed([1.5, -0.5])}, "state 'work', action 'stay' is negative"),
        ({"transitions": changed([np.nan, 1])}, "state 'work', action 'stay' is NaN"),
        ({"transitions": np.ones((2, 2, 3))}, r"shape \(S, A, S\).*\(2, 2, 3\)"),
        ({"transitions": sparse.eye_array(3, 2)}, r"\(3, 2\)"),
        ({"transitions": sparse.coo_array((3_000_000, 3_000_000))}, "limit of 2,000,000"),
        ({"discount": 1.1}, "discount"),
        ({"discount": np.nan}, "discount"),
        ({"start": "hom"}, "did you mean 'home'"),
        ({"start": [0.5, 0.2]}, r"sum to 0\.7"),
        ({"states": None, "start": -1}, "unknown state -1"),
        ({"states": None, "terminal": [2]}, "unknown state 2"),
        ({"states": ["a", "a"]}, "more than once"),
        ({"actions": ["a"]}, "expected 2 action labels"),
        ({"allowed": [[1, 1], [0, 0]]}, "'work' allows no action"),
        ({"allowed": [True, True]}, "shape"),
    ],
)
def test_a_bad_world_is_refused_with_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        labelled(**options)


@pytest.mark.parametrize(("reward", "message"), [([1, 2, 3], r"\(3,\)"), ([1, np.nan], "NaN")])
def test_a_bad_reward_is_refused_with_the_cause(reward, message):
    with pytest.raises(ValueError, match=message):
        aw.solve(labelled(), reward)


def episodic_values(table, discount):
    values = np.zeros(len(table))
    for _ in range(250):
        values = np.array(
            [
                max(
                    sum(p * (r + discount * values[t] * (not done)) for p, t, r, done in steps)
                    for steps in table[s].values()
                )
                for s in range(len(table))
            ]
        )
    return values


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_gymnasium_episodes_earn_nothing_after_they_end(name):
    env = gymnasium.make(name)
    mdp, starts = aw.MDP.from_gymnasium(env, 0.9), env.unwrapped.initial_state_distrib > 0
    values = aw.solve(mdp, aw.gymnasium_reward(env)).values
    np.testing.assert_allclose(
        values[starts], episodic_values(env.unwrapped.P, 0.9)[starts], atol=1e-9
    )


def test_a_state_that_only_sometimes_ends_an_episode_stays_live():
    table = {
        0: {0: [(1.0, 1, 5.0, True)], 1: [(1.0, 1, 0.0, False)]},
        1: {a: [(1.0, 0, 1.0, False)] for a in (0, 1)},
    }
    env = SimpleNamespace(P=table)
    mdp = aw.MDP.from_gymnasium(env, 0.9)
    assert mdp.terminal == ("end",)
    np.testing.assert_allclose(
        aw.solve(mdp, aw.gymnasium_reward(env)).values.iloc[:2], episodic_values(table, 0.9)
    )


def test_an_environment_without_a_table_is_refused():
    with pytest.raises(ValueError, match="no transition table"):
        aw.MDP.from_gymnasium(gymnasium.make("CartPole-v1"))
