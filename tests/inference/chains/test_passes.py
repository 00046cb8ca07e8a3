import numba
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from askwise.inference.chains import passes
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.chains.passes import ImpossibleEvidenceError
from chain_oracles import Enumeration, Hmmlearn, log, random_chain, small_chains

POSTERIORS = [passes.filter_states, passes.smooth_states, passes.viterbi, passes.sample_paths]
EXACT = [passes.log_likelihood, passes.one_step_terms, *POSTERIORS[:3]]


def assert_matches_hmmlearn(initial, transition, table, lengths=None):
    oracle = Hmmlearn.of(initial, transition)
    expected, smoothed = oracle.score_samples(table, lengths)
    for form in transition, sparse.csr_array(transition):
        chain = initial, form, table, lengths
        assert passes.log_likelihood(*chain) == pytest.approx(expected, rel=1e-12)
        assert passes.one_step_terms(*chain).sum() == pytest.approx(expected, rel=1e-12)
        # hmmlearn never normalises, so its rounding error grows with the log-likelihood.
        assert_allclose(passes.smooth_states(*chain), smoothed, atol=1e-13 * abs(expected))
        assert_array_equal(passes.viterbi(*chain), oracle.predict(table, lengths))


@given(small_chains())
def test_every_pass_equals_enumeration(chain):
    initial, transition, table = chain
    oracle = Enumeration(*chain)
    for form in (
        [transition] if transition.ndim == 3 else [transition, sparse.coo_array(transition)]
    ):
        chain = initial, form, table
        assert passes.log_likelihood(*chain) == pytest.approx(oracle.log_likelihood, abs=1e-10)
        assert_allclose(passes.one_step_terms(*chain), oracle.terms, atol=1e-10)
        assert_allclose(passes.filter_states(*chain), oracle.filtered, atol=1e-10)
        assert_allclose(passes.smooth_states(*chain), oracle.smoothed, atol=1e-10)
        assert_array_equal(passes.viterbi(*chain), oracle.paths[oracle.joints.argmax()])


@pytest.mark.parametrize("states", [2, 3, 5, 8, 9, 32, 33, 70])
@pytest.mark.parametrize(("zeros", "spread"), [(0, 1), (0.7, 5), (0.7, 300), (0, 300)])
def test_long_ragged_sequences_equal_hmmlearn(rng, states, zeros, spread):
    lengths = [1, 50, 1100, 2, 1]
    chain = random_chain(rng, states, sum(lengths), zeros=zeros, spread=spread)
    assert_matches_hmmlearn(*chain, lengths)


def test_a_left_to_right_chain_recovers_states_that_underflowed(rng):
    transition = 0.9 * np.eye(5) + 0.1 * np.eye(5, k=1)
    transition[-1, -1] = 1
    favoured = np.repeat([4, 0, 2], [300, 900, 300])
    table = 3 * np.eye(5)[favoured] + rng.normal(size=(1500, 5))
    assert_matches_hmmlearn(np.eye(5)[0], transition, table, [1480, 20])


@pytest.mark.parametrize("rare", [1e-30, 1e-60, 1e-69, 1e-90, 1e-250, 5e-324])
def test_a_rare_move_is_not_lost(rare):
    table = np.array([[0, 0], [0, -200], [-2000, 0], [0, -900.0], [-10, 0]])
    for initial in [1, 0], [rare, 1]:
        chain = np.array(initial, float), np.array([[1, rare], [rare, 1]]), table
        oracle = Enumeration(*chain)
        assert passes.log_likelihood(*chain) == pytest.approx(oracle.log_likelihood)
        assert_allclose(passes.smooth_states(*chain), oracle.smoothed, atol=1e-12)


def test_chains_near_the_limits_of_the_fast_pass_equal_enumeration(rng):
    def tiny(shape, digits):
        return np.where(rng.random(shape) < 0.5, 10.0 ** -rng.uniform(0, digits, shape), 1)

    for _ in range(400):
        initial, transition = tiny(2, 80), tiny((2, 2), 75)
        transition /= transition.sum(axis=1, keepdims=True)
        chain = initial / initial.sum(), transition, 2 * np.log(tiny((5, 2), 200))
        oracle = Enumeration(*chain)
        assert passes.log_likelihood(*chain) == pytest.approx(oracle.log_likelihood, abs=1e-11)
        assert_allclose(passes.smooth_states(*chain), oracle.smoothed, rtol=0, atol=1e-12)


def test_evidence_for_an_unreachable_state_does_not_overflow():
    chain = np.array([1.0, 0]), np.eye(2), np.tile([-5.0, 0], (2000, 1))
    assert passes.log_likelihood(*chain) == pytest.approx(-10_000)
    assert_allclose(passes.smooth_states(*chain), np.tile([1, 0], (2000, 1)))


def test_likelihoods_are_exponentiated_to_full_precision():
    gaps = np.linspace(-200, 0, 5001)
    table = np.column_stack([np.zeros_like(gaps), gaps])
    filtered = passes.filter_states(np.full(2, 0.5), np.full((2, 2), 0.5), table)
    assert_allclose(filtered[:, 1] / filtered[:, 0], np.exp(gaps), rtol=2e-15)


@pytest.mark.parametrize("states", [2, 3, 40])
@pytest.mark.parametrize("zeros", [0, 0.9])
@pytest.mark.parametrize("run", EXACT)
def test_short_forms_of_evidence_equal_the_matrix(rng, run, states, zeros):
    initial, transition, table = random_chain(rng, states, 7, zeros=zeros, spread=3)
    rows, values = rng.integers(7, size=2500), rng.normal(size=2500)
    values[::9] = np.nan
    means, deviations = rng.normal(size=states), rng.uniform(0.3, 2, states)
    densities = np.nan_to_num(stats.norm.logpdf(values[:, None], means, deviations))
    for short, matrix in [
        (LogLikelihoods.of(table, rows), table[rows]),
        (LogLikelihoods.normal(values, means, deviations), densities),
    ]:
        assert_allclose(short.matrix(), matrix, atol=1e-13)
        expected = run(initial, transition, matrix, [2000, 500])
        assert_allclose(run(initial, transition, short, [2000, 500]), expected, atol=1e-9)


@pytest.mark.parametrize("run", EXACT)
def test_varying_moves_are_counted_end_to_end(rng, run):
    initial, transition, table = random_chain(rng, 3, 9, varies=True)
    parts = run(initial, transition[:3], table[:4]), run(initial, transition[4:], table[4:])
    expected = sum(parts) if run is passes.log_likelihood else np.concatenate(parts)
    assert_allclose(run(initial, transition, table, [4, 5]), expected)


@pytest.mark.parametrize("run", EXACT)
def test_threads_change_nothing(rng, monkeypatch, run):
    chain = *random_chain(rng, 3, 3000, zeros=0.6, spread=60), [3] * 500 + [500] * 3
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    alone = run(*chain)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(passes, "_WORTH_A_THREAD", 1)
    assert_array_equal(run(*chain), alone)


@pytest.mark.parametrize(("varies", "zeros"), [(False, 0), (True, 0.5)])
@pytest.mark.parametrize("outlier", [0, 2000])
def test_path_draws_follow_the_joint_posterior(rng, varies, zeros, outlier):
    initial, transition, table = random_chain(rng, 3, 4, varies=varies, zeros=zeros)
    initial[0] = 1e-200 if outlier else initial[0]
    table[0, 0] += outlier
    paths = passes.sample_paths(initial, transition, table, draws=20_000, random_seed=rng)
    Enumeration(initial, transition, table).assert_drawn_from_posterior(paths)


@pytest.mark.parametrize("states", [2, 9])
def test_ties_go_to_the_first_state(states):
    uniform = np.full((states, states), 1 / states)
    for form in uniform, sparse.csr_array(uniform):
        assert not passes.viterbi(uniform[0], form, np.zeros((6, states))).any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_impossible_evidence_is_named(form):
    table = log([[1, 0], [1, 1], [1, 0], [1, 1], [0, 1], [1, 1]])
    chain = np.full(2, 0.5), form(np.eye(2)), table, [2, 4]
    assert passes.log_likelihood(*chain) == -np.inf
    assert_allclose(passes.one_step_terms(*chain), log([0.5, 1, 0.5, 1, 0, 0]))
    for run in POSTERIORS:
        with pytest.raises(ImpossibleEvidenceError, match="step 2 of sequence 1"):
            run(*chain)


@pytest.mark.parametrize("run", EXACT)
def test_any_layout_is_read_and_nothing_is_written(rng, run):
    chain = random_chain(rng, 3, 20)
    awkward = [np.asfortranarray(array).copy("F") for array in chain]
    assert_array_equal(run(*awkward), run(*chain))
    for array, original in zip(awkward, chain, strict=True):
        assert_array_equal(array, original)
        assert original.flags.writeable


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": np.eye(3)}, "transition has shape"),
        ({"transition": np.ones((2, 2, 2))}, "holds 2 moves, but 4 steps need 3"),
        ({"transition": np.ones((9, 2, 2)), "lengths": [2, 2]}, "end to end"),
        ({"log_likelihoods": np.zeros((4, 3))}, "evidence has 3"),
        ({"log_likelihoods": np.zeros((0, 2))}, "at least one step"),
        ({"log_likelihoods": [[0, 0], [0, np.nan]]}, "observation 1 under state 1 is nan"),
        ({"log_likelihoods": [[np.inf, 0]]}, "observation 0 under state 0 is inf"),
        ({"lengths": [1, 2]}, "add up to 3"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 6]}, "add up to"),
        ({"initial": np.log([0.5, 0.5])}, "must be probabilities"),
        ({"transition": [[0.9, 0.5], [0.1, 0.5]]}, "sum to 1"),
        ({"transition": [[np.nan, 1], [0, 1]]}, "must be probabilities"),
        ({"transition": sparse.csr_array(([1.0, 1.0], [0, 9], [0, 1, 2]), (2, 2))}, "indices"),
        ({"lengths": [5, -1]}, "at least 1"),
        ({"lengths": [2.0, 2.0]}, "whole numbers"),
    ],
)
def test_bad_arguments_never_reach_a_kernel(change, message):
    good = {"initial": [0.5, 0.5], "transition": np.eye(2), "log_likelihoods": np.zeros((4, 2))}
    with pytest.raises(ValueError, match=message):
        passes.log_likelihood(**good | change)


@pytest.mark.parametrize("row", [-1, 2])
def test_rows_outside_the_table_are_refused(row):
    with pytest.raises(ValueError, match="between 0 and 1"):
        LogLikelihoods.of(np.zeros((2, 2)), [0, row])
