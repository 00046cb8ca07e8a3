import numpy as np
import pytest
from scipy.stats import entropy

import askwise as aw
from askwise.strategies import Turn
from oracles import random_world

WORLD = random_world(5, states=9, hypotheses=12)


def turn(queries=None, seed=0, belief=None):
    belief = belief or WORLD.belief()
    return Turn(
        belief, queries or aw.ActionQuery.everywhere(belief.mdp), rng=np.random.default_rng(seed)
    )


@pytest.mark.parametrize("kind", aw.strategies.available().values())
def test_contract(kind):
    """Any strategy picks from any mix of queries on offer, and is as repeatable as it says."""
    belief = WORLD.belief()
    mixed = [aw.ActionQuery(1), aw.RatingQuery(2), *aw.trajectory_queries(belief, count=2)]
    certain = aw.Belief(belief.mdp, WORLD.rewards[:1])
    for queries in mixed, mixed[-1:]:
        assert kind().choose(turn(queries)) in queries
        assert kind().choose(turn(queries, belief=certain)) in queries
    assert kind().choose(turn(seed=1)) == kind().choose(turn(seed=1))
    assert (len({kind().choose(turn(seed=seed)) for seed in range(6)}) == 1) == kind().deterministic
    assert getattr(aw.strategies, kind.__name__) is kind


def test_information_gain_picks_the_most_mutual_information():
    table = WORLD.likelihood()[:, WORLD.live]
    gains = entropy(np.tensordot(WORLD.weights, table, 1), axis=1) - WORLD.weights @ entropy(
        table, axis=2
    )
    assert aw.strategies.InformationGain().choose(turn()).state == WORLD.live[gains.argmax()]


def test_active_sampling_orders_by_the_entropy_of_binned_policies():
    world = random_world(5, states=9, hypotheses=12, ties=True, rationality=np.inf)
    bins = np.minimum(world.likelihood() * 10 + 1e-9, 9).astype(int)
    scores = np.array(
        [
            np.mean([entropy(np.bincount(b, world.weights)) for b in bins[:, s].T])
            for s in world.live
        ]
    )
    order = aw.strategies.ActiveSampling().order(turn(belief=world.belief()))
    np.testing.assert_allclose(scores[order], np.sort(scores)[::-1])


@pytest.mark.parametrize(
    ("budget", "count"),
    [({"evaluations": 1}, 1), ({"evaluations": 3}, 3), ({"seconds": 0}, 4), ({"seconds": 1e6}, 9)],
)
def test_the_hybrid_picks_the_best_of_what_its_budget_reaches(budget, count):
    reached = WORLD.live[aw.strategies.ActiveSampling().order(turn())[:count]]
    assert aw.strategies.Hybrid(**budget).choose(turn()).state == max(reached, key=WORLD.evoi().get)


def test_an_unknown_strategy_lists_the_known_ones():
    with pytest.raises(ValueError, match="emg-aqs"):
        aw.Interview(WORLD.belief(), strategy="best")


def test_a_strategy_needs_no_name_and_harms_no_other():
    class Last(aw.strategies.Strategy):
        def choose(self, turn):
            return turn.queries[-1]

    assert aw.Interview(WORLD.belief(), strategy=Last()).ask().state == WORLD.live[-1]
    assert aw.Interview(WORLD.belief()).ask() == aw.best_query(WORLD.belief()).query
