"""Carrying rewards that are paid on arrival to a world with other dynamics.

A problem file says what is paid on arrival. `MDP.on_entering` gives a plain table, and arithmetic
keeps no record of that, so there the payments are worked out again from the numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.models.worlds.mdp import MDP

_EXACT, _SAME = 1e-7, 1e-5  # Both as shares of a table's largest entry.
_PROBES, _FEW_VALUES = 8, 6
_ADVICE = (
    "cannot tell which part of the rewards is paid on entering a state, so pass rewards= for the "
    "new world: made with its own on_entering where they are, and otherwise the same as before"
)


class Arrival(NamedTuple):
    """A reward that pays `amounts` on reaching `successors`, from `pairs` or else from anywhere."""

    successors: Ints
    amounts: Floats
    pairs: Ints | None = None

    def expected(self, mdp: MDP) -> Floats:
        """What acting pays on average: (S, A)."""
        if self.pairs is None:
            return mdp.on_entering(np.bincount(self.successors, self.amounts, mdp.n_states))
        paid = self.amounts * mdp.transitions[self.pairs, self.successors]
        return np.bincount(self.pairs, paid, mdp.allowed.size).reshape(mdp.allowed.shape)


#: Stands for a reward that is known to pay nothing on arrival.
ACTING = Arrival(np.empty(0, np.intp), np.empty(0))


def carried(basis: Floats, arrivals: Sequence[Arrival | None], old: MDP, new: MDP) -> Floats:
    """What `basis` (S, 1 or A, n) pays under the dynamics of `new`.

    `arrivals` has what is known of each column, or is empty if nothing is.
    """
    if basis.shape[1] == 1 or not (old.transitions != new.transitions).nnz:
        return basis
    moved, unknown = basis.copy(), np.ones(basis.shape[-1], bool)
    for column, arrival in enumerate(arrivals):
        unknown[column] = arrival is None
        if arrival is not None and len(arrival.amounts):
            moved[..., column] = arrival.expected(new)
    unknown &= (np.ptp(basis, axis=(0, 1)) > 0) | (basis[0, 0] == 0)  # Not a bare step cost.
    if unknown.any() and old.allowed.any():
        table = basis[..., unknown].reshape(old.allowed.size, -1)
        moved[..., unknown] = _worked_out(table, old, new).reshape(*basis.shape[:2], -1)
    return moved


def _worked_out(table: Floats, old: MDP, new: MDP) -> Floats:
    """Carry tables (S * A, n) of unknown origin, or refuse.

    Any table might be paid for acting. One is taken as paid on entering if it is just what the old
    world's `on_entering` has been making, or if that explains entries that it need not have. If it
    fits without either, both readings must pay the same, unless nothing points to entering at all.
    """
    used, wanted = old.allowed.ravel(), new.allowed.ravel()
    units = np.maximum(abs(table[used]).max(axis=0), 1e-300)
    scaled, moved = table * used[:, None] / units, table.copy()
    pairs = np.arange(len(table))
    by_state, by_action = (
        sparse.csr_array((np.ones(len(pairs)), (pairs, part)))
        for part in np.divmod(pairs, old.n_actions)
    )
    costs = sparse.hstack([by_state, by_action], "csr")
    plain = _fit(costs, costs, scaled, used).misfit
    undecided = np.ones(len(units), bool)
    # A few plain prizes may have come from a twin of the old world.
    levels = np.count_nonzero(np.diff(np.sort(scaled[used], axis=0), axis=0) > _EXACT, axis=0) + 1
    suspect = (levels <= _FEW_VALUES) | bool(old.prized)
    if prized := sorted(old.prized):
        before, after = (
            sparse.hstack([by_action, mdp.transitions[:, prized]], "csr") for mdp in (old, new)
        )
        fit = _fit(before, after, scaled, used)
        if fit.tested.any() and not fit.unsettled[wanted].any():
            undecided = fit.misfit > _EXACT
            moved[:, ~undecided] = (fit.paid * units)[:, ~undecided] * wanted[:, None]
    for acting in by_action, costs:
        if not undecided.any():
            return moved
        before, after = (sparse.hstack([acting, mdp.transitions], "csr") for mdp in (old, new))
        fit = _fit(before, after, scaled, used)
        fits = undecided & (fit.misfit < _EXACT)
        shown = fits & (_fit(costs, costs, scaled, fit.tested).misfit > _EXACT)
        if shown.any() and acting is by_action:
            shown = fits & (plain > _EXACT)  # Those that show it speak for the rest.
        paid, doubtful = fit.paid * units, fits & ~shown & suspect
        differs = (abs(paid - table)[wanted] > _SAME * units + 1e-200).any(axis=0)
        if ((shown | doubtful).any() and fit.unsettled[wanted].any()) or (doubtful & differs).any():
            raise ValueError(_ADVICE)
        moved[:, shown] = paid[:, shown] * wanted[:, None]
        undecided &= ~fits & (plain > _EXACT)
    # What is paid on entering all but wholly, and not by chance, cannot be split.
    share = np.minimum(fit.misfit[undecided] / plain[undecided], 1)
    if ((share < 0.25) & (share**fit.freedom < 1e-6)).any():
        raise ValueError(_ADVICE)
    return moved


class _Fit(NamedTuple):
    """Tables (S * A, n), read as sums of some parts.

    Attributes
    ----------
    misfit : (n,)
        The size of what is left unexplained.
    paid : (S * A, n)
        What the same parts pay in the new world.
    unsettled : (S * A,)
        Where the old world leaves that open.
    tested : (S * A,)
        The entries that could have failed to fit.
    freedom
        Roughly in how many independent ways they could.
    """

    misfit: Floats
    paid: Floats
    unsettled: Mask
    tested: Mask
    freedom: float


def _fit(before: sparse.csr_array, after: sparse.csr_array, table: Floats, rows: Mask) -> _Fit:
    """Explain some `rows` of a table by the parts that are the columns of `before`."""
    rng, count = np.random.default_rng(0), table.shape[1]
    # More columns: tables with no structure, and one whose parts are known.
    parts = rng.normal(size=before.shape[1])
    targets = np.column_stack([table, rng.normal(size=(len(table), _PROBES)), before @ parts])
    found = _least_squares(before[rows], targets[rows])
    left = (before @ found - targets) * rows[:, None]
    return _Fit(
        misfit=np.linalg.norm(left[:, :count], axis=0),
        paid=after @ found[:, :count],
        unsettled=abs(after @ (found[:, -1] - parts)) > _SAME,
        tested=abs(left[:, count:-1]).max(axis=1) > _SAME,
        freedom=float(np.square(left[:, count:-1]).sum()) / _PROBES,
    )


def _least_squares(matrix: sparse.csr_array, targets: Floats) -> Floats:
    """The shortest best solution for each column at once, by conjugate gradients."""
    found, gradient = np.zeros((matrix.shape[1], targets.shape[1])), matrix.T @ targets
    direction, size = gradient.copy(), np.square(gradient).sum(axis=0)
    goal = 1e-26 * np.maximum(size, 1)
    for _ in range(10 * matrix.shape[1]):
        if not (going := size > goal).any():
            break
        image = matrix @ direction
        step = going * size / np.maximum(np.square(image).sum(axis=0), 1e-300)
        found, gradient = found + step * direction, gradient - step * (matrix.T @ image)
        size, before = np.square(gradient).sum(axis=0), size
        direction = gradient + size / np.maximum(before, 1e-300) * direction
    return found
