"""Built-in worlds, each with a belief about what a person wants there."""

import functools
from collections.abc import Callable

from askwise.models.beliefs.belief import Belief
from askwise.models.domains.driving import driving
from askwise.models.domains.grid import gridworld, park, slippery_grid, terrain_features
from askwise.models.domains.puddle import puddle_world
from askwise.models.domains.random import random_sparse
from askwise.models.domains.toy_text import cliff_walking, frozen_lake, taxi

__all__ = [
    "BUILT_IN",
    "cliff_walking",
    "driving",
    "frozen_lake",
    "gridworld",
    "park",
    "puddle_world",
    "random_sparse",
    "slippery_grid",
    "taxi",
    "terrain_features",
]

#: The domains by their names on the command line.
BUILT_IN: dict[str, Callable[[], Belief]] = {
    "park": park,
    "grid": slippery_grid,
    "grid-50": functools.update_wrapper(functools.partial(slippery_grid, 50, 200), slippery_grid),
    "puddle-world": puddle_world,
    "random": random_sparse,
    "driving": driving,
    "frozen-lake": frozen_lake,
    "cliff-walking": cliff_walking,
    "taxi": taxi,
}
