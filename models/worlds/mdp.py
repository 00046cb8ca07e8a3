"""The world, without a reward."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from askwise.inference.arrays import Floats, Ints, Mask, frozen
from askwise.inference.planning.dynamics import compress, endless_states
from askwise.inference.planning.planner import Planner, longest_episode
from askwise.models.inputs import checks, limits, subsets
from askwise.models.inputs.arranging import arrange, depth, names_along, paired
from askwise.models.inputs.immutable import Immutable
from askwise.models.inputs.labels import Labels, labels_of
from askwise.models.inputs.rounding import check_totals
from askwise.models.worlds.layout import Layout

# Past this, the length of an episode may bound the values better than the discount does.
_NEARLY_UNDISCOUNTED = 0.99999


class MDP(Immutable):
    """A Markov decision process without a reward.

    Parameters
    ----------
    transitions
        Dense ``(S, A, S)``, or SciPy sparse ``(S * A, S)`` with row ``s * A + a``. A row that
        misses 1 only by the rounding of its digits is rescaled.
    discount
        From 0 to 1. It may be 1 only if every policy reaches a terminal state.
    start
        A state, a list of states or a distribution. By default uniform over the live ones.
    states, actions
        Labels, each any hashable value. By default those of `transitions`, or ``0..n-1``.
    terminal
        States in or after which nothing is earned or asked, whatever their rows say.
    allowed
        An ``(S, A)`` mask of the actions that exist. Other rows are ignored.
    layout
        Where the states lie on a map, for drawing.
    picture
        In place of a map: draws a state, given its label, as text with ``@`` for the person.

    Attributes
    ----------
    transitions : sparse (S * A, S)
        With empty rows for terminal states and actions that are not allowed.
    start : (S,)
    allowed : (S, A)
        All false in a terminal state.
    prized
        The positions that `on_entering` has been asked to pay for. By these, `Belief.transfer`
        knows its tables again after any arithmetic.
    """

    def __init__(
        self,
        transitions: Any,
        discount: float = 0.95,
        start: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: Any = (),
        allowed: ArrayLike | None = None,
        layout: Layout | None = None,
        picture: Callable[[Any], str] | None = None,
    ) -> None:
        rows, self.state_labels, self.action_labels = _read_transitions(
            transitions, states, actions
        )
        self.discount = checks.number("discount", discount, 0, 1)
        self.allowed = frozen(self._allowed(allowed, terminal))
        self.transitions = self._normalised(rows)
        self.start: Floats = frozen(
            self._anywhere()
            if start is None
            else subsets.distribution("start", start, self.state_labels)
        )
        if layout is not None:
            cells = np.asarray(arrange("the layout's cells", layout.cells, [self.state_labels]))
            layout = dataclasses.replace(layout, cells=cells)
        self.layout, self.picture = layout, picture
        self.prized: set[int] = set()
        if self.discount > _NEARLY_UNDISCOUNTED:
            _ = self.planner  # Refuse now what could not be solved later.

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float = 0.99) -> "MDP":
        """Read any Gymnasium environment that has a ``P`` table, given itself or its id.

        States that episodes end in become terminal. If an episode can also pass through such a
        state, ending steps lead to one extra terminal state, ``"end"``, instead.
        """
        from askwise.models.worlds.gym import read_dynamics

        return cls(discount=discount, **read_dynamics(env))

    def replace(self, **changes: Any) -> "MDP":
        """A copy with some of the constructor's arguments changed.

        The rows of terminal states and forbidden actions are not kept, so to bring those back,
        pass `transitions` and `allowed` too.
        """
        same = ("transitions", "discount", "states", "actions", "allowed", "layout", "picture")
        start = None if np.array_equal(self.start, self._anywhere()) else self.start
        kept = {name: getattr(self, name) for name in same}
        return MDP(**{**kept, "start": start, "terminal": self.is_terminal, **changes})

    @property
    def states(self) -> tuple[Any, ...]:
        """The state labels."""
        return self.state_labels.names

    @property
    def actions(self) -> tuple[Any, ...]:
        """The action labels."""
        return self.action_labels.names

    @property
    def axes(self) -> tuple[Labels, Labels]:
        """The labels of an ``(S, A)`` table."""
        return self.state_labels, self.action_labels

    @property
    def n_states(self) -> int:
        return len(self.state_labels)

    @property
    def n_actions(self) -> int:
        return len(self.action_labels)

    @functools.cached_property
    def is_terminal(self) -> Mask:
        """An ``(S,)`` mask of the terminal states."""
        return frozen(~self.allowed.any(axis=1))

    @functools.cached_property
    def endless(self) -> bool:
        """Whether no episode ever ends, so that adding a constant to a reward changes no plan."""
        return not self.is_terminal[self.transitions.indices].any()

    @property
    def terminal(self) -> tuple[Any, ...]:
        """The labels of the terminal states."""
        return tuple(self.states[state] for state in np.flatnonzero(self.is_terminal))

    @property
    def coords(self) -> dict[str, list[Any]]:
        """The dimensions ``"state"`` and ``"action"``, for ``pm.Model(coords=...)``."""
        return {"state": self.state_labels.coords, "action": self.action_labels.coords}

    @functools.cached_property
    def planner(self) -> Planner:
        """The solver for these dynamics, set up on first use."""
        dynamics = compress(self.transitions, self.discount, self.allowed)
        horizon = self.discount / (1 - self.discount) if self.discount < 1 else np.inf
        if self.discount > _NEARLY_UNDISCOUNTED:
            endless = np.flatnonzero(endless_states(self.transitions, self.allowed))
            if not endless.size:
                horizon = min(horizon, longest_episode(dynamics))
            elif self.discount == 1:
                raise ValueError(
                    "discount 1 needs every policy to end, but from state "
                    f"{self.states[endless[0]]!r} some policy never reaches a terminal state"
                )
        planner = Planner(dynamics, horizon)
        if planner.precision > 1e-8:
            raise ValueError(
                f"discount {self.discount} looks {horizon:.2g} steps ahead, too far for values to "
                "be accurate to 1e-8 in floating point; use a discount further from 1"
            )
        return planner

    def distribution(self, state: Any = None) -> Floats:
        """Turn a label, a list of them or their probabilities into an ``(S,)`` distribution.

        None stands for `start`.
        """
        if state is None:
            return self.start
        return subsets.distribution("the state distribution", state, self.state_labels)

    def live_positions(self, states: Iterable[Hashable]) -> Ints:
        """Find states in which a person is to act, refusing terminal ones."""
        positions = self.state_labels.positions(states)
        if (ended := self.is_terminal[positions]).any():
            state = self.states[positions[ended.argmax()]]
            raise ValueError(f"state {state!r} is terminal, so nothing is chosen there")
        return positions

    def live_state(self, text: str) -> Any:
        """The label that is written as `text`, refusing that of a terminal state."""
        [state] = self.live_positions([self.state_labels.spelt(text)])
        return self.states[state]

    def pair_positions(
        self, states: Iterable[Hashable], actions: Iterable[Hashable]
    ) -> tuple[Ints, Ints]:
        """Find matching states and actions, refusing any action that cannot be taken there."""
        where = self.live_positions(states)
        taken = self.action_labels.positions(paired(states, actions))
        if len(where) != len(taken):
            raise ValueError(f"got {len(where)} states but {len(taken)} actions")
        if not (allowed := self.allowed[where, taken]).all():
            row = allowed.argmin()
            state, action = self.states[where[row]], self.actions[taken[row]]
            raise ValueError(f"action {action!r} is not allowed in state {state!r}")
        return where, taken

    def outcomes(self, state: int, action: int) -> tuple[Ints, Floats]:
        """The positions and probabilities of the states that can follow a pair of positions."""
        row = state * self.n_actions + action
        entries = slice(*self.transitions.indptr[row : row + 2])
        return self.transitions.indices[entries], self.transitions.data[entries]

    def on_entering(self, reward: Any) -> Any:
        """Convert rewards ``(..., S)`` paid on entering a state to ``(..., S, A)`` for acting.

        A DataFrame with a row for each state holds features. It gives an ``(S, A, d)`` DataArray
        that keeps their names, for `Linear`.
        """
        if isinstance(reward, pd.DataFrame) and self._has_row_per_state(reward):
            import xarray as xr

            table = np.moveaxis(self._entering(reward.T), 0, -1)
            names = {"feature": reward.columns.to_flat_index().rename("feature")}
            return xr.DataArray(table, names, ("state", "action", "feature"))
        return self._entering(reward)

    def _has_row_per_state(self, table: pd.DataFrame) -> bool:
        labels = self.state_labels
        rows, columns = (
            len(axis) == len(labels) and all(map(labels.recognises, axis)) for axis in table.axes
        )
        return not columns and (rows or table.shape[0] == len(labels) != table.shape[1])

    def _entering(self, reward: Any) -> Floats:
        axes = [*[None] * (depth(reward) - 1), self.state_labels]
        array = checks.finite_array("reward", arrange("reward", reward, axes, missing=0.0))
        if array.shape[-1:] != (self.n_states,):
            raise ValueError(
                f"reward must have shape (..., {self.n_states}), not {array.shape}; give features "
                "as a DataFrame with a row for each state"
            )
        prizes = array.reshape(-1, self.n_states)
        self.prized.update(np.flatnonzero(prizes.any(axis=0)).tolist())
        expected = self.transitions @ prizes.T
        return expected.T.reshape(*array.shape, self.n_actions)

    def fingerprint(self) -> list[Any]:
        """The dynamics, for a belief's fingerprint."""
        rows = self.transitions
        return [rows.data, rows.indices, rows.indptr, self.discount]

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states} states, {self.n_actions} actions, "
            f"{self.is_terminal.sum()} terminal, discount {self.discount:g})"
        )

    def _anywhere(self) -> Floats:
        live = ~self.is_terminal | self.is_terminal.all()
        return live / live.sum()

    def _allowed(self, allowed: ArrayLike | None, terminal: Any) -> Mask:
        shape = (self.n_states, self.n_actions)
        allowed = np.ones(shape) if allowed is None else arrange("allowed", allowed, self.axes)
        mask = checks.finite_array("allowed", allowed)
        if mask.shape != shape or not np.isin(mask, (0, 1)).all():
            raise ValueError(f"allowed must be a true-or-false mask of shape {shape}")
        ends = subsets.mask("terminal", terminal, self.state_labels)
        if (stuck := ~ends & ~mask.any(axis=1)).any():
            state = self.states[stuck.argmax()]
            raise ValueError(f"state {state!r} allows no action but is not terminal")
        return np.ascontiguousarray((mask > 0) & ~ends[:, None])

    def _normalised(self, rows: sparse.csr_array) -> sparse.csr_array:
        def describe(row: int) -> str:
            state, action = divmod(row, self.n_actions)
            return f"state {self.states[state]!r}, action {self.actions[action]!r}"

        used = self.allowed.ravel()
        if not used.all():
            rows.data[~np.repeat(used, np.diff(rows.indptr))] = 0
        if not (valid := np.isfinite(rows.data) & (rows.data >= 0)).all():
            entry = valid.argmin()
            row, value = np.searchsorted(rows.indptr, entry, "right") - 1, rows.data[entry]
            fault = "NaN" if np.isnan(value) else "negative" if value < 0 else "infinite"
            raise ValueError(
                f"a transition probability of {describe(int(row))} is {fault}: {value}"
            )
        rows.sum_duplicates()
        rows.eliminate_zeros()
        totals = rows.sum(axis=1)
        places = np.flatnonzero(used)
        check_totals(rows if used.all() else rows[places], lambda row: describe(int(places[row])))
        rows.data /= np.repeat(totals, np.diff(rows.indptr))
        for array in rows.data, rows.indices, rows.indptr:
            frozen(array)
        return rows


def _read_transitions(
    transitions: Any, states: Iterable[Hashable] | None, actions: Iterable[Hashable] | None
) -> tuple[sparse.csr_array, Labels, Labels]:
    """The compressed rows, and the labels of the states and the actions."""

    transitions = arrange("transitions", transitions, ["state", "action", "next_state"])
    by_state = labels_of("state", names_along(transitions, 0) if states is None else states)
    by_action = labels_of("action", names_along(transitions, 1) if actions is None else actions)
    following = labels_of("next_state", by_state)
    rows = _as_rows(arrange("transitions", transitions, [by_state, by_action, following], 0.0))
    n_states, n_actions = rows.shape[1], rows.shape[0] // rows.shape[1]
    return rows, Labels("state", n_states, by_state), Labels("action", n_actions, by_action)


def _as_rows(transitions: Any) -> sparse.csr_array:
    """Copy either form of `transitions` into compressed rows."""
    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        raise ValueError(
            "give sparse transitions as one (S * A, S) matrix with row s * A + a; from a matrix "
            "per action, that is scipy.sparse.hstack(matrices).reshape((-1, S))"
        )
    if not sparse.issparse(transitions):
        transitions = checks.float_array("transitions", transitions, copy=None)
    shape = transitions.shape
    dense = len(shape) == 3 and shape[0] == shape[2]
    stacked = sparse.issparse(transitions) and len(shape) == 2 and shape[0] % max(shape[1], 1) == 0
    if 0 in shape or not (dense or stacked):
        raise ValueError(
            f"transitions must have shape (S, A, S), or (S * A, S) if sparse, but has {shape}"
        )
    limits.check_count("states", shape[-1], limits.MAX_STATES)
    rows = sparse.csr_array(transitions.reshape((-1, shape[-1])), dtype=float, copy=True)
    rows.check_format()
    return rows
