from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytest

import askwise as aw
from askwise.inference.bayes.weights import standard_error
from oracles import random_world

WORLD = random_world(8, states=25, actions=3)
FEATURES = np.random.default_rng(0).normal(size=(25, 2))
GRID = np.stack(np.meshgrid(*[np.linspace(-4.01, 4, 300)] * 2), axis=-1).reshape(-1, 2)


def as_draws(**variables):
    return az.from_dict(
        {"posterior": {name: v.reshape(2, -1, *v.shape[1:]) for name, v in variables.items()}}
    )


def test_each_draw_keeps_its_own_rationality(rng):
    rewards, levels = rng.normal(size=(6, 25)), rng.uniform(0.2, 4, 6)
    with pm.Model():
        alpha = pm.HalfNormal("alpha")
    belief = aw.Belief.from_draws(
        WORLD.mdp(), as_draws(reward=rewards, alpha=levels), user=aw.Boltzmann(alpha)
    )
    world = replace(WORLD, rewards=rewards, weights=np.full(6, 1 / 6))
    table = np.array(
        [replace(world, rationality=a).likelihood()[k, 3] for k, a in enumerate(levels)]
    )
    assert aw.best_query(belief, [aw.ActionQuery(3)]).evoi == pytest.approx(
        world.worth(table), abs=1e-7
    )
    assert belief.regret() == pytest.approx(world.regret())


def test_the_monte_carlo_error_is_the_spread_over_samples(rng):
    queries, tables = [aw.ActionQuery(0), aw.ActionQuery(1)], []
    for _ in range(100):
        draws = as_draws(reward=rng.normal([0.5, 0], size=(400, 2)) @ FEATURES.T)
        table = aw.rank_queries(aw.Belief.from_draws(WORLD.mdp(), draws), queries)
        tables.append(table.set_index("query").loc[queries, ["evoi", "mcse"]])
    evoi, mcse = np.moveaxis(tables, -1, 0)
    # The standard deviation of 100 samples is itself uncertain by a share of 1 / sqrt(200).
    np.testing.assert_allclose(mcse.mean(axis=0), evoi.std(axis=0), rtol=4 / np.sqrt(200))


@pytest.mark.parametrize("rationality", [10.0, np.inf])
def test_twenty_sharp_answers_end_at_the_posterior_of_one_fit(rationality):
    mdp, user = WORLD.mdp(), aw.Boltzmann(rationality)
    exact = aw.Belief(mdp, aw.Linear(FEATURES, GRID), user, np.exp(-(GRID**2).sum(axis=1) / 2))
    person = aw.SimulatedPerson(exact, random_seed=1)
    with pm.Model() as model:
        reward = pm.Deterministic("reward", FEATURES @ pm.Normal("w", shape=2))
    belief = first = aw.Belief.from_model(mdp, model, user=user, draws=1000, random_seed=0)
    with model:  # What the user does to the model afterwards must not leak in.
        pm.Potential("later", -100 * reward.sum() ** 2)
    for state in WORLD.live[:20]:
        query = aw.ActionQuery(state)
        belief = belief.observe(query, person.answer(query))
    exact = exact.observe_all(belief.history)
    assert belief.draws is not first.draws
    assert (len(belief.history), belief.effective_size >= 200) == (20, True)
    weights, mean = belief.draws["w"].values.reshape(-1, 2), exact.weights @ GRID
    for found, expected in (
        (weights.T, mean),
        ((weights - mean).T ** 2, exact.weights @ (GRID - mean) ** 2),
    ):
        assert (
            abs(found @ belief.weights - expected) < 4 * standard_error(found, belief.weights)
        ).all()


def test_answers_already_in_the_model_are_counted_once():
    mdp, states = WORLD.mdp(), WORLD.live[:4]
    with pm.Model() as model:
        reward = pm.Deterministic("reward", FEATURES @ pm.Normal("w", shape=2))
        aw.Choices("answer", mdp, reward, states[:2], observed=[0, 0])
    belief = (
        aw.Belief.from_model(mdp, model, random_seed=0)
        .observe_actions(states[2:], [0, 0])
        .refresh()
    )
    exact = aw.Belief(
        mdp, aw.Linear(FEATURES, GRID), prior=np.exp(-(GRID**2).sum(axis=1) / 2)
    ).observe_actions(states, [0] * 4)
    summary = az.summary(belief.draws, var_names="w", round_to="none")
    mean = exact.weights @ GRID
    assert (abs(summary["mean"] - mean) < 4 * summary.mcse_mean).all()
    assert (
        abs(summary.sd - np.sqrt(exact.weights @ (GRID - mean) ** 2)) < 4 * summary.mcse_sd
    ).all()


def test_without_a_model_a_collapse_is_an_error(rng):
    rewards = rng.normal(size=(200, 25))
    belief = aw.Belief.from_draws(WORLD.mdp(), as_draws(reward=rewards), user=aw.Boltzmann(50))
    policy = aw.solve(WORLD.mdp(), rewards[0]).policy[WORLD.live]
    with pytest.raises(ValueError, match="pass model="):
        belief.observe_actions(policy.index, policy)
    assert belief.regret() > 0


def test_a_missing_variable_is_named(rng):
    with pytest.raises(ValueError, match=r"no variable 'reward', only \['r'\]"):
        aw.Belief.from_draws(WORLD.mdp(), as_draws(r=rng.normal(size=(4, 25))))
