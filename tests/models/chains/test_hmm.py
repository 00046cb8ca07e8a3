import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import askwise as aw
import chain_oracles as oracles
from chain_oracles import Enumeration, Hmmlearn, log, random_chain

STICKY = [[0.7, 0.3], [0.3, 0.7]]
UMBRELLA = [[0.1, 0.9], [0.8, 0.2]]
DAYS = ["yes", "yes", "no", "yes", "yes"]


@pytest.fixture
def weather():
    return aw.HMM([0.5, 0.5], STICKY, UMBRELLA, ["rain", "dry"], symbols=["no", "yes"])


class TestPublishedAnswers:
    def test_umbrella_world(self, weather):
        filtered = [0.8182, 0.8834, 0.1907, 0.7308, 0.8673]
        smoothed = [0.8673, 0.8204, 0.3075, 0.8204, 0.8673]
        assert_allclose(weather.filter(DAYS).sel(state="rain"), filtered, atol=5e-5)
        assert_allclose(weather.smooth(DAYS).sel(state="rain"), smoothed, atol=5e-5)
        assert weather.log_likelihood(DAYS) == pytest.approx(-3.372502, abs=5e-7)
        path = weather.viterbi(["yes", "yes", "yes", "no"])
        assert path.values.tolist() == ["rain", "rain", "rain", "dry"]

    @pytest.mark.parametrize(("rates", "transition", "expected"), oracles.EARTHQUAKE_FITS)
    def test_earthquakes(self, public_data, rates, transition, expected):
        counts = pd.read_csv(public_data / "earthquakes.csv")["count"]
        hmm = aw.HMM("stationary", transition, stats.poisson(rates))
        assert hmm.log_likelihood(counts) == pytest.approx(expected, abs=1e-4)

    def test_earthquake_forecasts(self, public_data):
        counts = pd.read_csv(public_data / "earthquakes.csv")["count"]
        rates, transition, _ = oracles.EARTHQUAKE_FITS[-1]
        ahead = aw.HMM("stationary", transition, stats.poisson(rates)).predict(counts, steps=30)
        expected = [[0.951, 0.028, 0.021], [0.871, 0.077, 0.052], [0.482, 0.373, 0.145]]
        assert_allclose(ahead.sel(step=[1, 3, 30]), expected, atol=1e-3)

    def test_old_faithful(self, public_data):
        waiting = pd.read_csv(public_data / "geyser.csv")["waiting"]
        transition = [[0, 0, 1], [0.298, 0.575, 0.127], [0.662, 0.276, 0.062]]
        emission = stats.norm([55.30, 75.30, 84.93], [5.809, 3.808, 5.433])
        hmm = aw.HMM("stationary", transition, emission)
        assert hmm.log_likelihood(waiting) == pytest.approx(-1051.138, abs=1e-3)


class TestKnownFaults:
    def test_one_state_underflows(self):
        hmm = aw.HMM(**oracles.UNDERFLOW, emission=oracles.UNDERFLOW_EMISSION)
        y, expected = oracles.UNDERFLOW_Y, oracles.UNDERFLOW_LOG_LIKELIHOOD
        assert hmm.log_likelihood(y) == pytest.approx(expected, abs=1e-6)
        table = log(oracles.UNDERFLOW_EMISSION).T[y]
        smoothed = Hmmlearn.of(**oracles.UNDERFLOW).predict_proba(table)
        assert_allclose(hmm.smooth(y), smoothed, atol=1e-9)
        assert_allclose(hmm.filter(y)[-1], smoothed[-1], atol=1e-9)
        online = hmm.online()
        for observation in y:
            online = online.observe(observation)
        assert online.log_likelihood == pytest.approx(expected, abs=1e-6)

    @pytest.mark.parametrize("transition", [STICKY, np.eye(2)])
    def test_far_outlier(self, transition):
        emission, y = stats.norm([0, 20], 1), np.array([0.1, 70, 19, -50])
        oracle = Enumeration([0.5, 0.5], transition, emission.logpdf(y[:, None]))
        hmm = aw.HMM([0.5, 0.5], transition, emission)
        assert hmm.log_likelihood(y) == pytest.approx(oracle.log_likelihood)
        assert_allclose(hmm.smooth(y), oracle.smoothed, atol=1e-12)

    def test_a_symbol_that_no_state_emits(self):
        hmm, y = aw.HMM([0.5, 0.5], STICKY, [[0.5, 0.5, 0], [0.1, 0.9, 0]]), [0, 1, 2, 0]
        assert hmm.log_likelihood(y) == hmm.log_joint([0] * 4, y) == -np.inf
        for method in hmm.filter, hmm.smooth, hmm.viterbi, hmm.predict, hmm.sample_paths:
            with pytest.raises(ValueError, match=r"step 2 .* impossible"):
                method(y)
        with pytest.raises(ValueError, match=r"step 1 .* impossible"):
            hmm.online().observe(0).observe(2)

    @pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
    def test_a_missing_value_is_summed_out(self, weather, gap):
        filled = [weather.log_likelihood(["yes", symbol, "no"]) for symbol in ("no", "yes")]
        assert weather.log_likelihood(["yes", gap, "no"]) == pytest.approx(np.logaddexp(*filled))
        assert weather.log_likelihood([gap, gap]) == pytest.approx(0)

    def test_ragged_sequences_count_no_padding(self, weather, rng):
        parts = [list(rng.choice(["no", "yes"], size)) for size in (1, 50)]
        for y, lengths in (parts, None), (parts[0] + parts[1], [1, 50]):
            total = sum(map(weather.log_likelihood, parts))
            assert weather.log_likelihood(y, lengths) == pytest.approx(total)
            for index, part in enumerate(parts):
                smoothed = weather.smooth(y, lengths)
                assert_allclose(smoothed[smoothed.sequence == index], weather.smooth(part))
                ahead = weather.predict(y, 2, lengths=lengths).sel(sequence=index)
                assert_allclose(ahead, weather.predict(part, 2))

    def test_a_large_sparse_chain_stays_sparse(self):
        states = 100_000
        here = np.arange(states)
        ring = sparse.coo_array((np.ones(states), (here, (here + 1) % states)))
        transition = (ring + sparse.eye_array(states)) / 2
        hmm = aw.HMM(np.eye(1, states)[0], transition, stats.norm(here, 1))
        y = np.array([0.2, 0.9, 1.1, 2.4])
        small = transition.tocsr()[:4, :4].toarray()
        oracle = Enumeration(np.eye(4)[0], small, stats.norm(here[:4]).logpdf(y[:, None]))
        assert hmm.log_likelihood(y) == pytest.approx(oracle.log_likelihood)
        assert_allclose(hmm.smooth(y)[:, :4], oracle.smoothed)
        assert_array_equal(hmm.viterbi(y), oracle.paths[oracle.joints.argmax()])
        assert_allclose(hmm.stationary(), 1 / states)

    @pytest.mark.parametrize("symbol", [-1, 2, 0.5])
    def test_a_bad_symbol_is_named(self, symbol):
        with pytest.raises(ValueError, match=f"unknown symbol {symbol}"):
            aw.HMM([0.5, 0.5], STICKY, UMBRELLA).filter([0, symbol])

    @pytest.mark.parametrize("form", [np.array, sparse.csr_array])
    def test_rounding_is_absorbed_but_mistakes_are_not(self, form):
        hmm = aw.HMM([0.333] * 3, form([[0.333] * 3] * 3))
        assert hmm.log_likelihood(np.zeros((500, 3))) == pytest.approx(0, abs=1e-10)
        with pytest.raises(ValueError, match=r"transition row 1 sum to 0\.9"):
            aw.HMM([0.5, 0.5], form([[0.5, 0.5], [0.5, 0.4]]))

    def test_a_chain_that_drifts_to_both_ends(self):
        for form in np.asarray, sparse.csr_array:
            hmm = aw.HMM("stationary", form(oracles.conformists()))
            assert_allclose(hmm.initial[[0, -1]], 0.452, atol=5e-4)
            assert_allclose(hmm.stationary(), hmm.initial[::-1], rtol=1e-10)

    def test_later_changes_do_not_leak_in(self):
        arrays = initial, transition, rates = np.full(2, 0.5), np.array(STICKY), np.array([1.0, 5])
        hmm = aw.HMM(initial, transition, stats.poisson(rates))
        before = hmm.log_likelihood([1, 4, 6])
        for array in arrays:
            array[0] = 0
        assert hmm.log_likelihood([1, 4, 6]) == before
        with pytest.raises(ValueError, match="read-only"):
            hmm.transition[0, 0] = 1


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 5), st.booleans(), st.booleans())
def test_any_order_equals_enumeration(seed, order, steps, varies, zeros):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng, 2, steps + 2, order=order, varies=varies, zeros=0.5 * zeros)
    initial, transition, table = *chain[:2], chain[2][:steps]
    hmm, oracle = aw.HMM(initial, transition, order=order), Enumeration(initial, transition, table)

    assert hmm.log_likelihood(table) == pytest.approx(oracle.log_likelihood)
    assert_allclose(hmm.one_step_terms(table), oracle.terms, atol=1e-12)
    assert_allclose(hmm.filter(table), oracle.filtered, atol=1e-12)
    assert_allclose(hmm.smooth(table), oracle.smoothed, atol=1e-12)
    assert_array_equal(hmm.viterbi(table), oracle.paths[oracle.joints.argmax()])
    assert_allclose([hmm.log_joint(path, table) for path in oracle.paths], oracle.joints)
    future = Enumeration(initial, transition, np.vstack([table, np.zeros((2, 2))])).smoothed[-2:]
    assert_allclose(hmm.predict(table, 2), future, atol=1e-12)

    online = hmm.online()
    prior = Enumeration(initial, transition, np.zeros((2, 2))).smoothed
    assert_allclose(online.predict(2), prior, atol=1e-12)
    for row, expected in zip(table, oracle.filtered, strict=True):
        online = online.observe(row)
        assert_allclose(online.probabilities, expected, atol=1e-12)
    assert online.log_likelihood == pytest.approx(oracle.log_likelihood)
    assert_allclose(online.predict(2), future, atol=1e-12)


def test_many_histories_equal_enumeration(rng):
    initial, transition, table = random_chain(rng, 5, 5, order=3)
    hmm, oracle = aw.HMM(initial, transition, order=3), Enumeration(initial, transition, table)
    assert_allclose(hmm.smooth(table), oracle.smoothed)
    best = hmm.viterbi([table, table])
    assert hmm.log_joint(best, [table, table]) == pytest.approx(2 * oracle.joints.max())


def test_a_second_order_chain_starts_stationary(rng):
    _, transition, _ = random_chain(rng, 3, 1, order=2)
    hmm = aw.HMM("stationary", transition, order=2)
    assert_allclose(np.einsum("ab,abc->bc", hmm.initial, transition), hmm.initial)
    assert_allclose(hmm.stationary(), hmm.initial.sum(axis=0))


@pytest.mark.parametrize("order", [1, 2])
def test_draws_follow_the_model(rng, order):
    initial, transition, _ = random_chain(rng, 2, 1, order=order)
    hmm, y = aw.HMM(initial, transition, UMBRELLA, order=order), [1, 0, 0, 1]
    paths = hmm.sample_paths(y, 10_000, random_seed=rng)
    Enumeration(initial, transition, log(UMBRELLA).T[y]).assert_drawn_from_posterior(paths.values)

    states, observations = (part.values for part in hmm.simulate([4] * 10_000, random_seed=rng))
    prior = Enumeration(initial, transition, np.zeros((4, 2)))
    prior.assert_drawn_from_posterior(states.reshape(-1, 4))
    for state in 0, 1:
        oracles.assert_frequencies(observations[states == state], UMBRELLA[state])


def test_a_seed_fixes_the_draws(weather):
    first, second = (weather.simulate(30, random_seed=1) for _ in range(2))
    assert first.observations.equals(second.observations)
    assert np.isfinite(weather.log_joint(*first))
    assert weather.sample_paths(DAYS, 9, random_seed=1).equals(
        weather.sample_paths(DAYS, 9, random_seed=1)
    )


def test_predicted_observations_are_ratios_of_likelihoods(weather):
    predicted = weather.predict_observations(DAYS, steps=2)
    longer = weather.log_likelihood([*DAYS, None, "no"]) - weather.log_likelihood(DAYS)
    assert predicted.sel(step=2, observation="no") == pytest.approx(np.exp(longer))
    assert_allclose(predicted.sum("observation"), 1)

    hmm = aw.HMM([0.5, 0.5], STICKY, stats.norm([0, 3]))
    density = np.exp(hmm.one_step_terms([0.2, 2.5, 1.0])[-1])
    assert_allclose(hmm.predict_observations([0.2, 2.5], values=[1.0]), [[density]])
    with pytest.raises(ValueError, match="which values"):
        hmm.predict_observations([0.2])


def test_the_online_filter_is_immutable_and_does_not_grow(weather):
    first = online = weather.online().observe("yes")
    for _ in range(200):
        online = online.observe("no").observe(None)
    assert first.probabilities["rain"] == pytest.approx(9 / 11)
    assert online.steps == 401
    assert len(pickle.dumps(online)) < len(pickle.dumps(first)) + 16


def test_the_online_filter_stops_where_varying_moves_do():
    online = aw.HMM([0.5, 0.5], [STICKY], UMBRELLA).online().observe(0).observe(1)
    with pytest.raises(ValueError, match="holds 1 moves"):
        online.observe(0)


def test_results_carry_labels_and_times(weather):
    days = pd.Series(DAYS, pd.date_range("2020-01-01", periods=5))
    assert weather.smooth(days).dims == ("time", "state")
    assert weather.viterbi(days).sel(time="2020-01-03") == "dry"
    assert weather.predict(days, 3).dims == ("step", "state")
    assert weather.stationary().to_dict() == pytest.approx({"rain": 0.5, "dry": 0.5})
    assert repr(weather) == "HMM(states ['rain', 'dry'], emitting symbols ['no', 'yes'])"
    assert "'rain': 0.818" in repr(weather.online().observe("yes"))

    cells = aw.HMM([0.5, 0.5], STICKY, UMBRELLA, [(0, 0), (0, 1)])
    assert cells.viterbi([1, 1]).values.tolist() == [(0, 0), (0, 0)]
    assert np.isfinite(cells.log_joint(cells.viterbi([1, 1]), [1, 1]))


@pytest.mark.parametrize(
    "y",
    [
        (1, 0, np.nan),
        [True, False, None],
        np.array([[1], [0], [np.nan]]),
        np.ma.masked_equal([1, 0, 9], 9),
        pd.Series([1, 0, None], dtype="Int64"),
        pd.DataFrame({"umbrella": [1, 0, None]}),
        np.array([True, False]),
        np.array([1, 0], np.uint8),
    ],
)
def test_observations_come_in_many_forms(y):
    hmm = aw.HMM([0.5, 0.5], STICKY, UMBRELLA)
    assert hmm.log_likelihood(y) == pytest.approx(hmm.log_likelihood([1, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda hmm: aw.HMM([1, 0, 0], STICKY), r"initial must have shape \(2,\)"),
        (lambda hmm: aw.HMM("uniform", STICKY), "'stationary'"),
        (lambda hmm: aw.HMM([1, 0], [[0.5, 0.5]]), "transition must have shape"),
        (lambda hmm: aw.HMM([1, 0], [STICKY, STICKY], order=2), "joint distribution"),
        (lambda hmm: aw.HMM("stationary", [STICKY]), "varies with time"),
        (lambda hmm: hmm.filter([]), "at least one step"),
        (lambda hmm: hmm.filter([["no"], []]), "sequence 1 is empty"),
        (lambda hmm: hmm.filter([["no"]], [1]), "not both"),
        (lambda hmm: hmm.filter(np.zeros((2, 3))), "several sequences as a list"),
        (lambda hmm: hmm.filter(["yse"]), "did you mean 'yes'"),
        (lambda hmm: hmm.predict(DAYS, 0), "steps must be"),
        (lambda hmm: hmm.log_joint(["rain"], DAYS), "path has 1 steps"),
    ],
)
def test_bad_input_names_its_cause(weather, call, message):
    with pytest.raises(ValueError, match=message):
        call(weather)


def wide(emission=stats.norm):
    states = 100_000
    return aw.HMM(np.eye(1, states)[0], sparse.eye_array(states), emission(np.arange(states) + 1))


@pytest.mark.parametrize(
    "call",
    [
        lambda hmm: hmm.simulate(10**9),
        lambda hmm: hmm.simulate(10**30),
        lambda hmm: hmm.simulate([2**62] * 4),
        lambda hmm: hmm.predict(DAYS, 10**8),
        lambda hmm: hmm.predict(DAYS * 200, 10**7, lengths=[1] * 1000),
        lambda hmm: hmm.predict_observations(DAYS, 10**7, ["no"] * 1000),
        lambda hmm: hmm.online().predict(10**10),
        lambda hmm: hmm.sample_paths(DAYS, 10**9),
        lambda hmm: hmm.to_pymc(DAYS * 10**4),
        lambda hmm: wide().smooth(np.zeros(10**5)),
        lambda hmm: wide().log_joint(np.zeros(10**5, int), np.zeros(10**5)),
        lambda hmm: wide().simulate(10**5),
        lambda hmm: wide(stats.expon).log_likelihood(np.zeros(10**5)),
        lambda hmm: aw.HMM(np.full([2] * 12, 2**-12), np.full([20] + [2] * 13, 0.5), order=12),
    ],
)
def test_what_is_too_large_is_refused_before_it_is_built(weather, call):
    with pytest.raises(ValueError, match="limit"):
        call(weather)


def test_the_exact_path_loads_no_heavy_library():
    code = (
        "import sys, askwise as aw; aw.HMM([1], [[1]], [[1]]).smooth([0]);"
        "assert not {'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
