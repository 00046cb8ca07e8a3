"""Beliefs and plans, for people and as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console, RenderableType
from rich.text import Text

from askwise.cli.terminal import number, table
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.words import counted, percent
from askwise.models.queries.wording import Wording
from askwise.models.worlds.solution import Solution
from askwise.models.worlds.stalls import find_stall

_BAR, _MOST_WEIGHTS = 20, 20


def uncertain_weights(belief: Belief) -> pd.DataFrame:
    """Each hypothesis's weights for the features on which they differ, if there are features."""
    rewards = belief.hypotheses.rewards
    if belief.sampled:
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


def route_words(solution: Solution, route: list[tuple[Any, Any]], wording: Wording) -> str:
    """A plan's route as a sentence and, if it reaches no end, another that says why."""
    return f"{wording.route(route)}. {_shortfall(solution, route, wording)}".rstrip()


def _shortfall(solution: Solution, route: list[tuple[Any, Any]], wording: Wording) -> str:
    mdp = solution.mdp
    last = mdp.state_labels.position(route[-1][0]) if route else None
    if last is None or mdp.is_terminal[solution.likeliest_after(last)]:
        return ""
    if (stall := find_stall(solution, route)) is None:
        return f"It goes on past these {len(route)} steps."
    if stall.steps == 1:
        loop = "stay put"
    else:
        loop = f"come back to {wording.state(mdp.states[stall.state])} in {stall.steps} steps"
    if stall.endless:
        return f"From there the plan is to {loop}, for ever, as nothing else is worth more."
    return (
        f"The likeliest outcome ({percent(stall.chance)}) is then to {loop}, so the plan keeps "
        "trying until chance moves it on."
    )
