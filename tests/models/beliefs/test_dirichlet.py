import itertools

import numpy as np
import pytest
from scipy.stats import beta

import askwise as aw
from oracles import optimal_q, random_world


def tree(left=0.5, right=0.5):
    """0 → {1, 2}, 1 → {3, 4}, 2 → {5, 6}; a leaf pays, and then the episode ends in 7."""
    transitions = np.zeros((8, 2, 8))
    for node in range(3):
        transitions[node, :, 2 * node + 1 : 2 * node + 3] = [[left, 1 - left], [1 - right, right]]
    transitions[3:, :, 7] = 1
    return aw.MDP(transitions, 1, start=0, terminal=[7])


def assert_worth(belief, expected):
    table = aw.rank_queries(belief, expected).set_index("query")
    for query, value in expected.items():
        assert abs(table.evoi[query] - value) < 4 * table.mcse[query] + 5e-6 < value / 10
    assert aw.best_query(belief, expected).query == max(expected, key=expected.get)


def test_transition_queries_on_the_tree():
    counts = {(s, a): {2 * s + 1: 1, 2 * s + 2: 1} for s in range(3) for a in range(2)}
    belief = aw.DirichletBelief(tree(), {4: 0.4, 5: 1}, transition_counts=counts, draws=20_000)
    assert_worth(
        belief, {aw.TransitionQuery(s, 0): v for s, v in enumerate([0.0375, 0.025, 0.0625])}
    )


def test_reward_queries_on_the_tree():
    counts = {leaf: {0: 1, 1: 1, 2: 1} for leaf in range(3, 7)}
    belief = aw.DirichletBelief(tree(0.9, 0.8), reward_counts=counts, draws=200_000)
    assert_worth(
        belief, {aw.RewardQuery(s): v for s, v in enumerate([0.12833, 0.11667, 0.11667, 0.105], 3)}
    )


@pytest.mark.parametrize("action", [0, 1])
def test_with_cycles_it_matches_solving_each_drawn_world(action, rng):
    transitions, reward = random_world(1, actions=2).transitions, np.array([0, 1, -1, 0.5, 0])
    counts = {(0, action): {0: 0.5, 1: 0.5, 2: 0.5}}
    belief = aw.DirichletBelief(aw.MDP(transitions, 0.9, start=0), reward, transition_counts=counts)
    committed, gains = np.eye(2, dtype=bool)[belief.policy()], []
    for transitions[0, action] in np.pad(rng.dirichlet([0.5] * 3, 1500), ((0, 0), (0, 2))):
        best, kept = (
            optimal_q(transitions, reward, 0.9, mask)[0].max() for mask in (None, committed)
        )
        gains.append(best - kept)
    best = aw.best_query(belief)
    assert (
        abs(best.evoi - np.mean(gains))
        < 4 * np.hypot(best.mcse, np.std(gains) / np.sqrt(1500))
        < best.evoi
    )


def test_an_answer_becomes_known():
    belief = aw.DirichletBelief(tree(1, 1), None, {3: {0: 1, 4: 1}}, {(0, 0): {1: 1, 2: 1}})
    assert belief.value() == pytest.approx(1)
    informed = belief.observe(aw.RewardQuery(3), {4: 1}).observe(
        aw.TransitionQuery(0, 0), {1: 0.75, 2: 0.25}
    )
    assert (informed.value(), informed.queries, len(belief.queries)) == (pytest.approx(3), [], 2)
    with pytest.raises(ValueError, match="not uncertain"):
        informed.observe(aw.RewardQuery(3), {4: 1})
    with pytest.raises(ValueError, match="unknown outcome 7"):
        belief.observe(aw.RewardQuery(3), {7: 1})


def test_a_loop_is_judged_on_drawn_worlds_and_not_in_the_mean_one():
    """Staying pays 1 and loops with a Beta(½, ½) chance p. Leaving pays a sure 4.95."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, 0, 1] = transitions[0, 1, 2] = transitions[1, :, 2] = 1
    allowed = [[1, 1], [1, 0], [0, 0]]
    mdp = aw.MDP(transitions, 0.99, 0, terminal=[2], allowed=allowed)
    reward = [[0, 4.95], [1 / 0.99, 0], [0, 0]]
    belief = aw.DirichletBelief(mdp, reward, transition_counts={(1, 0): {1: 0.5, 2: 0.5}})
    staying = 1 / (1 - 0.99 * beta(0.5, 0.5).ppf((np.arange(10**5) + 0.5) / 10**5))
    best = aw.best_query(belief)
    assert belief.policy()[0] == 0
    assert belief.value() == pytest.approx(staying.mean(), abs=0.1)  # Four standard errors.
    assert abs(best.evoi - np.maximum(4.95 - staying, 0).mean()) < 4 * best.mcse < 0.02
    assert belief.regret() == pytest.approx(best.evoi)


def test_with_several_loops_the_policy_is_the_best_of_all_on_the_drawn_worlds(rng):
    world = random_world(3, states=4, actions=2, discount=0.95)
    counts = {(state, 0): {state: 0.4, (state + 1) % 4: 0.4} for state in range(3)}
    reward = rng.normal(size=(4, 2))
    belief = aw.DirichletBelief(aw.MDP(world.transitions, 0.95, 0), reward, None, counts)
    worlds = np.repeat(world.transitions[None], 20_000, axis=0)
    for state in range(3):
        worlds[:, state, 0] = 0
        worlds[:, state, 0, state : state + 2] = rng.dirichlet([0.4, 0.4], len(worlds))
    values = {
        policy: np.linalg.solve(
            np.eye(4) - 0.95 * worlds[:, range(4), policy], reward[range(4), policy][:, None]
        )[:, 0, 0]
        for policy in itertools.product(range(2), repeat=4)
    }
    best = max(values.values(), key=np.mean)
    assert values[tuple(belief.policy())].mean() == pytest.approx(best.mean())
    assert (
        abs(belief.value() - best.mean()) <= 4 * best.std() * np.sqrt(1 / 4000 + 1 / 20_000) + 1e-9
    )
