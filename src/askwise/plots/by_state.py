"""Rewards, policies and the value of questions: on the map if there is one, or else in rows."""

import itertools
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from scipy.sparse.linalg import lsqr

from askwise.evoi.ranking import rank_queries
from askwise.inference.arrays import Floats, Ints
from askwise.models.beliefs.belief import Belief
from askwise.models.queries.action import ActionQuery
from askwise.models.worlds.layout import MOVES
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.solution import Solution
from askwise.models.worlds.stalls import find_stall
from askwise.plots import canvas
from askwise.plots.board import Board

_MOST_ROWS = 25
_CONFIDENCE = "chance of being best"
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.3, 1, 128)))  # Never too pale to see.


def reward(
    belief: Belief,
    statistic: Literal["mean", "sd"] = "mean",
    *,
    states: Iterable[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the posterior mean or standard deviation of the reward.

    On a map, a reward that depends only on the cell entered colours that cell, and one that
    depends on the move colours the side that the move leaves by. States that share a cell are
    averaged. Without a map each state gets a row, or up to 25 do, from the highest to the lowest.

    Parameters
    ----------
    states
        The states to show. By default all.
    """
    if not isinstance(belief, Belief):
        raise TypeError(f"expected a Belief, but got {type(belief).__name__}")
    if statistic not in ("mean", "sd"):
        raise ValueError(f"statistic must be 'mean' or 'sd', not {statistic!r}")
    mdp, signed, shown = belief.mdp, statistic == "mean", _positions(belief.mdp, states)
    table = (belief.mean_reward() if signed else belief.reward_sd()).to_numpy()
    table = table.reshape(mdp.n_states, -1)
    earned = mdp.allowed if table.shape[1] > 1 else ~mdp.is_terminal[:, None]
    table = np.where(earned, table, np.nan)
    title, label = ("Mean reward", "reward") if signed else ("Doubt about the reward", "sd")
    if mdp.layout is None:
        shown, note = _across_the_range(shown[~mdp.is_terminal[shown]], np.nan_to_num(table))
        ax = canvas.row_axes(ax, len(shown))
        if table.shape[1] == 1:
            canvas.bars(ax, table[shown, 0], (mdp.states[state] for state in shown))
            ax.set(xlabel=label, ylabel="state")
        else:
            _by_action(ax, mdp, shown, table, label, canvas.colours(table[shown], signed))
        return canvas.titled(ax, title, note)

    board = Board(ax, mdp.layout, shown)
    moves = [tuple(mdp.layout.moves.get(action, ())) for action in mdp.actions]
    if table.shape[1] == 1:
        board.fill(board.mean(table[shown, 0]), label, signed)
    elif (entering := _on_entering(mdp, table)) is not None:
        board.fill(board.mean(entering[shown]), f"{label} on entering", signed)
    elif set(moves) & set(MOVES.values()):
        drawn = [action for action, move in enumerate(moves) if move in MOVES.values()]
        sides = np.column_stack([board.mean(table[shown, action]) for action in drawn])
        board.fill_wedges(sides, np.array([moves[a] for a in drawn]), f"{label} by move", signed)
        if len(drawn) < len(moves):
            title += ", moves only"
    else:
        averaged = pd.DataFrame(table[shown]).mean(axis=1).to_numpy()
        board.fill(board.mean(averaged), f"{label}, averaged over actions", signed)
    return board.finish(title, "mean of each cell's states")


def policy(
    belief_or_solution: Belief | Solution,
    *,
    states: Iterable[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the best action in each state, shaded for a belief by the chance that it is the best.

    On a map these are arrows, with the likeliest route from the start. Where states share a cell,
    an arrow's length follows the share of them that take it. Without a map, the 25 states that the
    policy visits most get a row each.

    Parameters
    ----------
    states
        The states to show. By default all.
    """
    if isinstance(belief_or_solution, Belief):
        solution = belief_or_solution.solution
        chances = belief_or_solution.action_probabilities().to_numpy()
    elif isinstance(belief_or_solution, Solution):
        solution, chances = belief_or_solution, None
    else:
        raise TypeError(f"expected a Belief or a Solution, not {type(belief_or_solution).__name__}")
    mdp, shown = solution.mdp, _positions(solution.mdp, states)
    if mdp.layout is None:
        return _policy_rows(ax, solution, chances, shown)

    board = Board(ax, mdp.layout, shown)
    choices = np.where(mdp.is_terminal, -1, solution.choices)[shown]
    markers = itertools.cycle("osD^vP")
    for action, name in enumerate(mdp.actions):
        shares = board.mean(np.where(choices < 0, np.nan, choices == action))
        if not (taken := shares > 0).any():
            continue
        sure = np.ones(len(shown)) if chances is None else chances[shown, action]
        shades = _SHADES(board.mean(np.where(choices == action, sure, np.nan))[taken])
        y, x = board.cells[taken].T
        if any(move := mdp.layout.moves.get(name, (0, 0))):
            length = np.sqrt(shares[taken]) * (0.5 if board.shared else 0.62) / np.hypot(*move)
            board.ax.quiver(
                x, y, move[1] * length, move[0] * length, color=shades, angles="xy", zorder=3,
                scale_units="xy", scale=1, units="xy", width=0.07, headlength=4, headaxislength=3.5,
                pivot="tail" if board.shared else "middle",
            )  # fmt: skip
        else:
            [marks] = board.ax.plot(
                x, y, next(markers), color=f"C{action + 1}", fillstyle="none", ms=9, zorder=4
            )
            board.add_key(str(name), marks)
    if states is None and mdp.start.max() > 0.5 and (route := solution.route(steps=mdp.n_states)):
        _draw_route(board, solution, route)
    if chances is not None:
        canvas.colour_bar(board.ax, ScalarMappable(Normalize(0, 1), _SHADES), _CONFIDENCE)
    return board.finish("Policy", "longer arrows: more of the cell's states")


def evoi(belief: Belief, ranking: pd.DataFrame | None = None, *, ax: Axes | None = None) -> Axes:
    """Show what each question is worth.

    Action queries colour the map, with a star on the first in the ranking. A cell with several
    states shows the best of them. Otherwise the first 25 questions get a bar each.

    Parameters
    ----------
    ranking
        What `rank_queries` returned. By default it is computed, for all action queries.
    """
    ranking = rank_queries(belief) if ranking is None else ranking
    if not isinstance(ranking, pd.DataFrame) or not {"query", "evoi"} <= set(ranking.columns):
        raise ValueError("ranking must be a table from rank_queries, with 'query' and 'evoi'")
    queries, worth = ranking["query"].tolist(), ranking["evoi"].to_numpy(float)
    about_states = all(isinstance(query, ActionQuery) for query in queries)
    title = "Value of asking" + ("" if worth.any() else " (no single question is worth anything)")
    if queries and about_states and (layout := belief.mdp.layout) is not None:
        asked = belief.mdp.state_labels.positions([query.state for query in queries])
        board = Board(ax, layout, asked)
        board.fill(board.largest(worth), "EVOI", signed=False)
        row, column = layout.cells[asked[0]]
        [star] = board.ax.plot(column, row, "*", markersize=14, color="white", mec="black")
        board.add_key("best question", star)
        return board.finish(title, "best of each cell's states")

    top = slice(_MOST_ROWS)
    ax = canvas.row_axes(ax, len(queries[top]))
    errors = ranking["mcse"].to_numpy(float)[top] if "mcse" in ranking else None
    canvas.bars(ax, worth[top], (q.state if about_states else q for q in queries[top]), errors)
    ax.set(xlabel="EVOI", ylabel="state" if about_states else "question", xlim=(0, None))
    note = f"first {_MOST_ROWS} of {len(queries):,}" if len(queries) > _MOST_ROWS else ""
    return canvas.titled(ax, title, note)


def _draw_route(board: Board, solution: Solution, route: list[tuple[Any, Any]]) -> None:
    visited = solution.mdp.state_labels.positions([state for state, _ in route])
    y, x = np.asarray(board.layout.cells)[[*visited, solution.likeliest_after(visited[-1])]].T
    if np.ptp(x) or np.ptp(y):
        [line] = board.ax.plot(x, y, color="gold", alpha=0.6, linewidth=5, zorder=2)
        board.add_key("likeliest route", line)
    if stall := find_stall(solution, route):
        [ring] = board.ax.plot(x[-1], y[-1], "o", color="gold", fillstyle="none", ms=16, mew=3)
        what = "stays here" if stall.steps == 1 else "comes back here"
        until = "for ever" if stall.endless else "until chance moves it on"
        board.add_key(f"{what} {until}", ring)


def _policy_rows(ax: Axes | None, solution: Solution, chances: Floats | None, shown: Ints) -> Axes:
    mdp = solution.mdp
    shown, note = shown[~mdp.is_terminal[shown]], ""
    if len(shown) > _MOST_ROWS:
        visits = mdp.planner.visits(solution.choices[:, None], mdp.start).sum(axis=(1, 2))
        note = f"{_MOST_ROWS} most visited of {len(shown):,} states"
        shown = shown[np.argsort(-visits[shown], kind="stable")[:_MOST_ROWS]]
    ax = canvas.row_axes(ax, len(shown))
    if chances is None:
        shortfall = solution.values.to_numpy()[:, None] - solution.q.to_numpy()
        table = np.where(mdp.allowed, shortfall, np.nan)
        label, scale = "value lost by the action", canvas.colours(table[shown], signed=False)
    else:
        table = np.where(mdp.allowed, chances, np.nan)
        label, scale = _CONFIDENCE, {"cmap": "Blues", "norm": Normalize(0, 1)}
    _by_action(ax, mdp, shown, table, label, scale)
    ax.plot(solution.choices[shown], range(len(shown)), "o", color="gold", mec="black")
    return canvas.titled(ax, "Policy, marked by dots", note)


def _positions(mdp: MDP, states: Iterable[Any] | None) -> Ints:
    positions = np.arange(mdp.n_states) if states is None else mdp.state_labels.positions(states)
    if not len(positions):
        raise ValueError("there are no states to show")
    return positions


def _across_the_range(shown: Ints, table: Floats) -> tuple[Ints, str]:
    """As many states as there is room for, no two alike, and a note if that is not all of them."""
    if len(shown) <= _MOST_ROWS:
        return shown, ""
    distinct = shown[np.unique(table[shown], axis=0, return_index=True)[1]]
    distinct = distinct[np.argsort(-table[distinct].sum(axis=1), kind="stable")]
    picks = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_ROWS)).round().astype(int)
    return distinct[picks], f"{len(picks)} of {len(shown):,} states, highest to lowest"


def _by_action(
    ax: Axes, mdp: MDP, shown: Ints, table: Floats, label: str, scale: dict[str, Any]
) -> None:
    drawn = ax.imshow(table[shown], aspect="auto", origin="upper", interpolation="nearest", **scale)
    canvas.colour_bar(ax, drawn, label)
    canvas.label_ticks(ax.yaxis, (mdp.states[state] for state in shown))
    if mdp.n_actions <= _MOST_ROWS:
        crowded = sum(len(str(action)) + 2 for action in mdp.actions) > 45
        canvas.label_ticks(ax.xaxis, mdp.actions, rotation=90 if crowded else 0)
    ax.set(xlabel="action", ylabel="state")
    ax.grid(False)


def _on_entering(mdp: MDP, table: Floats) -> Floats | None:
    """The reward (S,) for entering each state, if that is all there is to `table` (S, A)."""
    paid = np.nan_to_num(table).ravel()
    entering = lsqr(mdp.transitions, paid, atol=1e-12, btol=1e-12)[0]
    if abs(mdp.transitions @ entering - paid).max() > 1e-8 * abs(paid).max():
        return None
    return np.where(mdp.transitions.sum(axis=0) > 0, entering, np.nan)
