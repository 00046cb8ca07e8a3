"""Problems to time. Each gives plain arrays, so that building the MDP and the belief is timed."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import askwise as aw


@dataclass(frozen=True)
class Problem:
    transitions: Any
    discount: float
    rewards: Any
    rationality: float = 5.0
    start: Any = 0
    terminal: Any = ()

    def belief(self):
        mdp = aw.MDP(self.transitions, self.discount, self.start, terminal=self.terminal)
        return aw.Belief(mdp, self.rewards, aw.Boltzmann(self.rationality))


def unpack(belief):
    mdp, rewards = belief.mdp, belief.hypotheses.rewards
    features = rewards.basis[:, 0] if rewards.basis.shape[1] == 1 else rewards.basis
    given = features.T if rewards.weights is None else aw.Linear(features, rewards.weights)
    return Problem(
        mdp.transitions, mdp.discount, given, belief.user.rationality, mdp.start, mdp.is_terminal
    )


def noise(transitions, discount, hypotheses, start=0):
    """Independent normal rewards: the hardest kind, since no two posteriors are alike."""
    rewards = np.random.default_rng(1).normal(size=(hypotheses, transitions.shape[-1]))
    return Problem(transitions, discount, rewards, start=start)


def grid(side, hypotheses, discount=0.99):
    return noise(
        aw.domains.gridworld(["." * side] * side, slip=0.2).transitions, discount, hypotheses
    )


def scattered(states, actions=4, successors=5, hypotheses=50, discount=0.95):
    return unpack(aw.domains.random_sparse(states, actions, successors, hypotheses, discount))


def maze(rooms):
    """A perfect maze with one rewarding cell per hypothesis."""
    rng, chart, trail = np.random.default_rng(0), np.full((2 * rooms - 1,) * 2, "#"), [(0, 0)]
    chart[0, 0] = "."
    while trail:
        row, column = trail[-1]
        near = [(row + 2, column), (row - 2, column), (row, column + 2), (row, column - 2)]
        unseen = [
            cell for cell in near if 0 <= min(cell) <= max(cell) < len(chart) and chart[cell] == "#"
        ]
        if unseen:
            trail.append(cell := unseen[rng.integers(len(unseen))])
            chart[cell] = chart[(row + cell[0]) // 2, (column + cell[1]) // 2] = "."
        else:
            trail.pop()
    mdp = aw.domains.gridworld(["".join(row) for row in chart], slip=0.1)
    goals = np.eye(mdp.n_states)[rng.choice(mdp.n_states, 50, replace=False)]
    return Problem(mdp.transitions, 0.99, goals, rationality=20.0)


def _walk(size, ups, downs):
    here, moves = np.arange(size), []
    for up, down in zip(ups, downs, strict=True):
        targets = np.clip(here[:, None] + [-1, 0, 1], 0, size - 1).ravel()
        chances = np.tile([down, 1 - up - down, up], size)
        moves.append(sparse.csr_array((chances, targets, np.arange(size + 1) * 3), (size, size)))
    return moves


def _interleave(moves):
    size = moves[0].shape[0]
    return sparse.vstack(moves, "csr")[np.arange(len(moves) * size).reshape(-1, size).T.ravel()]


def chain(size):
    return noise(_interleave(_walk(size, [0.1, 0.8], [0.8, 0.1])), 0.99, 50, start=size // 2)


def queues(capacity):
    """One server and two queues, with unknown holding costs."""
    served, waiting = _walk(capacity, [0.08, 0.2], [0.48, 0.0])
    lengths = np.stack(np.divmod(np.arange(capacity**2), capacity), axis=1) / capacity
    weights = -np.random.default_rng(0).exponential(size=(100, 4))
    transitions = _interleave([sparse.kron(served, waiting), sparse.kron(waiting, served)])
    return Problem(transitions, 0.99, aw.Linear(np.hstack([lengths, lengths**2]), weights))


def dense(states):
    return noise(np.random.default_rng(0).dirichlet(np.full(states, 0.3), (states, 4)), 0.95, 50)


def write_terrain_problem(folder):
    """A problem file with 400 states and a normal weight for each of eight terrains."""
    patches = np.random.default_rng(0).choice(list("abcdefgh" + "." * 12), (10, 10))
    chart = patches.repeat(2, axis=0).repeat(2, axis=1)
    chart[10, 10] = "S"
    lines = ["discount = 0.99", "slip = 0.2", "rationality = 5", 'map = """', *map("".join, chart)]
    priors = [f'{name} = {{ distribution = "normal", mean = 0, sd = 1 }}' for name in "abcdefgh"]
    (path := Path(folder, "problem.toml")).write_text(
        "\n".join([*lines, '"""', "[weights]", *priors])
    )
    return path


def terrain_world():
    """That problem's MDP, features (S, A, 8) and person."""
    with tempfile.TemporaryDirectory() as scratch:
        problem = aw.load_problem(write_terrain_problem(scratch))
    return problem.mdp, problem.rewards.basis, problem.user


CORE = {
    "grid 20×20": lambda: grid(20, 100),
    "grid 50×50": lambda: grid(50, 200),
    "random 1,000": lambda: scattered(1000),
    "Puddle World": lambda: unpack(aw.domains.puddle_world()),
    "Taxi": lambda: unpack(aw.domains.taxi()),
}
OTHERS = {
    "maze": lambda: maze(20),
    "chain": lambda: chain(1000),
    "queues": lambda: queues(30),
    "dense": lambda: dense(200),
    "40 actions": lambda: scattered(200, actions=40),
    "5,000 hypotheses": lambda: grid(15, 5000, 0.95),
    "grid, discount 0.5": lambda: grid(20, 100, 0.5),
    "grid, discount 0.9999": lambda: grid(20, 100, 0.9999),
    "random, discount 0.5": lambda: scattered(1000, discount=0.5),
    "random, discount 0.9999": lambda: scattered(1000, discount=0.9999),
    "random deterministic": lambda: scattered(1000, successors=1, discount=0.99),
}
