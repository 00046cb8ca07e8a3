import itertools

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import askwise as aw
from chain_oracles import UNCOMPILED, random_chain

SYMBOLS = [[0.1, 0.9], [0.8, 0.2]]


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode=UNCOMPILED):
        yield


@pytest.mark.parametrize(
    ("emission", "y"),
    [
        (SYMBOLS, [1, 0, np.nan, 1]),
        (SYMBOLS, [[1], [0, 0, 1]]),
        (stats.poisson([1, 5]), [0, 7, np.nan, 2]),
        (stats.norm([[0, 1], [2, 3]]), [[0, 1], [2, np.nan], [np.nan] * 2, [3, 3]]),
        (stats.norm([0, 2], [1, 3]), [0.1, np.nan, 2, 5]),
        (stats.poisson([1, 5], loc=[0, 1]), [3, 7, np.nan, 2]),
        (None, [[0, -1], [-2, 0], [0, 0], [-1, -3]]),
    ],
)
@pytest.mark.parametrize(("order", "varies"), [(1, False), (1, True), (2, False)])
def test_summing_over_the_states_gives_the_likelihood(rng, emission, y, order, varies):
    initial, transition, _ = random_chain(rng, 2, 4, order=order, varies=varies, zeros=0.3)
    hmm = aw.HMM(initial, transition, emission, order=order)
    model = hmm.to_pymc(y)
    logp, paths = model.compile_logp(), list(itertools.product([0, 1], repeat=4))
    joints = [logp({f"state_{step}": state for step, state in enumerate(path)}) for path in paths]
    assert_allclose(joints, [hmm.log_joint(path, y) for path in paths], rtol=0, atol=1e-10)
    assert logsumexp(joints) == pytest.approx(hmm.log_likelihood(y), abs=1e-10)
    assert np.isfinite(logp(model.initial_point()))


def test_sampling_starts_from_a_possible_path():
    model = aw.HMM([0.9, 0.1], [[0.9, 0.1], [0.1, 0.9]], np.eye(2)).to_pymc([1, 0, 1])
    assert np.isfinite(model.compile_logp()(model.initial_point()))


@pytest.mark.parametrize("family", [stats.norm, stats.logistic])
def test_sampling_the_states_agrees_with_smoothing(family):
    hmm, y = aw.HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], family([0, 2])), [0.1, 1.9, 1.0]
    with hmm.to_pymc(y):
        options = {"random_seed": 0, "progressbar": False}
        fit = pm.sample(600, tune=20, chains=1, compute_convergence_checks=False, **options)
        predicted = pm.sample_posterior_predictive(fit, **options).posterior_predictive.y
        assert pm.compute_log_likelihood(fit, progressbar=False).log_likelihood.y.shape[-1] == 3
    states = fit.posterior.state
    error = pm.stats.mcse(states.astype(float)).values
    assert (
        abs(states.mean(["chain", "draw"]).values - hmm.smooth(y).values[:, 1]) < 5 * error
    ).all()
    assert stats.kstest((predicted.values - 2 * states.values).ravel(), family.cdf).pvalue > 1e-4


@pytest.mark.parametrize("state", [-1, 2])
def test_an_intervention_outside_the_states_is_refused(state):
    model = aw.HMM([0.5, 0.5], np.full((2, 2), 0.5), SYMBOLS).to_pymc([1, 0])
    with pytest.raises(AssertionError, match="from 0 to 1"):
        pm.draw(pm.do(model, {"state_0": np.int64(state)})["y"])
