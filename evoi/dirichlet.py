"""The value of reward and transition queries, by Monte Carlo in the mean MDP."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from askwise.evoi.progress import progress
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Ints
from askwise.models.beliefs.dirichlet import DirichletBelief, RewardQuery, TransitionQuery
from askwise.models.inputs import checks
from askwise.models.worlds.mdp import MDP

_CELLS = 2_000_000  # Q-values to hold at a time.


def rank_dirichlet(
    belief: DirichletBelief,
    queries: Iterable[RewardQuery | TransitionQuery] | None,
    state: Any,
    executor: Workers | None,
    progressbar: bool,
) -> pd.DataFrame:
    """Rank for a `DirichletBelief`, with columns ``query``, ``evoi``, ``cost`` and ``mcse``."""
    queries = belief.queries if queries is None else list(queries)
    for query in queries:
        belief.counts(query)
    costs = np.array([checks.number("cost", query.cost, 0) for query in queries])
    problem, results = (belief, belief.mdp.distribution(state)), np.empty((len(queries), 2))
    with progress("Valuing questions", len(queries), progressbar) as advance:
        for position, result in run_tasks(_estimate, problem, queries, executor):
            results[position] = result
            advance()
    table = pd.DataFrame(
        {"query": queries, "evoi": results[:, 0], "cost": costs, "mcse": results[:, 1]}
    )
    return table.iloc[np.argsort(costs - results[:, 0], kind="stable")].reset_index(drop=True)


def _estimate(problem: tuple[DirichletBelief, Floats], query: Any) -> tuple[float, float]:
    """Average, over drawn answers, what planning afresh gains on keeping the present policy."""
    belief, start = problem
    mdp, counts = belief.mdp, belief.counts(query)
    truths = np.random.default_rng(belief.random_seed).dirichlet(
        list(counts.values()), belief.draws
    )
    committed = mdp.replace(allowed=np.eye(mdp.n_actions, dtype=bool)[belief.solution.choices])
    state, pieces = (
        mdp.state_labels.position(query.state),
        -(-belief.draws * mdp.allowed.size // _CELLS),
    )

    def values(world: MDP, truths: Floats) -> Floats:
        if isinstance(query, RewardQuery):
            rows = state * mdp.n_actions + np.arange(mdp.n_actions)
            return start @ _values_paying(world, belief.reward, rows, truths @ list(counts))
        row = state * mdp.n_actions + mdp.action_labels.position(query.action)
        return start @ _values_moving(
            world, belief.reward, row, mdp.state_labels.positions(counts), truths
        )

    gains = np.concatenate(
        [
            values(mdp, some) - values(committed, some)
            for some in np.array_split(truths, min(pieces, belief.draws))
        ]
    )
    gains[gains < 1e-9 * abs(belief.solution.plans.values).max()] = 0
    return gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))


def _values_paying(mdp: MDP, reward: Floats, rows: Ints | int, payments: Floats) -> Floats:
    """Optimal values (S, n) when some state-action `rows` pay each of n amounts instead."""
    table = np.repeat(reward.reshape(-1, 1), len(payments), axis=1)
    table[rows] = payments
    return mdp.planner.solve(lambda some: table[:, some], len(payments)).values


def _values_moving(mdp: MDP, reward: Floats, row: int, successors: Ints, chances: Floats) -> Floats:
    """Optimal values (S, n) when one state-action `row` has each of n distributions instead.

    Let that action end the episode and pay x. All n problems then share their dynamics, and the
    right x solves ``x = reward + discount * chances · V(x)``. That equation is convex and piecewise
    linear, so the secant method ends in a few steps.
    """
    transitions = sparse.lil_array(mdp.transitions)
    transitions.resize((mdp.allowed.size + mdp.n_actions, mdp.n_states + 1))
    transitions[row] = 0
    transitions[row, -1] = 1
    extra = ((0, 1), (0, 0))
    allowed, padded = np.pad(mdp.allowed, extra), np.pad(reward, extra)
    cut = MDP(transitions, mdp.discount, terminal=~allowed.any(axis=1), allowed=allowed)

    payments, slopes, before = np.zeros(len(chances)), np.full(len(chances), -1.0), None
    for _ in range(100):
        values = _values_paying(cut, padded, row, payments)
        onward = mdp.discount * np.einsum("nm,mn->n", chances, values[successors])
        shortfall = reward.flat[row] + onward - payments
        unsettled = abs(shortfall) > max(1e-12, cut.planner.precision) * (
            abs(values).max() + abs(payments)
        )
        if not unsettled.any():
            return values[:-1]
        if before is not None:
            np.divide(
                shortfall - before[1], payments - before[0], out=slopes, where=payments != before[0]
            )
        before = payments, shortfall
        flattest = -1 / (1 + mdp.planner.method.horizon)
        payments = payments - unsettled * shortfall / np.clip(slopes, -1, flattest * 1e-3)
    raise ArithmeticError("the values under a drawn transition did not converge")
