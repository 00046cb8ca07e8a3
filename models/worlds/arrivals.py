"""Carrying rewards that are paid on arrival to a world with other dynamics.

`MDP.on_entering` folds the dynamics into a plain table, and arithmetic keeps no record of that. So
the payments are worked out again from the numbers.
"""

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats
from askwise.models.worlds.mdp import MDP

_EXACT = 1e-7
_ADVICE = (
    "cannot tell which part of the rewards is paid on entering a state, so pass rewards= for the "
    "new world, made with its own on_entering where they are"
)


def carried(basis: Floats, old: MDP, new: MDP) -> Floats:
    """What `basis` (S, 1 or A, n) pays under the dynamics of `new`."""
    used = old.allowed.ravel()
    if basis.shape[1] == 1 or not used.any() or not (old.transitions != new.transitions).nnz:
        return basis
    table = basis.reshape(len(used), -1)
    units = np.maximum(abs(table[used]).max(axis=0), 1e-300)
    table, rng = table / units, np.random.default_rng(0)
    pairs = np.arange(len(used))
    by_state, by_action = (
        sparse.csr_array((np.ones(len(pairs)), (pairs, part)))
        for part in np.divmod(pairs, old.n_actions)
    )

    def explain(acting: list[sparse.csr_array], entering: bool) -> tuple[Floats, Floats]:
        """What a sum of such parts leaves unexplained, and what it pays in the new world.

        The latter is NaN where the old world leaves it open.
        """
        before, after = (
            sparse.hstack([*acting, *[mdp.transitions] * entering], "csr") for mdp in (old, new)
        )
        # Two more columns: a table with no structure, and one whose parts are known.
        parts = rng.normal(size=before.shape[1])
        tests = np.column_stack([table, rng.normal(size=len(used)), before @ parts])[used]
        found = _least_squares(before[used], tests)
        left = np.linalg.norm(before[used] @ found - tests, axis=0)
        paid = after @ found[:, :-2]
        if abs(after @ (found[:, -1] - parts))[new.allowed.ravel()].max() > 1e-4:
            paid[:] = np.nan
        return left[:-2] if left[-2] > _EXACT else np.full(len(units), np.inf), paid

    plain, kept = explain([by_state, by_action], False)
    moved, open_ = np.where(np.isnan(kept) | (plain > _EXACT), table, kept), plain > _EXACT
    for acting in [], [by_action], [by_state, by_action]:
        left, paid = explain(acting, True)
        differs = ~(abs(paid - moved)[new.allowed.ravel()].max(axis=0) < 1e-5)
        if not acting and ((left < _EXACT) & (plain <= _EXACT) & differs).any():
            raise ValueError(_ADVICE)  # It reads as paid for acting, and as paid for entering.
        found = open_ & (left < _EXACT)
        moved[:, found], open_ = paid[:, found], open_ & ~found
        if not open_.any():
            break
    # What is mostly paid on entering, but not wholly, cannot be split.
    if np.isnan(moved).any() or (open_ & (left < plain / 4) & (old.n_actions > 2)).any():
        raise ValueError(_ADVICE)
    return (moved * units).reshape(basis.shape)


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
