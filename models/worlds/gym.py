"""Reading the ``P`` table of a Gymnasium environment."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from askwise.inference.arrays import Floats
from askwise.models.worlds.gym_checks import check_described


def make_environment(name: str, **options: Any) -> Any:
    """Call ``gymnasium.make``, with errors that say what to do."""
    try:
        import gymnasium
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"{name} needs Gymnasium: install askwise with its [gymnasium] extra"
        ) from None
    # The registry, unlike make, never takes "module:name" as an order to import the module.
    if name not in gymnasium.registry:
        tabular = [
            key for key, spec in gymnasium.registry.items() if "toy_text" in str(spec.entry_point)
        ]
        raise ValueError(f"unknown Gymnasium id {name!r}; the tabular ones include {tabular}")
    return gymnasium.make(name, **options)


def read_dynamics(env: Any) -> dict[str, Any]:
    """The arguments for `MDP`, apart from the discount."""
    env = _made(env)
    steps, (n_states, n_actions) = _steps(env)
    start = getattr(getattr(env, "unwrapped", env), "initial_state_distrib", None)
    ends, going = np.unique(steps.successor[steps.terminated]), steps[~steps.terminated]
    graph = sparse.csr_array((going.probability, (going.state, going.successor)), (n_states,) * 2)
    sources = np.setdiff1d(range(n_states), ends) if start is None else np.flatnonzero(start)
    distance = dijkstra(graph, indices=sources, unweighted=True, min_only=True)
    reached = np.isfinite(distance)
    # One step more is needed to act in the farthest state.
    check_described(env, steps_needed=int(distance[reached].max(initial=0)) + 1)

    states: list[Any] = list(range(n_states))
    terminal: list[Any] = list(ends)
    successors = steps.successor
    if reached[ends].any():
        successors = successors.mask(steps.terminated, n_states)
        states, terminal = [*states, "end"], ["end"]
        start = None if start is None else np.append(start, 0)
    pairs, shape = steps.state * n_actions + steps.action, (len(states) * n_actions, len(states))
    transitions = sparse.csr_array((steps.probability, (pairs, successors)), shape)
    return {"transitions": transitions, "states": states, "terminal": terminal, "start": start}


def gymnasium_reward(env: Any) -> Floats:
    """The environment's own expected reward, shaped ``(S, A)`` for ``MDP.from_gymnasium(env)``."""
    env = _made(env)
    steps, (_, n_actions) = _steps(env)
    reward = np.zeros((len(read_dynamics(env)["states"]), n_actions))
    np.add.at(reward, (steps.state, steps.action), steps.probability * steps.reward)
    return reward


def _made(env: Any) -> Any:
    return make_environment(env) if isinstance(env, str) else env


def _steps(env: Any) -> tuple[pd.DataFrame, tuple[int, int]]:
    table = getattr(getattr(env, "unwrapped", env), "P", None)
    if table is None:
        raise ValueError(f"{env} has no transition table P, so its dynamics are unknown")
    if isinstance(table, dict) and table.keys() != set(range(len(table))):
        raise ValueError(f"the table P of {env} must number its states from 0")
    steps = pd.DataFrame(
        [
            (state, action, *outcome)
            for state in range(len(table))
            for action in range(len(table[state]))
            for outcome in table[state][action]
        ],
        columns=["state", "action", "probability", "successor", "reward", "terminated"],
    ).astype({"probability": float, "terminated": bool})
    return steps[steps.probability != 0], (len(table), steps.action.max() + 1)
