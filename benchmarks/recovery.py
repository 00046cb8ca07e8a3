"""How often comparison picks the model that generated the data.

    python benchmarks/recovery.py [--seeds 200] [--answers 30 100 300]
    python benchmarks/recovery.py --counts FILE.csv

Each seed draws a person from one of two rival models, and asks about states picked at random.
With --counts, it instead compares one, two and three hidden states on the file's last column.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
import pymc as pm

import askwise as aw

MAP = """
    a . . m b
    . m . . .
    . . S # .
    g g . . c
"""
HYPOTHESES = 400
SWITCH_RATE = 0.05


def contests() -> dict[str, dict[str, aw.Belief]]:
    """Pairs of rival models, before any answers."""
    mdp = aw.domains.gridworld(MAP, discount=0.9, slip=0.1)
    features, rng = aw.domains.terrain_features(mdp), np.random.default_rng(0)

    def over(kinds: str, count: int = HYPOTHESES, backup: str = "hard") -> aw.Belief:
        rewards = aw.Linear(features[list(kinds)], rng.normal(size=(count, len(kinds))))
        return aw.Belief(mdp, rewards, aw.Boltzmann(2.0, backup))

    static = over("abc", count=12)
    return {
        "features": {"mud": over("abm"), "grass": over("abg")},
        "nested features": {"goals": over("ab"), "goals and mud": over("abm")},
        "backup": {"hard": over("abm"), "soft": over("abm", backup="soft")},
        "change": {"static": static, "changing": aw.ChangingBelief(static, SWITCH_RATE)},
    }


def interview(truth: aw.Belief, count: int, rng: np.random.Generator) -> list[tuple]:
    """The answers of one person who follows the model `truth`."""
    queries, answers = aw.ActionQuery.everywhere(truth.mdp), []
    person = aw.SimulatedPerson(truth, random_seed=rng)
    for position in rng.integers(len(queries), size=count):
        answers.append((queries[position], person.answer(queries[position])))
        if isinstance(truth, aw.ChangingBelief) and rng.random() < SWITCH_RATE:
            person = aw.SimulatedPerson(truth, random_seed=rng)
    return answers


def recovery(rivals: dict[str, aw.Belief], truth: str, count: int, seeds: int) -> pd.Series:
    """The share of seeds in which `truth` comes first, by cross-validation and by evidence."""
    wins = []
    for seed in range(seeds):
        answers = interview(rivals[truth], count, np.random.default_rng(seed))
        fitted = {name: belief.observe_all(answers) for name, belief in rivals.items()}
        winners = [aw.compare(fitted, method).index[0] for method in ("auto", "evidence")]
        wins.append([winner == truth for winner in winners])
    return pd.DataFrame(wins, columns=["cross-validation", "evidence"]).mean()


def count_fits(counts: np.ndarray, draws: int = 1000) -> dict[int, tuple]:
    """Poisson fits with one, two and three hidden states, each beside its model."""
    fits = {}
    for states in 1, 2, 3:
        with pm.Model() as model:
            if states == 1:
                pm.Poisson("y", pm.Gamma("rates", 4, 0.2), observed=counts)
            else:
                rates = aw.HiddenMarkov.ordered("rates", pm.Gamma.dist(4, 0.2), shape=states)
                moves = pm.Dirichlet("moves", 1 + 8 * np.eye(states))
                aw.HiddenMarkov("y", "stationary", moves, pm.Poisson.dist(rates), observed=counts)
            options = {"nuts_sampler": "pymc", "cores": 1, "random_seed": 0, "quiet": True}
            fits[states] = pm.sample(draws, tune=draws, chains=2, **options), model
    return fits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--answers", type=int, nargs="+", default=[30, 100, 300])
    parser.add_argument("--counts", metavar="FILE.csv")
    options = parser.parse_args()
    if options.counts:
        fits = count_fits(pd.read_csv(options.counts).iloc[:, -1].to_numpy())
        for method in "evidence", "lfo":
            print(aw.compare(fits, method, random_seed=0).to_string())
        return
    rates = {
        (contest, truth, count): recovery(rivals, truth, count, options.seeds)
        for contest, rivals in contests().items()
        for truth, count in itertools.product(rivals, options.answers)
    }
    table = pd.DataFrame(rates).T.rename_axis(["contest", "truth", "answers"])
    print(table.unstack("answers", sort=False).to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
