"""NUTS on `Choices`, against the same model with value iteration in `pytensor.scan`.

The three gridworlds come from the public data in ../shared/data, and are skipped without it.
Sampling time is CPU time on one core, warm-up included. Both models have the same posterior, so
NUTS needs as many steps for either: the scan model is timed per step over a short run.
"""

import sys
import time
from pathlib import Path

from measure import duration, header, row, seconds, value_and_gradient

# isort: split
import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

import askwise as aw

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DISCOUNT = 0.9
SCAN_STEPS = 132  # For a relative error of 1e-6, far looser than askwise's.
SETTINGS = {"chains": 2, "cores": 1, "tune": 500, "draws": 3000, "seed": 0, "progress_bar": False}
LOW_RANK = {"adaptation": "low_rank", "mass_matrix_gamma": 0.01}


def with_askwise(data, reward):
    mdp = aw.MDP(data["transitions"], DISCOUNT, terminal=[len(data["transitions"]) - 1])
    aw.Choices("answer", mdp, reward, data["states"], observed=data["actions"])


def with_scan(data, reward):
    states, actions, _ = data["transitions"].shape
    moves = DISCOUNT * data["transitions"].reshape(-1, states)

    def q(values, reward):
        return reward[:, None] + pt.dot(moves, values).reshape((states, actions))

    def back_up(values, reward):
        table = q(values, reward)  # The gradient of `max` would count tied actions twice.
        return table[np.arange(states), table.argmax(axis=1)]

    values = pytensor.scan(
        back_up,
        outputs_info=pt.zeros(states),
        non_sequences=reward,
        n_steps=SCAN_STEPS,
        return_updates=False,
    )
    logits = q(values[-1], reward)[data["states"]]
    pm.Categorical("answer", logit_p=logits, observed=data["actions"])


def gridworld(data, likelihood):
    with pm.Model() as model:
        free = pm.Normal("r", 0, 10, shape=len(data["transitions"]) - 1)
        likelihood(data, pt.concatenate([free, [0.0]]))
    return model


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def steps(fit):
    return float(fit.sample_stats.n_steps.sum() + fit.warmup_sample_stats.n_steps.sum())


def scan_step_time(data):
    models = [gridworld(data, likelihood) for likelihood in (with_askwise, with_scan)]
    ours, theirs = (value_and_gradient(model)(data["test_rewards"][0]) for model in models)
    np.testing.assert_allclose(np.hstack(theirs), np.hstack(ours), rtol=1e-3, atol=1e-3)
    short = {**SETTINGS, "chains": 1, "tune": 30, "draws": 10}
    fit, spent = timed(nutpie.sample, nutpie.compile_pymc_model(models[1]), **short)
    return spent / steps(fit)


def compare_sampling(sizes):
    header(
        "NUTS on gridworlds",
        *("Grid", "Adaptation", "Compile", "Least ESS per CPU second", "With scan", "Ratio"),
        *("R-hat", "Divergences", "Worst mean, in standard errors"),
    )
    for size in sizes:
        data, small = dict(np.load(DATA / f"gridworld_{size}.npz")), size != "12x12"
        model, compiling = timed(nutpie.compile_pymc_model, gridworld(data, with_askwise))
        slow_step = scan_step_time(data) if small else None
        for options in [{}, LOW_RANK] if small else [LOW_RANK]:
            fit, spent = timed(nutpie.sample, model, **SETTINGS, **options)
            summary = az.summary(fit, round_to="none")
            rate = summary.ess_bulk.min() / spent
            ratio = slow_step and slow_step * steps(fit) / spent
            errors = np.hypot(summary.mcse_mean, data["posterior_mcse"])
            row(
                *(size, options.get("adaptation", "default"), duration(compiling), f"{rate:.4g}"),
                *((f"{rate / ratio:.2g}", f"{ratio:.0f}×") if ratio else ("", "")),
                f"{summary.r_hat.max():.3f}",
                int(fit.sample_stats.diverging.sum()),
                f"{(abs(summary['mean'] - data['posterior_mean']) / errors).max():.1f}",
            )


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
            row(name, subjects, f"{count:,}", duration(seconds(lambda f=function, x=point: f(x))))


if __name__ == "__main__":
    if DATA.is_dir():
        compare_sampling(sys.argv[1:] or ["3x3", "6x6", "12x12"])
    else:
        print("The gridworlds are skipped: the public data sets are not in ../shared/data.")
    time_gradients()
