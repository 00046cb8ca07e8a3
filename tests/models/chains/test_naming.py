"""Whatever carries labels is matched by them, in `HMM` and `HiddenMarkov` alike."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import askwise as aw
from chain_oracles import UNCOMPILED, Enumeration, log, random_chain

DAYS = np.arange("2020-01-01", "2020-01-05", dtype="datetime64[D]").astype("datetime64[ns]")
STATES = [["a", "b", "c"], [0, 1, 2], [7, 5, 6], list(DAYS[:3])]
SYMBOLS, COLUMNS = ["x", "y", "z"], ["u", "v", "w"]
CHAIN = [0.4, 0.6], [[0.7, 0.3], [0.2, 0.8]]


@pytest.fixture(autouse=True, scope="module")
def uncompiled():
    with pytensor.config.change_flags(mode=UNCOMPILED):
        yield


def shuffled(rng, values, *axes, forms=("dict", "pandas", "xarray")):
    """`values` in one of the labelled forms, with each axis that has labels in a random order."""
    form, first = rng.choice(forms), axes[0]
    orders = [
        np.arange(size) if axis is None else rng.permutation(size)
        for size, axis in zip(np.shape(values), axes, strict=True)
    ]
    if form != "xarray" and (form == "dict" or len(axes) > 2):
        rows = [
            shuffled(rng, row, *axes[1:], forms=["dict"]) if axes[1:] else row for row in values
        ]
        return rows if first is None else {first[k]: rows[k] for k in orders[0]}
    table = xr.DataArray(values, dims=[f"axis{k}" for k in range(len(axes))])
    coords = {dim: axis for dim, axis in zip(table.dims, axes, strict=True) if axis is not None}
    table = table.assign_coords(coords)[tuple(orders)]
    return table if form == "xarray" else table.to_pandas()


def terms(*chain, coords=None, **options):
    with pm.Model(coords=coords) as model:
        aw.HiddenMarkov("y", *chain, **options)
    return model.compile_logp(sum=False)({})[0]


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(STATES), st.integers(1, 2), st.booleans())
def test_shuffling_every_input_of_an_hmm_changes_nothing(seed, states, order, varies):
    rng = np.random.default_rng(seed)
    initial, transition, given_logs = random_chain(rng, 3, 4, order=order, varies=varies)
    matrix, means, y = (
        rng.dirichlet(np.ones(3), 3),
        rng.normal(size=(3, 3)),
        rng.normal(size=(4, 3)),
    )
    scales, said = rng.uniform(1, 2, 3), rng.integers(3, size=4)

    def mixed(values, *axes):
        return shuffled(rng, values, *axes)

    def table(values, *axes):  # SciPy takes no dicts.
        return shuffled(rng, values, *axes, forms=["pandas", "xarray"])

    vectors = stats.norm.logpdf(y[:, None], means, scales).sum(axis=2)
    numbers = stats.norm.logpdf(y[:, :1], means[0], scales)
    members = [stats.norm(table(row, COLUMNS), table(scales, COLUMNS)) for row in means]
    for emission, data, logs in [
        (mixed(matrix, states, SYMBOLS), np.take(SYMBOLS, said), log(matrix).T[said]),
        (stats.norm(table(means[0], states), scale=table(scales, states)), y[:, 0], numbers),
        (
            stats.norm(table(means, states, COLUMNS), table(scales, COLUMNS)),
            mixed(y, None, COLUMNS),
            vectors,
        ),
        (shuffled(rng, members, states, forms=["dict"]), mixed(y, None, COLUMNS), vectors),
        (None, mixed(given_logs, None, states), given_logs),
    ]:
        hmm = aw.HMM(
            mixed(initial, *[states] * order),
            mixed(transition, *[None] * varies, *[states] * (order + 1)),
            emission,
            states if rng.random() < 0.5 else None,
            order=order,
        )
        oracle, online = Enumeration(initial, transition, logs), hmm.online()
        assert_allclose(hmm.smooth(data).sel(state=states), oracle.smoothed, atol=1e-12)
        path = hmm.viterbi(data)
        assert list(path.values) == [states[k] for k in oracle.paths[oracle.joints.argmax()]]
        assert hmm.log_joint(path, data) == pytest.approx(oracle.joints.max())
        for step in range(4):
            online = online.observe(getattr(data, "iloc", data)[step])
        assert_allclose(online.probabilities.loc[states], oracle.filtered[-1], atol=1e-12)


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from(STATES), st.sampled_from(["state", "regime", None]))
def test_shuffling_every_input_of_hidden_markov_changes_nothing(seed, states, dim):
    rng = np.random.default_rng(seed)
    initial, transition, _ = random_chain(rng, 3, 4)
    matrix, rates, y = rng.dirichlet(np.ones(3), 3), rng.uniform(1, 3, 3), rng.integers(3, size=4)
    poisson = stats.poisson.logpmf(y[:, None], rates)
    members = np.fromiter(map(pm.Poisson.dist, rates), object)
    cases = [
        (shuffled(rng, matrix, states, SYMBOLS), np.take(SYMBOLS, y), log(matrix).T[y]),
        (shuffled(rng, matrix, states, [0, 1, 2]), y, log(matrix).T[y]),
        (shuffled(rng, members, states, forms=["dict"]), y, poisson),
    ]
    if dim:  # A PyMC distribution keeps no labels, and is in the order of the model's.
        cases.append((pm.Poisson.dist(rates), y, poisson))
    for emission, data, logs in cases:
        found = terms(
            shuffled(rng, initial, states),
            shuffled(rng, transition, states, states),
            emission,
            observed=shuffled(rng, data, list(DAYS)),
            dims="day",
            coords={"day": DAYS} | ({dim: states} if dim else {}),
        )
        assert_allclose(found, Enumeration(initial, transition, logs).terms)


def test_dicts_may_hold_variables_and_leave_out_zeros():
    with pm.Model(coords={"state": ["on", "off"]}) as model:
        fail = pm.Flat("fail")
        moves = {"off": {"off": 1}, "on": {"off": fail, "on": 1 - fail}}
        aw.HiddenMarkov("y", {"on": 1}, moves, np.eye(2), observed=[0, 0, 1])
    assert model.compile_logp()({"fail": 0.25}) == pytest.approx(np.log(0.75 * 0.25))


@pytest.mark.parametrize("dims", [("previous", "state"), ("state", "next_state")])
def test_an_axis_called_state_may_be_either(dims):
    moves = xr.DataArray(CHAIN[1], [["a", "b"]] * 2, dims)
    for form in moves, moves.to_pandas():
        assert_allclose(aw.HMM(CHAIN[0], form).transition, CHAIN[1])


def test_columns_and_paths_are_matched_across_arguments(rng):
    hmm = aw.HMM(*CHAIN, stats.norm([[0, 5], [1, 9]]))
    y = pd.DataFrame(rng.normal(size=(4, 2)), DAYS, ["u", "v"])
    assert hmm.log_likelihood([y, y[["v", "u"]]]) == pytest.approx(2 * hmm.log_likelihood(y.values))
    path = pd.Series([0, 0, 0, 1], DAYS)
    assert hmm.log_joint(path[::-1], y) == hmm.log_joint(path.values, y)


def test_dates_stay_dates():
    hmm = aw.HMM(*CHAIN, [[0.1, 0.9], [0.8, 0.2]], DAYS[:2], symbols=DAYS[2:])
    y = pd.Series(DAYS[[3, 3, 3, 3]], DAYS)
    assert (hmm.viterbi(y) == DAYS[0]).all()
    assert (hmm.smooth([y, y]).time == np.tile(DAYS, 2)).all()
    assert (hmm.predict_observations(y).observation == DAYS[2:]).all()
    assert np.isin(hmm.simulate(5, random_seed=0).observations, DAYS[2:]).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0], [1], [2]], r"write \[0, 1, \.\.\.\] for one, or .* lengths=\[1\] \* 3"),
        (pd.Series([0, 1, 2, 3], DAYS[::-1]), "sort them by time"),
        (DAYS - DAYS[0], "not times"),
    ],
)
def test_both_classes_refuse_data_with_two_readings(y, message):
    with pytest.raises(ValueError, match=message):
        aw.HMM(*CHAIN, stats.poisson([1, 2])).smooth(y)
    with pytest.raises(ValueError, match=message):
        terms(*CHAIN, pm.Poisson.dist([1, 2]), observed=y)


@pytest.mark.parametrize("components", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, lambda y: pm.Data("data", y)])
@pytest.mark.parametrize("listed", [False, True])
def test_components_are_never_read_as_sequences(rng, components, form, listed):
    means, y = rng.normal(size=(2, components)), rng.normal(size=(5, components))
    emission = [pm.Normal.dist(row) for row in means] if listed else pm.Normal.dist(means)
    with pm.Model(), pytest.raises(ValueError, match="multivariate emission"):
        aw.HiddenMarkov("y", *CHAIN, emission, observed=form(y))


def test_the_two_readings_can_each_be_written(rng):
    means, y = rng.normal(size=(2, 2)), rng.normal(size=(5, 2))
    as_vectors = aw.HMM(*CHAIN, stats.norm(means)).one_step_terms(y)
    assert_allclose(terms(*CHAIN, pm.MvNormal.dist(means, np.eye(2)), observed=y), as_vectors)
    as_sequences = [Enumeration(*CHAIN, stats.norm.logpdf(row[:, None], means)).terms for row in y]
    assert_allclose(terms(*CHAIN, pm.Normal.dist(means[None]), observed=y), as_sequences)


AB, BA = pd.Series([0.4, 0.6], ["a", "b"]), pd.Series([1, 2], ["b", "a"])
NAMED = pd.DataFrame([[0.1, 0.9], [0.8, 0.2]], columns=["no", "yes"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: aw.HMM(AB, CHAIN[1], stats.poisson(BA)), "label the states differently"),
        (lambda: aw.HMM(*CHAIN, stats.poisson(BA), ["a", "c"]), "unknown state 'b'"),
        (lambda: aw.HMM(*CHAIN, {"a": stats.poisson(1)}, ["a", "b"]), "no entry for state 'b'"),
        (lambda: aw.HMM(*CHAIN).smooth(NAMED), "unknown state 'no'"),
        (lambda: aw.HMM(*CHAIN, stats.norm(np.eye(2), BA), ["a", "b"]), "labels of the states"),
        (lambda: terms(AB, CHAIN[1], np.eye(2), shape=2, coords={"state": ["c", "d"]}), "unknown"),
        (lambda: terms(*CHAIN, NAMED, shape=2), "number its columns"),
    ],
)
def test_labels_that_do_not_match_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
