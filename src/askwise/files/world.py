"""The MDP that a problem file describes."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from askwise.files.rewards import EVERY, Entries, Feature
from askwise.files.schema import ProblemFile, Start
from askwise.files.tables import Table
from askwise.files.text import blaming, tidy
from askwise.inference.arrays import Ints, Mask
from askwise.models.domains.grid import gridworld, terrain_features
from askwise.models.inputs import checks, limits
from askwise.models.inputs.labels import Labels
from askwise.models.inputs.rounding import unexplained
from askwise.models.worlds.arrivals import Arrival
from askwise.models.worlds.gym import gymnasium_reward, make_environment
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class World:
    """An MDP and the features that come with it.

    Attributes
    ----------
    table
        The transitions, if any name in their column of actions makes a new action.
    """

    mdp: MDP
    features: dict[str, Feature] = field(default_factory=dict)
    table: Table | None = None

    def check_actions(self, settings: ProblemFile, entries: Entries | None) -> None:
        """Refuse an action that looks like a slip for another, and that nothing else names."""
        if self.table is None:
            return
        mdp, meant = self.mdp, set(settings.wording.actions)
        if entries is not None:
            named = np.flatnonzero(entries.action != EVERY)
            meant |= {mdp.actions[action] for action in np.unique(entries.action[named])}
        self.table.check_typos(
            "action", self.table.column("state").codes, meant, _remedy("actions")
        )
        if entries is None:
            return
        # A value for an action that a state lacks points to a slip of any kind.
        unpaid = named[~mdp.allowed[entries.state[named], entries.action[named]]]
        for action in np.unique(entries.action[unpaid]):
            rows = unpaid[entries.action[unpaid] == action]
            offered = np.flatnonzero(mdp.allowed[entries.state[rows]].any(axis=0))
            unnamed = [mdp.actions[other] for other in offered if mdp.actions[other] not in meant]
            if slip := _nearest(mdp.actions[action], unnamed):
                row = rows[mdp.allowed[entries.state[rows], mdp.actions.index(slip)].argmax()]
                raise entries.error(
                    row,
                    f"state {mdp.states[entries.state[row]]!r} has no action "
                    f"{mdp.actions[action]!r}, but {self.table.source} gives it {slip!r}. Spell "
                    f"them alike, or {_remedy('actions')}",
                )


def _remedy(section: str) -> str:
    return f"show that both are meant by naming them under [wording.{section}]"


def build_world(settings: ProblemFile, path: Path) -> World:
    """Build the world of the problem file at `path`."""
    if settings.transitions is not None:
        return _from_table(settings, path, path.parent / settings.transitions)
    with blaming(path):
        return (
            _from_gymnasium(settings) if settings.map is None else _from_map(settings, settings.map)
        )


def find_states(key: str, texts: str | Iterable[str], labels: Labels) -> list[Any]:
    """The labels of the states that `key` lists."""
    with blaming(key):
        return [labels.spelt(text) for text in _listed(texts)]


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _start(start: Start, labels: Labels) -> dict[Any, float]:
    states = find_states("start", start, labels)
    if isinstance(start, dict):
        return dict(zip(states, checks.distributions("start", [*start.values()]), strict=True))
    return dict.fromkeys(states, 1 / len(set(states)))


def _adjusted(mdp: MDP, settings: ProblemFile, terminal: list[Any]) -> MDP:
    """Add the file's start and terminal states to a world that may have its own."""
    mdp = mdp.replace(discount=settings.discount, terminal=[*mdp.terminal, *terminal])
    return mdp.replace(start=_start(settings.start, mdp.state_labels)) if settings.start else mdp


def _from_map(settings: ProblemFile, text: str) -> World:
    text, symbols = tidy(text), {name: symbol for symbol, name in settings.legend.items()}
    if len(symbols) < len(settings.legend):
        raise ValueError("legend: two characters have the same name")
    for symbol in settings.legend:
        if len(symbol) > 1 or symbol not in text:
            raise ValueError(f"legend: {symbol!r} is not a character on the map")
    ends = [symbols.get(end, end) for end in _listed(settings.terminal)]
    kinds, cells = [end for end in ends if len(end) == 1], [end for end in ends if len(end) > 1]
    # The real discount comes last, as 1 is valid only once every terminal state is known.
    mdp = gridworld(text, 0.0, settings.slip, "".join(kinds), settings.legend)
    known = Labels("state", mdp.n_states + len(symbols), [*mdp.states, *symbols])
    mdp = _adjusted(mdp, settings, find_states("terminal", cells, known))
    terrain = terrain_features(mdp)
    arrivals = {
        name: Arrival(np.arange(mdp.n_states), terrain[name].to_numpy()) for name in terrain
    }
    return World(mdp, {name: (paid.expected(mdp), paid) for name, paid in arrivals.items()})


def _from_gymnasium(settings: ProblemFile) -> World:
    try:
        env = make_environment(str(settings.gymnasium), **settings.gymnasium_options)
    except (ValueError, ModuleNotFoundError):
        raise
    except Exception as error:  # Each environment has its own way to refuse an option.
        raise ValueError(f"Gymnasium could not make {settings.gymnasium}: {error!r}") from None
    mdp = MDP.from_gymnasium(env, 0.0)
    mdp = _adjusted(mdp, settings, find_states("terminal", settings.terminal, mdp.state_labels))
    return World(mdp, {"gymnasium": (gymnasium_reward(env), None)})


def _from_table(settings: ProblemFile, path: Path, table_path: Path) -> World:
    columns = ("state", "action", "next_state", "probability")
    table = Table.read(table_path, columns, topic="transitions")
    acting, actions = table.labels("state"), table.labels("action")
    everywhere = list(dict.fromkeys([*acting, *table.labels("next_state")]))
    with blaming(table.source):
        limits.check_count("states", len(everywhere), limits.MAX_STATES)
        limits.check_size("one reward", states=len(everywhere), actions=len(actions))
    with blaming(path):
        ends = find_states(
            "terminal", settings.terminal, Labels("state", len(everywhere), everywhere)
        )
    names = list(dict.fromkeys([*acting, *ends]))
    states = Labels("state", len(names), names)

    state, action = table.column("state").codes, table.column("action").codes
    table.check_spelling("state", action)
    table.check_spelling("action", state)
    try:
        successor = table.positions("next_state", states)
    except ValueError as error:
        raise ValueError(
            f"{error} (a state needs rows of its own, unless it is terminal)"
        ) from None
    chances = table.numbers("probability")
    if chances[row := int(chances.argmin())] < 0:
        raise table.error(row, f"the probability {chances[row]:g} is negative")

    pairs, shape = state * len(actions) + action, (len(states), len(actions))
    live = np.ones(len(states), bool)
    live[states.positions(ends)] = False
    rows = np.prod(shape)
    totals = np.bincount(pairs, chances)[pairs]
    as_written = sparse.csr_array((chances, (pairs, np.arange(len(table)))), (rows, len(table)))
    if (wrong := live[state] & unexplained(as_written)[pairs]).any():
        row = int(wrong.argmax())
        # Two slips may lead to one state, so a repeated row is at fault only if the sum is.
        apart = np.where(pairs == pairs[row], successor, -1 - np.arange(len(table)))
        table.check_unique(state=state, action=action, next_state=apart)
        raise table.error(
            row,
            f"the probabilities of state {states[state[row]]!r}, action {actions[action[row]]!r} "
            f"sum to {totals[row]:g}, not 1{_lookalike(states, state[row])}"
            f"{_lookalike(actions, action[row])}",
        )
    listed = np.zeros(shape, bool)
    listed[state, action] = True
    if not settings.restrict_actions:
        _check_complete(table, ~listed & live[:, None], states, actions)
    else:
        starts = _listed(settings.start or ())
        meant = {*table.column("next_state").texts, *starts, *ends, *settings.wording.states}
        table.check_typos("state", action, meant, _remedy("states"))
    transitions = sparse.csr_array((chances, (pairs, successor)), (rows, len(states)))
    if transitions.nnz < len(table):  # Rows that are added no longer show their rounding.
        shares = chances / np.where(live[state], totals, 1)
        transitions = sparse.csr_array((shares, (pairs, successor)), transitions.shape)
    with blaming(path):
        start = _start(settings.start, states) if settings.start else None
        mdp = MDP(transitions, settings.discount, start, states, actions, ~live, listed)
    return World(mdp, table=table if settings.restrict_actions else None)


def _check_complete(table: Table, missing: Mask, states: Labels, actions: Labels) -> None:
    if not missing.any():
        return
    # A typing slip makes a rare label, so start from the action with the most gaps.
    action = int(missing.sum(axis=0).argmax())
    state = int(np.where(missing[:, action], missing.sum(axis=1), 0).argmax())
    raise table.error(
        table.column("state").first_row(state),
        f"state {states[state]!r} has no row for action {actions[action]!r}"
        f"{_lookalike(states, state)}{_lookalike(actions, action)}; add one, or set "
        "restrict_actions = true if actions that are not listed cannot be taken",
    )


def _lookalike(labels: Labels, position: int | Ints) -> str:
    """Point out another label that may be the same one, typed differently."""
    name = labels[int(position)]
    other = _nearest(name, labels)
    return f" (are {name!r} and {other!r} the same {labels.kind}?)" if other else ""


def _nearest(name: str, labels: Iterable[str]) -> str | None:
    def digits(text: str) -> list[str]:
        return [character for character in text if character.isdigit()]

    others = {x.casefold(): x for x in labels if x != name and digits(x) == digits(name)}
    nearest = difflib.get_close_matches(name.casefold(), others, n=1, cutoff=0.75)
    return others[nearest[0]] if nearest else None
