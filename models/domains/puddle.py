"""Puddle World, from Cohn, Durfee and Singh (AAAI 2011)."""

import itertools

import numpy as np

from askwise.models.beliefs.belief import Belief
from askwise.models.domains.grid import FLOOR, START, gridworld
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.rewards import Linear

_SIZE, _LATTICE, _WIDTH = 21, (2, 6, 10, 14, 18), 3.0


def puddle_world(discount: float = 0.99) -> Belief:
    """Two puddles lie on marked spots of a field. Each either draws you or repels you.

    A puddle adds ±exp(−distance / 3) to the reward for entering a cell. The 2,500 hypotheses
    name each puddle's sign and centre, and the person answers optimally.
    """
    centres = list(itertools.product(_LATTICE, repeat=2))
    chart = np.full((_SIZE, _SIZE), FLOOR)
    chart[0, 0], chart[*np.transpose(centres)] = START, "o"
    mdp = gridworld(["".join(row) for row in chart], discount, legend={"o": "possible puddle"})
    distances = np.linalg.norm(np.array(centres)[:, None] - np.array(mdp.states), axis=2)
    features = np.moveaxis(mdp.on_entering(np.exp(-distances / _WIDTH)), 0, -1)
    puddles = {
        f"{mark}{centre}": sign * unit
        for mark, sign in (("+", 1), ("-", -1))
        for centre, unit in zip(centres, np.eye(len(centres)), strict=True)
    }
    weights = {f"{a} {b}": puddles[a] + puddles[b] for a, b in itertools.product(puddles, repeat=2)}
    return Belief(mdp, Linear(features, weights), Boltzmann(np.inf))
