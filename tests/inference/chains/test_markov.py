import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from askwise.inference.chains import markov
from chain_oracles import Enumeration, random_chain


def test_prediction_multiplies_the_right_moves(rng):
    initial, moves, _ = random_chain(rng, 3, 5, varies=True)
    expected = [initial @ moves[2], initial @ moves[2] @ moves[3]]
    assert_allclose(markov.predict_states(initial, moves, 2, now=2), expected)
    with pytest.raises(ValueError, match="holds 4 moves"):
        markov.predict_states(initial, moves, 3, now=2)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda a: np.tile(a, (39_999, 1, 1))]
)
def test_simulated_paths_follow_the_chain(rng, form):
    initial, transition, _ = random_chain(rng, 3, 4, zeros=0.4)
    paths = markov.simulate_states(initial, form(transition), [4] * 10_000, rng).reshape(-1, 4)
    Enumeration(initial, transition, np.zeros((4, 3))).assert_drawn_from_posterior(paths)


def test_a_walk_stops_at_a_state_without_moves():
    with pytest.raises(ValueError, match="all zero"):
        markov.simulate_states([1, 0], [[0, 1], [0, 0]], [3])
