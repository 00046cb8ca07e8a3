"""What every kind of query must satisfy. Add a few examples of a new kind to `EXAMPLES`."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy.special import softmax

import askwise as aw
from oracles import random_world

WORLD = random_world(5, states=6, hypotheses=5, lapse=0.05)
EXAMPLES = {
    aw.ActionQuery: [aw.ActionQuery(0), aw.ActionQuery(2)],
    aw.RatingQuery: [aw.RatingQuery(1), aw.RatingQuery(2, [-2, -0.5, 0.5, 2])],
    aw.TrajectoryQuery: [
        aw.TrajectoryQuery([[(0, 0), (1, 0)], [(2, 0)]]),
        aw.TrajectoryQuery([[(0, 0)], [(1, 0)], [(2, 0), (2, 0), (3, 0)]]),
    ],
}
ALL = [query for examples in EXAMPLES.values() for query in examples]


def likelihood(query):
    return np.exp(WORLD.belief().hypotheses.log_likelihood([query])[0]).T


@pytest.mark.parametrize("query", ALL, ids=repr)
def test_contract(query):
    belief, table = WORLD.belief(), likelihood(query)
    assert table.shape == (5, len(query.answers(belief.mdp)))
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert {query} == {pickle.loads(pickle.dumps(query)), replace(query, cost=1)}
    assert query.describe()
    joint = WORLD.weights * table[:, 0]
    after = belief.observe(query, query.answers(belief.mdp)[0])
    np.testing.assert_allclose(after.probabilities, joint / joint.sum())
    with pytest.raises(ValueError, match="unknown"):
        belief.observe(query, "nonsense")
    with pytest.raises(ValueError, match="cost"):
        replace(query, cost=-1)


def test_all_kinds_mix_in_one_ranking_net_of_cost():
    queries = [replace(query, cost=0.1 * number) for number, query in enumerate(ALL)]
    table = aw.rank_queries(WORLD.belief(), queries)
    np.testing.assert_allclose(
        table.evoi, [WORLD.worth(likelihood(q)) for q in table["query"]], atol=1e-8
    )
    assert (table.evoi - table.cost).is_monotonic_decreasing


def test_all_kinds_have_the_same_likelihood_in_pymc():
    mdp, queries = WORLD.mdp(), ALL[::-1] + ALL
    with pm.Model() as model:
        reward = pm.Flat("reward", shape=WORLD.rewards.shape[1:])
        answers = [query.answers(mdp)[0] for query in queries]
        answer = aw.Answers("answer", mdp, reward, queries, WORLD.user(), observed=answers)
    [terms] = model.compile_logp(answer, sum=False)({"reward": WORLD.rewards[3]})
    np.testing.assert_allclose(terms, [np.log(likelihood(query)[3, 0]) for query in queries])


def chosen(utilities):
    return 0.95 * softmax(WORLD.rationality * utilities, axis=1) + 0.05 / utilities.shape[1]


REWARDS = np.broadcast_to(WORLD.rewards.reshape(5, 6, -1), (5, 6, 3))


def test_trajectories_are_judged_by_their_discounted_return():
    r = REWARDS[:, :, 0]
    returns = np.column_stack([r[:, 0], r[:, 1], r[:, 2] + 0.9 * r[:, 2] + 0.81 * r[:, 3]])
    np.testing.assert_allclose(likelihood(EXAMPLES[aw.TrajectoryQuery][1]), chosen(returns))


def test_ratings_favour_the_level_nearest_the_reward():
    felt = REWARDS[:, 1, WORLD.allowed[1]].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(likelihood(aw.RatingQuery(1)), chosen(-abs(felt - [-1, 0, 1])))


def test_generated_comparisons_are_real_paths_and_reach_the_greedy_guarantee():
    park = aw.domains.park()
    belief = aw.Belief(park.mdp, park.hypotheses.rewards, aw.Boltzmann(np.inf))
    queries = aw.trajectory_queries(belief, options=3)
    for path in queries[0].trajectories:
        steps = [park.mdp.layout.moves[action] for _, action in path[:-1]]
        np.testing.assert_array_equal(np.cumsum([(3, 3), *steps], axis=0), [s for s, _ in path])
    pool = {
        path for query in aw.trajectory_queries(belief, count=99) for path in query.trajectories
    }
    best_of_all = aw.best_query(belief, map(aw.TrajectoryQuery, itertools.combinations(pool, 3)))
    assert aw.best_query(belief, queries).evoi >= (1 - (2 / 3) ** 3) * best_of_all.evoi
    assert aw.trajectory_queries(aw.Belief(park.mdp, np.zeros((2, 36)))) == []
