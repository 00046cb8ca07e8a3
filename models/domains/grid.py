"""Gridworlds from text maps."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks, limits
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.layout import MOVES, Layout
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import Linear

WALL, FLOOR, START = "#", ".", "S"


def gridworld(
    text: str | Sequence[str],
    discount: float = 0.95,
    slip: float = 0.0,
    terminal: str = "",
    legend: Mapping[str, str] | None = None,
) -> MDP:
    """Build a world from a map. States are ``(row, column)``; actions are up, right, down, left.

    Parameters
    ----------
    text
        One character to a cell: ``#`` is a wall, ``S`` a start, ``.`` plain floor, and any other
        a kind of terrain. Spaces are ignored. Walls and edges hold the agent in place.
    slip
        The chance of moving sideways instead, split evenly between the two sides.
    terminal
        The characters of the cells that end an episode. To reward reaching one, pay on entering.
    legend
        A name for each kind of terrain.
    """
    rows = _rows(text)
    slip = checks.number("slip", slip, 0, 1)
    chart = np.array([list(row) for row in rows])
    cells = np.argwhere(chart != WALL)
    if not len(cells):
        raise ValueError("the map has nothing but walls")
    limits.check_count("states", len(cells), limits.MAX_STATES)
    terrain, here = chart[chart != WALL], np.arange(len(cells))
    if missing := set(terminal) - set(terrain):
        raise ValueError(f"the terminal character {min(missing)!r} is not on the map")

    numbered = np.full(np.add(chart.shape, 2), -1)
    numbered[*(cells + 1).T] = here
    targets = np.stack([numbered[*(cells + 1 + step).T] for step in MOVES.values()], axis=1)
    targets = np.where(targets < 0, here[:, None], targets)
    # The moves go round the compass, so a move's neighbours in the list are its two sides.
    successors = np.stack([np.roll(targets, turn, axis=1) for turn in (0, 1, -1)], axis=2).ravel()
    chances = np.tile([1 - slip, slip / 2, slip / 2], targets.size)
    starts = terrain == START
    return MDP(
        sparse.csr_array(
            (chances, successors, range(0, len(chances) + 1, 3)), (targets.size, len(cells))
        ),
        discount,
        start=starts / starts.sum() if starts.any() else None,
        states=map(tuple, cells.tolist()),
        actions=MOVES,
        terminal=np.isin(terrain, list(terminal)),
        layout=Layout(rows, cells, legend=dict(legend or {})),
    )


def terrain_features(mdp: MDP) -> pd.DataFrame:
    """Mark which kind of terrain each state of a map is: (S, kinds), named by the legend.

    Characters that have one name are one kind.
    """
    if mdp.layout is None:
        raise ValueError("this MDP has no map")
    terrain = np.array([mdp.layout.rows[row][column] for row, column in mdp.layout.cells])
    kinds = sorted(set(terrain.tolist()) - {FLOOR, START})
    marks: dict[str, Any] = defaultdict(float)
    for kind in kinds:
        marks[mdp.layout.legend.get(kind, kind)] += terrain == kind
    return pd.DataFrame(marks, mdp.state_labels.index)


def _rows(text: str | Sequence[str]) -> tuple[str, ...]:
    lines = text.splitlines() if isinstance(text, str) else text
    rows = tuple(filter(None, ("".join(line.split()) for line in lines)))
    if not rows:
        raise ValueError("the map is empty")
    for character in set("".join(rows)):
        if unicodedata.category(character) in ("Mn", "Me", "Cf"):
            raise ValueError(
                f"the map has the mark {character!a}, which takes no room on the screen but would "
                "be a cell; draw each cell with one plain character"
            )
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}"
            )
    return rows


_PARK = """
    C . m m . . B
    . # m m # # .
    . . . . . . .
    g g # S # . .
    g g . . . m .
    . . . # . m L
"""


def park() -> Belief:
    """You are out for a walk, and will end it at the café, the bookshop or the lake.

    You may or may not mind crossing mud, and likewise walking on the grass.
    """
    legend = {"C": "café", "B": "bookshop", "L": "lake", "m": "mud", "g": "grass"}
    mdp = gridworld(_PARK, discount=0.95, terminal="CBL", legend=legend)
    features = terrain_features(mdp).assign(step=1.0)
    tastes = {
        f"{goal}, {mud} mud, {grass} grass": {
            **{place: 20.0 if place == goal else 0.0 for place in ("café", "bookshop", "lake")},
            "mud": -5.0 if mud == "avoids" else 0.0,
            "grass": -5.0 if grass == "avoids" else 0.0,
            "step": -0.5,
        }
        for goal, mud, grass in itertools.product(
            ("café", "bookshop", "lake"), *[("avoids", "crosses")] * 2
        )
    }
    weights = pd.DataFrame(tastes).T[features.columns]
    entering = np.moveaxis(mdp.on_entering(features.T), 0, -1)
    return Belief(mdp, Linear(entering, weights), Boltzmann(3.0, lapse=0.02))


def slippery_grid(size: int = 20, hypotheses: int = 100, random_seed: Seed = 0) -> Belief:
    """You are on slippery ground with patches of eight kinds of terrain, some of which you like."""
    rng, size = np.random.default_rng(random_seed), checks.whole_number("size", size, 2)
    limits.check_count("states", size * size, limits.MAX_STATES)
    patches = rng.choice(list("abcdefgh" + FLOOR * 12), (size // 2 + 1,) * 2)
    chart = patches.repeat(2, axis=0).repeat(2, axis=1)[:size, :size]
    chart[0, 0], chart[size // 2, size // 2] = "a", START
    mdp = gridworld(["".join(row) for row in chart], discount=0.99, slip=0.2)
    features = terrain_features(mdp)
    weights = rng.normal(size=(checks.whole_number("hypotheses", hypotheses), features.shape[1]))
    return Belief(mdp, Linear(features, weights), Boltzmann(5.0))
