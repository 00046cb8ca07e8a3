import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import askwise as aw
from chain_oracles import Enumeration

CHAIN = [0.4, 0.6], [[0.7, 0.3], [0.2, 0.8]]
COVARIANCE = np.array([[2, 0.8], [0.8, 1]])
TRIALS = [[0.1, 0.5, 0.6], [0.9, 0.8, 0.2]]


def listed(*members):
    def density(value, member):
        discrete = hasattr(member, "logpmf") and not hasattr(member, "sample")
        return member.logpmf(value) if discrete else member.logpdf(value)

    return members, lambda value: [density(value, member) for member in members]


#: Each emission, and the log-likelihoods of one observation under it.
EMISSIONS = {
    "normal": (stats.norm([0, 3], 2), lambda y: stats.norm.logpdf(y, [0, 3], 2)),
    "narrow": (
        stats.norm(0, [1e-170, 3e-170]),
        lambda y: stats.norm.logpdf(y, 0, [1e-170, 3e-170]),
    ),
    "gamma": (stats.gamma([2, 9], scale=2), lambda y: stats.gamma.logpdf(y, [2, 9], scale=2)),
    "t": (stats.t([3, 30]), lambda y: stats.t.logpdf(y, [3, 30])),
    "poisson": (stats.poisson([1, 2]), lambda y: stats.poisson.logpmf(y, [1, 2])),
    "bernoulli": (stats.bernoulli([0.2, 0.7]), lambda y: stats.bernoulli.logpmf(y, [0.2, 0.7])),
    "new normal": (stats.Normal(mu=[0, 3], sigma=2), lambda y: stats.norm.logpdf(y, [0, 3], 2)),
    "new uniform": (stats.Uniform(a=0, b=[1, 4]), lambda y: stats.uniform.logpdf(y, 0, [1, 4])),
    "new binomial": (
        stats.Binomial(n=9, p=[0.2, 0.7]),
        lambda y: stats.binom.logpmf(y, 9, [0.2, 0.7]),
    ),
    "new transformed": (
        stats.exp(stats.Normal(mu=[0, 3], sigma=2)),
        lambda y: stats.lognorm.logpdf(y, 2, scale=np.exp([0, 3])),
    ),
    "independent": (
        stats.norm([[0, 1, 2], [3, 4, 5]]),
        lambda y: stats.norm.logpdf(y, [[0, 1, 2], [3, 4, 5]]).sum(axis=1),
    ),
    "listed values": listed(
        stats.rv_discrete(values=([0, 2, 5], [0.2, 0.3, 0.5])),
        stats.rv_discrete(values=([0.5, 2], [0.6, 0.4])),
    ),
    "histograms": listed(
        stats.rv_histogram(([1, 3], [0, 1, 2])), stats.rv_histogram(([2, 1], [0, 2, 4]))
    ),
    "poisson binomial": (
        stats.poisson_binom(TRIALS),
        lambda y: [stats.poisson_binom.logpmf(y, p) for p in TRIALS],
    ),
    "listed poisson binomial": listed(
        stats.poisson_binom([0.1, 0.5]), stats.poisson_binom(TRIALS[1])
    ),
    "new listed": listed(stats.Normal(mu=1, sigma=2), stats.Normal(mu=3, sigma=0.5) + 1),
    "mixed families": listed(stats.expon(), stats.norm(3)),
    "multivariate normal": listed(
        stats.multivariate_normal([0, 0], COVARIANCE), stats.multivariate_normal([2, 1])
    ),
    "multinomial": listed(stats.multinomial(5, [0.2, 0.8]), stats.multinomial(5, [0.6, 0.4])),
    "dirichlet": listed(stats.dirichlet([2, 3, 4, 5]), stats.dirichlet([5, 2, 2, 2])),
    "wishart": listed(stats.wishart(3, COVARIANCE), stats.wishart(9, COVARIANCE)),
}


@pytest.mark.parametrize("name", EMISSIONS)
@pytest.mark.parametrize("steps", [1, 4])
def test_simulated_data_score_as_scipy_says(name, steps):
    emission, score = EMISSIONS[name]
    hmm = aw.HMM(*CHAIN, emission)
    y = hmm.simulate(steps, random_seed=0).observations.values
    table = np.array([score(value) for value in y])
    assert hmm.log_likelihood(y) == pytest.approx(Enumeration(*CHAIN, table).log_likelihood)
    assert hmm.log_likelihood([y, y]) == pytest.approx(2 * hmm.log_likelihood(y))
    assert_allclose(hmm.online().observe(y[0]).probabilities, hmm.filter(y)[0], atol=1e-15)

    y = y.astype(float)
    y[0], table[0] = np.nan, 0
    assert_allclose(hmm.smooth(y), Enumeration(*CHAIN, table).smoothed, atol=1e-15)


@pytest.mark.parametrize("name", [name for name in EMISSIONS if "new" in name or "listed" in name])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda hmm: pickle.loads(pickle.dumps(hmm))])
def test_a_copy_is_the_same_model(name, duplicate):
    hmm = aw.HMM(*CHAIN, EMISSIONS[name][0])
    twin, y = duplicate(hmm), hmm.simulate(5, random_seed=0).observations
    assert twin.simulate(5, random_seed=0).observations.equals(y)
    assert twin.log_likelihood(y) == hmm.log_likelihood(y)


@pytest.mark.parametrize("emission", [stats.norm([0, 5]), [stats.norm(0), stats.norm(5)]])
def test_each_observation_is_a_fresh_draw_from_its_state(emission):
    states, y = aw.HMM(*CHAIN, emission).simulate(4000, random_seed=0)
    assert stats.kstest(y - 5 * states, "norm").pvalue > 1e-4
    assert len(np.unique(y)) == 4000


@pytest.mark.parametrize(
    ("emission", "marginal"),
    [
        (stats.norm([[0, 1], [3, 4]]), stats.norm([0, 3])),
        (
            [stats.multivariate_normal(mean, COVARIANCE) for mean in ([0, 1], [3, 4])],
            stats.norm([0, 3], np.sqrt(2)),
        ),
        (
            [stats.multivariate_t(mean, COVARIANCE, 4) for mean in ([0, 1], [3, 4])],
            stats.t(4, [0, 3], np.sqrt(2)),
        ),
    ],
)
def test_a_missing_component_is_summed_out(emission, marginal):
    y = np.array([[0.3, np.nan], [np.nan, np.nan], [2.0, np.nan]])
    expected = aw.HMM(*CHAIN, marginal).log_likelihood(y[:, 0])
    assert aw.HMM(*CHAIN, emission).log_likelihood(y) == pytest.approx(expected)


def test_given_log_likelihoods_may_have_missing_rows():
    hmm = aw.HMM(*CHAIN)
    assert_allclose(hmm.smooth([[0, -1], [np.nan] * 2]), hmm.smooth([[0, -1], [0, 0]]))


@pytest.mark.parametrize(
    ("emission", "y", "message"),
    [
        ([[0.5, 0.5]], [0], r"shape \(2, symbols\)"),
        (stats.poisson, [0], "needs parameters"),
        ([stats.multivariate_normal] * 2, [0], "needs parameters"),
        ([stats.gaussian_kde([0, 1, 3])] * 2, [0], "give its log-densities"),
        (stats.poisson(3), [0], "each of the 2 states"),
        (stats.poisson([1, 2, 3]), [0], "each of the 2 states"),
        (stats.norm([0, 1], [1, -1]), [0], "invalid parameters"),
        (stats.norm([0, np.nan]), [0], "invalid parameters"),
        (stats.norm([0, 1]), ["tall"], "must be numbers"),
        (stats.gamma([0.5, 2]), [1, 1, 0], "observation 2 under state 0 is inf"),
        (stats.multivariate_normal([0, 1]), [0], "one per state"),
        ([stats.norm()], [0], "must list 2"),
        ([stats.norm(), stats.multivariate_normal([0, 1])], [0], "different shapes"),
        ([stats.multinomial(2, [0.5, 0.5])] * 2, [[1, np.nan]], "partly missing"),
        (None, [[0, np.nan]], "under state 1 is nan"),
        (None, [0, 1], r"shape \(time, 2\)"),
    ],
)
def test_bad_emissions_name_their_cause(emission, y, message):
    with pytest.raises(ValueError, match=message):
        aw.HMM(*CHAIN, emission).log_likelihood(y)
