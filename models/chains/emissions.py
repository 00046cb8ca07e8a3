"""What a hidden state emits: each kind turns observations into log-likelihoods, and draws them."""

import math
import pickle
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.models.chains import families
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange, names_along
from askwise.models.inputs.checks import distributions
from askwise.models.inputs.labels import Labels, labels_of


class Emission(Protocol):
    """The link from states to observations."""

    #: The shape of one observation.
    shape: tuple[int, ...]
    #: The labels of its first axis, if the emission was given any.
    components: Labels | None

    def evidence(self, values: np.ndarray) -> LogLikelihoods:
        """Score observations (T, *shape). A missing one scores 0 under every state."""

    def sample(self, path: Ints, rng: np.random.Generator) -> np.ndarray:
        """Draw an observation for each state in `path` (T,)."""


def as_emission(emission: Any, states: Labels, symbols: Iterable[Hashable] | None) -> Emission:
    """Recognise what a user passed as an emission."""
    emission = arrange("emission", emission, [states, None])
    if isinstance(emission, list | tuple) and any(map(families.is_distribution, emission)):
        found: Emission = PerState(list(emission), states)
    elif families.is_distribution(emission):
        found = Batched(emission, states)
    elif emission is None:
        found = Precomputed(states)
    else:
        return Categorical(emission, symbols, len(states))
    if symbols is not None:
        raise ValueError("symbols name the columns of an emission matrix, but there is none")
    return found


def as_numbers(values: np.ndarray) -> Floats:
    """Read observations as floats, with NaN for any kind of missing value."""
    if values.dtype.kind in "mM":
        raise ValueError("observations must be numbers, not times: divide durations by a unit")
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"observations must be numbers: {error}") from None


class Categorical:
    """A ``(states, symbols)`` matrix of probabilities."""

    shape: tuple[int, ...] = ()
    components: Labels | None = None

    def __init__(self, matrix: Any, symbols: Iterable[Hashable] | None, states: int) -> None:
        named = labels_of("symbol", names_along(matrix, 1) if symbols is None else symbols)
        self.matrix = frozen(
            distributions("emission", arrange("emission", matrix, [None, named], 0))
        )
        if self.matrix.shape[:-1] != (states,):
            raise ValueError(
                f"emission must have shape ({states}, symbols), but has shape {self.matrix.shape}"
            )
        self.symbols = Labels("symbol", self.matrix.shape[1], named)
        # The extra last row serves missing observations.
        with np.errstate(divide="ignore"):
            self._table = frozen(np.vstack([np.log(self.matrix.T), np.zeros(states)]).copy("C"))

    def __str__(self) -> str:
        return f"symbols {self.symbols}"

    def evidence(self, values: np.ndarray) -> LogLikelihoods:
        count = len(self.symbols)
        positional = self.symbols.numbered and values.dtype.kind in "biu"
        if positional and values.min() >= 0 and values.max() < count:
            return LogLikelihoods.of(self._table, values.astype(np.intp, copy=False))
        seen = ~pd.isna(values)
        rows = np.full(len(values), count)
        rows[seen] = self.symbols.positions(values[seen])
        return LogLikelihoods.of(self._table, rows)

    def sample(self, path: Ints, rng: np.random.Generator) -> np.ndarray:
        drawn = np.empty(len(path), np.intp)
        for state in np.unique(path):
            steps = np.flatnonzero(path == state)
            drawn[steps] = rng.choice(len(self.symbols), len(steps), p=self.matrix[state])
        return self.symbols.index.to_numpy()[drawn]


class _OfSciPy:
    """An emission that holds SciPy distributions, which need care when they are copied."""

    def __getstate__(self) -> bytes:
        return families.pickled(vars(self))

    def __setstate__(self, state: bytes) -> None:
        self.__dict__ = pickle.loads(state)


class Batched(_OfSciPy):
    """One SciPy distribution whose parameters have a leading axis of states.

    Any further axes are independent components of a vector observation.
    """

    def __init__(self, distribution: Any, states: Labels) -> None:
        if families.is_multivariate(distribution):
            raise ValueError("give a multivariate emission as a list, with one per state")
        self.components = _components([distribution], axis=1)
        if self.components and not states.numbered and set(self.components) == set(states):
            raise ValueError("a parameter has the labels of the states on its axis of components")
        self.distribution = distribution = families.detach(distribution, [states, self.components])
        self._batch = families.batch_shape(distribution) or (1,)
        if self._batch[0] != len(states):
            raise ValueError(
                f"emission needs one parameter value for each of the {len(states)} states, "
                f"but its parameters have shape {self._batch}"
            )
        self.shape = self._batch[1:]
        self._normal = None if self.shape else families.normal_parameters(distribution)

    def __str__(self) -> str:
        return families.name(self.distribution)

    def evidence(self, values: np.ndarray) -> LogLikelihoods:
        if self._normal is not None:
            return LogLikelihoods.normal(as_numbers(values), *self._normal)
        if values.dtype.kind in "iu" and not self.shape:
            # Counts repeat, so score each possible one once.
            low, high = int(values.min()), int(values.max())
            if high - low < len(values):
                table = self._table(np.arange(low, high + 1.0))
                if table.max() < np.inf:
                    return LogLikelihoods.of(table, values.astype(np.intp, copy=False) - low)
        return LogLikelihoods.of(self._table(as_numbers(values)))

    def _table(self, values: Floats) -> Floats:
        limits.check_size("the log-likelihoods", values=values.size, states=self._batch[0])
        logs = families.log_density(self.distribution, values[:, None])
        logs = np.where(np.isnan(values)[:, None], 0.0, logs)
        return logs.sum(axis=tuple(range(2, logs.ndim))) if self.shape else logs

    def sample(self, path: Ints, rng: np.random.Generator) -> np.ndarray:
        # SciPy draws for every state at once, so the nth visit to a state takes the nth row.
        visit = pd.Series(path).groupby(path).cumcount().to_numpy()
        limits.check_size("the draws", visits=visit.max() + 1, parameters=math.prod(self._batch))
        pool = families.draw(self.distribution, visit.max() + 1, rng)
        return pool.reshape(-1, *self._batch)[visit, path]


class PerState(_OfSciPy):
    """A SciPy distribution for each state. They may be multivariate, and of different families."""

    def __init__(self, members: list[Any], states: Labels) -> None:
        if len(members) != len(states) or not all(map(families.is_distribution, members)):
            raise ValueError(f"emission must list {len(states)} SciPy distributions, one per state")
        self.components = _components(members, axis=0)
        self.members = [families.detach(member, [self.components]) for member in members]
        shapes = {families.observation_shape(member) for member in self.members}
        if len(shapes) > 1:
            raise ValueError(f"the states emit observations of different shapes: {sorted(shapes)}")
        [self.shape] = shapes

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(map(families.name, self.members)))

    def evidence(self, values: np.ndarray) -> LogLikelihoods:
        limits.check_size("the log-likelihoods", steps=len(values), states=len(self.members))
        values = as_numbers(values)
        columns = [families.marginal_log_density(member, values) for member in self.members]
        return LogLikelihoods.of(np.column_stack(columns))

    def sample(self, path: Ints, rng: np.random.Generator) -> np.ndarray:
        visits = zip(*np.unique(path, return_counts=True), strict=True)
        by_state = np.concatenate(
            [
                families.draw(self.members[state], count, rng).reshape(count, *self.shape)
                for state, count in visits
            ]
        )
        drawn = np.empty_like(by_state)
        drawn[np.argsort(path, kind="stable")] = by_state
        return drawn


class Precomputed:
    """No model of the observations: each one arrives as its log-likelihood under every state."""

    def __init__(self, states: Labels) -> None:
        self.shape: tuple[int, ...] = (len(states),)
        self.components: Labels | None = states

    def __str__(self) -> str:
        return "given log-likelihoods"

    def evidence(self, values: np.ndarray) -> LogLikelihoods:
        table = as_numbers(values)
        if np.isnan(table.max()):
            table = np.where(np.isnan(table).all(axis=1, keepdims=True), 0.0, table)
        return LogLikelihoods.of(table)

    def sample(self, path: Ints, rng: np.random.Generator) -> np.ndarray:
        raise ValueError("this HMM has no emission, so it cannot draw observations")


def _components(members: list[Any], axis: int) -> Labels | None:
    """The labels that any parameter carries on this axis of the batch."""
    carried = (names for member in members for names in families.batch_names(member, axis))
    return labels_of("component", next(carried, None))
