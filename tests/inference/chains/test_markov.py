import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from askwise.inference.chains import for_samplers, markov
from chain_oracles import Enumeration, random_chain

SOLVERS = [markov.stationary, lambda matrix: for_samplers.stationary_and_response(matrix)[0]]


@pytest.mark.parametrize("solve", SOLVERS)
@given(st.integers(0, 2**32), st.integers(1, 12))
def test_the_stationary_distribution_is_the_limit(solve, seed, states):
    _, transition, _ = random_chain(np.random.default_rng(seed), states, 1, zeros=0.6)
    transition = 0.8 * transition + 0.2 * np.eye(states)[-1]
    assert_allclose(solve(transition), np.linalg.matrix_power(transition, 300)[0], atol=1e-12)


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize(
    ("transition", "expected"),
    [
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0.5, 0.5], [0, 1]], [0, 1]),
        ([[1, 1e-18], [3e-18, 1]], [0.75, 0.25]),
    ],
    ids=["periodic", "absorbing", "sticky"],
)
def test_awkward_chains(solve, transition, expected):
    assert_allclose(solve(np.array(transition, float)), expected, atol=1e-15)


def test_several_stationary_distributions_are_refused():
    transition = np.kron(np.eye(2), [[0.3, 0.7], [0.6, 0.4]])
    with pytest.raises(ValueError, match="2 groups"):
        markov.stationary(transition)
    assert np.isnan(for_samplers.stationary_and_response(transition)[0]).all()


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
