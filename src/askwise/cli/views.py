"""Beliefs and plans, for people and as JSON."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console, RenderableType
from rich.text import Text

from askwise.cli.maps import terrain_at
from askwise.cli.terminal import number, percent, table
from askwise.files.problem import Problem
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.draws import DrawnBelief
from askwise.models.inputs.words import counted

_BAR, _MOST_LEGS, _MOST_WEIGHTS = 20, 12, 20


def uncertain_weights(belief: Belief) -> pd.DataFrame:
    """Each hypothesis's weights for the features on which they differ, if there are features."""
    rewards = belief.hypotheses.rewards
    if isinstance(belief, DrawnBelief):
        draws = belief.draws["weight"].transpose("chain", "draw", "feature")
        return pd.DataFrame(
            draws.to_numpy().reshape(len(rewards), -1), columns=draws["feature"].to_numpy()
        )
    if rewards.weights is None:
        return pd.DataFrame(index=range(len(rewards)))
    weights = pd.DataFrame(rewards.weights, columns=list(rewards.features or ()))
    return weights.loc[:, np.ptp(rewards.weights, axis=0) > 0]


def feature_weights(belief: Belief) -> pd.DataFrame:
    """The posterior ``mean`` and ``sd`` of each uncertain weight."""
    weights, shares = uncertain_weights(belief), belief.probabilities.to_numpy()
    mean = shares @ weights.to_numpy(float)
    variance = shares @ (weights.to_numpy(float) - mean) ** 2
    return pd.DataFrame({"mean": mean, "sd": np.sqrt(variance)}, weights.columns)


def belief_view(belief: Belief, screen: Console, before: Belief | None = None) -> RenderableType:
    """The likeliest hypotheses or, where those have only numbers, the weights of the features."""
    unnamed = isinstance(belief.hypotheses.rewards.labels[0], int)
    if unnamed and 0 < len(weights := feature_weights(belief)) <= _MOST_WEIGHTS:
        return _weights_view(weights, before and feature_weights(before), screen)
    return hypotheses_view(belief, screen, None if belief.sampled else before)


def hypotheses_view(
    belief: Belief, screen: Console, before: Belief | None = None, rows: int = 4
) -> RenderableType:
    """A bar for each of the likeliest hypotheses."""
    now, old = belief.probabilities, before.probabilities if before else None
    leaders = now[now > 0].nlargest(rows)
    block = "#" if screen.options.ascii_only else "█"
    lines: list[Sequence[Any]] = [
        (
            f"hypothesis {name}" if isinstance(name, int) else name,
            percent(chance),
            Text((block * round(_BAR * chance)).ljust(_BAR), "cyan"),
            Text("" if old is None else f"was {percent(old[name])}", "dim"),
        )
        for name, chance in leaders.items()
    ]
    if others := int((now > 0).sum()) - len(leaders):
        rest = percent(float(now.drop(leaders.index).sum()))
        lines.append((Text(counted(others, "other"), "dim"), Text(rest, "dim"), "", ""))
    return table([""] * 4, lines, left=(0, 2, 3))


def _weights_view(now: pd.DataFrame, old: pd.DataFrame | None, screen: Console) -> RenderableType:
    within = "+/-" if screen.options.ascii_only else "±"

    def spread(weights: pd.DataFrame, name: Any) -> str:
        return f"{number(weights['mean'][name])} {within} {number(weights['sd'][name])}"

    lines = [
        (
            f"weight of {name}",
            spread(now, name),
            Text("" if old is None else f"was {spread(old, name)}", "dim"),
        )
        for name in now.index
    ]
    return table([""] * 3, lines, left=(0, 2))


def belief_json(belief: Belief, state: Any = None) -> dict[str, Any]:
    """What is believed, and what that is worth."""
    result: dict[str, Any] = {"regret": belief.regret(state), "value": belief.value(state)}
    if not belief.sampled:
        result["probabilities"] = belief.probabilities.to_dict()
    if len(weights := feature_weights(belief)):
        result["weights"] = weights.to_dict("index")
    if belief.hypotheses.grid:
        result["rationality"] = belief.rationality_probabilities.to_dict()
    return result


def route_words(problem: Problem, route: Sequence[tuple[Any, Any]], whole: bool = False) -> str:
    """A route in a line, such as ``up x2, left, ending at café``. Only `whole` keeps it all."""
    if not route:
        return "nothing is left to do"
    wording, on_map = problem.wording, problem.mdp.layout is not None
    steps = [
        wording.action(action) if on_map else f"{wording.state(state)}: {wording.action(action)}"
        for state, action in route
    ]
    runs = [(step, len(list(same))) for step, same in itertools.groupby(steps)]
    legs = [step if times == 1 else f"{step} x{times}" for step, times in runs]
    if len(legs) > _MOST_LEGS and not whole:
        legs[_MOST_LEGS:] = ["and so on"]
    elif (end := _ending(problem, *route[-1])) is not None:
        legs.append(f"ending at {end}" if on_map else f"{end}: the end")
    return (", " if on_map else "; ").join(legs)


def _ending(problem: Problem, state: Any, action: Any) -> str | None:
    mdp = problem.mdp
    successors, chances = mdp.outcomes(
        mdp.state_labels.position(state), mdp.action_labels.position(action)
    )
    likeliest = successors[chances >= chances.max() - 1e-9]
    if len(ends := likeliest[mdp.is_terminal[likeliest]]) != 1:
        return None
    end = mdp.states[ends[0]]
    return problem.wording.states.get(end) or terrain_at(mdp, end) or str(end)
