import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import askwise as aw
import chain_oracles as oracles
from chain_oracles import Enumeration, numeric_gradient, random_chain

INITIAL, TRANSITION = CHAIN = np.array([0.4, 0.6]), np.array([[0.7, 0.3], [0.2, 0.8]])
SYMBOLS = [[0.1, 0.6, 0.3], [0.5, 0.5, 0]]
MEANS, COVARIANCE = np.array([[0.0, 1], [2, -1]]), np.array([[2, 0.8], [0.8, 1]])

#: The same emission for PyMC and for SciPy.
EMISSIONS = {
    "normal": (lambda: pm.Normal.dist([0, 3], [1.0, 2]), stats.norm([0, 3], [1, 2])),
    "poisson": (lambda: pm.Poisson.dist([2.0, 9]), stats.poisson([2, 9])),
    "gamma": (lambda: pm.Gamma.dist([2.0, 9], 1), stats.gamma([2, 9])),
    "matrix": (lambda: SYMBOLS, SYMBOLS),
    "categorical": (lambda: pm.Categorical.dist(SYMBOLS), SYMBOLS),
    "vector": (
        lambda: pm.MvNormal.dist(MEANS, COVARIANCE),
        [stats.multivariate_normal(mean, COVARIANCE) for mean in MEANS],
    ),
    "listed": (
        lambda: [pm.Exponential.dist(1.0), pm.Normal.dist(3, 1)],
        [stats.expon(), stats.norm(3)],
    ),
    "truncated": (
        lambda: pm.Truncated.dist(pm.Exponential.dist([1.0, 2]), upper=3.0),
        stats.truncexpon([3, 6], scale=[1, 0.5]),
    ),
}


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode=oracles.UNCOMPILED):
        yield


def terms(*chain, **options):
    with pm.Model() as model:
        aw.HiddenMarkov("y", *chain, **options)
    return model.compile_logp(sum=False)({})[0]


@pytest.mark.parametrize("name", EMISSIONS)
@pytest.mark.parametrize("gaps", [[], [0, 7, 8, 39]])
def test_logp_equals_the_forward_algorithm(name, gaps):
    make, emission = EMISSIONS[name]
    hmm = aw.HMM(*CHAIN, emission)
    y = hmm.simulate(40, random_seed=0).observations.values.astype(float)
    y[gaps] = np.nan
    found = terms(*CHAIN, make(), observed=y)
    assert_allclose(found, hmm.one_step_terms(y), rtol=0, atol=1e-10)
    assert found.sum() == pytest.approx(hmm.log_likelihood(y), abs=1e-10)


@pytest.mark.parametrize("name", EMISSIONS)
def test_draws_have_the_right_shape_and_support(name):
    make, emission = EMISSIONS[name]
    hmm = aw.HMM(*CHAIN, emission)
    expected = hmm.simulate(6, random_seed=0).observations
    variable = aw.HiddenMarkov.dist(*CHAIN, make(), shape=expected.shape)
    first, second = pm.draw(variable, 2, random_seed=0)
    assert (first.shape, first.dtype) == (expected.shape, expected.dtype)
    assert not np.array_equal(first, second)
    assert_array_equal(pm.draw(variable, random_seed=0), first)
    for value in first, pm.distributions.distribution.support_point(variable).eval():
        assert pm.logp(variable, value).sum().eval() == pytest.approx(hmm.log_likelihood(value))


@pytest.mark.parametrize("varies", [False, True])
def test_draws_follow_the_chain(rng, varies):
    initial, transition, _ = random_chain(rng, 3, 4, varies=varies, zeros=0.3)
    visible = pm.Normal.dist(np.arange(3), 1e-3)
    one = aw.HiddenMarkov.dist(initial, transition, visible, shape=4)
    many = pm.distributions.shape_utils.change_dist_size(one, 10_000, expand=True)
    paths = pm.draw(many, random_seed=rng).round().astype(int)
    Enumeration(initial, transition, np.zeros((4, 3))).assert_drawn_from_posterior(paths)


def test_each_sequence_of_a_draw_starts_afresh():
    absorbing = aw.HiddenMarkov.dist([1, 0], [[0, 1], [0, 1]], np.eye(2), lengths=[3, 1, 2])
    assert_array_equal(pm.draw(absorbing), [0, 1, 1, 0, 0, 1])


def test_several_sequences_in_every_form(rng):
    parts = [rng.poisson(5, size) for size in (1, 50, 4)]
    expected = aw.HMM(*CHAIN, stats.poisson([2, 9])).one_step_terms(parts)
    chain = *CHAIN, pm.Poisson.dist([2.0, 9])
    assert_allclose(terms(*chain, observed=parts), expected)
    assert_allclose(terms(*chain, observed=np.concatenate(parts), lengths=[1, 50, 4]), expected)

    padded = pd.DataFrame([pd.Series(part) for part in parts])
    found = terms(*chain, observed=padded)
    assert_allclose(found[padded.notna()], expected)
    assert not found[padded.isna()].any()


def test_parameters_may_vary_with_time_and_sequence(rng):
    moves = rng.dirichlet([1, 1], (3, 3, 2))
    means, y = rng.normal(size=(3, 4, 2)), rng.normal(size=(3, 4))
    tables = stats.norm.logpdf(y[..., None], means)
    expected = [Enumeration(INITIAL, *each).terms for each in zip(moves, tables, strict=True)]
    assert_allclose(terms(INITIAL, moves, pm.Normal.dist(means), observed=y), expected)
    assert_allclose(terms(INITIAL, moves[0], pm.Normal.dist(means[0]), observed=y[0]), expected[0])


def test_one_distribution_scores_a_batch_of_values(rng):
    y, hmm = rng.normal(size=(3, 5)), aw.HMM(*CHAIN, stats.norm([0, 3]))
    variable = aw.HiddenMarkov.dist(*CHAIN, pm.Normal.dist([0, 3]), shape=5)
    assert_allclose(pm.logp(variable, y).eval(), [hmm.one_step_terms(row) for row in y])


def test_the_data_can_be_swapped_for_a_longer_series():
    hmm = aw.HMM(*CHAIN, stats.poisson([2, 9]))
    with pm.Model() as model:
        counts, lengths = pm.Data("counts", [1, 2, 8]), pm.Data("lengths", [3])
        aw.HiddenMarkov("y", *CHAIN, pm.Poisson.dist([2.0, 9]), observed=counts, lengths=lengths)
        logp = model.compile_logp()
        assert logp({}) == pytest.approx(hmm.log_likelihood([1, 2, 8]))
        pm.set_data({"counts": [3, 9, 9, 0, 1], "lengths": [2, 3]})
    assert logp({}) == pytest.approx(hmm.log_likelihood([[3, 9], [9, 0, 1]]))
    assert pm.draw(model["y"]).shape == (5,)


def test_gradients_through_gaps_outliers_zeros_and_a_stationary_start(rng):
    y = rng.normal(size=300)
    y[[0, 20]], y[100] = np.nan, 60
    with pm.Model() as model:
        point = pm.Flat("point", shape=4)
        leave = pm.math.sigmoid(point[0])
        transition = [[1 - leave, leave, 0], [0, 0.5, 0.5], [1, 0, 0]]
        aw.HiddenMarkov("y", "stationary", transition, pm.Normal.dist(point[1:]), observed=y)
    assert model.free_RVs == [point]

    def exact(point):
        leave = stats.logistic.cdf(point[0])
        transition = [[1 - leave, leave, 0], [0, 0.5, 0.5], [1, 0, 0]]
        return aw.HMM("stationary", transition, stats.norm(point[1:])).log_likelihood(y)

    at = rng.normal(size=4)
    model = model.copy()
    assert model.compile_logp()({"point": at}) == pytest.approx(exact(at), abs=1e-10)
    assert_allclose(model.compile_dlogp()({"point": at}), numeric_gradient(exact, at), atol=1e-5)


def test_known_faults():
    found = terms(
        *oracles.UNDERFLOW.values(), oracles.UNDERFLOW_EMISSION, observed=oracles.UNDERFLOW_Y
    )
    assert found.sum() == pytest.approx(oracles.UNDERFLOW_LOG_LIKELIHOOD, abs=1e-6)
    assert terms(*CHAIN, [[1, 0], [1, 0]], observed=[0, 1, np.nan]).sum() == -np.inf
    assert not terms(*CHAIN, SYMBOLS, observed=[np.nan] * 3).any()


def test_values_outside_the_support_have_no_probability():
    counts = aw.HiddenMarkov.dist(*CHAIN, pm.Poisson.dist([2.0, 9]), shape=2, dtype="float64")
    assert pm.logp(counts, [1, 2.5]).sum().eval() == -np.inf
    with pm.Model() as model:
        aw.HiddenMarkov("y", INITIAL, pm.Flat("rows", shape=(2, 2)), SYMBOLS, observed=[0, 1])
    assert model.compile_logp()({"rows": np.full((2, 2), 0.6)}) == -np.inf


def test_later_changes_to_the_data_do_not_leak_in():
    y = np.array([0.5, 2.0])
    with pm.Model() as model:
        aw.HiddenMarkov("y", *CHAIN, pm.Normal.dist([0, 3]), observed=y)
    expected = aw.HMM(*CHAIN, stats.norm([0, 3])).log_likelihood(y)
    y[0] = 9
    assert model.compile_logp()({}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"emission": stats.poisson([1, 2])}, "must be a PyMC distribution"),
        (lambda: {"emission": pm.Poisson("named", [1, 2])}, r"made with \.dist"),
        (lambda: {"emission": pm.Poisson.dist([1, 2, 3])}, "disagree about the number of states"),
        (lambda: {"emission": [pm.Poisson.dist(1), pm.Normal.dist()]}, "all or none discrete"),
        (lambda: {"transition": [[0.5, 0.5], [0.5, 0.4]]}, "transition row 1"),
        (lambda: {"transition": [TRANSITION] * 5}, "holds 5 moves, but 3 steps need 2"),
        (lambda: {"initial": "uniform"}, "'stationary'"),
        (lambda: {"initial": "stationary", "transition": np.eye(2)}, "not unique"),
        (lambda: {"observed": [1, 2.5]}, "2.5 was observed"),
        (lambda: {"observed": []}, "at least one step"),
        (lambda: {"observed": None}, "give the number of steps"),
        (lambda: {"observed": np.ones((3, 1))}, "a column"),
        (lambda: {"lengths": [1, 1]}, "add up to 2"),
        (
            lambda: {"emission": pm.MvNormal.dist(MEANS, COVARIANCE), "observed": [[1, np.nan]]},
            "wholly",
        ),
    ],
)
def test_bad_input_names_its_cause(change, message):
    good = {"initial": INITIAL, "transition": TRANSITION, "observed": [1, 2, 3]}
    with pm.Model(), pytest.raises((ValueError, TypeError), match=message):
        aw.HiddenMarkov("y", **good | {"emission": pm.Poisson.dist([1, 2])} | change())
