"""The rewards and features that a problem file lists, in a table or in the file itself."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from askwise.files.tables import Table
from askwise.files.text import blaming
from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs import limits
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class Entries:
    """Numbers by name and state, and perhaps by action. Those that are left out are 0.

    Attributes
    ----------
    names
        The hypotheses or the features.
    name, state, action, value : (n,)
        One entry each, the first three as positions.
    error
        Makes an error that says where an entry was written.
    """

    names: Labels
    name: Ints
    state: Ints
    action: Ints | None
    value: Floats
    error: Callable[[int, str], ValueError]

    def dense(self, mdp: MDP, paid: str) -> Floats:
        """What acting pays, as ``(names, S, 1)`` or ``(names, S, A)``."""
        entering = paid == "entering"
        width = 1 if self.action is None else mdp.n_actions
        sides = {"states": mdp.n_states, "actions": mdp.n_actions if entering else width}
        limits.check_size(f"the {self.names.kind} table", columns=len(self.names), **sides)
        if entering and self.action is not None:
            raise self.error(0, 'with paid = "entering", values cannot depend on the action')
        unpaid = mdp.is_terminal[self.state] & (self.value != 0) & (not entering)
        if unpaid.any():
            entry = int(unpaid.argmax())
            raise self.error(
                entry,
                f"nobody acts in the terminal state {mdp.states[self.state[entry]]!r}, so this "
                'would never be paid; set paid = "entering" to pay on arrival',
            )
        table = np.zeros((len(self.names), mdp.n_states, width))
        table[self.name, self.state, 0 if self.action is None else self.action] = self.value
        return mdp.on_entering(table[..., 0]) if entering else table


def read_rewards(source: Any, mdp: MDP, path: Path) -> tuple[Entries, dict[str, float] | None]:
    """Read what the ``rewards`` key of the problem file at `path` gives, and any prior in it."""
    if isinstance(source, dict):
        return _inline(source, "rewards", "hypothesis", mdp, path), None
    columns = ("hypothesis", "state", "reward")
    table = Table.read(path.parent / source, columns, ["action", "prior"], topic="rewards")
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


def read_features(source: Any, mdp: MDP, path: Path, paid: str) -> dict[str, Callable[[], Floats]]:
    """Read what the ``features`` key gives: a row for each entry, or a column for each feature.

    Each feature comes as a function that gives ``(S, 1)`` or ``(S, A)``. A column is thus read as
    numbers only if it is given a weight, and the others may hold anything.
    """
    if isinstance(source, dict):
        entries = _inline(source, "features", "feature", mdp, path)
    else:
        optional = ("action", "feature", "value")
        table = Table.read(path.parent / source, ["state"], optional, others=True, topic="features")
        if not is_long(table, "feature", "value"):
            return _wide(table, mdp, paid)
        entries = _long(table, "feature", "value", mdp)
    return {name: x.view for name, x in zip(entries.names, entries.dense(mdp, paid), strict=True)}


def is_long(table: Table, name: str, value: str) -> bool:
    """Whether a table has a row for each entry, rather than a column for each feature."""
    if name in table and value not in table:
        raise ValueError(f"{table.source}: it has a column {name!r} but no column {value!r}")
    return name in table


def _keys(table: Table, mdp: MDP) -> dict[str, Ints]:
    known = {"state": mdp.state_labels, "action": mdp.action_labels}
    return {name: table.positions(name, labels) for name, labels in known.items() if name in table}


def _wide(table: Table, mdp: MDP, paid: str) -> dict[str, Callable[[], Floats]]:
    keys = _keys(table, mdp)
    table.check_unique(**keys)

    def column(name: str) -> Floats:
        places = np.zeros(len(table), np.intp), keys["state"], keys.get("action")
        entries = Entries(Labels("feature", 1, [name]), *places, table.numbers(name), table.error)
        return entries.dense(mdp, paid)[0]

    return {name: functools.partial(column, name) for name in table.columns if name not in keys}


def _long(table: Table, kind: str, value: str, mdp: MDP) -> Entries:
    name, keys = table.column(kind).codes, _keys(table, mdp)
    table.check_unique(**{kind: name}, **keys)
    table.check_spelling(kind, keys["state"] * mdp.n_actions + keys.get("action", 0))
    values = table.numbers(value)
    return Entries(table.labels(kind), name, keys["state"], keys.get("action"), values, table.error)


def _inline(
    source: dict[str, dict[str, Any]], key: str, kind: str, mdp: MDP, path: Path
) -> Entries:
    states, actions = mdp.axes
    by_action = any(isinstance(x, dict) for entries in source.values() for x in entries.values())
    values: dict[tuple[int, int, int], float] = {}
    for number, (name, entries) in enumerate(source.items()):
        with blaming(f"{path}: {key}.{name}"):
            for text, entry in entries.items():
                if isinstance(entry, dict):
                    amounts = {
                        actions.position(actions.spelt(action)): x for action, x in entry.items()
                    }
                else:
                    amounts = dict.fromkeys(range(mdp.n_actions if by_action else 1), entry)
                for action, amount in amounts.items():
                    if (place := (number, states.position(states.spelt(text)), action)) in values:
                        raise ValueError(f"state {text!r} is listed twice")
                    values[place] = amount
    names = Labels(kind, len(source), source)
    places = np.array(list(values), np.intp).reshape(-1, 3)
    return Entries(
        names,
        places[:, 0],
        places[:, 1],
        places[:, 2] if by_action else None,
        np.array(list(values.values()), float),
        lambda entry, message: ValueError(f"{path}: {key}.{names[places[entry, 0]]}: {message}"),
    )
