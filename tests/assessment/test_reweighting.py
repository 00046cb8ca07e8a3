import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import askwise as aw
from askwise.assessment.scoring.reweighting import smoothed

# The log of a mean over 400 effective draws, of terms whose spread is at most their mean.
ERROR = 4 / np.sqrt(400)


def test_leave_one_out_matches_arviz_and_quadrature(fit):
    score, idata = aw.loo(fit.pair), fit.idata.copy()
    pm.compute_log_likelihood(idata, model=fit.model, progressbar=False, backend="FAST_COMPILE")
    theirs = az.loo(idata, pointwise=True, reff=1.0)
    assert_allclose(score.elpd_i, theirs.elpd_i, atol=1e-3)
    assert_allclose(score.elpd_i, aw.loo(idata).elpd_i)
    assert (score.se, score.p) == pytest.approx((theirs.se, theirs.p), abs=0.01)
    assert_allclose(score.elpd_i, fit.exact.loo().elpd_i, atol=ERROR)
    assert not score.warning


def test_leaving_out_groups_of_choices_matches_quadrature(fit):
    groups = np.where(np.arange(160) < 156, "most", "few")
    score = aw.loo(fit.pair, groups, random_seed=0)
    assert score.refits.tolist() == [0]
    assert_allclose(score.elpd_i, fit.exact.loo(groups).elpd_i, atol=ERROR)


@pytest.fixture(scope="module")
def subjects():
    """Three subjects with a mean each, exact posterior draws, and the joint law of the data."""
    rng, who = np.random.default_rng(0), np.repeat(np.arange(3), 12)
    design, prior = np.eye(3)[who], 4 * np.eye(3)
    y = design @ [2.0, -1.0, 0.0] + rng.normal(size=len(who))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("means", 0, 2, shape=3)[who], observed=y)
    covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ design)
    means = rng.multivariate_normal(covariance @ design.T @ y, covariance, (2, 1000))
    groups = {
        "posterior": {"means": means},
        "observed_data": {"y": y},
        "log_likelihood": {"y": stats.norm.logpdf(y, means[..., who])},
    }
    marginal = design @ prior @ design.T + np.eye(len(y))

    def evidence(kept):
        return stats.multivariate_normal(cov=marginal[np.ix_(kept, kept)]).logpdf(y[kept])

    return az.from_dict(groups), model, who, evidence


def test_a_subject_with_a_parameter_of_its_own_is_refitted(subjects, terminal):
    idata, model, who, evidence = subjects
    score = aw.loo(idata, who, model=model, random_seed=0, progressbar=True)
    assert "Fitting again" in terminal()
    assert_allclose(score.elpd_i, [evidence(who == one) for one in range(3)], atol=ERROR)
    assert not score.warning
    assert not model.potentials


@pytest.mark.parametrize("options", [{}, {"max_refits": 0}])
def test_weights_that_fail_without_a_refit_are_warned_of(subjects, options):
    idata, model, who, _ = subjects
    with pytest.warns(UserWarning, match="too influential"):
        score = aw.loo(idata, who, model=model if options else None, **options)
    assert score.warning
    assert score.pareto_k.max() > score.good_k


def test_leave_future_out_refits_when_the_series_moves_on(subjects):
    idata, model, who, evidence = subjects
    steps = np.arange(len(who))
    score = aw.lfo(idata, 6, model=model, random_seed=0)
    exact = np.diff([evidence(steps < end) for end in range(6, len(who) + 1)])
    assert 1 < score.n_refits < 10
    assert_allclose(score.elpd_i, exact, atol=2 * ERROR)  # Reweighting costs effective draws.


@pytest.fixture(scope="module")
def switching(world, act):
    """A fit of the rate of switching, a static rival, and the log evidence of each prefix."""
    mdp, features = world
    rewards = [features @ [3, 0], features @ [-3, 3]]
    parts = [act(mdp, rewards[turn % 2], 10, seed=turn) for turn in range(4)]
    states, actions = ([label for part in parts for label in part[k]] for k in (0, 1))
    rates, static = np.linspace(0, 1, 401)[1::2], aw.Belief(mdp, rewards)
    beliefs = [
        aw.ChangingBelief(static, rate).observe_actions(states, actions, [30, 10]) for rate in rates
    ]
    terms = np.array([belief.one_step_terms() for belief in beliefs])
    joint = stats.beta.pdf(rates, 2, 8)[:, None] * np.exp(terms.cumsum(axis=1))
    rng = np.random.default_rng(0)
    drawn = rng.choice(rates, (2, 500), p=joint[:, -1] / joint[:, -1].sum())
    drawn += rng.uniform(-0.0025, 0.0025, drawn.shape)
    pair = (
        az.from_dict({"posterior": {"switch_rate": drawn}}),
        beliefs[0].to_pymc(pm.Beta.dist(2, 8)),
    )
    return pair, static.observe_actions(states, actions), np.log(joint.mean(axis=0))


def test_a_hidden_markov_fit_is_compared_in_time_order_and_matches_quadrature(switching, terminal):
    pair, static, prefixes = switching
    table = aw.compare({"static": static, "changing": pair}, random_seed=0, progressbar=True)
    assert "Predicting from the past" in terminal()
    assert (table.attrs["method"], table.index[0]) == ("lfo", "changing")
    assert table["elpd"]["changing"] == pytest.approx(prefixes[-1] - prefixes[9], abs=ERROR)
    assert table["elpd"]["static"] == pytest.approx(aw.lfo(static, 10).elpd)


@pytest.mark.parametrize("groups", [None, np.arange(40) // 20])
def test_leaving_out_part_of_a_sequence_is_refused(switching, groups):
    with pytest.raises(ValueError, match="would use the future"):
        aw.loo(switching[0], groups)


@pytest.mark.filterwarnings("ignore:1 of 2 groups are too influential")
def test_whole_sequences_may_be_left_out(switching):
    pair, _, prefixes = switching
    score = aw.loo(pair, np.arange(40) // 30, max_refits=0)
    assert score.elpd_i[1] == pytest.approx(prefixes[-1] - prefixes[29], abs=ERROR)


@pytest.mark.parametrize("log_ratios", [np.zeros(200), np.arange(200.0) % 2])
def test_weights_without_a_tail_are_kept_as_they_are(log_ratios):
    log_weights, k = smoothed(log_ratios)
    assert_allclose(np.exp(log_weights), np.exp(log_ratios) / np.exp(log_ratios).sum())
    assert k == 0


def test_missing_steps_are_not_scored(rng):
    y = np.array([[0.0, np.nan, 2.0], [1.0, 0.5, np.nan]])
    with pm.Model() as model:
        emission = pm.Normal.dist(pm.Normal("means", shape=2), 30)
        aw.HiddenMarkov("y", [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emission, observed=y)
    idata = az.from_dict({"posterior": {"means": np.zeros((2, 50, 2))}})
    score = aw.loo(idata, [0, 0, 0, 1, 1, 1], model=model)
    assert_allclose(score.elpd_i, np.nansum(stats.norm.logpdf(y, 0, 30), axis=1))


def test_a_fit_that_cannot_be_scored_says_why(fit, subjects):
    with pytest.raises(ValueError, match="compute_log_likelihood"):
        aw.loo(fit.idata)
    with pytest.raises(ValueError, match="needs the model"):
        aw.lfo(fit.idata)
    with pytest.raises(ValueError, match="start must be under"):
        aw.lfo(fit.pair, 160)
    with pytest.raises(ValueError, match="var_name must be one of"):
        aw.loo(fit.pair, var_name="y")
    with pm.Model():
        pm.Normal("y", pm.Normal("means", shape=3).sum(), observed=np.zeros(36))
        with pytest.raises(ValueError, match="holds other data"):
            aw.loo(subjects[0])


@pytest.mark.parametrize("labelled_by", ["index", "coords"])
def test_groups_are_matched_by_the_labels_of_the_observations(world, fit, rng, labelled_by):
    trials = rng.permutation(160)
    groups, states = pd.Series(np.arange(160) % 20, trials), pd.Series(list(fit.states), trials)
    with pm.Model(coords={"trial": trials if labelled_by == "coords" else range(160)}) as model:
        reward = world[1].to_numpy() @ pm.Normal("weights", shape=2)
        states = states if labelled_by == "index" else fit.states
        aw.Choices("answer", world[0], reward, states, observed=fit.actions, dims="trial")
    idata = fit.idata.isel(draw=slice(300), missing_dims="ignore")
    given, plain = (aw.loo((idata, model), one) for one in (groups.sort_index(), groups.tolist()))
    xr.testing.assert_equal(given.elpd_i, plain.elpd_i)


def test_a_saved_time_series_is_known_without_its_model(tmp_path):
    with pm.Model(coords={"year": range(4)}) as model:
        emission, y = pm.Normal.dist(pm.Normal("means", shape=2)), [0.0, 1.0, 2.0, 1.0]
        aw.HiddenMarkov("y", [0.5, 0.5], np.eye(2), emission, observed=y, dims="year")
    with model.copy():
        options = {"backend": "FAST_COMPILE", "progressbar": False}
        quick = {"chains": 1, "step": pm.Metropolis(), "compute_convergence_checks": False}
        idata = pm.sample(100, tune=0, random_seed=0, **quick, **options)
        pm.compute_log_likelihood(idata, **options)
    idata.to_netcdf(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="would use the future"):
        aw.loo(xr.load_datatree(tmp_path / "fit.nc"))
