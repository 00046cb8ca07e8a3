"""Time and peak memory of each feature through Python, PyMC and the command line.

The world is random and sparse, with 4 actions, 50 hypotheses and 20 recorded choices per state.
Name parts of features to run only those.
"""

import io
import sys
import tempfile
from pathlib import Path

from measure import command, duration, header, peak_bytes, row, seconds, size, value_and_gradient

# isort: split
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from families import grid, scattered
from hmmlearn.hmm import CategoricalHMM
from matplotlib.figure import Figure
from questions import peer_solver

import askwise as aw

SIZES = 50, 500, 5000
FEW = 32  # Questions on offer, where a search over all of them would be cut short by its budget.


class Case:
    def __init__(self, states, folder):
        self.rng, self.folder = np.random.default_rng(0), folder
        self.problem, self.grid = scattered(states), grid(round(states**0.5), 1)
        self.belief = self.problem.belief()
        self.mdp, self.rewards = self.belief.mdp, self.problem.rewards
        self.states = self.rng.integers(states, size=20 * states)
        noise = self.rng.gumbel(size=(len(self.states), 4))
        q = aw.solve(self.mdp, self.rewards[0]).q.to_numpy()
        self.actions = (5 * q[self.states] + noise).argmax(axis=1)
        self.fitted = self.belief.observe_actions(self.states, self.actions)
        self.few = aw.ActionQuery.everywhere(self.mdp)[:FEW]
        self.hmm, self.symbols = self._chain(200 * states)
        self._write_files()

    def _chain(self, steps):
        parts = [self.rng.dirichlet(np.ones(8), shape) for shape in (None, 8, 8)]
        self.peer_hmm = peer = CategoricalHMM(8, implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = parts
        return aw.HMM(*parts), self.rng.integers(8, size=steps)

    def _write_files(self):
        moves = self.mdp.transitions.tocoo()
        hypothesis, state = np.indices(self.rewards.shape).reshape(2, -1)
        tables = {
            "transitions": {
                "state": moves.row // 4,
                "action": moves.row % 4,
                "next_state": moves.col,
                "probability": moves.data,
            },
            "rewards": {"hypothesis": hypothesis, "state": state, "reward": self.rewards.ravel()},
            "choices": {"state": self.states, "action": self.actions},
        }
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(self.folder / f"{name}.csv", index=False)
        keys = 'discount = 0.95\nstart = "0"\nrationality = 5\n'
        files = 'transitions = "transitions.csv"\nrewards = "rewards.csv"\n'
        (self.folder / "problem.toml").write_text(keys + files)


def solving(problem, count):
    """Both sides start from arrays. The peer gets the faster of its two methods."""

    def ours():
        mdp = aw.MDP(problem.transitions, problem.discount)
        return aw.solve(mdp, problem.rewards[0]) if count == 1 else aw.Belief(mdp, problem.rewards)

    def theirs(method):
        solve = peer_solver(world)
        return [solve(method, reward, None, accuracy) for reward in problem.rewards[:count]]

    world = aw.MDP(problem.transitions, problem.discount)
    accuracy = 2 * aw.solve(world, problem.rewards[0]).error  # QuantEcon's is the whole gap.
    # On the random world, policy iteration's factors fill in and it is far the slower.
    methods = ["mpi", "pi"] if problem.discount > 0.95 or world.n_states < 100 else ["mpi"]
    return ours, *(lambda method=method: theirs(method) for method in methods)


def dirichlet(case):
    counts = {state: {-1: 1, 0: 1, 1: 1} for state in range(8)}
    belief = aw.DirichletBelief(case.mdp, case.rewards[0], counts, draws=200)
    return lambda: aw.rank_queries(belief)


def from_draws(case):
    rewards = case.rng.normal(size=(1, 200, case.mdp.n_states))
    draws = xr.Dataset({"reward": (["chain", "draw", "state"], rewards)})
    return lambda: aw.rank_queries(aw.Belief.from_draws(case.mdp, draws), case.few)


def plot(case):
    figure = Figure()
    aw.plots.policy(case.fitted, ax=figure.subplots())
    figure.savefig(io.BytesIO())


def reading(case):
    mdp, path = aw.load_problem(case.folder).mdp, case.folder / "choices.csv"
    return lambda: aw.read_choices(path, mdp), lambda: pd.read_csv(path, dtype="category")


def choices_gradient(case):
    with pm.Model() as model:
        reward = pm.Normal("reward", shape=case.mdp.n_states)
        aw.Choices("answer", case.mdp, reward, case.states, observed=case.actions)
    function = value_and_gradient(model)
    return lambda: function(case.rewards[0])


def chain_gradient(case):
    with pm.Model() as model:
        transition = pm.Dirichlet("transition", np.ones((8, 8)))
        emission = case.peer_hmm.emissionprob_
        aw.HiddenMarkov("y", np.full(8, 1 / 8), transition, emission, observed=case.symbols)
    function = value_and_gradient(model)
    return lambda: function(np.zeros(56))


def finite_logp(case):
    function = case.fitted.to_pymc().compile_logp()
    return lambda: function({"hypothesis": np.array(0)})


def call(function):
    """A feature that needs no setting up."""
    return lambda case: lambda: function(case)


#: Each turns a case into a call, or into a call followed by a peer's ways to do the same.
FEATURES = {
    "`solve` (QuantEcon)": lambda c: solving(c.problem, 1),
    "`solve`, on a grid (QuantEcon)": lambda c: solving(c.grid, 1),
    "`Belief` (QuantEcon)": lambda c: solving(c.problem, 50),
    "`observe_actions`": call(lambda c: c.belief.observe_actions(c.states, c.actions)),
    "`rank_queries`, every state": call(lambda c: aw.rank_queries(c.belief)),
    "`best_query`, every state": call(lambda c: aw.best_query(c.belief)),
    f"`rank_queries`, {FEW} states": call(lambda c: aw.rank_queries(c.belief, c.few)),
    "`best_query`, lookahead 2 of 8": call(lambda c: aw.best_query(c.belief, c.few[:8], None, 2)),
    "`best_questionnaire`, 2 of 8": call(lambda c: aw.best_questionnaire(c.belief, 2, c.few[:8])),
    "`trajectory_queries`": call(lambda c: aw.trajectory_queries(c.belief)),
    "`rank_queries`, 8 Dirichlet rewards": dirichlet,
    f"`from_draws`, ranking {FEW}": from_draws,
    f"`simulate`, 2 of {FEW}": call(lambda c: aw.simulate(c.belief, "emg-aqs", 2, queries=c.few)),
    "`loo`": call(lambda c: c.fitted.loo()),
    "`diagnose`": call(lambda c: aw.diagnose(c.fitted)),
    "`to_datatree`, 100 draws": call(lambda c: c.fitted.to_datatree(25)),
    "`ChangingBelief.smooth`": call(lambda c: aw.ChangingBelief(c.fitted, 0.01).smooth()),
    "`HMM.smooth`, 200 steps per state (hmmlearn)": lambda c: (
        lambda: c.hmm.smooth(c.symbols),
        lambda: c.peer_hmm.predict_proba(c.symbols[:, None]),
    ),
    "`plots.policy`": call(plot),
    "`load_problem`": call(lambda c: aw.load_problem(c.folder)),
    "`read_choices` (pandas, unchecked)": reading,
    "PyMC: `Choices` logp and gradient": choices_gradient,
    "PyMC: `HiddenMarkov` logp and gradient": chain_gradient,
    "PyMC: `to_pymc` logp": finite_logp,
}
COMMANDS = [
    "check .",
    "rank .",
    "ask . --simulate --questions 2 --seed 0",
    "simulate . --strategy hybrid --questions 2",
    "fit . choices.csv",
    "track . choices.csv",
]


def cell(calls):
    ours, *peers = calls if isinstance(calls, tuple) else [calls]
    for warm_up in ours, *peers:
        warm_up()
    spent = seconds(ours, patience=0.3)
    text = f"{duration(spent)}, {size(peak_bytes(ours))}"
    return f"{text}, {min(map(seconds, peers)) / spent:.1f}×" if peers else text


def main(parts):
    def chosen(names):
        return [name for name in names if not parts or any(part in name for part in parts)]

    header("Every feature", "Feature (peer)", *(f"{states:,} states" for states in SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        cases = [Case(states, Path(tempfile.mkdtemp(dir=scratch))) for states in SIZES]
        for name in chosen(FEATURES):
            row(name, *(cell(FEATURES[name](case)) for case in cases))
        for line in chosen(COMMANDS):
            command(*line.split(), cwd=cases[0].folder)
            runs = (command(*line.split(), cwd=case.folder) for case in cases)
            cells = (f"{duration(spent)}, {size(peak)}" for spent, peak in runs)
            row(f"`askwise {line.split()[0]}`", *cells)


if __name__ == "__main__":
    main(sys.argv[1:])
