import dataclasses
import json
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import askwise as aw

CORNERS = [[2, -2], [2, 2], [-2, 2], [-2, -2]]


@pytest.fixture(scope="module")
def prior(world):
    return aw.Belief(world[0], aw.Linear(world[1], CORNERS))


@pytest.fixture(scope="module")
def truth(world):
    return (world[1] @ CORNERS[0]).to_numpy()


@pytest.fixture(scope="module")
def data(world, truth, act):
    return act(world[0], truth, 200)


def shaping(mdp, potential):
    return potential[:, None] - mdp.discount * mdp.on_entering(potential)


def test_a_healthy_belief_raises_no_warning(prior, data):
    report = aw.diagnose(prior.observe_actions(*data))
    assert report.ok
    assert str(report).startswith("Diagnosis: no warnings")
    assert len(str(report).splitlines()) < 20


def test_false_alarms_are_as_rare_as_promised(prior, truth, act):
    seeds = 100
    reports = [
        aw.diagnose(prior.observe_actions(*act(prior.mdp, truth, 60, seed=seed)))
        for seed in range(seeds)
    ]
    for check in "fit", "surprises":
        alarms = sum(check in report.warnings for report in reports)
        assert alarms <= stats.binom.ppf(0.999, seeds, 0.01)


@pytest.mark.parametrize("fault", ["another reward", "noisier", "steadier"])
def test_answers_that_no_hypothesis_explains(prior, truth, act, fault):
    reward = 4 * np.eye(9)[5] if fault == "another reward" else truth
    rationality = {"noisier": 0.2, "steadier": 20}.get(fault, 1)
    report = aw.diagnose(prior.observe_actions(*act(prior.mdp, reward, 300, rationality)))
    assert "fit" in report.warnings
    assert "No hypothesis explains" in report["fit"].message


def test_random_answers_are_not_excused_by_a_low_rationality(world, truth, act):
    prior = aw.Belief(world[0], aw.Linear(world[1], CORNERS), aw.Boltzmann(aw.Grid([0, 1])))
    report = aw.diagnose(prior.observe_actions(*act(prior.mdp, truth, 200, rationality=0)))
    assert "no better than chance" in report["fit"].message


@pytest.mark.parametrize("count", [1, 10, 29])
def test_a_few_coin_flips_do_not_pass_for_a_fit(world, truth, act, count):
    prior = aw.Belief(world[0], aw.Linear(world[1], CORNERS), aw.Boltzmann(aw.Grid([0, 1, 5])))
    for seed in range(5):
        flips = act(prior.mdp, truth, count, rationality=0, seed=seed)
        finding = aw.diagnose(prior.observe_actions(*flips))["fit"]
        assert finding.status == "warning" or "cannot tell" in finding.message
        assert finding.status != "ok"


def test_a_few_sharp_answers_do(world, truth, act):
    prior = aw.Belief(world[0], aw.Linear(world[1], CORNERS), aw.Boltzmann(5.0))
    assert aw.diagnose(prior.observe_actions(*act(prior.mdp, truth, 20, 5)))["fit"].status == "ok"


def test_a_planted_slip_is_the_most_surprising_answer(world, truth, act):
    prior = aw.Belief(world[0], aw.Linear(world[1], CORNERS), aw.Boltzmann(4.0))
    states, actions = map(list, act(prior.mdp, truth, 80, rationality=4))
    rest = prior.observe_actions(states, actions)
    states.insert(17, (0, 1)), actions.insert(17, "right")
    finding = aw.diagnose(prior.observe_actions(states, actions))["surprises"]
    first = finding.details["answers"][0]
    assert (finding.status, first["position"], first["answer"]) == ("warning", 17, "right")
    assert first["probability"] == pytest.approx(rest.predict(aw.ActionQuery((0, 1)))["right"])


def test_a_change_of_mind_faults_a_static_belief_and_not_a_changing_one(prior, truth, data, act):
    later = act(prior.mdp, -truth, 200, seed=1)
    for belief, explained in (prior, False), (aw.ChangingBelief(prior, 0.01), True):
        report = aw.diagnose(belief.observe_actions(*data).observe_actions(*later))
        assert (report["fit"].status == "ok") == explained


def test_each_sequence_of_a_changing_belief_is_judged_by_its_own_rationality(world, truth, act):
    prior = aw.Belief(world[0], aw.Linear(world[1], CORNERS), aw.Boltzmann(aw.Grid([0.2, 5])))
    careless, careful = (act(prior.mdp, truth, 150, rationality) for rationality in (0.2, 5))
    both = [[*first, *second] for first, second in zip(careless, careful, strict=True)]
    belief = aw.ChangingBelief(prior, 0.01).observe_actions(*both, lengths=[150, 150])
    finding = aw.diagnose(belief)["fit"]
    assert finding.status == "ok"
    assert finding.details["typical_probability"] == pytest.approx(
        np.exp(belief.log_evidence / 300)
    )


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
@pytest.mark.parametrize("fault", ["shift", "shaping"])
def test_a_shift_and_shaping_are_told_apart_at_any_size(world, truth, data, fault, size):
    mdp = world[0]
    extra = np.ones((9, 4)) if fault == "shift" else shaping(mdp, np.arange(9.0))
    rewards = [size * (sign * truth[:, None] + k * extra) for sign in (1, -1) for k in (0, 1, 2)]
    belief = aw.Belief(mdp, rewards, aw.Boltzmann(1 / size)).observe_actions(*data)
    assert aw.diagnose(belief).warnings == (fault,)


def test_a_shift_is_identified_by_ratings_or_by_a_terminal_state(world, truth, data, act):
    rewards = [truth + shift for shift in (-3, 0, 3)]
    rated = aw.Belief(world[0], rewards).observe_actions(*data)
    assert "shift" in aw.diagnose(rated).warnings
    rated = rated.observe_all([(aw.RatingQuery((1, 1), (-3, 0, 3)), 0)] * 3)
    assert "shift" not in aw.diagnose(rated)
    ending = world[0].replace(terminal=[(1, 1)])
    assert aw.diagnose(aw.Belief(ending, rewards).observe_actions(*act(ending, truth, 200))).ok


def test_invariances_are_found_among_hundreds_of_free_rewards(rng):
    mdp = aw.domains.random_sparse(100, hypotheses=1).mdp
    belief = aw.Belief(mdp, rng.normal(size=(1500, 100, 4)), aw.Boltzmann(0.5))
    assert {"shift", "shaping"} <= set(aw.diagnose(belief.observe_actions([0], [1])).warnings)


@pytest.mark.parametrize(
    ("scales", "rationality", "warns"),
    [
        ([0.25, 0.5, 1, 2, 4], aw.Grid([0.25, 0.5, 1, 2, 4]), True),
        ([0.25, 0.5, 1, 2, 4], np.inf, True),
        ([0.25, 0.5, 1, 2, 4], 1.0, False),
        ([1], aw.Grid([0.25, 0.5, 1, 2, 4]), False),
    ],
)
def test_scale_against_rationality(world, truth, act, scales, rationality, warns):
    rewards = [sign * scale * truth for sign in (1, -1) for scale in scales]
    data = act(world[0], truth, 300, rationality=1e9 if rationality == np.inf else 1)
    belief = aw.Belief(world[0], rewards, aw.Boltzmann(rationality)).observe_actions(*data)
    assert ("scale" in aw.diagnose(belief).warnings) == warns


def test_a_feature_that_the_answers_say_nothing_about_is_named(world, data):
    features = world[1].assign(unseen=0.0)
    weights = [[*corner, unseen] for corner in CORNERS for unseen in (0, 1)]
    belief = aw.Belief(world[0], aw.Linear(features, weights)).observe_actions(*data)
    assert aw.diagnose(belief)["learning"].details["unidentified"] == ["the weight of 'unseen'"]


def test_doubt_matters_only_if_it_changes_the_decision(world, prior, truth):
    finding = aw.diagnose(prior)["decision"]
    assert finding.status == "warning"
    assert finding.details["regret"] == pytest.approx(prior.losses().mean())
    assert finding.details["loss_95"] == prior.losses().max()
    assert aw.diagnose(prior, acceptable_loss=1000).ok
    assert aw.diagnose(aw.Belief(world[0], [truth, 5 * truth])).ok


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 1e6, np.inf]), st.booleans())
def test_any_belief_gives_a_report_that_is_strict_json(seed, rationality, changing):
    rng = np.random.default_rng(seed)
    states, actions, count = rng.integers(1, 4, 3)
    mdp = aw.MDP(rng.dirichlet(np.ones(states), (states, actions)), rng.choice([0, 0.9]))
    rewards = rng.integers(2, size=(count, states, actions)[: rng.integers(2, 4)])
    belief = aw.Belief(mdp, rewards, aw.Boltzmann(rationality))
    person = aw.SimulatedPerson(belief, random_seed=rng)
    queries = [aw.ActionQuery(state) for state in rng.integers(states, size=rng.integers(6))]
    belief = belief.observe_all((query, person.answer(query)) for query in queries)
    report = aw.diagnose(aw.ChangingBelief(belief, 0.1) if changing else belief)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["ok"] == report.ok
    assert "nan" not in str(report)


def test_a_million_answers(prior, truth, act):
    report = aw.diagnose(prior.observe_actions(*act(prior.mdp, truth, 10**6)))
    assert report.ok
    assert report["fit"].details["answers"] == 10**6


def test_the_report_is_frozen_and_bad_input_is_refused(prior):
    report = aw.diagnose(prior)
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.findings = ()
    with pytest.raises(KeyError, match="only"):
        report["sampler"]
    with pytest.raises(ValueError, match="its own mdp"):
        aw.diagnose(prior, prior.mdp)
    with pytest.raises(TypeError, match="expected a Belief"):
        aw.diagnose("belief")


def test_the_exact_path_imports_no_heavy_library():
    script = """
import sys, askwise as aw
belief = aw.domains.park().observe_actions([(2, 3)], ["left"])
aw.diagnose(belief), aw.bayes_factor(belief, belief), belief.to_datatree(5)
assert not {"pymc", "pytensor", "arviz", "arviz_stats", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_healthy_fit_raises_no_warning_and_agrees_with_quadrature(fit):
    report = aw.diagnose(fit.idata, model=fit.model)
    statuses = {finding.check: finding.status for finding in report.findings}
    assert statuses == dict.fromkeys(["sampler", "fit", "surprises", "learning", "decision"], "ok")
    ours, exact = (r["fit"].details["p_value"] for r in (report, aw.diagnose(fit.exact)))
    assert ours == pytest.approx(exact, abs=4 * np.sqrt(2 * 0.25 / 1000))


def test_a_fit_without_its_model_says_what_was_skipped(world, fit):
    statuses = {f.check: f.status for f in aw.diagnose(fit.idata, world[0]).findings}
    assert statuses == {"sampler": "ok", "fit": "skipped", "learning": "skipped", "decision": "ok"}
    assert aw.diagnose(fit.idata)["decision"].status == "skipped"


def test_control_characters_in_a_label_are_spelt_out(rng):
    draws = {"w": rng.normal(size=(2, 500, 1))}
    groups = {"posterior": draws, "prior": draws}
    idata = az.from_dict(groups, coords={"feature": ["\x1b[2J"]}, dims={"w": ["feature"]})
    assert "w[\\x1b[2J]" in str(aw.diagnose(idata))


def test_a_belief_made_of_draws_is_judged_on_the_fitted_and_the_later_answers(world, fit):
    belief = aw.Belief.from_draws(world[0], fit.idata, model=fit.model)
    report = aw.diagnose(belief.observe(aw.ActionQuery((0, 1)), "left"))
    assert report.ok
    assert "the 1 answer" in report["fit"].message
    assert "the 160 answers" in report["fit"].message


@pytest.mark.parametrize("named", [True, False])
def test_a_fit_with_a_free_constant_and_a_free_rationality(world, fit, rng, named):
    mdp, features = world[0], world[1].to_numpy()
    with pm.Model() as model:
        rationality = pm.LogNormal("rationality", 0, 0.5)
        # The weights are divided by the rationality, so the healthy fit's posterior carries over.
        weights = pm.Normal("weights", shape=2) / rationality
        reward = pm.Deterministic("reward", features @ weights + pm.Normal("constant"))
        user = aw.Boltzmann(rationality if named else 1.0 * rationality)
        aw.Choices("answer", mdp, reward, fit.states, user, observed=fit.actions)
    draws = {"weights": fit.idata["posterior"]["weights"].values}
    draws |= {
        "rationality": rng.lognormal(0, 0.5, (2, 1000)),
        "constant": rng.normal(size=(2, 1000)),
    }
    scaled = draws["weights"] / draws["rationality"][..., None]
    draws["reward"] = scaled @ features.T + draws["constant"][..., None]
    report = aw.diagnose(az.from_dict({"posterior": draws}), mdp, model=model)
    assert report.warnings == ("learning", "shift", "scale")
    assert report["learning"].details["unidentified"] == ["rationality", "constant"]


def test_a_fit_that_does_not_explain_its_answers(world, fit):
    mdp, features = world
    with pm.Model() as model:
        reward = features.to_numpy() @ pm.Flat("weights", shape=2)
        aw.Choices("answer", mdp, 5 * reward, fit.states, observed=fit.actions)
    report = aw.diagnose(fit.idata, var_name="not stored", model=model)
    assert report.warnings == ("fit", "surprises")
    assert report["learning"].status == report["decision"].status == "skipped"
    assert "ActionQuery" in report["surprises"].message


def test_forward_draws_do_not_stand_for_a_prior_with_a_potential(fit):
    with fit.model.copy() as model:
        pm.Potential("narrower", -(model["weights"] ** 2).sum())
    assert aw.diagnose(fit.idata, model=model)["learning"].status == "skipped"
