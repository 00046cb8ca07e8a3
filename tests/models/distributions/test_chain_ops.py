import functools

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import chain_oracles as oracles
from askwise.inference.chains import passes
from askwise.inference.chains.stationary import stationary
from askwise.models.distributions import chain_ops
from chain_oracles import UNCOMPILED, Enumeration, log, numeric_gradient, random_chain, small_chains


@functools.cache
def compiled(transition_ndim):
    """Terms, and the gradients of their weighted sum."""
    chain = [pt.dvector(), pt.tensor(shape=[None] * transition_ndim), pt.dmatrix()]
    lengths, weights = pt.lvector(), pt.dvector()
    terms = chain_ops.one_step_terms(*chain, lengths)
    outputs = [terms, *pytensor.grad(terms @ weights, chain)]
    return pytensor.function([*chain, lengths, weights], outputs, mode=UNCOMPILED)


def run(initial, transition, table, lengths=None, weights=None):
    lengths = [len(table)] if lengths is None else lengths
    weights = np.ones(len(table)) if weights is None else weights
    return compiled(np.ndim(transition))(initial, transition, table, lengths, weights)


@given(small_chains())
def test_gradients_are_the_expected_counts(chain):
    initial, transition, _ = chain
    oracle = Enumeration(*chain)
    terms, by_initial, by_transition, by_table = run(*chain)
    visits = np.eye(oracle.states)[oracle.paths]
    moves = np.einsum("p,pti,ptj->tij", oracle.posterior, visits[:, :-1], visits[:, 1:])
    assert_allclose(terms, oracle.terms, atol=1e-10)
    assert_allclose(by_table, oracle.smoothed, atol=1e-10)
    assert_allclose(by_initial * initial, oracle.smoothed[0], atol=1e-10)
    expected = moves if transition.ndim == 3 else moves.sum(axis=0)
    assert_allclose(by_transition * transition, expected, atol=1e-10)


@pytest.mark.parametrize(("states", "varies"), [(2, True), (5, False)])
@pytest.mark.parametrize("outlier", [0, 500])
def test_any_weighting_of_the_terms_has_the_right_gradient(rng, states, varies, outlier):
    chain = list(random_chain(rng, states, 9, varies=varies))
    if outlier:  # No state leads to state 0, so the sequence that demands it has to use logs.
        chain[1][..., 0] = 0
        chain[2][6, 0] += outlier
    lengths, weights = [1, 3, 5], rng.normal(size=9)
    _, *gradients = run(*chain, lengths, weights)
    for which, gradient in enumerate(gradients):
        free = chain[which] != 0

        def value(point, which=which, free=free):
            moved = [*chain[:which], point * free, *chain[which + 1 :]]
            return passes.one_step_terms(*moved, lengths) @ weights

        assert_allclose(gradient * free, numeric_gradient(value, chain[which], 1e-7), atol=1e-5)


def test_the_gradient_at_a_zero_is_the_one_sided_slope(rng):
    initial, transition, table = np.array([1.0, 0]), np.eye(2), rng.normal(size=(6, 2))
    _, by_initial, by_transition, _ = run(initial, transition, table)
    base = table[:, 0].sum()
    switches = [table[:step, 0].sum() + table[step:, 1].sum() for step in range(1, 6)]
    assert by_initial[1] == pytest.approx(np.exp(table[:, 1].sum() - base))
    assert by_transition[0, 1] == pytest.approx(np.exp(logsumexp(switches) - base))


def test_a_long_left_to_right_chain_has_finite_correct_gradients():
    table = log(oracles.UNDERFLOW_EMISSION).T[oracles.UNDERFLOW_Y]

    def value(leave):
        return oracles.Hmmlearn.of([1, 0], [[1 - leave, leave], [0, 1]]).score(table)

    terms, *gradients = run(*oracles.UNDERFLOW.values(), table)
    assert terms.sum() == pytest.approx(oracles.UNDERFLOW_LOG_LIKELIHOOD, abs=1e-6)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    slope = gradients[1][0, 1] - gradients[1][0, 0]
    assert slope == pytest.approx(numeric_gradient(value, 0.01), rel=1e-6)


@pytest.mark.parametrize("transition", [np.eye(2), [[0.9, 0.1], [0.2, 0.8]]])
def test_long_sequences_do_not_overflow(transition):
    table = np.tile([-5.0, 0], (20_000, 1))
    _, *gradients = run([1, 0], transition, table)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert (gradients[1] * transition).sum() == pytest.approx(19_999)


def test_impossible_and_undefined_evidence():
    terms, *gradients = run([1, 0], np.eye(2), log([[1, 1], [0, 1], [1, 1]]))
    assert terms.sum() == -np.inf
    assert not any(gradient.any() for gradient in gradients)
    assert np.isnan(run([0.5, 0.5], np.eye(2), [[0, 0], [np.nan, 0], [0, 0]])[0].sum())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": np.eye(3)}, "number of states"),
        ({"table": np.zeros((4, 3))}, "number of states"),
        ({"transition": np.ones((2, 2, 2))}, "one matrix per move"),
        ({"transition": np.ones((5, 2, 2))}, "one matrix per move"),
        ({"lengths": [2, 3]}, "another number of steps"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 6]}, "another number of steps"),
        ({"lengths": [5, -1]}, "at least one step"),
    ],
)
def test_bad_shapes_never_reach_a_kernel(change, message):
    good = {"initial": [0.5, 0.5], "transition": np.eye(2), "table": np.zeros((4, 2))}
    with pytest.raises(ValueError, match=message):
        run(**good | change)


def test_the_total_takes_plain_arrays(rng):
    chain = random_chain(rng, 3, 4)
    total = chain_ops.log_likelihood(*chain).eval(mode=UNCOMPILED)
    assert total == pytest.approx(Enumeration(*chain).log_likelihood)


def test_the_stationary_distribution_has_a_gradient(rng):
    logits, weights = rng.normal(size=(4, 4)), rng.normal(size=4)
    symbol = pt.dmatrix()
    value = chain_ops.stationary(pt.special.softmax(symbol, axis=1)) @ weights

    def exact(point):
        return stationary(np.exp(point - logsumexp(point, 1, keepdims=True))) @ weights

    gradient = pytensor.grad(value, symbol).eval({symbol: logits}, mode=UNCOMPILED)
    assert_allclose(gradient, numeric_gradient(exact, logits), atol=1e-8)
