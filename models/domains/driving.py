"""A motorway, after the driving task of Abbeel and Ng (2004)."""

import itertools

import numpy as np
import pandas as pd
from scipy import sparse

from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import Linear

_LANES = ("left shoulder", "left lane", "middle lane", "right lane", "right shoulder")
_STEERING = {"left": -1, "straight": 0, "right": 1}
_CLEAR = 10  # The gap that stands for no car in sight.
_ARRIVAL = 0.4


def driving(hypotheses: int = 1000, discount: float = 0.9, random_seed: Seed = 0) -> Belief:
    """You drive faster than the traffic on three lanes with a shoulder on each side.

    The gap to the next car in each lane closes by one each step, and at 0 you pass it or hit it.
    That makes 6,655 states. Each hypothesis weighs collisions, tailgating, leaving the road,
    changing lanes and the two outer lanes at random, so some drivers are reckless.
    """
    gaps = list(itertools.product(range(_CLEAR + 1), repeat=3))
    one_lane = np.eye(_CLEAR + 1, k=-1)
    one_lane[0, _CLEAR], one_lane[_CLEAR, -2:] = 1, (_ARRIVAL, 1 - _ARRIVAL)
    traffic = sparse.kron(sparse.kron(sparse.csr_array(one_lane), one_lane, "csr"), one_lane, "csr")

    steering = np.array(list(_STEERING.values()))
    lane, pattern = np.divmod(np.arange(len(_LANES) * len(gaps)), len(gaps))
    target = lane[:, None] + steering
    allowed = (target >= 0) & (target < len(_LANES))
    by_target = sparse.kron(sparse.eye_array(len(_LANES)), traffic, "csr")
    rows = np.where(allowed, target, 0) * len(gaps) + pattern[:, None]
    states = [
        f"{name}, gaps {' '.join('-' if gap == _CLEAR else str(gap) for gap in three)}"
        for name, three in itertools.product(_LANES, gaps)
    ]
    mdp = MDP(
        by_target[rows.ravel()],
        discount,
        "middle lane, gaps 5 2 7",
        states,
        _STEERING,
        allowed=allowed,
        picture=_road,
    )

    ahead = np.pad(gaps, ((0, 0), (1, 1)), constant_values=_CLEAR)[pattern, lane]
    features = {
        "collision": (ahead == 0)[:, None],
        "tailgating": np.isin(ahead, (1, 2))[:, None],
        "off road": np.isin(lane, (0, 4))[:, None],
        "left lane": (lane == 1)[:, None],
        "right lane": (lane == 3)[:, None],
        "changing lanes": (steering != 0)[None],
    }
    size = (checks.whole_number("hypotheses", hypotheses), len(features))
    weights = np.random.default_rng(random_seed).normal(
        [-1, -0.3, -0.5, 0, 0, -0.1], [2, 1, 1, 0.3, 0.3, 0.2], size
    )
    table = np.stack(np.broadcast_arrays(*features.values()), axis=-1)
    return Belief(mdp, Linear(table, pd.DataFrame(weights, columns=list(features))), Boltzmann(5.0))


def _road(state: str) -> str:
    """The road ahead, seen from above."""
    own, gaps = state.split(", gaps ")
    rows = []
    for gap in range(_CLEAR - 1, -1, -1):
        cells = ["[#]" if ahead == str(gap) else "   " for ahead in ["-", *gaps.split(), "-"]]
        if gap == 0:
            cells[_LANES.index(own)] = "*@*" if cells[_LANES.index(own)].strip() else " @ "
        rows.append("  {}|{}:{}:{}|{}".format(*cells))
    return "\n".join([*rows, "", "  @ you, heading up   [#] a slower car"])
