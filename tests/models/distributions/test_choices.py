from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import optimize, sparse

import askwise as aw
from askwise.models.distributions.tabular import LookUp
from oracles import random_world

WORLD = random_world(6, states=6)
STATES = np.tile(WORLD.live, 4)
ACTIONS = np.array(
    [np.flatnonzero(WORLD.allowed[s])[n % WORLD.allowed[s].sum()] for n, s in enumerate(STATES)]
)


def value_and_gradient(model):
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    return function


def assert_gradient_matches_differences(function, point, rng):
    for direction in rng.normal(size=(4, len(point))):
        slope = (
            function(point + 1e-6 * direction)[0] - function(point - 1e-6 * direction)[0]
        ) / 2e-6
        assert function(point)[1] @ direction == pytest.approx(slope, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("backup", ["hard", "soft"])
@pytest.mark.parametrize("people", [None, 19])
def test_logp_and_gradients_in_reward_rationality_and_lapse(backup, people, rng):
    count = people or 1
    subject = rng.integers(count, size=len(STATES))
    with pm.Model() as model:
        reward = pm.Flat("reward", shape=(people, 6, 3) if people else (6, 3))
        user = aw.Boltzmann(pm.Flat("rationality", shape=people), backup, pm.Flat("lapse"))
        aw.Choices(
            "answer",
            WORLD.mdp(),
            reward,
            STATES,
            user,
            subject=subject if people else None,
            observed=ACTIONS,
        )
    rewards, rationality = rng.normal(size=(count, 6, 3)), rng.uniform(0.5, 2, count)
    point, function = np.r_[rewards.ravel(), rationality, 0.1], value_and_gradient(model)
    tables = [
        replace(WORLD, rewards=[r], rationality=a, backup=backup, lapse=0.1).likelihood()[0]
        for r, a in zip(rewards, rationality, strict=True)
    ]
    assert function(point)[0] == pytest.approx(
        np.log(np.array(tables)[subject, STATES, ACTIONS]).sum(), abs=1e-9
    )
    assert_gradient_matches_differences(function, point, rng)

    mine = subject[0]
    wrong = [(18 * mine, x) for x in (np.nan, np.inf, -np.inf)] + [
        (18 * count + mine, -1),
        (-1, 1.5),
        (-1, -0.5),
    ]
    for position, value in wrong:
        broken = point.copy()
        broken[position] = value
        assert function(broken)[0] == -np.inf
    assert not np.isnan(function(np.r_[np.full(18 * count, 1e308), rationality, 0.1])[0])


@pytest.mark.parametrize("backup", ["hard", "soft"])
def test_gradients_where_the_planner_sweeps(backup, rng):
    mdp = aw.domains.random_sparse(400, hypotheses=1, discount=0.999).mdp
    assert not len(mdp.planner.method.pattern.order)
    with pm.Model() as model:
        user = aw.Boltzmann(pm.Flat("rationality"), backup)
        aw.Choices(
            "answer", mdp, pm.Flat("reward", shape=400), range(50), user, observed=np.arange(50) % 4
        )
    assert_gradient_matches_differences(
        value_and_gradient(model), np.r_[1.5, rng.normal(size=400)], rng
    )


def test_a_gaussian_process_reward_has_a_gradient(rng):
    with pm.Model() as model:
        process = pm.gp.Latent(cov_func=pm.gp.cov.Matern32(1, ls=pm.LogNormal("length")))
        reward = pt.tanh(process.prior("f", np.arange(6.0)[:, None]))
        aw.Choices("answer", WORLD.mdp(), reward, STATES, observed=ACTIONS)
    assert_gradient_matches_differences(value_and_gradient(model), rng.normal(size=7), rng)


def test_the_sampler_sees_only_the_distinct_choices():
    with pm.Model() as model:
        aw.Choices(
            "answer",
            WORLD.mdp(),
            pm.Flat("reward", shape=6),
            np.tile(STATES, 5000),
            observed=np.tile(ACTIONS, 5000),
        )
    graph = value_and_gradient(model)._pytensor_function.maker.fgraph
    [lookup] = [node for node in graph.apply_nodes if isinstance(node.op, LookUp)]
    assert len(lookup.inputs[1].data) == len(set(zip(STATES, ACTIONS, strict=True)))
    assert max(np.size(getattr(variable, "data", 0)) for variable in graph.variables) < 100


@pytest.fixture(scope="module")
def two_weights():
    features = np.random.default_rng(0).normal(size=(6, 2))
    with pm.Model(coords=WORLD.mdp().coords) as model:
        reward = pm.Deterministic("reward", features @ pm.Normal("w", shape=2), dims="state")
        aw.Choices("answer", WORLD.mdp(), reward, STATES, observed=ACTIONS)
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 121)] * 2), axis=-1).reshape(-1, 2)
    exact = aw.Belief(
        WORLD.mdp(), aw.Linear(features, grid), prior=np.exp(-(grid**2).sum(axis=1) / 2)
    )
    return model, grid, exact.observe_actions(STATES, ACTIONS)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_a_two_weight_posterior_matches_quadrature_on_two_cores(two_weights, sampler):
    model, grid, exact = two_weights
    with model:
        idata = pm.sample(
            1000, tune=500, chains=2, cores=2, nuts_sampler=sampler, random_seed=0, quiet=True
        )
        pm.compute_log_likelihood(idata, progressbar=False)
        draws = pm.sample_posterior_predictive(
            idata, random_seed=0, progressbar=False
        ).posterior_predictive["answer"]
    summary, mean = az.summary(idata, var_names="w", round_to="none"), exact.weights @ grid
    assert (abs(summary["mean"] - mean) < 4 * summary.mcse_mean).all()
    assert (
        abs(summary.sd - np.sqrt(exact.weights @ (grid - mean) ** 2)) < 4 * summary.mcse_sd
    ).all()
    assert az.loo(idata).n_data_points == len(STATES)
    assert WORLD.allowed[STATES, draws].all()
    found = np.bincount(draws[..., 0].values.ravel(), minlength=3) / 2000
    np.testing.assert_allclose(
        found, exact.predict(aw.ActionQuery(0)), atol=4 * 0.5 / np.sqrt(1000)
    )


def test_data_can_be_swapped_and_stays_checked():
    world = replace(WORLD, rationality=np.inf, lapse=0.2)
    with pm.Model() as model:
        states, actions = pm.Data("states", STATES), pm.Data("actions", ACTIONS)
        aw.Choices("answer", world.mdp(), world.rewards[0], states, world.user(), observed=actions)
        logp = model.compile_logp()
        pm.set_data({"states": STATES[:3], "actions": ACTIONS[:3]})
        assert logp({}) == pytest.approx(
            np.log(world.likelihood()[0, STATES[:3], ACTIONS[:3]]).sum()
        )
        pm.set_data({"states": [0, 1, -1]})
        with pytest.raises(IndexError, match="out of range"):
            logp({})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"states": [-1]}, "unknown state -1"),
        ({"states": [3]}, "unknown state 3"),
        ({"states": [2]}, "terminal"),
        ({"observed": [2]}, "unknown action 2"),
        ({"observed": [np.nan]}, "unknown action"),
        ({"states": [1], "observed": [1]}, "not allowed"),
        ({"observed": [0, 0]}, "1 states but 2 actions"),
        ({"shape": 4}, r"shape \(3,\) or \(3, 2\)"),
        ({"shape": (5, 3)}, "shape"),
        ({"shape": (5, 3), "subject": [5]}, "unknown subject 5"),
        ({"shape": (5, 3), "subject": [0, 1]}, "2 entries in subject"),
        ({"user": aw.Boltzmann([1.0, 2.0])}, "one per subject"),
    ],
)
def test_bad_input_is_refused_when_the_model_is_built(changes, message):
    mdp = aw.MDP(np.full((3, 2, 3), 1 / 3), terminal=[2], allowed=[[1, 1], [1, 0], [1, 1]])
    arguments = {"states": [0], "observed": [0], "shape": 3, **changes}
    with pm.Model():
        reward = pm.Normal("reward", shape=arguments.pop("shape"))
        with pytest.raises(ValueError, match=message):
            aw.Choices("answer", mdp, reward, **arguments)


def gridworld_model(data):
    size = len(data["transitions"]) - 1
    with pm.Model() as model:
        reward = pt.concatenate([pm.Normal("r", 0, 10, shape=size), [0.0]])
        aw.Choices(
            "answer",
            aw.MDP(data["transitions"], 0.9, terminal=[size]),
            reward,
            data["states"],
            observed=data["actions"],
        )
    return model


@pytest.mark.parametrize("size", ["3x3", "6x6", "12x12"])
def test_gridworld_log_densities(size, public_data):
    data = np.load(public_data / f"gridworld_{size}.npz")
    function, rewards = value_and_gradient(gridworld_model(data)), data["test_rewards"]
    constant = rewards.shape[1] * np.log(10 * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(
        [function(r)[0] + constant for r in rewards], data["test_logp"], atol=1e-8
    )


def test_the_smallest_gridworld_posterior(public_data):
    data = np.load(public_data / "gridworld_3x3.npz")
    with gridworld_model(data):
        summary = az.summary(
            pm.sample(2000, chains=2, cores=1, random_seed=0, quiet=True), round_to="none"
        )
    assert (
        abs(summary["mean"] - data["posterior_mean"])
        < 4 * np.hypot(summary.mcse_mean, data["posterior_mcse"])
    ).all()


def bus_model(public_data, discount, backup, prior):
    rows = pd.read_csv(public_data / "rust_group4.csv").query("period > 0")
    miles, chances = np.arange(90), np.bincount(rows.increment.astype(int)) / len(rows)
    onward = np.minimum(np.column_stack([miles, 0 * miles])[..., None] + [0, 1, 2], 89)
    transitions = sparse.csr_array((np.tile(chances, 180), onward.ravel(), np.arange(181) * 3))
    with pm.Model() as model:
        replacement, upkeep = prior()
        reward = pt.stack([-0.001 * upkeep * miles, -replacement * np.ones(90)], axis=1)
        aw.Choices(
            "decision",
            aw.MDP(transitions, discount),
            reward,
            rows.mileage_bin,
            aw.Boltzmann(1, backup),
            observed=rows.decision,
        )
    return model


@pytest.mark.parametrize(
    ("discount", "backup", "estimates", "log_likelihood"),
    [
        (0.9999, "soft", [10.0750, 2.2930], -163.584),
        (0, "soft", [7.6358, 71.5133], -165.458),
        (0.9999, "hard", [9.076, 1.006], -163.956),
    ],
)
def test_bus_engine_estimates(public_data, discount, backup, estimates, log_likelihood):
    function = value_and_gradient(
        bus_model(public_data, discount, backup, lambda: (pm.Flat("RC"), pm.Flat("theta")))
    )
    fit = optimize.minimize(
        lambda x: -function(x)[0],
        [8.0, 3.0],
        method="Nelder-Mead",
        options={"xatol": 1e-5, "fatol": 1e-9},
    )
    np.testing.assert_allclose(fit.x, estimates, atol=1e-3)
    # The published figures are good to one unit in their last place.
    assert -fit.fun == pytest.approx(log_likelihood, abs=1e-3)


def test_bus_engine_nuts_fit(public_data):
    with bus_model(
        public_data, 0.9999, "soft", lambda: (pm.HalfNormal("RC", 20), pm.HalfNormal("theta", 10))
    ):
        idata = pm.sample(2000, chains=4, cores=1, random_seed=0, quiet=True)
    summary = az.summary(idata, round_to="none")
    assert (summary.r_hat < 1.01).all()
    assert not idata.sample_stats.diverging.any()
    assert (abs(summary["mean"] - [10.075, 2.293]) < summary.sd).all()
