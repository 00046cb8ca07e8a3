import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

from askwise.inference.chains import stationary as solver
from askwise.inference.chains.stationary import stationary, with_gradient
from chain_oracles import double_well, numeric_gradient, random_chain


def dense(matrix):
    return with_gradient(matrix, np.zeros(len(matrix)))[0]


SOLVERS = [stationary, dense]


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
        stationary(transition)
    assert np.isnan(dense(transition)).all()


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("states", [21, 101])
def test_rare_moves_keep_their_digits(rng, solve, states):
    transition, expected = double_well(states)
    order = rng.permutation(states)
    assert_allclose(solve(transition.toarray()[order][:, order]), expected[order], rtol=1e-11)


@pytest.mark.parametrize("states", [1001, 20_001])
def test_a_barrier_may_be_higher_than_any_float(rng, states):
    """Beside a ring of three, so that eliminating states joins others across the barrier."""
    line, expected = double_well(states)
    transition = sparse.kron(line, np.full((3, 3), 1 / 3), format="csr")
    order = rng.permutation(3 * states)
    found = stationary(transition[order][:, order])
    assert_allclose(found, np.repeat(expected / 3, 3)[order], rtol=1e-6, atol=1e-300)


def test_a_large_chain_with_a_restart():
    states, restart = 50_000, 1e-3
    rows = np.arange(states)
    ageing = sparse.coo_array(
        (np.full(states, 1 - restart), (rows, np.minimum(rows + 1, rows[-1])))
    )
    back = sparse.coo_array((np.full(states, restart), (rows, 0 * rows)), (states, states))
    assert_allclose(stationary(ageing + back)[:-1], restart * (1 - restart) ** rows[:-1], rtol=1e-9)


def test_a_chain_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_FILL", 20)
    with pytest.raises(ValueError, match="too tangled"):
        stationary(np.full((10, 10), 0.1))


@pytest.mark.parametrize("transient", [False, True])
def test_the_gradient_is_the_slope(rng, transient):
    _, transition, [reward] = random_chain(rng, 5, 1)
    if transient:
        transition[:, 0] += transition[:, -1]
        transition[:, -1] = 0
    _, gradient = with_gradient(transition, reward)
    for i, j in np.argwhere(~np.eye(5, dtype=bool)):
        nudge = 1e-7 * np.outer(np.eye(5)[i], np.eye(5)[j] - np.eye(5)[i])
        before, after = (
            np.linalg.matrix_power(m, 200)[0] for m in (transition, transition + nudge)
        )
        assert gradient[i, j] == pytest.approx((after - before) @ reward / 1e-7, abs=1e-5)


def test_the_gradient_survives_rare_moves(rng):
    transition, reward = double_well(41)[0].toarray(), rng.normal(size=41)
    up, down = np.diag(transition, 1), np.diag(transition, -1)

    def mean(log_up):
        return softmax(np.cumsum([0, *(log_up - np.log(down))])) @ reward

    gradient = np.diag(with_gradient(transition, reward)[1], 1) * up
    assert_allclose(gradient, numeric_gradient(mean, np.log(up)), atol=1e-7)
