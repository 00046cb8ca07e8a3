"""NUTS on `Choices`, against the same model written well in plain PyTensor; and compile times.

python benchmarks/sampling.py [3x3] [6x6] [12x12] [compiling] [gradients]

The three gridworlds come from the public data in ../shared/data, and are skipped without it.
Times are CPU time on one core, and sampling includes its warm-up.
"""

import sys
import time
import warnings
from pathlib import Path

from measure import duration, header, row, seconds, value_and_gradient

# isort: split
import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.scan.utils import until

import askwise as aw

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DRAWS = {"3x3": 3000, "6x6": 3000, "12x12": 1500}
DISCOUNT = 0.9
SETTINGS = {"chains": 2, "cores": 1, "tune": 500, "seed": 0, "progress_bar": False}


def world(data):
    """The last state is a sink, whose reward does not count."""
    return aw.MDP(data["transitions"], DISCOUNT, terminal=[len(data["transitions"]) - 1])


def in_value_space(data):
    mdp = world(data)
    reward = pm.Normal("r", 0, 10, shape=mdp.n_states, transform=aw.value_space(mdp))
    aw.Choices("answer", mdp, reward, data["states"], observed=data["actions"])


def in_reward_space(data):
    mdp = world(data)
    reward = pt.concatenate([pm.Normal("r", 0, 10, shape=mdp.n_states - 1), [0.0]])
    aw.Choices("answer", mdp, reward, data["states"], observed=data["actions"])


def in_plain_pytensor(data):
    """Policy iteration with no gradient, and then one differentiated solve."""
    moves = DISCOUNT * data["transitions"][:-1, :, :-1]
    size, actions, _ = moves.shape
    by_pair, states = pt.constant(moves.reshape(-1, size)), np.arange(size)

    def ahead(values):
        return (by_pair @ values).reshape((size, actions))

    def evaluate(policy, reward):
        return pt.linalg.solve(np.eye(size) - by_pair[states * actions + policy], reward)

    def improve(policy, reward):
        q = ahead(evaluate(policy, reward))
        better = q.max(axis=1) > q[states, policy] + 1e-10
        return pt.where(better, q.argmax(axis=1), policy), until(~better.any())

    reward = pm.Normal("r", 0, 10, shape=size)
    fixed = disconnected_grad(reward)
    policies = pytensor.scan(
        improve,
        outputs_info=ahead(fixed).argmax(axis=1),
        non_sequences=fixed,
        n_steps=100,
        return_updates=False,
    )
    q = ahead(evaluate(disconnected_grad(policies[-1]), reward))
    pm.Categorical("answer", logit_p=q[data["states"]], observed=data["actions"])


MODELS = {"value space": in_value_space, "rewards": in_reward_space, "peer": in_plain_pytensor}


def model_of(write, *arguments):
    with pm.Model() as model:
        write(*arguments)
    return model


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def check_peer(data):
    ours, theirs = (
        value_and_gradient(model_of(write, data)) for write in (in_reward_space, in_plain_pytensor)
    )
    for reward in data["test_rewards"]:
        np.testing.assert_allclose(np.hstack(theirs(reward)), np.hstack(ours(reward)), atol=1e-7)


def sample(size, data, name, adaptations):
    nutpie.compile_pymc_model(model_of(MODELS[name], data))  # This fills the caches.
    compiled, compiling = timed(nutpie.compile_pymc_model, model_of(MODELS[name], data))
    for adaptation in adaptations:
        options = {**SETTINGS, "draws": DRAWS[size], "adaptation": adaptation}
        fit, spent = timed(nutpie.sample, compiled, **options)
        steps = float(fit.sample_stats.n_steps.sum() + fit.warmup_sample_stats.n_steps.sum())
        summary = az.summary(fit, var_names="r", round_to="none")[: len(data["posterior_mean"])]
        errors = np.hypot(summary.mcse_mean, data["posterior_mcse"])
        row(
            *(size, name, adaptation, duration(compiling), duration(spent / steps)),
            f"{summary.ess_bulk.min() / spent:.3g}",
            f"{summary.r_hat.max():.3f}",
            int(fit.sample_stats.diverging.sum()),
            f"{(abs(summary['mean'] - data['posterior_mean']) / errors).max():.1f}",
        )


def compare_sampling(sizes):
    header(
        "NUTS on gridworlds",
        *("Grid", "Model", "Adaptation", "Compile", "One step", "Least ESS per CPU second"),
        *("R-hat", "Divergences", "Worst mean, in standard errors"),
    )
    for size in sizes:
        data = dict(np.load(DATA / f"gridworld_{size}.npz"))
        sample(size, data, "value space", ["diag", "low_rank"])
        if size != "12x12":  # There the peer would take most of an hour.
            check_peer(data)
            sample(size, data, "rewards", ["diag", "low_rank"])
            sample(size, data, "peer", ["low_rank"])


def logit(rng):
    utilities = rng.normal(size=(60, 4, 3)) @ pm.Normal("weights", shape=3)
    pm.Categorical("answer", logit_p=utilities, observed=rng.integers(4, size=60))


def choices(rng):
    mdp = aw.MDP(rng.dirichlet(np.ones(20), (20, 4)), DISCOUNT)
    reward = rng.normal(size=(20, 3)) @ pm.Normal("weights", shape=3)
    aw.Choices("answer", mdp, reward, rng.integers(20, size=60), observed=rng.integers(4, size=60))


def three_normals():
    return pm.Normal.dist(pm.Normal("means", shape=3), pm.HalfNormal("spreads", shape=3))


def mixture_with_the_same_priors(rng):
    shares = pm.Dirichlet("transition", np.ones((3, 3))).mean(axis=0)
    pm.Mixture("y", shares, three_normals(), observed=rng.normal(size=200))


def mixture(rng):
    shares = pm.Dirichlet("shares", np.ones(3))
    pm.Mixture("y", shares, three_normals(), observed=rng.normal(size=200))


def hidden_markov(rng):
    transition = pm.Dirichlet("transition", np.ones((3, 3)))
    aw.HiddenMarkov("y", np.ones(3) / 3, transition, three_normals(), observed=rng.normal(size=200))


def time_to_first_draw(write, sampler, seed):
    """Without a seed the data is new, so PyTensor has cached each Op but not the whole graph."""
    options = {"tune": 1, "chains": 1, "quiet": True, "compute_convergence_checks": False}
    with model_of(write, np.random.default_rng(seed)), warnings.catch_warnings(action="ignore"):
        return timed(pm.sample, 1, nuts_sampler=sampler, **options)[1]


TWINS = {
    ("`Choices`", "logit"): (choices, logit),
    ("`HiddenMarkov`", "mixture, same priors"): (hidden_markov, mixture_with_the_same_priors),
    ("`HiddenMarkov`", "mixture, vector prior"): (hidden_markov, mixture),
}


def compare_compiling():
    header("Compiling", "Model", "Twin", "Sampler", "Data", "Time", "The twin's time", "Ratio")
    for names, pair in TWINS.items():
        for sampler in "nutpie", "pymc":
            for data, seed in ("seen before", 0), ("new", None):
                # The first round may fill the caches, and the best of the rounds leaves it out.
                rounds = [[time_to_first_draw(w, sampler, seed) for w in pair] for _ in range(2)]
                ours, twin = np.min(rounds, axis=0)
                row(*names, sampler, data, duration(ours), duration(twin), f"{ours / twin:.1f}×")


def time_gradients():
    header("Log-density and gradient", "World", "Subjects", "Choices", "Time")
    rng = np.random.default_rng(0)
    worlds = {
        "random, 10,000 states": (aw.domains.random_sparse(10_000, hypotheses=1).mdp, 1),
        "grid, 10,000 states": (aw.domains.gridworld(["." * 100] * 100, slip=0.2), 1),
        "grid, 400 states": (aw.domains.gridworld(["." * 20] * 20, slip=0.2), 50),
    }
    for name, (mdp, subjects) in worlds.items():
        features = rng.normal(size=(8, mdp.n_states))
        for count in 10_000, 1_000_000:
            with pm.Model() as model:
                aw.Choices(
                    "answer",
                    mdp,
                    pm.Normal("weights", shape=(subjects, 8)) @ features,
                    mdp.state_labels.index.take(rng.integers(100, size=count)),
                    subject=rng.integers(subjects, size=count),
                    observed=mdp.action_labels.index.take(rng.integers(4, size=count)),
                )
            function, point = value_and_gradient(model), rng.normal(size=subjects * 8)
            function(point)  # The first call compiles.
            # Each call is a small step on, as in a sampler. The same point again would be quicker.
            path = iter(point + 0.03 * rng.normal(size=(7, len(point))).cumsum(axis=0))
            spent = seconds(lambda f=function, points=path: f(next(points)))
            row(name, subjects, f"{count:,}", duration(spent))


if __name__ == "__main__":
    wanted = sys.argv[1:] or [*DRAWS, "compiling", "gradients"]
    if sizes := [size for size in DRAWS if size in wanted]:
        if DATA.is_dir():
            compare_sampling(sizes)
        else:
            print("The gridworlds are skipped: the public data sets are not in ../shared/data.")
    if "compiling" in wanted:
        compare_compiling()
    if "gradients" in wanted:
        time_gradients()
