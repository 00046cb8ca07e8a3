import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import askwise as aw

USERS = [
    aw.Boltzmann(2.0),
    aw.Boltzmann(np.inf),
    aw.Boltzmann(1e6),
    aw.Boltzmann(1.0, "soft", lapse=0.1),
    aw.Boltzmann(aw.Grid([0.5, 3, np.inf], prior=[1, 2, 3])),
]


@st.composite
def interviews(draw):
    """A prior, and answers to two kinds of question with repeats among them."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    mdp = aw.MDP(rng.dirichlet(np.ones(3), (3, 2)), 0.8)
    user = draw(st.sampled_from(USERS))
    prior = aw.Belief(mdp, rng.normal(size=(4, 3, 2)), user, prior=[3, 1, 0, 2])
    person = aw.SimulatedPerson(prior, random_seed=rng)
    offered = [*aw.ActionQuery.everywhere(mdp), aw.RatingQuery(0)]
    queries = draw(st.lists(st.sampled_from(offered), min_size=1, max_size=7))
    return prior, [(query, person.answer(query)) for query in queries]


@given(interviews())
def test_leave_one_out_equals_refitting_without_each_answer(interview):
    prior, answers = interview
    refitted = [
        prior.observe_all(answers[:step] + answers[step + 1 :]).predict(query)[answer]
        for step, (query, answer) in enumerate(answers)
    ]
    score = prior.observe_all(answers).loo()
    assert_allclose(score.elpd_i, np.log(refitted), atol=1e-8)
    assert score.elpd == pytest.approx(np.log(refitted).sum(), abs=1e-7)
    assert score.p >= -1e-8


@given(interviews())
def test_leaving_out_a_group_equals_refitting_without_it(interview):
    prior, answers = interview
    groups, belief = (
        [("subject", step % 3) for step in range(len(answers))],
        prior.observe_all(answers),
    )
    score = belief.loo(groups)
    for group in set(groups):
        rest = prior.observe_all(a for a, g in zip(answers, groups, strict=True) if g != group)
        expected = belief.log_evidence - rest.log_evidence
        assert score.elpd_i.sel(group=str(group)) == pytest.approx(expected, abs=1e-8)


@given(interviews())
def test_leave_future_out_equals_predicting_each_answer_from_the_earlier_ones(interview):
    prior, answers = interview
    belief, start = prior.observe_all(answers), len(answers) // 2
    expected = [prior.observe_all(answers[:t]).predict(q)[a] for t, (q, a) in enumerate(answers)]
    assert_allclose(aw.lfo(belief, start).elpd_i, np.log(expected[start:]), atol=1e-8)
    assert aw.lfo(belief).elpd == pytest.approx(belief.log_evidence, abs=1e-8)


@pytest.fixture(scope="module")
def belief(world, act):
    mdp, features = world
    weights = {("a", 1): [1, -1], "$x$": [1, 0], 3: [0.5, -1]}
    prior = aw.Belief(mdp, aw.Linear(features, weights), aw.Boltzmann(aw.Grid([0.5, 1, 2])))
    return prior.observe_actions(*act(mdp, features @ [1, -1], 12))


def test_the_score_prints_and_goes_into_arviz(belief):
    other = aw.Belief(belief.mdp, np.zeros((1, 9))).observe_record(belief.history)
    table = az.compare({"ours": belief.loo(), "guess": other.loo()}, round_to="none")
    assert table["elpd"].to_dict() == pytest.approx(
        {"ours": belief.loo().elpd, "guess": 12 * np.log(0.25)}
    )
    assert "12 observations left out: exact" in str(belief.loo())


def test_a_changing_belief_leaves_out_whole_sequences_only(belief):
    prior = aw.ChangingBelief(aw.Belief(belief.mdp, np.eye(9), belief.user), 0.2)
    states, actions = np.array([(q.state, a) for q, a in belief.history], object).T
    changing = prior.observe_actions(states, actions, lengths=[5, 3, 4])
    rest = prior.observe_actions(
        np.delete(states, [5, 6, 7]), np.delete(actions, [5, 6, 7]), [5, 4]
    )
    score = changing.loo(np.repeat(["a", "b", "a"], [5, 3, 4]))
    assert score.elpd_i.sel(group="b") == pytest.approx(changing.log_evidence - rest.log_evidence)
    with pytest.raises(ValueError, match="whole sequences"):
        changing.loo(np.repeat(["a", "b"], 6))


@pytest.mark.parametrize(
    ("groups", "complaint"),
    [
        ([0, 1], "2 group labels for 12"),
        ([0] * 11 + [None], "11 has no group"),
        ("ab", "one label"),
    ],
)
def test_bad_groups_are_refused(belief, groups, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        belief.loo(groups)


def test_what_cannot_be_scored_or_exported_exactly_says_why(belief):
    draws = az.from_dict({"posterior": {"reward": np.zeros((1, 20, 9))}})
    drawn = aw.Belief.from_draws(belief.mdp, draws).observe_record(belief.history)
    changing = aw.ChangingBelief(belief, 0.1)
    for call, complaint in [
        (aw.Belief(belief.mdp, np.eye(9)).loo, "no answers"),
        (drawn.loo, "aw.Answers"),
        (drawn.to_datatree, "already made of draws"),
        (changing.loo, "aw.lfo"),
        (changing.to_datatree, "smooth"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            call()


def test_the_draws_follow_the_exact_posterior(belief):
    tree = belief.to_datatree(2000, random_seed=0)
    summary = az.summary(tree, var_names=["reward", "rationality"], kind="stats", round_to="none")
    levels = belief.rationality_probabilities
    exact = [*belief.mean_reward(), levels @ levels.index]
    assert (abs(summary["mean"] - exact) <= 4 * summary["sd"] / np.sqrt(8000)).all()
    assert_allclose(tree["exact"]["probability"], belief.probabilities)
    assert tree["exact"]["hypothesis"].values.tolist() == ["('a', 1)", "$x$", "3"]


def test_the_log_likelihood_belongs_to_the_draws(belief):
    tree = belief.to_datatree(2, random_seed=0).isel(chain=3, draw=1, missing_dims="ignore")
    drawn = tree["posterior"]
    one = aw.Belief(belief.mdp, [drawn["reward"]], aw.Boltzmann(float(drawn["rationality"])))
    expected = [one.predict(query)[answer] for query, answer in belief.history]
    assert_allclose(np.exp(tree["log_likelihood"]["answer"]), expected)


@pytest.mark.parametrize("build", [lambda belief: belief, lambda _: aw.domains.park()])
def test_the_tree_saves_and_reloads(belief, build, tmp_path):
    tree = build(belief).to_datatree(20, random_seed=0)
    tree.to_netcdf(tmp_path / "belief.nc")
    with xr.open_datatree(tmp_path / "belief.nc") as loaded:
        assert loaded.equals(tree)
