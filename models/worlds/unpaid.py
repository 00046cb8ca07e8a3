"""Rewards on terminal states, which would never be paid."""

import numpy as np

from askwise.inference.arrays import Floats
from askwise.models.worlds.mdp import MDP


def check_terminal_rewards(mdp: MDP, table: Floats, name: str) -> None:
    """Refuse what looks like a reward for reaching a terminal state.

    A step cost that was written on every state is harmless. So is a free reward, in which every
    state has an arbitrary value of its own, as in a fit.

    Parameters
    ----------
    table : (S,), (S, 1 or A) or (S, 1 or A, n)
    """
    table = table.reshape(*table.shape, *[1] * (3 - table.ndim))
    ends = table[mdp.is_terminal]
    if mdp.is_terminal.all() or not (suspects := ends.any(axis=(0, 1))).any():
        return
    ends, live = ends[..., suspects], table[~mdp.is_terminal][..., suspects]
    # Arriving pays the same whatever the action, apart from what each action usually costs.
    usual = np.median(live, axis=0)
    excess, noise = ends - usual, 1e-9 * abs(ends).max(axis=(0, 1))
    level = (np.ptp(ends, axis=1) <= noise) | (np.ptp(excess, axis=1) <= noise)
    unpaid = level & ends.any(axis=1) & (abs(excess).min(axis=1) > noise)
    # Where most states have something added to it, a step cost is still the least of the values.
    least = np.quantile(abs(live), 0.25, axis=(0, 1), method="lower") + noise
    unpaid &= ~((abs(ends) <= least) & (ends * usual > 0)).all(axis=(0, 1))
    repeats = (np.diff(np.sort(live[:, 0], axis=0), axis=0) == 0).any(axis=0)
    unpaid &= repeats | (abs(ends[:, 0] - ends[:, 0].round(4)) <= noise)
    if unpaid.any():
        end, column = np.argwhere(unpaid)[0]
        raise ValueError(
            f"{name}: nobody acts in the terminal state {mdp.terminal[end]!r}, so its "
            f"{ends[end, 0, column]:g} would never be paid. To pay on arrival, pass "
            "mdp.on_entering(reward); otherwise set it to 0 there"
        )
