import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import askwise as aw
from askwise.assessment.scoring.evidence import BayesFactor


def test_continuous_evidence_matches_quadrature_within_its_error(fit):
    found = aw.evidence(fit.idata, model=fit.model, random_seed=0)
    assert 0 < found.se < 0.05
    assert abs(found.log_evidence - fit.exact.log_evidence) < 4 * found.se
    factor = aw.bayes_factor(found, fit.exact)
    assert (factor.log, factor.se) == (found.log_evidence - fit.exact.log_evidence, found.se)


def test_constrained_parameters_match_the_closed_form(rng):
    counts, events = np.array([5, 0, 2]), 4
    with pm.Model() as model:
        pm.Multinomial("counts", 7, pm.Dirichlet("shares", [2, 1, 3]), observed=counts)
        pm.Poisson("events", 1e6 * pm.Gamma("rate", 3, 1e6), observed=events)
    posterior = {
        "shares": rng.dirichlet(np.add(counts, [2, 1, 3]), (2, 1000)),
        "rate": rng.gamma(3 + events, 0.5e-6, (2, 1000)),
    }
    found = aw.evidence((az.from_dict({"posterior": posterior}), model), random_seed=rng)
    exact = stats.dirichlet_multinomial([2, 1, 3], 7).logpmf(counts)
    assert abs(found.log_evidence - exact - stats.nbinom(3, 0.5).logpmf(events)) < 4 * found.se


def test_a_bayes_factor_between_beliefs_is_exact():
    mdp = aw.MDP(np.ones((1, 2, 1)), 0.5)
    leaning, indifferent = (
        aw.Belief(mdp, [[[np.log(odds), 0]]]).observe_actions([0] * 9, [0] * 9) for odds in (3, 1)
    )
    factor = aw.bayes_factor(leaning, indifferent)
    assert (factor.value, factor.se) == (pytest.approx(1.5**9), 0)
    assert "strong evidence for the first" in str(factor)
    assert "exact" in str(aw.evidence(leaning))


def test_a_factor_within_its_error_decides_nothing_and_a_huge_one_does_not_overflow():
    assert "no evidence either way" in str(BayesFactor(0.3, 0.2))
    assert "very strong evidence for the second" in str(BayesFactor(-6, 0.2))
    assert BayesFactor(1e4, 0).value == np.inf


@pytest.mark.parametrize(
    ("prior", "draws", "complaint"),
    [
        (lambda: pm.Flat("x"), 200, "improper"),
        (lambda: pm.Poisson("x", 3), 200, "discrete"),
        (lambda: pm.Normal("other"), 200, "lack the model's variables"),
        (lambda: pm.Normal("x"), 20, "too few"),
        (lambda: pm.Normal("x"), 200, "never moved"),
    ],
)
def test_evidence_that_would_mean_nothing_is_refused(prior, draws, complaint):
    with pm.Model():
        pm.Normal("y", prior(), observed=0.0)
        with pytest.raises(ValueError, match=complaint):
            aw.evidence(az.from_dict({"posterior": {"x": np.ones((2, draws))}}))


def test_a_prior_that_may_not_be_normalised_is_warned_of(rng):
    with pm.Model() as model:
        means = pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered)
        pm.Normal("y", means, observed=[0.0, 1.0])
    idata = az.from_dict({"posterior": {"x": np.sort(rng.normal(size=(2, 200, 2)))}})
    with pytest.warns(UserWarning, match="unnormalised"):
        aw.evidence(idata, model=model, random_seed=0)


def test_chains_that_disagree_are_warned_of(fit):
    apart = fit.idata.copy(deep=True)
    apart["posterior"]["weights"][0] += 1
    with pytest.warns(UserWarning, match="chains disagree"):
        aw.evidence(apart, model=fit.model, random_seed=0)


def test_a_fit_needs_its_model(fit):
    with pytest.raises(ValueError, match="pass model="):
        aw.evidence(fit.idata)
