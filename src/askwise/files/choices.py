"""Recorded behaviour."""

import pandas as pd

from askwise.files.tables import Table
from askwise.files.text import FilePath
from askwise.models.worlds.mdp import MDP

_TALLIES = ("count", "frequency")


def read_choices(path: FilePath, mdp: MDP) -> pd.DataFrame:
    """Read a table of the actions that were taken in `mdp`.

    Returns
    -------
    DataFrame
        Indexed by ``line``. ``state`` and ``action`` hold the MDP's own labels, ready for
        `Belief.observe_actions`. ``subject`` and ``episode`` are kept as text if they are there.
    """
    optional = ("subject", "episode", *_TALLIES)
    table = Table.read(path, ("state", "action"), optional, topic="choices")
    table.check_header("subject", "episode")
    states = table.positions("state", mdp.state_labels)
    actions = table.positions("action", mdp.action_labels)
    if not (allowed := mdp.allowed.take(states * mdp.n_actions + actions)).all():
        row = int(allowed.argmin())
        try:
            mdp.pair_positions([mdp.states[states[row]]], [mdp.actions[actions[row]]])
        except ValueError as error:
            raise table.error(row, str(error)) from None
    columns = {
        "state": mdp.state_labels.index.take(states),
        "action": mdp.action_labels.index.take(actions),
    }
    if table.uses("subject"):
        table.check_spelling("subject", table.lines)
        columns["subject"] = table.texts("subject")
    if "episode" in table:
        columns["episode"] = table.texts("episode", filled=False)
    choices = table.frame(columns)
    for name in filter(table.uses, _TALLIES):
        counted = table.has_numbers(name) and table.columns[name].texts != ["1"]
        if counted and not choices.duplicated().any():
            raise ValueError(
                f"{table.source}: no row is repeated, so the column {name!r} seems to say how "
                "often each choice was made. Give each choice its own row, or rename the column"
            )
    return choices
