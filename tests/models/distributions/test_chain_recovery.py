import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import askwise as aw
from chain_oracles import UNCOMPILED, Enumeration, assert_frequencies, log

CHAIN = [0.4, 0.6], [[0.9, 0.1], [0.2, 0.8]]
SYMBOLS = np.array([[0.8, 0.2], [0.3, 0.7]])


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode=UNCOMPILED):
        yield


def recover(y, rates, coords=None, **options):
    with pm.Model(coords=coords):
        emission = pm.Poisson.dist(pm.HalfNormal("rates", shape=2))
        aw.HiddenMarkov("y", *CHAIN, emission, observed=y, **options)
        return aw.HiddenMarkov.recover(az.from_dict({"posterior": {"rates": rates}}))


@pytest.mark.parametrize("y", [[1, np.nan, 7, 3], [[1], [np.nan, 7, 3]]])
def test_each_draw_gets_the_exact_answers(rng, y):
    rates = rng.uniform(1, 9, (2, 3, 2))
    fit = recover(y, rates)
    results = fit.filter(), fit.smooth(), fit.viterbi(), fit.one_step_terms().fillna(0)
    ahead = fit.forecast(3).probability
    for index in np.ndindex(2, 3):
        hmm = aw.HMM(*CHAIN, stats.poisson(rates[index]))
        methods = hmm.filter, hmm.smooth, hmm.viterbi, hmm.one_step_terms
        for result, method in zip(results, methods, strict=True):
            assert_allclose(result[index], method(y), atol=1e-12)
            assert result.dims == ("chain", "draw", *method(y).dims)
        assert_allclose(ahead[index], hmm.predict(y, 3))
        assert ahead.dims[2:] == hmm.predict(y, 3).dims
    assert fit.one_step_terms().dropna("time").sizes["time"] == 3


def test_results_use_the_coordinates_of_the_model():
    coords = {"site": ["a", "b"], "year": [1990, 1991, 1992], "state": ["calm", "active"]}
    y = np.array([[0, 1, 9], [9, 9, np.nan]])
    fit = recover(y, np.array([[[1.0, 9]]]), coords, dims=("site", "year"))
    assert fit.smooth().sel(site="a", year=1992, state="active").item() > 0.99
    assert fit.impute().dims == ("chain", "draw", "site", "year")
    ahead = fit.forecast(4)
    assert ahead.y.dims == ahead.path.dims == ("chain", "draw", "site", "step")
    expected = aw.HMM(*CHAIN, stats.poisson([1, 9])).predict(list(y), 4)
    assert_allclose(ahead.probability[0, 0], expected)


def test_paths_imputations_and_forecasts_follow_their_posteriors(rng):
    with pm.Model() as model:
        aw.HiddenMarkov("y", *CHAIN, SYMBOLS, observed=[1, np.nan, 1])
    draws = az.from_dict({"posterior": {"unused": np.zeros((1, 1500))}})
    fit = aw.HiddenMarkov.recover(draws, model=model)
    table = log([SYMBOLS[:, 1], [1, 1], SYMBOLS[:, 1], [1, 1], [1, 1]])

    past = Enumeration(*CHAIN, table[:3])
    past.assert_drawn_from_posterior(fit.sample_paths(random_seed=rng).values[0])
    filled = fit.impute(random_seed=rng).values[0]
    assert (filled[:, [0, 2]] == 1).all()
    assert_frequencies(filled[:, 1], past.smoothed[1] @ SYMBOLS)

    ahead = fit.forecast(2, random_seed=rng)
    future = Enumeration(*CHAIN, table).posterior.reshape(-1, 4).sum(axis=0)
    assert_frequencies(ahead.path.values @ [2, 1], future)
    assert_frequencies(ahead.y.values @ [2, 1], future @ np.kron(SYMBOLS, SYMBOLS))


def test_vector_observations_and_seeds():
    means, y = np.array([[0.0, 0], [50, -50]]), [[0, 1], [np.nan] * 2, [49, -50]]
    with pm.Model():
        aw.HiddenMarkov("y", *CHAIN, pm.MvNormal.dist(means, np.eye(2)), observed=y)
        fit = aw.HiddenMarkov.recover(az.from_dict({"posterior": {"unused": np.zeros((2, 9))}}))
    ahead = fit.forecast(3, random_seed=1)
    assert_allclose(ahead.y, means[ahead.path], atol=6)
    assert ahead.equals(fit.forecast(3, random_seed=1))
    assert_array_equal(fit.impute(random_seed=1), fit.impute(random_seed=1))


def test_misuse_is_explained():
    draws = az.from_dict({"posterior": {"other": np.zeros((1, 2))}})
    with pm.Model():
        with pytest.raises(ValueError, match="no observed HiddenMarkov"):
            aw.HiddenMarkov.recover(draws)
        aw.HiddenMarkov("trend", *CHAIN, pm.Normal.dist(np.ones((3, 2))), observed=[0, 1, 2])
        aw.HiddenMarkov("y", *CHAIN, pm.Normal.dist(pm.Flat("means", shape=2)), observed=[0])
        with pytest.raises(ValueError, match=r"one of \['trend', 'y'\]"):
            aw.HiddenMarkov.recover(draws)
        with pytest.raises(ValueError, match="no 'prior' group"):
            aw.HiddenMarkov.recover(draws, "y", group="prior")
        with pytest.raises(ValueError, match="no draws of means"):
            aw.HiddenMarkov.recover(draws, "y").smooth()
        with pytest.raises(ValueError, match="extend the data with NaN"):
            aw.HiddenMarkov.recover(draws, "trend").forecast()
