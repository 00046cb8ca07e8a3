from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymc.model.transform.optimization import freeze_dims_and_data
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import askwise as aw
from askwise.models.distributions.graphs import INTERPRETED, batched, constrained
from askwise.models.distributions.planning import PlannerOp
from oracles import optimal_q, random_world, worlds

WORLD = random_world(6, states=6)
STATES = np.tile(WORLD.live, 4)
ACTIONS = [np.flatnonzero(WORLD.allowed[state])[-1] for state in STATES]


def functions(transform, ndim):
    """To points; and from them to rewards, the log determinant and a gradient through both."""
    x = pt.tensor(shape=(None,) * ndim)
    rewards, log_det = transform.backward(x), transform.log_jac_det(x)
    total = pt.sin(rewards).sum() + 3 * log_det.sum()
    return (
        pytensor.function([x], transform.forward(x), mode=INTERPRETED),
        pytensor.function([x], [rewards, log_det, total, pt.grad(total, x)], mode=INTERPRETED),
    )


def soft_plan(world, reward, temperature):
    """The soft values of a reward, and the dense Jacobian of the reward in them."""
    q = optimal_q(world.transitions, reward, world.discount, world.allowed, 1 / temperature)
    values, policy, live = reward.copy(), np.zeros(q.shape), world.live
    values[live] = temperature * logsumexp(q[live] / temperature, axis=1)
    policy[live] = softmax(q[live] / temperature, axis=1)
    chain = np.einsum("sa,sat->st", policy, world.transitions) * world.allowed.any(axis=1)
    return values, np.eye(len(reward)) - world.discount * chain


def assert_gradient_matches_differences(back, point, rng):
    direction = rng.normal(size=point.shape)
    direction -= direction.mean()  # A long horizon magnifies the mean, and its rounding too.
    slope = (back(point + 1e-5 * direction)[2] - back(point - 1e-5 * direction)[2]) / 2e-5
    assert np.vdot(back(point)[3], direction) == pytest.approx(slope, rel=1e-4, abs=1e-4)


@settings(max_examples=20)
@given(worlds.filter(lambda world: world.discount < 0.999), st.sampled_from([0.1, 0.3, 2]))
def test_the_jacobian_against_dense_algebra_and_differences(world, temperature):
    size, rng = len(world.allowed), np.random.default_rng(0)
    forth, back = functions(aw.value_space(world.mdp(), temperature), ndim=2)
    rewards = rng.normal(size=(19, size))
    points = forth(rewards)
    again, log_det, *_ = back(points)
    np.testing.assert_allclose(again, rewards, atol=1e-8)

    # Values are linear in the points, so the images of the unit vectors make up that map.
    linear = np.array([soft_plan(world, r, temperature)[0] for r in back(np.eye(size))[0]]).T
    for k in 0, -1:
        values, jacobian = soft_plan(world, rewards[k], temperature)
        np.testing.assert_allclose(linear @ points[k], values, atol=1e-7)
        assert log_det[k] == pytest.approx(np.linalg.slogdet(jacobian @ linear)[1], abs=1e-7)

    steps = 1e-7 * np.eye(size)
    differences = (back(points[0] + steps)[0] - back(points[0] - steps)[0]) / 2e-7
    assert log_det[0] == pytest.approx(np.linalg.slogdet(differences)[1], abs=1e-4)
    assert_gradient_matches_differences(back, points, rng)


def tangle(states, successors):
    return aw.domains.random_sparse(states, successors=successors, hypotheses=1).mdp


def corridor():
    """Every step leads on, by one state or by two, with no discount."""
    ahead = np.minimum(np.arange(9)[:, None] + [1, 2], 8)
    return aw.MDP(np.eye(9)[ahead], 1.0, terminal=[8])


@pytest.mark.parametrize(
    ("make", "planned_with_factors"),
    [
        (lambda: tangle(400, 3), False),
        (lambda: tangle(400, 1), False),
        (corridor, True),
        (lambda: aw.domains.gridworld(["." * 12] * 12, 0.9999, slip=0.2), True),
    ],
    ids=["tangled", "deterministic", "undiscounted", "far-sighted"],
)
def test_any_planning_method(make, planned_with_factors, rng):
    mdp = make()
    assert bool(len(mdp.planner.method.pattern.order)) == planned_with_factors
    forth, back = functions(aw.value_space(mdp), ndim=1)
    point = forth(reward := rng.normal(size=mdp.n_states))
    np.testing.assert_allclose(back(point)[0], reward, atol=1e-7)
    assert_gradient_matches_differences(back, point, rng)


def free_reward(prior=pm.Normal, transformed=True, **options):
    mdp = WORLD.mdp()
    with pm.Model(coords=mdp.coords) as model:
        options |= {"transform": aw.value_space(mdp)} if transformed else {}
        reward = prior("reward", dims="state", **options)
        aw.Choices("answer", mdp, reward, STATES, observed=ACTIONS)
    return model


@pytest.mark.parametrize("prior", [pm.Normal, pm.Uniform])
def test_the_density_differs_only_by_the_jacobian(prior, rng):
    model, plain = free_reward(prior), free_reward(prior, transformed=False)
    point = rng.normal(size=6)
    inner, log_det, *_ = functions(aw.value_space(WORLD.mdp()), ndim=1)[1](point)
    found, expected = (
        one.compile_logp(mode=INTERPRETED)({one.value_vars[0].name: at})
        for one, at in [(model, point), (plain, inner)]
    )
    assert found == pytest.approx(expected + log_det)
    assert not constrained(model)


def test_leading_axes_are_separate_rewards(rng):
    transform, points = aw.value_space(WORLD.mdp()), rng.normal(size=(2, 3, 6))
    (forth, back), (_, single) = functions(transform, ndim=3), functions(transform, ndim=1)
    rewards, log_det, _, gradient = back(points)
    np.testing.assert_allclose(forth(rewards), points, atol=1e-9)
    for index in np.ndindex(2, 3):
        alone = single(points[index])
        np.testing.assert_allclose(
            np.r_[rewards[index], log_det[index], gradient[index]], np.hstack(alone[:2] + alone[3:])
        )


def test_subjects_in_a_model_that_is_copied_and_frozen(rng):
    mdp, subject = WORLD.mdp(), np.arange(len(STATES)) % 3
    with pm.Model(coords={**mdp.coords, "subject": range(3)}) as model:
        reward = pm.Normal("reward", dims=("subject", "state"), transform=aw.value_space(mdp))
        aw.Choices("answer", mdp, reward, STATES, subject=subject, observed=ACTIONS)
    points = rng.normal(size=(3, 6))
    rewards, log_det, *_ = functions(aw.value_space(mdp), ndim=2)[1](points)
    chances = replace(WORLD, rewards=rewards, rationality=1).likelihood()[subject, STATES, ACTIONS]
    expected = np.log(chances).sum() + norm.logpdf(rewards).sum() + log_det.sum()
    for one in model, model.copy(), freeze_dims_and_data(model):
        logp = one.compile_logp(mode=INTERPRETED)
        assert logp({"reward_values__": points}) == pytest.approx(expected)


@pytest.mark.parametrize("subjects", [(), (3,)])
def test_a_batch_of_points_takes_one_call(subjects, rng):
    mdp, shape = WORLD.mdp(), (*subjects, 6)
    with pm.Model() as model:
        reward = pm.Normal("reward", shape=shape, transform=aw.value_space(mdp))
        subject = np.arange(len(STATES)) % 3 if subjects else None
        aw.Choices("answer", mdp, reward, STATES, subject=subject, observed=ACTIONS)
    [point], points = model.value_vars, rng.normal(size=(5, *shape))
    outputs = [model.logp(), model.dlogp()]
    single = pytensor.function([point], outputs, mode=INTERPRETED)
    expected = zip(*map(single, points), strict=True)
    for found, rows in zip(batched([point], outputs)(points), expected, strict=True):
        np.testing.assert_allclose(found, rows)
    graph = ancestors([vectorize_graph(outputs[0], {point: pt.as_tensor(points)})])
    looped = [x.owner.op.core_op for x in graph if x.owner and hasattr(x.owner.op, "core_op")]
    assert not [op for op in looped if isinstance(op, PlannerOp)]


def test_bad_input_is_refused():
    mdp = WORLD.mdp()
    for temperature in 0, -1, np.inf, np.nan, "warm":
        with pytest.raises(ValueError, match="temperature must be"):
            aw.value_space(mdp, temperature)
    with pytest.raises(TypeError, match="needs an MDP"):
        aw.value_space(WORLD.transitions)
    with pytest.raises(ValueError, match="too tangled"):
        aw.value_space(tangle(20_000, 3))
    for shape in (), 5, (6, 3):
        with pm.Model(), pytest.raises(ValueError, match="last axis is the 6 states"):
            pm.Normal("reward", shape=shape, transform=aw.value_space(mdp))
    with pm.Model(coords={"other": range(5)}) as model:
        pm.Normal("reward", dims="other", transform=aw.value_space(mdp))
    with pytest.raises(ValueError, match="last axis is the 6 states"):
        model.initial_point()
    x = pt.dvector()
    with pytest.raises(NotImplementedError, match="first derivatives"):
        pt.grad(pt.grad(aw.value_space(mdp).log_jac_det(x), x)[0], x)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_a_seeded_run_repeats_on_any_number_of_cores(sampler):
    options = {"tune": 100, "chains": 3, "nuts_sampler": sampler, "random_seed": 0, "quiet": True}
    with free_reward():
        one, two = (
            pm.sample(50, cores=cores, compute_convergence_checks=False, **options).posterior
            for cores in (1, 2)
        )
    np.testing.assert_array_equal(one["reward"], two["reward"])


@pytest.fixture(scope="module")
def fit():
    with free_reward() as model:
        options = {"nuts_sampler": "pymc", "random_seed": 0, "quiet": True}
        return pm.sample(400, tune=300, chains=2, cores=1, **options), model


def test_a_fit_is_scored_and_diagnosed_like_any_other(fit, rng):
    idata, model = fit
    exact = aw.Belief(WORLD.mdp(), rng.normal(size=(20_000, 6))).observe_actions(STATES, ACTIONS)
    found = aw.evidence(idata, model=model, random_seed=0)
    error = np.hypot(found.se, (exact.weights**2).sum() ** 0.5)
    assert found.log_evidence == pytest.approx(exact.log_evidence, abs=4 * error)

    stored = pm.compute_log_likelihood(
        idata.copy(), model=model, progressbar=False, compile_kwargs={"mode": INTERPRETED}
    )
    assert aw.loo(idata, model=model).elpd == pytest.approx(az.loo(stored).elpd, abs=0.05)
    report = aw.diagnose(idata, model=model, random_seed=0)
    assert report["fit"].status != "skipped"
    assert report["learning"].status != "skipped"
    belief = aw.Belief.from_draws(WORLD.mdp(), idata, "reward", model=model)
    draws = idata.posterior["reward"].to_numpy().reshape(-1, 6)
    assert belief.regret() == pytest.approx(aw.Belief(WORLD.mdp(), draws).regret())


def test_a_prior_is_drawn_forwards():
    mdp, regrets = WORLD.mdp(), []
    for options in {"transform": aw.value_space(mdp)}, {}:
        with pm.Model() as model:
            pm.Normal("reward", shape=6, **options)
        regrets.append(aw.Belief.from_model(mdp, model, "reward", random_seed=0).regret())
    assert regrets[0] == regrets[1]


def test_calibration():
    result = aw.calibrate(free_reward(), 20, draws=100, tune=100, random_seed=0)
    assert result.ok


@pytest.mark.parametrize("size", ["3x3", "6x6"])
def test_the_reference_posteriors(size, public_data):
    data = np.load(public_data / f"gridworld_{size}.npz")
    mdp = aw.MDP(data["transitions"], 0.9, terminal=[len(data["transitions"]) - 1])
    with pm.Model():
        reward = pm.Normal("reward", 0, 10, shape=mdp.n_states, transform=aw.value_space(mdp))
        aw.Choices("answer", mdp, reward, data["states"], observed=data["actions"])
        idata = pm.sample(1000, tune=500, chains=2, cores=1, random_seed=0, quiet=True)
    summary = az.summary(idata, round_to="none")[:-1]
    errors = np.hypot(summary.mcse_mean, data["posterior_mcse"])
    assert (abs(summary["mean"] - data["posterior_mean"]) < 4 * errors).all()
    errors = np.hypot(summary.mcse_sd, data["posterior_mcse"])
    assert (abs(summary.sd - data["posterior_sd"]) < 4 * errors).all()
