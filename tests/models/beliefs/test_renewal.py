"""Renewed draws follow the posterior. `test_draws.py` sets two weights against quadrature."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import askwise as aw
from askwise.inference.bayes.resample_move import CannotMixError, Mover
from askwise.inference.bayes.weights import standard_error
from askwise.models.distributions.renewal import ModelSource

MDP = aw.domains.gridworld(["S...", "....", "...."], 0.8, slip=0.1)
FEATURES = np.random.default_rng(0).normal(size=(12, 8))
STATES = list(MDP.states)


@pytest.fixture(autouse=True)
def without_nuts(monkeypatch, request):
    if "nuts_takes_over" not in request.node.name:
        monkeypatch.setattr(ModelSource, "sample", lambda *_: pytest.fail("the moves did not mix"))


def actions_under(reward, user, states=STATES):
    person = aw.SimulatedPerson(aw.Belief(MDP, [reward], user), random_seed=0)
    return [person.answer(aw.ActionQuery(state)) for state in states]


def assert_means(belief, found, expected, error=0.0):
    """`found` (..., draws) has the `expected` means, to within four standard errors."""
    spread = np.hypot(standard_error(found, belief.weights), error)
    assert (abs(found @ belief.weights - expected) <= 4 * spread).all()


def flat(belief, name):
    values = belief.draws[name].to_numpy()
    return values.reshape(len(belief.weights), -1).T


def test_eight_weights_match_a_long_nuts_run():
    user = aw.Boltzmann(2.0)
    actions = actions_under(FEATURES @ np.linspace(-1, 1, 8), user, STATES * 2)
    with pm.Model():
        reward = pm.Deterministic("reward", FEATURES @ pm.Normal("w", shape=8))
        priors = pm.sample_prior_predictive(8 * 2000, random_seed=0)["prior"].to_dataset()
        beliefs = [
            aw.Belief.from_draws(MDP, priors.isel(draw=slice(k, None, 8)), user=user, random_seed=k)
            for k in range(8)
        ]
        aw.Choices("answer", MDP, reward, STATES * 2, user, observed=actions)
        nuts = pm.sample(2000, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, quiet=True)
    long = nuts["posterior"]["w"].to_numpy().reshape(-1, 8).T
    moments = np.vstack([long, long**2])
    error = standard_error(moments, np.full(4000, 1 / 4000))
    for size in 1, 24:  # One answer at a time, and all at once.
        found = []
        for belief in beliefs:
            for first in range(0, 24, size):
                some = slice(first, first + size)
                belief = belief.observe_actions((STATES * 2)[some], actions[some])
            found.append(np.vstack([flat(belief, "w"), flat(belief, "w") ** 2]) @ belief.weights)
        gaps = np.mean(found, axis=0) - moments.mean(axis=1)
        assert (abs(gaps) < 4 * np.hypot(stats.sem(found), error)).all()


def test_two_distant_modes_keep_their_shares():
    """The choices see only the square of x, and the prior leans to one side."""
    user, xs = aw.Boltzmann(3.0), np.linspace(-8, 8, 8001)
    actions = actions_under(9 * FEATURES[:, 0] / 4 + FEATURES[:, 1] * 3, user, STATES * 20)
    with pm.Model() as model:
        x = pm.Normal("x", 0.7, 2)
        pm.Deterministic("reward", x**2 * FEATURES[:, 0] / 4 + FEATURES[:, 1] * 3)
    belief = aw.Belief.from_model(MDP, model, user=user, random_seed=0)
    belief = belief.observe_actions(STATES * 20, actions).refresh()
    grid = aw.Linear(FEATURES[:, :2], np.column_stack([xs**2 / 4, np.full(len(xs), 3)]))
    exact = aw.Belief(MDP, grid, user, stats.norm(0.7, 2).pdf(xs))
    exact = exact.observe_actions(STATES * 20, actions)
    assert exact.weights[abs(xs) < 2].sum() < 1e-9
    [drawn] = flat(belief, "x")
    assert_means(
        belief, np.array([drawn > 0, abs(drawn)]), [exact.weights @ y for y in (xs > 0, abs(xs))]
    )
    assert belief.log_evidence == pytest.approx(exact.log_evidence, abs=0.3)


def test_any_prior_matches_importance_sampling_from_it():
    """Bounded, on a simplex, discrete and hierarchical, with a rationality of its own."""
    with pm.Model() as model:
        size = pm.HalfNormal("size", pm.Uniform("scale", 1, 3))
        sign, shares = pm.Bernoulli("sign", 0.3), pm.Dirichlet("shares", [1, 2, 3])
        pm.Deterministic("reward", (2 * sign - 1) * size * (FEATURES[:, :3] @ shares))
        user = aw.Boltzmann(pm.LogNormal("rationality", 0, 0.5))
    actions = actions_under(FEATURES[:, 0], aw.Boltzmann(1.0))
    many = pm.sample_prior_predictive(40_000, model, random_seed=1)
    exact = aw.Belief.from_draws(MDP, many, user=user)
    weights = np.exp(
        exact.hypotheses.total(aw.Belief(MDP, FEATURES.T).observe_actions(STATES, actions).history)
    )
    weights /= weights.sum()
    belief = aw.Belief.from_model(MDP, model, user=user, random_seed=0)
    belief = belief.observe_actions(STATES, actions).refresh()
    for name in "size", "scale", "sign", "shares", "rationality":
        error = standard_error(flat(exact, name), weights)
        assert_means(belief, flat(belief, name), flat(exact, name) @ weights, error)


def test_a_problem_files_priors_are_those_of_its_pymc_model(tmp_path):
    (tmp_path / "problem.toml").write_text("""
        discount = 0.8
        map = "abS.cde"
        rationality = { distribution = "lognormal", median = 2, sigma = 0.3 }
        [weights]
        a = { distribution = "normal", mean = 1, sd = 2 }
        b = { distribution = "normal", mean = 0, sd = 1, low = 6 }
        c = { distribution = "uniform", low = -1, high = 9 }
        d = { distribution = "laplace", mean = 3, scale = 2 }
        e = 5
    """)
    problem = aw.load_problem(tmp_path)
    belief, (model, _) = problem.belief().refresh(), problem.model()
    names = ["weight", "rationality", "reward"]
    drawn = pm.draw([model[name] for name in names], 2000, random_seed=0, mode="FAST_COMPILE")
    for name, other in zip(names, drawn, strict=True):
        for power in 1, 2:
            theirs = other.reshape(2000, -1) ** power
            error = theirs.std(axis=0) / np.sqrt(2000) + 1e-12
            assert_means(belief, flat(belief, name) ** power, theirs.mean(axis=0), error)


def test_answers_from_before_a_transfer_still_count():
    xs, user = np.linspace(-5, 5, 2001), aw.Boltzmann(1.0)
    icy = aw.domains.gridworld(["S...", "....", "...."], 0.8, slip=0.6)
    with pm.Model() as model:
        pm.Deterministic("reward", pm.Normal("x") * FEATURES[:, 0])
    drawn = aw.Belief.from_model(MDP, model, user=user, random_seed=0)
    exact = aw.Belief(MDP, np.outer(xs, FEATURES[:, 0]), user, stats.norm.pdf(xs))
    actions = actions_under(FEATURES[:, 0], user)
    drawn, exact = (
        belief.observe_actions(STATES[:8], actions[:8])
        .transfer(icy)
        .observe_actions(STATES, actions)
        for belief in (drawn, exact)
    )
    drawn = drawn.refresh()
    assert_means(drawn, flat(drawn, "x"), exact.weights @ xs)


def test_moves_that_go_nowhere_give_up(rng):
    def on_a_ring(points):
        return np.array([-1e8 * (np.hypot(*points.T) - 1) ** 2, np.zeros(len(points))])

    angles = rng.uniform(0, 7, 500)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    with pytest.raises(CannotMixError):
        Mover(on_a_ring, np.zeros(2, bool), rng).renew(points, on_a_ring(points))


def test_nuts_takes_over_where_they_do(monkeypatch):
    def stuck(*_):
        raise CannotMixError

    monkeypatch.setattr(Mover, "renew", stuck)
    xs, actions = np.linspace(-5, 5, 2001), actions_under(FEATURES[:, 0], aw.Boltzmann())
    with pm.Model() as model:
        pm.Deterministic("reward", pm.Normal("x") * FEATURES[:, 0])
    belief = aw.Belief.from_model(MDP, model, draws=1000, random_seed=0)
    belief = belief.observe_actions(STATES[:3], actions[:3]).refresh()
    exact = aw.Belief(MDP, np.outer(xs, FEATURES[:, 0]), prior=stats.norm.pdf(xs))
    assert_means(belief, flat(belief, "x"), exact.observe_all(belief.history).weights @ xs)


def test_the_reported_regret_is_the_true_loss():
    """A quick version of ``benchmarks/renewal.py``."""
    rng, user = np.random.default_rng(0), aw.Boltzmann(2.0)
    with pm.Model() as model:
        pm.Deterministic("reward", FEATURES @ pm.Normal("w", shape=8))
    belief = aw.Belief.from_model(MDP, model, user=user, draws=500, random_seed=0)
    gaps, held = [], []
    for weights in rng.normal(size=(40, 8)):
        person = aw.SimulatedPerson(aw.Belief(MDP, [FEATURES @ weights], user), random_seed=rng)
        interview = aw.Interview(belief, regret=0, max_questions=6)
        for query in interview:
            interview.answer(person.answer(query))
        loss = person.loss(interview.belief)
        gaps.append(loss - interview.belief.regret())
        held.append(loss <= interview.belief.loss_quantile(0.95) + 1e-9)
    assert abs(np.mean(gaps)) < 4 * stats.sem(gaps)
    assert stats.binomtest(sum(held), 40, 0.95).pvalue > 0.001


def test_a_seed_gives_the_same_draws_on_any_number_of_threads(monkeypatch):
    with pm.Model() as model:
        pm.Deterministic("reward", FEATURES @ pm.Normal("w", shape=8))
    belief, found = aw.Belief.from_model(MDP, model, draws=500, random_seed=0), []
    for threads in 1, 2:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        found.append(belief.observe_actions(STATES, ["up"] * 12).refresh().draws)
    xr.testing.assert_identical(*found)


def test_draws_of_linear_weights_are_valued_as_their_features_are(rng):
    mdp = aw.domains.gridworld(["." * 8] * 8, 0.9)
    features, weights = rng.normal(size=(64, 5)), rng.normal(size=(300, 5))
    table, linear = (
        aw.Belief(mdp, weights @ features.T),
        aw.Belief(mdp, aw.Linear(features, weights)),
    )
    assert table.hypotheses.planned.weights.shape == (300, 5)
    np.testing.assert_allclose(aw.rank_queries(table).evoi, aw.rank_queries(linear).evoi, atol=1e-8)
