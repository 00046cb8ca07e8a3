import functools
import itertools

import numpy as np
import pytest

import askwise as aw
from oracles import random_world


def worth(world, states):
    table = world.likelihood()
    joint = functools.reduce(
        lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), (table[:, s] for s in states)
    )
    return world.worth(joint)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_small_questionnaire_is_the_best_of_all_sets(size):
    world = random_world(11, hypotheses=8, rationality=1.0)
    best = aw.best_questionnaire(world.belief(), size)
    assert best.exhaustive
    assert best.evoi == pytest.approx(
        max(worth(world, s) for s in itertools.combinations(world.live, size)), abs=1e-7
    )


def test_a_large_one_reports_its_true_worth_and_beats_the_top_of_the_ranking():
    world = random_world(11, states=40, actions=2, hypotheses=30, rationality=np.inf)
    best = aw.best_questionnaire(world.belief(), 4)
    assert (best.exhaustive, best.sampled, len(set(best.queries))) == (False, False, 4)
    assert best.evoi == pytest.approx(
        worth(world, [query.state for query in best.queries]), abs=1e-7
    )
    assert best.evoi > worth(
        world, [query.state for query in aw.rank_queries(world.belief())["query"][:4]]
    )


def test_many_noisy_questions_are_valued_from_a_sample_of_answers():
    world = random_world(11, states=12, actions=2, hypotheses=5, rationality=0.5)
    world.allowed[:] = True
    best = aw.best_questionnaire(world.belief(), 10)
    assert best.sampled
    # The regret that is left lies between 0 and the largest loss, which bounds its spread.
    margin = 4 * world.belief().losses().max() / 2 / np.sqrt(256)
    assert best.evoi == pytest.approx(
        worth(world, [query.state for query in best.queries]), abs=margin
    )


def test_too_many_questions_are_refused():
    with pytest.raises(ValueError, match="cannot pick 9"):
        aw.best_questionnaire(random_world(0).belief(), 9)
