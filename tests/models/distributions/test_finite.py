import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp

import askwise as aw
from oracles import random_world


def frequencies_match(draws, chances):
    found = np.bincount(np.ravel(draws), minlength=len(chances)) / np.size(draws)
    return (
        abs(found - chances) <= 4 * np.sqrt(chances * (1 - chances) / np.size(draws)) + 1e-12
    ).all()


@pytest.mark.parametrize("person", [{}, {"backup": "soft", "lapse": 0.1}, {"rationality": np.inf}])
def test_enumerating_the_models_own_logp_gives_the_exact_posterior(person):
    belief = random_world(3, hypotheses=7, **person).belief()
    subject = aw.SimulatedPerson(belief, random_seed=0)
    belief = belief.observe_all(
        (query, subject.answer(query))
        for query in [*map(aw.ActionQuery, [0, 1, 1]), aw.RatingQuery(2, [0, 1])]
    )
    logp = belief.to_pymc().compile_logp()
    joint = np.array([logp({"hypothesis": k}) for k in range(7)])
    np.testing.assert_allclose(np.exp(joint - logsumexp(joint)), belief.probabilities, atol=1e-10)
    assert logsumexp(joint) == pytest.approx(belief.log_evidence, abs=1e-10)


def test_sampling_moves_between_distant_modes_and_predictive_draws_work():
    rewards, prior = (
        np.tile(
            [
                [[1.0, 0, 0]],
            ],
            (600, 2, 1),
        ),
        np.ones(600),
    )
    rewards[[5, 590], 0], rewards[590, 1], prior[[0, 590]] = [0, 1, 0], [0, 0, 1], (9, 3)
    mdp = aw.MDP(np.full((2, 3, 2), 0.5))
    belief = aw.Belief(mdp, rewards, aw.Boltzmann(np.inf), prior).observe_actions([0], [1])
    with belief.to_pymc():
        idata = pm.sample(1000, tune=10, chains=2, cores=2, random_seed=0, quiet=True)
        pm.compute_log_likelihood(idata, progressbar=False)
        before = pm.sample_prior_predictive(2000, random_seed=0).prior_predictive["answer"]
        after = pm.sample_posterior_predictive(idata, random_seed=0, progressbar=False)
    assert frequencies_match(idata.posterior["hypothesis"], belief.weights)
    assert frequencies_match(before, np.array([606, 4, 0]) / 610)
    assert (after.posterior_predictive["answer"] == 1).all()
    assert idata.log_likelihood["answer"].shape == (2, 1000, 1)


def test_an_uncertain_rationality_is_sampled_with_the_hypothesis():
    world = random_world(3)
    belief = aw.Belief(
        world.mdp(), world.rewards, aw.Boltzmann(aw.Grid([0.1, 3.0]))
    ).observe_actions([0, 1, 2], [0, 0, 0])
    with belief.to_pymc():
        posterior = pm.sample(1000, tune=10, chains=2, cores=1, random_seed=0, quiet=True).posterior
    assert frequencies_match(
        4 * posterior["rationality_index"] + posterior["hypothesis"], belief.weights
    )


def test_a_belief_without_answers_gives_its_prior():
    belief = random_world(3).belief()
    assert frequencies_match(
        pm.draw(belief.to_pymc()["hypothesis"], 2000, random_seed=0), belief.weights
    )
