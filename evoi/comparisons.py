"""Trajectories worth comparing."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from askwise.evoi.candidates import NO_INFORMATION
from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.base import BaseBelief
from askwise.models.beliefs.mixture import Mixture
from askwise.models.inputs import checks
from askwise.models.queries.trajectory import TrajectoryQuery
from askwise.models.worlds.solution import Solution

_POOL = 200
_OTHER_STARTS = 20

type Path = tuple[tuple[int, int], ...]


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
    Comparisons that are settled, or could teach nothing, give way to the most contested of the
    others, and then to those from other states. The list is empty if all hypotheses behave alike.
    """
    for name, value, least in ("options", options, 2), ("count", count, 1), ("length", length, 1):
        checks.whole_number(name, value, least)
    if (mixture := belief.mixture) is None:
        raise TypeError(f"a {type(belief).__name__} has no rewards by which to compare routes")
    mdp, rng, shares = belief.mdp, np.random.default_rng(random_seed), mixture.shares
    size = min(_POOL, int(np.count_nonzero(shares)))
    drawn = rng.choice(len(shares), size, replace=False, p=shares)
    plans = [belief.solution, *(Solution(mdp, belief.best_plans.take(k[None])) for k in drawn)]
    # All policies meet the same luck, so that trajectories differ by choice and not by chance.
    start, luck = rng.choice(mdp.n_states, p=mdp.distribution(state)), rng.random(length)
    elsewhere = rng.permutation(np.flatnonzero(~mdp.is_terminal))[:_OTHER_STARTS]

    spent, found = belief.settled(), list[TrajectoryQuery]()
    for origin in [start, *elsewhere]:
        pool = list(dict.fromkeys(_walk(plan, origin, luck) for plan in plans))
        labelled = [[(mdp.states[s], mdp.actions[a]) for s, a in path] for path in pool]
        for sets in _choice_sets(mixture, pool, options):
            queries = (TrajectoryQuery([labelled[m] for m in some], cost=cost) for some in sets)
            new = list(itertools.islice((q for q in queries if q.identity not in spent), count))
            spent |= {query.identity for query in new}
            found += itertools.compress(new, belief.information_gain(new) > NO_INFORMATION)
            if len(found) >= count or (found and not belief.settled()):
                return found[:count]
        if found:
            break
    return found


def _choice_sets(mixture: Mixture, pool: list[Path], options: int) -> Iterator[Any]:
    """Lists of sets of positions in the pool: the greedy ones, then those from every pair."""
    if len(pool) < 2:
        return
    hypotheses, shares = mixture.hypotheses, mixture.shares
    rewards = [hypotheses.rewards.at(*np.transpose(path)) for path in pool]
    returns = np.array([hypotheses.mdp.discount ** np.arange(len(r)) @ r for r in rewards])
    means = returns @ shares
    firsts = np.argsort(-means, kind="stable")
    yield dict.fromkeys(_greedy(returns, shares, [first], options) for first in firsts)
    # A pair is contested if the difference in its returns varies much beside its mean.
    covariance = np.cov(returns, aweights=shares, ddof=0)
    one, other = np.triu_indices(len(pool), 1)
    variance = abs(covariance[one, one] + covariance[other, other] - 2 * covariance[one, other])
    contest = variance / (np.sqrt(variance) + abs(means[one] - means[other]) + 1e-300)
    pairs = np.column_stack([one, other])[np.argsort(-contest, kind="stable")].tolist()
    yield (_greedy(returns, shares, pair, options) for pair in pairs)


def _walk(plan: Solution, state: int, luck: Floats) -> Path:
    path = []
    for draw in luck:
        if plan.mdp.is_terminal[state]:
            break
        path.append((int(state), int(plan.choices[state])))
        successors, chances = plan.mdp.outcomes(*path[-1])
        state = successors[np.searchsorted(np.cumsum(chances)[:-1], draw)]
    return tuple(path)


def _greedy(returns: Floats, shares: Floats, members: list[int], options: int) -> tuple[int, ...]:
    while len(members) < min(options, len(returns)):
        expected_best = np.maximum(returns, returns[members].max(axis=0)) @ shares
        expected_best[members] = -np.inf
        members.append(int(expected_best.argmax()))
    return tuple(sorted(members))
