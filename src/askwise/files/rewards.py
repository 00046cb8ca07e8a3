"""The rewards and features that a problem file lists, in a table or in the file itself."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from askwise.files.tables import Table
from askwise.files.text import blaming
from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs import limits
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.arrivals import ACTING, Arrival
from askwise.models.worlds.mdp import MDP

#: Values, as ``(S, 1)`` or ``(S, A)``, and what they pay on arrival if that is known.
type Feature = tuple[Floats, Arrival | None]
#: A function for each feature, which reads it.
type Features = dict[str, Callable[[], Feature]]

EVERY = -1
_PLACES = ("action", "next_state")  # What a value may depend on, besides the state.


@dataclass(frozen=True)
class Entries:
    """Numbers by name and state, and perhaps by action or next state. Those left out are 0.

    Attributes
    ----------
    names
        The hypotheses or the features.
    name, state, action, successor, value : (n,)
        One entry each, all but the last as positions. An action may be `EVERY`.
    error
        Makes an error that says where an entry was written.
    table
        The one that they were read from, if it has a column of names.
    """

    names: Labels
    name: Ints
    state: Ints
    action: Ints
    successor: Ints | None
    value: Floats
    error: Callable[[int, str], ValueError]
    table: Table | None = None

    def dense(self, mdp: MDP, paid: str) -> Floats:
        """What acting pays, as ``(names, S, 1)`` or ``(names, S, A)``."""
        every = self.action == EVERY
        entering = paid == "entering" and self.successor is None
        width = 1 if every.all() and self.successor is None else mdp.n_actions
        sides = {"states": mdp.n_states, "actions": mdp.n_actions if entering else width}
        limits.check_size(f"the {self.names.kind} table", columns=len(self.names), **sides)
        if entering and not every.all():
            raise self.error(0, 'with paid = "entering", values cannot depend on the action')
        if not entering and (unpaid := mdp.is_terminal[self.state] & (self.value != 0)).any():
            entry = int(unpaid.argmax())
            remedy = 'set paid = "entering"' if self.successor is None else "make it the next_state"
            raise self.error(
                entry,
                f"nobody acts in the terminal state {mdp.states[self.state[entry]]!r}, so this "
                f"would never be paid; {remedy} to pay on arrival",
            )
        rows, action = self._by_action(width)
        state, value = self.state[rows], self.value[rows]
        if self.successor is not None:
            value *= mdp.transitions[state * width + action, self.successor[rows]]
        table = np.zeros((len(self.names), mdp.n_states, width))
        np.add.at(table, (self.name[rows], state, action), value)
        return mdp.on_entering(table[..., 0]) if entering else table

    def arrivals(self, mdp: MDP, paid: str) -> tuple[Arrival, ...]:
        """What each name pays on arrival, whatever the dynamics."""
        if self.successor is not None:
            rows, action = self._by_action(mdp.n_actions)
            pairs = self.state[rows] * mdp.n_actions + action
            name, fields = self.name[rows], [self.successor[rows], self.value[rows], pairs]
        elif paid == "entering":
            name, fields = self.name, [self.state, self.value]
        else:
            return (ACTING,) * len(self.names)
        order = np.argsort(name, kind="stable")
        cuts = np.searchsorted(name[order], np.arange(1, len(self.names)))
        return tuple(map(Arrival, *(np.split(field[order], cuts) for field in fields)))

    def _by_action(self, width: int) -> tuple[Ints, Ints]:
        """Entries and their actions, with one for `EVERY` action repeated `width` times."""
        single, spread = np.flatnonzero(self.action != EVERY), np.flatnonzero(self.action == EVERY)
        rows = np.concatenate([single, spread.repeat(width)])
        return rows, np.concatenate([self.action[single], np.tile(np.arange(width), len(spread))])

    def check_names(self, meant: Collection[str]) -> None:
        """Refuse a hypothesis or feature that seems a slip for another, unless it is `meant`."""
        if self.table is not None:
            remedy = "give both a row for one state, where a 0 will do"
            places = self.state * (self.action.max() + 2) + self.action
            self.table.check_typos(self.names.kind, places, meant, remedy)


def read_rewards(source: Any, mdp: MDP, path: Path) -> tuple[Entries, dict[str, float] | None]:
    """Read what the ``rewards`` key of the problem file at `path` gives, and any prior in it."""
    if isinstance(source, dict):
        return _inline(source, "rewards", "hypothesis", mdp, path), None
    columns = ("hypothesis", "state", "reward")
    table = Table.read(path.parent / source, columns, [*_PLACES, "prior"], topic="rewards")
    table.check_header(*_PLACES, "prior")
    return _long(table, "hypothesis", "reward", mdp), listed_prior(table)


def listed_prior(table: Table) -> dict[str, float] | None:
    """The ``prior`` column, if there is one. It must be the same in all rows of a hypothesis."""
    if "prior" not in table:
        return None
    names, rows = table.labels("hypothesis"), table.column("hypothesis").codes
    weights = table.numbers("prior")
    prior = weights[np.unique(rows, return_index=True)[1]]
    if (changed := weights != prior[rows]).any():
        row = int(changed.argmax())
        earlier = f"{names[rows[row]]!r} has the prior {prior[rows[row]]:g} in an earlier row"
        raise table.error(row, f"hypothesis {earlier}")
    return dict(zip(names, prior, strict=True))


def read_features(source: Any, mdp: MDP, path: Path, paid: str) -> tuple[Entries, Features]:
    """Read what the ``features`` key gives: a row for each entry, or a column for each feature.

    A column is read as numbers only if it is given a weight, so the others may hold anything.
    """
    if isinstance(source, dict):
        entries = _inline(source, "features", "feature", mdp, path)
    else:
        optional = (*_PLACES, "feature", "value")
        table = Table.read(path.parent / source, ["state"], optional, others=True, topic="features")
        if not is_long(table, "feature", "value"):
            return _wide(table, mdp, paid)
        table.check_header(*_PLACES)
        entries = _long(table, "feature", "value", mdp)
    columns = list(zip(entries.dense(mdp, paid), entries.arrivals(mdp, paid), strict=True))
    return entries, {
        name: functools.partial(columns.__getitem__, number)
        for number, name in enumerate(entries.names)
    }


def is_long(table: Table, name: str, value: str) -> bool:
    """Whether a table has a row for each entry, rather than a column for each feature."""
    if name in table and value not in table:
        raise ValueError(f"{table.source}: it has a column {name!r} but no column {value!r}")
    return name in table


def _keys(table: Table, mdp: MDP) -> dict[str, Ints]:
    known = {"state": mdp.state_labels, "action": mdp.action_labels}
    if table.uses("next_state"):
        known["next_state"] = mdp.state_labels
    return {name: table.positions(name, labels) for name, labels in known.items() if name in table}


def _entries(table: Table, keys: dict[str, Ints], names: Labels, name: Ints) -> Entries:
    """Where a table's entries are, with no values yet."""
    places = keys["state"], keys.get("action", np.full(len(table), EVERY)), keys.get("next_state")
    return Entries(names, name, *places, np.ones(len(table)), table.error)


def _wide(table: Table, mdp: MDP, paid: str) -> tuple[Entries, Features]:
    table.check_header(*_PLACES, but=[name for name in table.columns if table.has_numbers(name)])
    keys = _keys(table, mdp)
    table.check_unique(**keys)
    entries = _entries(table, keys, Labels("feature", 1), np.zeros(len(table), np.intp))

    def column(name: str) -> Feature:
        filled = replace(entries, value=table.numbers(name))
        return filled.dense(mdp, paid)[0], filled.arrivals(mdp, paid)[0]

    return entries, {x: functools.partial(column, x) for x in table.columns if x not in keys}


def _long(table: Table, kind: str, value: str, mdp: MDP) -> Entries:
    name, keys = table.column(kind).codes, _keys(table, mdp)
    table.check_unique(**{kind: name}, **keys)
    table.check_spelling(kind, keys["state"] * mdp.n_actions + keys.get("action", 0))
    entries = _entries(table, keys, table.labels(kind), name)
    return replace(entries, value=table.numbers(value), table=table)


def _inline(
    source: dict[str, dict[str, Any]], key: str, kind: str, mdp: MDP, path: Path
) -> Entries:
    states, actions = mdp.axes
    places, values = [], []
    for number, (name, entries) in enumerate(source.items()):
        with blaming(f"{path}: {key}.{name}"):
            where = Labels("state", len(entries), map(states.spelt, entries))
            for state, entry in zip(where, entries.values(), strict=True):
                amounts = entry if isinstance(entry, dict) else {None: entry}
                for text, amount in amounts.items():
                    action = EVERY if text is None else actions.position(actions.spelt(text))
                    places.append((number, states.position(state), action))
                    values.append(amount)
    names = Labels(kind, len(source), source)
    owner, *place = np.array(places, np.intp).reshape(-1, 3).T

    def error(entry: int, message: str) -> ValueError:
        return ValueError(f"{path}: {key}.{names[owner[entry]]}: {message}")

    return Entries(names, owner, place[0], place[1], None, np.array(values, float), error)
