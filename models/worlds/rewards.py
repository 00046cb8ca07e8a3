"""Sets of reward hypotheses."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.kernels.product import product
from askwise.models.inputs import checks, limits
from askwise.models.inputs.labels import Labels, arrange
from askwise.models.worlds.mdp import MDP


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
    """

    labels: Labels
    basis: Floats
    weights: Floats | None = None
    features: Labels | None = None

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

    def take(self, kept: Ints) -> "RewardSet":
        """Keep some of the hypotheses."""
        labels = Labels("hypothesis", len(kept), [self.labels[k] for k in kept])
        if self.weights is None:
            return RewardSet(labels, self.basis.take(kept, axis=-1))
        return RewardSet(labels, self.basis, self.weights[kept], self.features)

    @functools.cached_property
    def bound(self) -> float:
        """No reward is larger in magnitude."""
        extremes = np.maximum(self.flat_basis.max(axis=0), -self.flat_basis.min(axis=0))
        return float((extremes if self.weights is None else abs(self.weights) @ extremes).max())

    def at(self, states: Ints, actions: Ints) -> Floats:
        """Every hypothesis's reward for some pairs, as ``(*states.shape, K)``."""
        return self._combine(self.basis[states, np.minimum(actions, self.basis.shape[1] - 1)])

    def earned(self, visits: Floats) -> Floats:
        """What each of n patterns of `visits` (S, A, n) earns under each hypothesis: (n, K)."""
        if self.basis.shape[1] == 1:
            visits = visits.sum(axis=1)
        return self._combine(product(visits.reshape(-1, visits.shape[-1]).T, self.flat_basis))

    def _combine(self, totals: Floats) -> Floats:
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
    if not isinstance(rewards, pd.DataFrame):  # A table's rows are aligned one by one.
        rewards = arrange("rewards", rewards, [None, *mdp.axes])
    names, entries = _named(rewards.parameters if isinstance(rewards, Parametric) else rewards)
    labels = _hypothesis_labels(mdp, len(entries), names)
    if isinstance(rewards, Parametric):
        entries = [rewards.function(entry) for entry in entries]
    if isinstance(entries, np.ndarray):
        table = checks.finite_array("rewards", entries, copy=None)
        check_shape(mdp, "rewards", table.shape, leading="K")
        table = table.reshape(len(table), mdp.n_states, -1)
    else:
        each = [
            one_reward(mdp, entry, f"the reward of hypothesis {label!r}")
            for label, entry in zip(labels, entries, strict=True)
        ]
        table = np.array(np.broadcast_arrays(*each))
    return RewardSet(labels, frozen(np.moveaxis(table, 0, -1).copy()))


def one_reward(mdp: MDP, reward: Any, name: str = "reward") -> Floats:
    """Check and copy one reward as ``(S, 1)`` or ``(S, A)``. Labelled input is aligned."""
    array = checks.finite_array(name, arrange(name, reward, mdp.axes, missing=0.0))
    check_shape(mdp, name, array.shape)
    return array.reshape(mdp.n_states, -1)


def _linear(mdp: MDP, rewards: Linear) -> RewardSet:
    features, weights = rewards.features, rewards.weights
    if isinstance(weights, Mapping) and all(isinstance(row, Mapping) for row in weights.values()):
        weights = pd.DataFrame(list(weights.values()), list(weights)).fillna(0.0)
    columns = weights.columns if isinstance(weights, pd.DataFrame) else None
    features = arrange("features", features, mdp.axes[: 1 + (getattr(features, "ndim", 2) > 2)])
    if isinstance(features, pd.DataFrame):
        columns = features.columns
        weights = arrange("weights", weights, [None, Labels("feature", len(columns), columns)])
    names, rows = _named(weights)
    labels = _hypothesis_labels(mdp, len(rows), names)
    features, weights = (
        checks.finite_array("features", features),
        checks.finite_array("weights", rows),
    )
    check_shape(mdp, "features", features.shape, trailing="d")
    count = features.shape[-1]
    if weights.shape[1:] != (count,):
        raise ValueError(f"weights must have shape (K, {count}), but has shape {weights.shape}")
    basis = frozen(features.reshape(mdp.n_states, -1, count))
    return RewardSet(labels, basis, frozen(weights), Labels("feature", count, columns))


def _named(entries: Any) -> tuple[Iterable[Hashable] | None, Any]:
    if isinstance(entries, Mapping):
        return entries.keys(), list(entries.values())
    if isinstance(entries, pd.DataFrame):
        return entries.index, [row for _, row in entries.iterrows()]
    if isinstance(entries, str) or not isinstance(entries, Iterable):
        raise TypeError(f"expected one entry per hypothesis, but got {entries!r}")
    return None, np.asarray(entries) if hasattr(entries, "__array__") else list(entries)


def _hypothesis_labels(mdp: MDP, count: int, names: Iterable[Hashable] | None) -> Labels:
    if not count:
        raise ValueError("a belief needs at least one reward hypothesis")
    check_belief_size(mdp, count)
    return Labels("hypothesis", count, names)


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
