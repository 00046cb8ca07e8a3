"""Gymnasium's tabular environments, each with rewards that a person might hold there."""

from typing import Any

import numpy as np

from askwise.models.beliefs.belief import Belief
from askwise.models.domains.weights import combine_weights
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.gym import gymnasium_reward, make_environment, read_dynamics
from askwise.models.worlds.gym_policy import GymAction
from askwise.models.worlds.layout import Layout
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import Linear


def frozen_lake() -> Belief:
    """You cross slippery ice to a goal. How much do you fear the holes, and are you in a hurry?"""
    env = make_environment("FrozenLake-v1")
    chart = np.char.replace(env.unwrapped.desc.astype(str), "F", ".")
    layout = _layout(chart, np.argwhere(chart), {"H": "hole", "G": "goal"})
    mdp = _world(env, 0.99, ["left", "down", "right", "up"], layout)
    features = {
        "goal": mdp.on_entering(chart.ravel() == "G"),
        "hole": mdp.on_entering(chart.ravel() == "H"),
        "step": 1.0,
    }
    options = {"goal": [1], "hole": [0, -0.3, -1, -3], "step": [0, -0.01, -0.03, -0.1]}
    return _belief(mdp, features, options, rationality=30.0)


def cliff_walking() -> Belief:
    """You walk past a cliff to a goal. Do you shun the edge, or the road along the top?"""
    env = make_environment("CliffWalking-v1")
    chart = np.array([list(row) for row in ["r" * 12, "." * 12, "e" * 12, "S" + "C" * 10 + "G"]])
    legend = {"r": "road", "e": "edge", "C": "cliff", "G": "goal"}
    mdp = _world(
        env, 0.99, ["up", "right", "down", "left"], _layout(chart, np.argwhere(chart), legend)
    )
    features = {
        "fall": gymnasium_reward(env) < -1,
        "step": 1.0,
        "edge": mdp.on_entering(chart.ravel() == "e"),
        "road": mdp.on_entering(chart.ravel() == "r"),
    }
    options = {"fall": [-100], "step": [-1], "edge": [0.5, 0, -1, -3], "road": [0.6, 0, -1]}
    return _belief(mdp, features, options, rationality=2.0)


def taxi() -> Belief:
    """You drive a taxi. What is a fare worth to you, and which north-south streets do you avoid?"""
    env = make_environment("Taxi-v4")
    row, column, passenger, destination = np.array(
        [[*env.unwrapped.decode(s)] for s in range(500)]
    ).T
    chart = np.char.replace(env.unwrapped.desc.astype(str)[1:-1, 1:-1], " ", ".")
    chart = np.char.replace(np.char.replace(chart, "|", "#"), ":", ".")
    stands = ["red", "green", "yellow", "blue"]
    legend = {name[0].upper(): f"{name} stand" for name in stands}
    states = [
        f"taxi at ({r}, {c}), passenger {[*stands, 'aboard'][p]}, going to {stands[d]}"
        for r, c, p, d in zip(row, column, passenger, destination, strict=True)
    ]
    layout = _layout(chart, np.column_stack([row, 2 * column]), legend)
    mdp = _world(env, 0.99, ["down", "up", "right", "left", "pick up", "drop off"], layout, states)
    native = gymnasium_reward(env)
    features = {
        "fare": native > 0,
        "blunder": native < -1,
        "step": 1.0,
        **{f"street {street}": mdp.on_entering(column == street) for street in range(5)},
    }
    tolls = {f"street {street}": (0, -3) for street in range(5)}
    return _belief(mdp, features, {"fare": [20, 40], "blunder": [-10], "step": [-1], **tolls}, 2.0)


def _layout(chart: np.ndarray, cells: np.ndarray, legend: dict[str, str]) -> Layout:
    return Layout(tuple("".join(row) for row in chart), cells, legend=legend)


def _world(
    env: Any, discount: float, actions: list[str], layout: Layout, states: Any = None
) -> MDP:
    arguments = read_dynamics(env)
    if states is not None:
        arguments.update(states=states, terminal=[states[s] for s in arguments["terminal"]])
    return MDP(discount=discount, actions=map(GymAction, actions), layout=layout, **arguments)


def _belief(
    mdp: MDP, features: dict[str, Any], options: dict[str, Any], rationality: float
) -> Belief:
    """One hypothesis for each way to pick a weight for every feature."""
    table = np.stack([np.broadcast_to(features[name], mdp.allowed.shape) for name in options], -1)
    return Belief(mdp, Linear(table, combine_weights(options)), Boltzmann(rationality))
