"""A `HiddenMarkov` model that is changed after it was built gives the right result, or an error."""

import arviz as az
import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from pymc.model.transform.optimization import freeze_dims_and_data
from scipy import stats

import askwise as aw
from chain_oracles import UNCOMPILED, conformists

INITIAL, TRANSITION = np.array([0.4, 0.6]), np.array([[0.7, 0.3], [0.2, 0.8]])
RATES, Y, LONGER = np.array([2.0, 90]), np.array([1, 2, 80, 0]), np.array([3, 95, 99, 0, 1, 2])
EXACT = aw.HMM(INITIAL, TRANSITION, stats.poisson(RATES))

REWRITES = {
    "copy": pm.Model.copy,
    "freeze": freeze_dims_and_data,
    "pickle": lambda model: cloudpickle.loads(cloudpickle.dumps(model)),
    "do": lambda model: pm.do(model, {"initial": INITIAL}),
    "observe": lambda model: pm.observe(model, {"y": Y}),
}


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode=UNCOMPILED):
        yield


def build(emission=pm.Poisson.dist, y=Y, transition=TRANSITION, **options):
    with pm.Model(coords={"state": ["calm", "active"]}) as model:
        rates = aw.HiddenMarkov.ordered("rates", pm.HalfNormal.dist(50), dims="state")
        chain = pm.Data("initial", INITIAL), pm.Data("transition", transition)
        aw.HiddenMarkov("y", *chain, emission(rates), observed=pm.Data("data", y), **options)
    return model


def with_exposure(rates):
    return pm.Poisson.dist(rates * pm.Data("exposure", np.ones(len(Y)))[:, None])


def fit(model):
    """One draw, with the data as `pm.sample` stores them."""
    idata = pm.sample_prior_predictive(1, model=model, random_seed=0)
    idata["posterior"] = idata["prior"].to_dataset().copy(data={"rates": RATES[None, None]})
    return idata


def logp(model):
    point = {"rates_ordered__": np.log([RATES[0], np.log(RATES[1] / RATES[0])])}
    return model.compile_logp(model["y"])(point)


@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
def test_a_rewritten_model_is_the_same_model(rewrite):
    idata, model = fit(original := build()), rewrite(original)
    assert logp(model) == pytest.approx(EXACT.log_likelihood(Y))
    hidden = aw.HiddenMarkov.recover(idata, model=model)
    assert_allclose(hidden.smooth()[0, 0], EXACT.smooth(Y), atol=1e-12)
    assert_allclose(hidden.forecast(2).probability[0, 0], EXACT.predict(Y, 2))
    with pytest.raises(ValueError, match="vary with time"):
        aw.HiddenMarkov.recover(idata, model=rewrite(build(with_exposure))).forecast(len(Y))


@pytest.mark.parametrize("y", [LONGER, LONGER[:1]])
def test_predictions_follow_data_of_another_length(y):
    idata = fit(model := build(with_exposure))
    pm.set_data({"data": y, "exposure": np.ones(len(y))}, model=model)
    assert logp(model) == pytest.approx(EXACT.log_likelihood(y))
    options = {"predictions": True, "random_seed": 0, "progressbar": False}
    predicted = pm.sample_posterior_predictive(idata, model=model, **options).predictions.y
    assert predicted.shape == (1, 1, len(y))


def symbols(rates):
    return [[0.1, 0.9], [0.8, 0.2]]


def listed(rates):
    return [pm.Poisson.dist(rates[0]), pm.Poisson.dist(rates[1])]


def draw(model):
    return pm.draw(model["y"], random_seed=0)


THREE = {"initial": np.ones(3) / 3, "transition": np.ones((3, 3)) / 3}


@pytest.mark.parametrize(
    ("options", "change", "use", "message"),
    [
        ({"emission": symbols, "y": Y % 2}, {"data": [0, 2]}, logp, "not a column"),
        ({"emission": symbols, "y": Y % 2}, {"data": [0, -1]}, logp, "not a column"),
        ({"lengths": [2, 2]}, {"data": LONGER}, logp, "another number of steps"),
        ({"lengths": [2, 2]}, {"data": Y[:3]}, draw, "another number of steps"),
        ({"transition": [TRANSITION] * 3}, {"data": Y[:3]}, logp, "one matrix per move"),
        ({"transition": [TRANSITION] * 3}, {"data": LONGER}, draw, "one matrix per move"),
        ({}, {"transition": np.zeros((2, 2))}, draw, "sum to 1"),
        ({}, {"transition": TRANSITION.T}, draw, "sum to 1"),
        ({"emission": listed}, THREE, draw, "number of states"),
        ({"emission": listed}, THREE, logp, "number of states"),
    ],
)
def test_new_data_that_do_not_fit_are_refused(options, change, use, message):
    pm.set_data(change, model=(model := build(**options)))
    with pytest.raises((ValueError, AssertionError), match=message):
        use(model)


def test_lengths_are_never_rounded():
    with pytest.raises(AssertionError, match="whole numbers"):
        logp(build(lengths=pm.math.as_tensor([2.5, 2.4])))


@pytest.mark.parametrize(
    "change", [{"data": 0 * Y}, {"exposure": np.full(4, 2.0)}, {"transition": np.eye(2)}]
)
def test_recovery_never_takes_other_data_for_the_fitted_ones(change):
    idata = fit(model := build(with_exposure))
    earlier = aw.HiddenMarkov.recover(idata, model=model)
    pm.set_data(change, model=model)
    assert_allclose(earlier.one_step_terms()[0, 0], EXACT.one_step_terms(Y))
    with pytest.raises(ValueError, match="new_data=True"):
        aw.HiddenMarkov.recover(idata, model=model)


def test_recovery_takes_new_data_on_request_and_missing_steps_always():
    idata = fit(model := build(y=Y.astype(float)))
    for y, new_data in (LONGER, True), ([*Y, np.nan, np.nan], False):
        pm.set_data({"data": y}, model=model)
        hidden = aw.HiddenMarkov.recover(idata, model=model, new_data=new_data)
        assert_allclose(hidden.smooth()[0, 0], EXACT.smooth(y), atol=1e-12)
    pm.set_data({"transition": np.eye(2)}, model=model)
    with pytest.raises(ValueError, match="other data for 'transition'"):
        aw.HiddenMarkov.recover(idata, model=model)


def test_draws_are_matched_to_the_model_by_label():
    idata = fit(model := build())
    idata["posterior"] = idata["posterior"].to_dataset().isel(state=[1, 0])
    found = aw.HiddenMarkov.recover(idata, model=model).smooth()
    assert_allclose(found[0, 0], EXACT.smooth(Y), atol=1e-12)


def test_results_that_are_too_large_are_refused():
    draws = az.from_dict({"posterior": {"rates": np.tile(RATES, (1, 20_000, 1))}})
    hidden = aw.HiddenMarkov.recover(draws, model=build(y=np.zeros(10**5, int)))
    for call in hidden.smooth, hidden.viterbi, hidden.impute, lambda: hidden.forecast(10**6):
        with pytest.raises(ValueError, match="limit"):
            call()
    with pytest.raises(ValueError, match="limit"):
        aw.HiddenMarkov.dist(INITIAL, TRANSITION, np.eye(2), shape=10**10)


def test_a_stationary_start_keeps_rare_moves():
    for form in np.asarray, pytensor.shared:
        found = aw.HiddenMarkov.stationary(form(conformists())).eval()
        assert_allclose(found[[0, -1]], 0.452, atol=5e-4)
