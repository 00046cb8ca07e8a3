"""Recorded behaviour."""

import numpy as np
import pandas as pd

from askwise.files.tables import Table
from askwise.files.text import FilePath
from askwise.models.mdp import MDP


def read_choices(path: FilePath, mdp: MDP) -> pd.DataFrame:
    """Read a table of the actions that were taken in `mdp`.

    Returns
    -------
    DataFrame
        Indexed by ``line``. ``state`` and ``action`` hold the MDP's own labels, ready for
        `Belief.observe_actions`. ``subject`` and ``episode`` are kept as text if they are there.
    """
    groups = ("subject", "episode")
    table = Table.read(path, ("state", "action"), groups, topic="choices").require_rows()
    states = table.positions("state", mdp.state_labels)
    actions = table.positions("action", mdp.action_labels)
    for row in np.flatnonzero(~mdp.allowed[states, actions])[:1]:
        try:
            mdp.pair_positions([mdp.states[states[row]]], [mdp.actions[actions[row]]])
        except ValueError as error:
            raise table.error(row, str(error)) from None
    return pd.DataFrame(
        {
            "state": mdp.state_labels.index.take(states),
            "action": mdp.action_labels.index.take(actions),
            **{name: table.texts(name, filled=False) for name in groups if name in table},
        },
        pd.Index(table.lines, name="line"),
    )
