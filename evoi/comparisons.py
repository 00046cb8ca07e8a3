"""Trajectories worth comparing."""

from typing import Any

import numpy as np

from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks
from askwise.models.queries.trajectory import TrajectoryQuery
from askwise.models.worlds.solution import Solution

_POOL = 200


def trajectory_queries(
    belief: BaseBelief,
    options: int = 2,
    count: int = 10,
    length: int = 20,
    state: Any = None,
    cost: float = 0.0,
    random_seed: Seed = 0,
) -> list[TrajectoryQuery]:
    """Propose up to `count` comparisons, each of up to `options` trajectories.

    The pool holds what the optimal policies of up to 200 hypotheses would do from `state` for
    `length` steps. Each comparison starts from another member of the pool, best first, and
    greedily adds the trajectory that most raises the expected return of the best one on offer.
    The list is empty if all hypotheses behave alike.
    """
    for name, value, least in ("options", options, 2), ("count", count, 1), ("length", length, 1):
        checks.whole_number(name, value, least)
    if (mixture := belief.mixture) is None:
        raise TypeError(f"a {type(belief).__name__} has no rewards by which to compare routes")
    mdp, rng = belief.mdp, np.random.default_rng(random_seed)
    shares, best = mixture.shares, belief.best_plans
    drawn = rng.choice(
        len(shares), min(_POOL, int(np.count_nonzero(shares))), replace=False, p=shares
    )
    plans = [belief.solution, *(Solution(mdp, best.take(np.array([k]))) for k in drawn)]
    # All policies meet the same luck, so that trajectories differ by choice and not by chance.
    start, luck = rng.choice(mdp.n_states, p=mdp.distribution(state)), rng.random(length)
    pool = list(dict.fromkeys(_walk(plan, start, luck) for plan in plans))
    if len(pool) < 2:
        return []
    rewards = [mixture.hypotheses.rewards.at(*np.transpose(path)) for path in pool]
    returns = np.array([mdp.discount ** np.arange(len(steps)) @ steps for steps in rewards])
    sets = (
        _greedy(returns, shares, first, options)
        for first in np.argsort(-returns @ shares, kind="stable")
    )
    labelled = [[(mdp.states[s], mdp.actions[a]) for s, a in path] for path in pool]
    return [
        TrajectoryQuery([labelled[member] for member in members], cost=cost)
        for members in list(dict.fromkeys(sets))[:count]
    ]


def _walk(plan: Solution, state: int, luck: Floats) -> tuple[tuple[int, int], ...]:
    path = []
    for draw in luck:
        if plan.mdp.is_terminal[state]:
            break
        path.append((int(state), int(plan.choices[state])))
        successors, chances = plan.mdp.outcomes(*path[-1])
        state = successors[np.searchsorted(np.cumsum(chances)[:-1], draw)]
    return tuple(path)


def _greedy(returns: Floats, shares: Floats, first: int, options: int) -> tuple[int, ...]:
    members = [first]
    while len(members) < min(options, len(returns)):
        expected_best = np.maximum(returns, returns[members].max(axis=0)) @ shares
        expected_best[members] = -np.inf
        members.append(int(expected_best.argmax()))
    return tuple(sorted(members))
