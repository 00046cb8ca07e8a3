"""Rewards on terminal states, which would never be paid.

In the tests here, `ends` (E, 1 or A, n) and `live` (L, 1 or A, n) are the terminal and the other
rows of n rewards, and each result marks terminal states and rewards: (E, n).
"""

import numpy as np

from askwise.inference.arrays import Floats, Mask
from askwise.models.worlds.mdp import MDP

_FEW = 16  # More rewards than this may be draws, among which anything happens once.
_FOR_REWARDS = "mdp.on_entering(reward)"
FOR_FEATURES = "Linear(mdp.on_entering(features), weights), with a DataFrame of states by features"


def check_terminal_rewards(
    mdp: MDP, table: Floats, name: str, remedy: str = _FOR_REWARDS, among: Mask | None = None
) -> None:
    """Refuse what looks like a reward for reaching a terminal state.

    A step cost that was written on every state is harmless. So is a free reward, in which every
    state has an arbitrary value of its own, as in a fit.

    Parameters
    ----------
    table : (S,), (S, 1 or A) or (S, 1 or A, n)
    among : (S,)
        The terminal states to look at, if not all.
    """
    table = table.reshape(*table.shape, *[1] * (3 - table.ndim))
    states = np.flatnonzero(mdp.is_terminal if among is None else among)
    if mdp.is_terminal.all() or not (ends := table[states]).any():
        return
    live, allowed = table[~mdp.is_terminal], mdp.allowed[~mdp.is_terminal]
    if live.shape[1] > 1 and not allowed.all():  # Actions that do not exist say nothing.
        first = live[np.arange(len(live)), allowed.argmax(axis=1)]
        live = np.where(allowed[..., None], live, first[:, None])
    unpaid = _is_chosen(ends, live)
    if (suspects := unpaid.any(axis=0)).any():
        unpaid[:, suspects] &= ~_is_step_cost(ends[..., suspects], live[..., suspects])
    unpaid |= _dwarfs_the_rest(ends, live) | _sets_rivals_apart(ends, live)
    if unpaid.any():
        end, column = np.argwhere(unpaid)[0]
        raise never_paid(mdp, name, states[end], f"{max(ends[end, :, column], key=abs):g}", remedy)


def never_paid(
    mdp: MDP, name: str, state: int, amount: str, remedy: str = _FOR_REWARDS
) -> ValueError:
    """The error for an `amount` on the terminal state at some position."""
    return ValueError(
        f"{name}: nobody acts in the terminal state {mdp.states[state]!r}, so its {amount} would "
        f"never be paid. To pay on arrival, pass {remedy}; otherwise set it to 0 there"
    )


def _noise(ends: Floats) -> Floats:
    return 1e-9 * abs(ends).max(axis=(0, 1))


def _is_chosen(ends: Floats, live: Floats) -> Mask:
    """Whether a number was meant for the state, being neither arbitrary nor for one action."""
    noise, excess = _noise(ends), ends - np.median(live, axis=0)
    level = (np.ptp(ends, axis=1) <= noise) | (np.ptp(excess, axis=1) <= noise)
    repeats = (np.diff(np.sort(live[:, 0], axis=0), axis=0) == 0).any(axis=0)
    rounded = abs(ends[:, 0] - ends[:, 0].round(4)) <= 4 * np.spacing(abs(ends[:, 0]))
    return level & ends.any(axis=1) & (repeats | rounded)


def _is_step_cost(ends: Floats, live: Floats) -> Mask:
    """Whether it could have been added to every state."""
    noise, usual = _noise(ends), np.median(live, axis=0)
    alike = (np.ptp(ends, axis=0) <= noise).all(axis=0)
    # Where most states have something added to it, a step cost is still the least of the values.
    least = np.quantile(abs(live), 0.25, axis=(0, 1), method="lower") + noise
    common = abs(ends - usual).min(axis=1) <= noise
    common |= ((abs(ends) <= least) & (ends * usual > 0)).all(axis=(0, 1))
    # Beside what `on_entering` made, a step cost need not show anywhere else.
    by_action = (np.ptp(live, axis=1) > noise).any(axis=0)
    shows = (abs(live - ends[0]) <= noise).any(axis=(0, 1))
    prize = ends.min(axis=(0, 1)) > np.maximum(live.max(axis=(0, 1)), 0)
    large = abs(ends).min(axis=(0, 1)) > 2 * abs(live).max(axis=(0, 1))
    alone = (live == 0).mean(axis=(0, 1)) > 0.5
    modest = shows | ~(prize | large | alone)
    return np.where(by_action, common | alike & modest, common & alike)


def _dwarfs_the_rest(ends: Floats, live: Floats) -> Mask:
    """Whether it is too large to be one more arbitrary number. Few states make that likelier."""
    factor, rest = max(10, 1e5 ** (1 / len(live))), abs(live).max(axis=(0, 1))
    huge = abs(ends).min(axis=1) > factor * rest
    if len(rest) > _FEW:  # In a fit, the state keeps its prior, which may be wide on both sides.
        huge &= abs((huge * np.sign(ends[:, 0])).mean(axis=1, keepdims=True)) > 0.9
    return huge


def _sets_rivals_apart(ends: Floats, live: Floats) -> Mask:
    """Whether it is all that tells a reward from another."""
    rows = live.reshape(-1, live.shape[-1])
    digests = np.einsum("r,rn->n", np.random.default_rng(0).normal(size=len(rows)), rows)
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    twins = ends[..., first[group]]
    differs = (abs(ends - twins) > _noise(ends)).any(axis=1)
    rivals = np.isin(group, group[differs.any(axis=0)])
    if len(rivals) > _FEW and not rivals.all():
        rivals[:] = False
    return rivals & ends.any(axis=1)
