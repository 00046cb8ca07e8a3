"""Simulation-based calibration of Choices and HiddenMarkov.

    python benchmarks/calibration.py [--simulations 300] [CASE ...]

The cases marked "wrong" make their data with another likelihood than they fit, and must fail. The
exit status is 1 if any case does not do as it should.
"""

import argparse
import sys

import numpy as np
import pymc as pm

import askwise as aw


def choices(rationality: float | None = 1.0, backup: str = "hard", count: int = 40) -> pm.Model:
    """Two weights on a slippery map. With no `rationality`, it and the lapse rate are unknown."""
    mdp = aw.domains.gridworld(["a.m", "...", "m.S"], discount=0.8, slip=0.1)
    features = aw.domains.terrain_features(mdp).to_numpy()
    states = [mdp.states[step % mdp.n_states] for step in range(count)]
    with pm.Model() as model:
        weights = pm.Normal("weights", shape=2)
        if rationality is None:
            user = aw.Boltzmann(
                pm.LogNormal("rationality", 0, 0.3), backup, pm.Beta("lapse", 2, 18)
            )
        else:
            user = aw.Boltzmann(rationality, backup)
        aw.Choices("answer", mdp, features @ weights, states, user, observed=["up"] * count)
    return model


def chain(memory: bool = True, lengths: tuple[int, ...] = (40, 20)) -> pm.Model:
    """Two sticky states that emit counts. Without `memory`, the steps are independent."""
    with pm.Model() as model:
        rates = aw.HiddenMarkov.ordered("rates", pm.Gamma.dist(3, 0.3), shape=2)
        transition = pm.Dirichlet("transition", [[9, 1], [1, 9]])
        moves = transition if memory else transition[[0, 0]]
        counts = np.ones(sum(lengths), int)
        emission = pm.Poisson.dist(rates)
        aw.HiddenMarkov("y", [0.5, 0.5], moves, emission, observed=counts, lengths=lengths)
    return model


#: For each case, the model that is fitted, and the one that makes the data if that is another.
CASES = {
    "hard": lambda: (choices(), None),
    "soft": lambda: (choices(None, "soft"), None),
    "chain": lambda: (chain(), None),
    "wrong-rationality": lambda: (choices(), choices(3.0)),
    # The two backups differ little on this map: forty answers cannot tell them apart.
    "wrong-backup": lambda: (choices(count=400), choices(backup="soft", count=400)),
    "wrong-memory": lambda: (chain(), chain(memory=False)),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=list(CASES), metavar="CASE")
    parser.add_argument("--simulations", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options, surprised = parser.parse_args(), False
    for name in options.cases or CASES:
        model, simulator = CASES[name]()
        result = aw.calibrate(
            model, options.simulations, simulator=simulator, random_seed=options.seed
        )
        print(f"{name:<18} {result}", flush=True)
        surprised |= result.ok != (simulator is None)
    return int(surprised)


if __name__ == "__main__":
    sys.exit(main())
