"""A whole fit, compiled as a user's would be."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import askwise as aw
from chain_oracles import EARTHQUAKE_FITS, UNCOMPILED

RATES, TRANSITION, _ = EARTHQUAKE_FITS[1]


def fit(counts):
    with pm.Model() as model:
        rates = aw.HiddenMarkov.ordered("rates", pm.Gamma.dist(2, 0.1), shape=2)
        transition = pm.Dirichlet("transition", np.ones((2, 2)))
        data = pm.Data("counts", counts)
        aw.HiddenMarkov("y", "stationary", transition, pm.Poisson.dist(rates), observed=data)
        options = {"cores": 1, "nuts_sampler": "pymc", "random_seed": 0, "progressbar": False}
        return model, pm.sample(500, tune=500, chains=4, **options)


def assert_mixes_around_the_published_values(idata):
    summary = az.summary(idata, round_to="none")
    assert summary["r_hat"].max() < 1.02
    assert summary["ess_bulk"].min() > 400
    assert (abs(summary["mean"] - np.append(RATES, TRANSITION)) < 3 * summary["sd"]).all()


def test_the_earthquake_fit_mixes(public_data):
    _, idata = fit(pd.read_csv(public_data / "earthquakes.csv")["count"].to_numpy())
    assert_mixes_around_the_published_values(idata)


def test_chains_agree_on_labels_and_arviz_sees_each_step():
    truth = aw.HMM("stationary", TRANSITION, stats.poisson(RATES))
    counts = truth.simulate(300, random_seed=0).observations.values
    model, idata = fit(counts)
    assert_mixes_around_the_published_values(idata)

    idata = idata.isel(draw=slice(None, None, 4))
    options = {"model": model, "progressbar": False, "compile_kwargs": {"mode": UNCOMPILED}}
    pm.compute_log_likelihood(idata, **options)
    draw = idata.posterior.isel(chain=1, draw=7)
    hmm = aw.HMM("stationary", draw.transition, stats.poisson(draw.rates.values))
    assert_allclose(idata.log_likelihood.y[1, 7], hmm.one_step_terms(counts), atol=1e-10)
    assert az.loo(idata, pointwise=True).elpd_i.shape == (300,)

    replicas = pm.sample_posterior_predictive(
        idata, random_seed=0, **options
    ).posterior_predictive.y
    means = replicas.mean(replicas.dims[-1])
    assert means.mean() == pytest.approx(counts.mean(), abs=means.std().item())
