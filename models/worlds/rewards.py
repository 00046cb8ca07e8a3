"""Sets of reward hypotheses."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.bayes.low_rank import factors
from askwise.inference.kernels.product import product
from askwise.models.inputs import checks, limits
from askwise.models.inputs.arranging import arrange, depth, names_along, rows_of
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.arrivals import ACTING, Arrival
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.unpaid import FOR_FEATURES, check_terminal_rewards


@dataclass(frozen=True, eq=False)
class Linear:
    """Rewards that are weighted sums of features.

    Parameters
    ----------
    features : (S, d) or (S, A, d)
    weights : (K, d)
        One row per hypothesis. A dict of rows or a DataFrame names the hypotheses, and a
        DataFrame's columns name the features.
    """

    features: Any
    weights: Any


@dataclass(frozen=True, eq=False)
class Parametric:
    """Rewards that are any function of some parameters.

    Parameters
    ----------
    function
        Takes one entry of `parameters` and returns a reward, ``(S,)`` or ``(S, A)``.
    parameters
        One entry per hypothesis. A dict or a DataFrame names the hypotheses.
    """

    function: Callable[[Any], ArrayLike]
    parameters: Any


@dataclass(frozen=True, eq=False)
class RewardSet:
    """K rewards on one MDP, held as a basis and the weights that combine it.

    Attributes
    ----------
    basis : (S, 1, d) or (S, A, d)
    weights : (K, d), or None when the basis is the rewards themselves
    arrivals
        What each column of the basis pays on arrival, where that is known. Empty if it never is.
    """

    labels: Labels
    basis: Floats
    weights: Floats | None = None
    features: Labels | None = None
    arrivals: tuple[Arrival | None, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def flat_basis(self) -> Floats:
        """The basis with one row per state, or per state and action."""
        return self.basis.reshape(-1, self.basis.shape[-1])

    def columns(self, hypotheses: slice | Ints) -> Floats:
        """Some of the rewards, one to a column."""
        if self.weights is None:
            return self.flat_basis[:, hypotheses]
        return self.build(self.weights[hypotheses])

    def coefficients(self, shares: Floats) -> Floats:
        """Express weighted sums of the rewards, `shares` (n, K), in the basis: (n, d)."""
        # Only here may mean parameters stand in for mean rewards: they enter linearly.
        return shares if self.weights is None else product(shares, self.weights)

    def build(self, coefficients: Floats) -> Floats:
        """One reward column for each row of `coefficients` (n, d)."""
        return product(self.flat_basis, coefficients.T)

    def mean(self, shares: Floats) -> Floats:
        """The column for one weighted sum of the rewards."""
        return self.build(self.coefficients(shares[None]))

    def take(self, kept: Ints) -> "RewardSet":
        """Keep some of the hypotheses."""
        labels = Labels("hypothesis", len(kept), [self.labels[k] for k in kept])
        if self.weights is None:
            arrivals = tuple(self.arrivals[k] for k in kept) if self.arrivals else ()
            return RewardSet(labels, self.basis.take(kept, axis=-1), arrivals=arrivals)
        return replace(self, labels=labels, weights=self.weights[kept])

    @functools.cached_property
    def bound(self) -> float:
        """No reward is larger in magnitude."""
        extremes = np.maximum(self.flat_basis.max(axis=0), -self.flat_basis.min(axis=0))
        return float((extremes if self.weights is None else abs(self.weights) @ extremes).max())

    def centred(self, mdp: MDP) -> tuple["RewardSet", Floats]:
        """Take out any constant that would use up the digits, and give what it is worth (K,)."""
        if mdp.endless and mdp.discount < 1:
            low, high = self.flat_basis.min(axis=0), self.flat_basis.max(axis=0)
            if (level := np.where(abs(low) / 100 > high - low, low, 0.0)).any():
                with np.errstate(over="ignore"):
                    worth = self.combined(level[None])[0] / (1 - mdp.discount)
                if np.isfinite(worth).all():  # Otherwise the planner says that they overflow.
                    return replace(self, basis=frozen(self.basis - level)), worth
        return self, np.zeros(len(self))

    def factored(self) -> "RewardSet":
        """The same rewards as weights on a few features, if they are that, to within rounding."""
        if self.weights is not None or (found := factors(self.flat_basis)) is None:
            return self
        return RewardSet(self.labels, found[0].reshape(*self.basis.shape[:2], -1), found[1])

    @property
    def look_drawn(self) -> bool:
        """Whether they seem to sample a continuum: unnamed, or with a number that never repeats."""
        numbers = self.flat_basis[:64] if self.weights is None else self.weights.T
        return self.labels.numbered or bool(np.diff(np.sort(numbers)).all(axis=1).any())

    def at(self, states: Ints, actions: Ints) -> Floats:
        """Every hypothesis's reward for some pairs, as ``(*states.shape, K)``."""
        return self.combined(self.basis[states, np.minimum(actions, self.basis.shape[1] - 1)])

    def earned(self, visits: Floats) -> Floats:
        """What each of n patterns of `visits` (S, A, n) earns under each hypothesis: (n, K)."""
        return self.combined(self.counted(visits))

    def counted(self, visits: Floats) -> Floats:
        """The same for each column of the basis: (n, d)."""
        if self.basis.shape[1] == 1:
            visits = visits.sum(axis=1)
        return product(visits.reshape(-1, visits.shape[-1]).T, self.flat_basis)

    def combined(self, totals: Floats) -> Floats:
        """Turn amounts (..., d) for the basis into amounts (..., K) for the hypotheses."""
        if self.weights is None:
            return totals
        combined = product(totals.reshape(-1, totals.shape[-1]), self.weights.T)
        return combined.reshape(*totals.shape[:-1], -1)


def reward_set(mdp: MDP, rewards: Any) -> RewardSet:
    """Check and copy any of the forms in which `Belief` takes rewards."""
    if isinstance(rewards, RewardSet):
        return rewards
    if isinstance(rewards, Linear):
        return _linear(mdp, rewards)
    if isinstance(rewards, Parametric):
        labels, parameters = _by_hypothesis(
            mdp, arrange("parameters", rewards.parameters, ["hypothesis"])
        )
        entries: Any = [rewards.function(entry) for entry in parameters]
        arrivals = tuple(map(_known_arrival, entries))
    else:
        listed = isinstance(rewards, Mapping | list | tuple)
        arrivals = tuple(map(_known_arrival, rows_of(rewards))) if listed else ()
        rewards = arrange("rewards", rewards, ["hypothesis", *mdp.axes], missing=0.0)
        labels, entries = _by_hypothesis(mdp, rewards)
        entries = np.asarray(rewards) if isinstance(rewards, pd.DataFrame) else entries
    if isinstance(entries, np.ndarray):
        table = checks.float_array("rewards", entries, copy=None)
        check_shape(mdp, "rewards", table.shape, leading="K")
        table = _finite("rewards", table, mdp.allowed if table.ndim == 3 else True)
        table = table.reshape(len(table), mdp.n_states, -1)
        check_terminal_rewards(mdp, np.moveaxis(table, 0, -1), "the rewards")
    else:
        each = [
            one_reward(mdp, entry, f"the reward of hypothesis {label!r}")
            for label, entry in zip(labels, entries, strict=True)
        ]
        table = np.array(np.broadcast_arrays(*each))
    return RewardSet(labels, frozen(np.moveaxis(table, 0, -1).copy()), arrivals=arrivals)


def _known_arrival(reward: Any) -> Arrival | None:
    """`ACTING`, for a reward in a form that `MDP.on_entering` does not give."""
    if isinstance(reward, Mapping | pd.Series | pd.DataFrame) or depth(reward) < 2:
        return ACTING
    return ACTING if isinstance(reward, np.ndarray) and reward.dtype.kind in "biu" else None


def one_reward(mdp: MDP, reward: Any, name: str = "reward") -> Floats:
    """Check and copy one reward as ``(S, 1)`` or ``(S, A)``. Labelled input is aligned."""
    array = checks.float_array(name, arrange(name, reward, mdp.axes, missing=0.0))
    check_shape(mdp, name, array.shape)
    array = _finite(name, array, mdp.allowed if array.ndim == 2 else True)
    check_terminal_rewards(mdp, array, name)
    return array.reshape(mdp.n_states, -1)


def _finite(name: str, table: Floats, allowed: Any) -> Floats:
    """Refuse NaN and infinity, except as a way to say that an action does not exist."""
    if (finite := np.isfinite(table)).all():
        return table
    if (np.isneginf(table) & allowed).any():
        raise ValueError(f"{name} must be finite; to forbid an action, pass allowed= to the MDP")
    return checks.finite_array(name, np.where(finite | allowed, table, 0.0))


def _linear(mdp: MDP, rewards: Linear) -> RewardSet:
    axes = mdp.axes[: 1 + (depth(rewards.features) > 2)]
    features = arrange("features", rewards.features, [*axes, "feature"], missing=0.0)
    weights = list(rewards.weights) if isinstance(rewards.weights, Iterator) else rewards.weights
    weights = arrange("weights", weights, ["hypothesis", "feature"])
    framed = isinstance(weights, pd.DataFrame)
    labels, rows = _by_hypothesis(mdp, weights)
    names = names_along(features, len(axes))
    if names is None and (names := names_along(weights, 1)):
        listed = [] if framed else [names_along(row, 0) for row in rows]
        if any(own not in (None, names) for own in listed):
            raise ValueError(
                "the features have no names, so every hypothesis must list all its weights in "
                "their order; or name the features, as the columns of a DataFrame"
            )
    if names is not None:
        named = Labels("feature", len(names), names)
        features = arrange("features", features, [*[None] * len(axes), named], missing=0.0)
        weights = arrange("weights", weights, [None, named], missing=0.0)
    features = checks.float_array("features", features)
    weights = checks.finite_array("weights", weights if framed else rows_of(weights))
    check_shape(mdp, "features", features.shape, trailing="d")
    features = _finite("features", features, mdp.allowed[..., None] if features.ndim > 2 else True)
    count = features.shape[-1]
    if weights.shape[1:] != (count,):
        raise ValueError(f"weights must have shape (K, {count}), but has shape {weights.shape}")
    basis = frozen(features.reshape(mdp.n_states, -1, count))
    check_terminal_rewards(mdp, basis[..., weights.any(axis=0)], "the features", FOR_FEATURES)
    arrivals = (_known_arrival(rewards.features),) * count
    return RewardSet(labels, basis, frozen(weights), Labels("feature", count, names), arrivals)


def _by_hypothesis(mdp: MDP, entries: Any) -> tuple[Labels, Any]:
    """The hypotheses' labels, and the entry of each."""
    if isinstance(entries, str) or not isinstance(entries, Iterable):
        raise TypeError(f"expected one entry per hypothesis, but got {entries!r}")
    rows = rows_of(entries)
    if not len(rows):
        raise ValueError("a belief needs at least one reward hypothesis")
    check_belief_size(mdp, len(rows))
    return Labels("hypothesis", len(rows), names_along(entries, 0)), rows


def check_belief_size(mdp: MDP, count: int) -> None:
    """Refuse a number of hypotheses whose Q-values would not fit."""
    limits.check_size("the Q-values", states=mdp.n_states, actions=mdp.n_actions, hypotheses=count)
    limits.check_count("hypotheses", count, limits.MAX_HYPOTHESES)


def check_shape(
    mdp: MDP,
    name: str,
    shape: tuple[int, ...],
    leading: str | None = None,
    trailing: str | None = None,
) -> None:
    """Refuse a shape that is not ``(S,)`` or ``(S, A)``, apart from any named axes."""
    cores = [(mdp.n_states,), (mdp.n_states, mdp.n_actions)]
    if shape[bool(leading) : len(shape) - bool(trailing)] not in cores or 0 in shape:
        forms = (
            str(tuple(filter(None, (leading, *core, trailing)))).replace("'", "") for core in cores
        )
        raise ValueError(
            f"{name} must have shape {' or '.join(forms)} for this MDP, but has shape {shape}"
        )
