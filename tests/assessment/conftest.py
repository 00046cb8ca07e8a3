import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import askwise as aw


@pytest.fixture(scope="session")
def benchmark():
    """Load a script from the benchmarks, whose problems the tests run at a smaller size."""
    folder = Path(__file__).parents[2] / "benchmarks"
    return lambda name: SimpleNamespace(**runpy.run_path(str(folder / f"{name}.py")))


@pytest.fixture
def terminal(monkeypatch, capsys):
    """Read what has been drawn on stderr, which passes for a terminal."""
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    return lambda: capsys.readouterr().err


@pytest.fixture(scope="session")
def world():
    """A small map with no terminal state, and its two features."""
    mdp = aw.domains.gridworld(["a.m", "...", "m.S"], discount=0.8, slip=0.1)
    return mdp, aw.domains.terrain_features(mdp)


@pytest.fixture(scope="session")
def act():
    """Simulate the states and actions of a person with a known reward."""

    def simulate(mdp, reward, count, rationality=1.0, seed=0):
        rng = np.random.default_rng(seed)
        states = rng.choice(np.flatnonzero(~mdp.is_terminal), count)
        q = aw.solve(mdp, reward).q.to_numpy()[states]
        actions = (rationality * q + rng.gumbel(size=q.shape)).argmax(axis=1)
        return mdp.state_labels.index.take(states), mdp.action_labels.index.take(actions)

    return simulate


@pytest.fixture(scope="session")
def fit(world, act):
    """A NUTS fit of two weights, and the same model by quadrature on a fine grid."""
    import pymc as pm

    mdp, features = world
    states, actions = act(mdp, features @ [1.5, -1.5], 160)
    with pm.Model(coords={**mdp.coords, "feature": features.columns}) as model:
        weights = pm.Normal("weights", 0, 1, dims="feature")
        reward = pm.Deterministic("reward", features.to_numpy() @ weights, dims="state")
        aw.Choices("answer", mdp, reward, states, observed=actions)
        idata = pm.sample(
            1000, tune=400, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, quiet=True
        )
    nodes = np.stack(np.meshgrid(*[np.linspace(-6, 6, 161)] * 2), axis=-1).reshape(-1, 2)
    grid = aw.Belief(mdp, aw.Linear(features, nodes), prior=np.exp(-(nodes**2).sum(axis=1) / 2))
    return SimpleNamespace(
        idata=idata,
        model=model,
        pair=(idata, model),
        states=states,
        actions=actions,
        grid=grid,
        exact=grid.observe_actions(states, actions),
    )
