"""A hidden Markov model whose parameters are known."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, Seed
from askwise.inference.chains import markov, passes
from askwise.inference.chains.edges import Transition
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.chains.stationary import stationary
from askwise.models.chains.emissions import Categorical, as_emission
from askwise.models.chains.naming import by_state, state_names
from askwise.models.chains.online import OnlineFilter
from askwise.models.chains.orders import Histories, read_initial, read_transition
from askwise.models.chains.sequences import Sequences, check_forecast
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import paired
from askwise.models.inputs.checks import whole_number
from askwise.models.inputs.labels import Labels, labels_of

_MOST_EXPLICIT = 10_000


class Simulation(NamedTuple):
    """Hidden states, and what they emitted."""

    states: xr.DataArray
    observations: xr.DataArray


class HMM:
    """A Markov chain of hidden states, each of which emits an observation.

    Every method that takes observations `y` takes one sequence, a list of sequences, or several
    end to end with their `lengths`. NaN is a missing observation, and is summed out. Results for
    several sequences lie end to end, with a ``sequence`` coordinate along ``time``.

    Parameters
    ----------
    initial : (states,) or "stationary"
        The distribution of the state at the first observation.
    transition : (states, states), dense or sparse, or (moves, states, states)
        Rows are the states moved from. With three axes, entry t leads from step t to step t + 1,
        counting several sequences end to end.
    emission : (states, symbols), SciPy distribution, list of them, or None
        A matrix of probabilities; a frozen distribution with one parameter value per state; or
        one distribution per state, which may be multivariate. With None, `y` is itself a
        (time, states) matrix of log-likelihoods.
    states : sequence of hashable, optional
        Labels for the states; by default those that `transition` carries, or else another
        parameter. Whatever is labelled is matched to them, SciPy parameters included.
    symbols : sequence of hashable, optional
        Labels for the columns of an emission matrix. Observations are then given by label.
    order : int
        How many past states the next depends on. `transition` has that many axes before its last,
        oldest first, and `initial` is the joint distribution of the first `order` states.

    Examples
    --------
    >>> umbrella = [[0.1, 0.9], [0.8, 0.2]]
    >>> weather = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], umbrella, ["rain", "dry"])
    >>> weather.viterbi([1, 1, 1, 0]).values.tolist()
    ['rain', 'rain', 'rain', 'dry']
    """

    def __init__(
        self,
        initial: ArrayLike,
        transition: ArrayLike | Transition,
        emission: Any = None,
        states: Iterable[Hashable] | None = None,
        *,
        symbols: Iterable[Hashable] | None = None,
        order: int = 1,
    ) -> None:
        order = whole_number("order", order)
        names = state_names(initial, transition, emission, order) if states is None else states
        named = labels_of("state", names)
        initial, transition = by_state(initial, transition, named, order)
        self._transition = read_transition(transition, order)
        self._initial = read_initial(initial, self._transition, order)
        self._chain = Histories.of(self._initial, self._transition)
        self._states = Labels("state", self._chain.states, named)
        self._emission = as_emission(emission, self._states, symbols)

    def __repr__(self) -> str:
        notes = [f"states {self._states}", f"emitting {self._emission}"]
        if self.order > 1:
            notes.append(f"order {self.order}")
        if self._chain.transition.ndim == 3:
            notes.append(f"varying over {len(self._transition)} moves")
        return f"HMM({', '.join(notes)})"

    @property
    def states(self) -> Labels:
        """The labels of the states."""
        return self._states

    @property
    def order(self) -> int:
        """How many past states the next depends on."""
        return self._chain.order

    @property
    def initial(self) -> Floats:
        """The distribution of the first state, or of the first `order` states. Read-only."""
        return self._initial

    @property
    def transition(self) -> Transition:
        """The transition probabilities, read-only or as a sparse copy."""
        dense = isinstance(self._transition, np.ndarray)
        return self._transition if dense else self._transition.copy()

    def log_likelihood(self, y: Any, lengths: ArrayLike | None = None) -> float:
        """The log-probability of the observations, −inf if they are impossible."""
        return self._run(passes.log_likelihood, self._read(y, lengths))

    def one_step_terms(self, y: Any, lengths: ArrayLike | None = None) -> xr.DataArray:
        """The log-probability of each observation given the earlier ones, (time,)."""
        data = self._read(y, lengths)
        terms = self._run(passes.one_step_terms, data)
        return xr.DataArray(terms, data.coords, ["time"], name="log_likelihood")

    def log_joint(self, path: Any, y: Any, lengths: ArrayLike | None = None) -> float:
        """The log-probability of a path of state labels, end to end, together with `y`."""
        data = self._read(y, lengths)
        visited = self._states.positions(paired(pd.Series(index=data.times), path))
        if len(visited) != len(data.values):
            raise ValueError(f"the path has {len(visited)} steps, but y has {len(data.values)}")
        limits.check_size("the log-likelihoods", steps=len(visited), states=len(self._states))
        on_path = visited[:, None] == np.arange(len(self._states))
        table = np.where(on_path, self._emission.evidence(data.values).matrix(), -np.inf)
        chain, evidence = self._chain, self._chain.spread(LogLikelihoods.of(table))
        return passes.log_likelihood(chain.initial, chain.transition, evidence, data.lengths)

    def filter(self, y: Any, lengths: ArrayLike | None = None) -> xr.DataArray:
        """The distribution of each state given the observations up to it, (time, state)."""
        data = self._read(y, lengths)
        return self._by_state(self._run(passes.filter_states, data), ["time"], data.coords)

    def online(self) -> OnlineFilter:
        """A filter that has seen nothing yet, and takes one observation at a time."""
        with np.errstate(divide="ignore"):
            logs = np.log(self._chain.initial)
        return OnlineFilter(self._chain, self._emission, self._states, logs)

    def smooth(self, y: Any, lengths: ArrayLike | None = None) -> xr.DataArray:
        """The distribution of each state given its whole sequence, (time, state)."""
        data = self._read(y, lengths)
        return self._by_state(self._run(passes.smooth_states, data), ["time"], data.coords)

    def viterbi(self, y: Any, lengths: ArrayLike | None = None) -> xr.DataArray:
        """The most likely path, as (time,) labels."""
        data = self._read(y, lengths)
        return self._as_path(self._run(passes.viterbi, data), ["time"], data.coords)

    def sample_paths(
        self, y: Any, draws: int = 1, *, lengths: ArrayLike | None = None, random_seed: Seed = None
    ) -> xr.DataArray:
        """Independent draws of the whole path given the observations, as (draw, time) labels."""
        data, draws = self._read(y, lengths), whole_number("draws", draws)
        limits.check_size("the paths", draws=draws, steps=len(data.values))
        paths = self._run(passes.sample_paths, data, draws=draws, random_seed=random_seed)
        return self._as_path(paths, ["draw", "time"], data.coords)

    def predict(self, y: Any, steps: int = 1, *, lengths: ArrayLike | None = None) -> xr.DataArray:
        """The distribution of the state 1 to `steps` steps after the last observation.

        The result is (step, state), with a leading ``sequence`` axis for several sequences.
        """
        data, steps = self._read(y, lengths), whole_number("steps", steps)
        check_forecast(steps, sequences=data.count, states=len(self._chain.initial))
        ahead = self._run(passes.forecast_states, data, steps=steps)
        coords = {"sequence": np.arange(len(ahead)), "step": np.arange(1, steps + 1)}
        predicted = self._by_state(ahead, list(coords), coords)
        return predicted.isel(sequence=0, drop=True) if data.lengths is None else predicted

    def predict_observations(
        self, y: Any, steps: int = 1, values: Any = None, *, lengths: ArrayLike | None = None
    ) -> xr.DataArray:
        """The probability, or density, of observing each of `values` 1 to `steps` steps ahead.

        The result is (step, observation), with a leading ``sequence`` axis for several sequences.
        With an emission matrix, `values` defaults to every symbol.
        """
        if values is None:
            if not isinstance(self._emission, Categorical):
                raise ValueError("say which values to predict: only symbols can all be listed")
            values = self._emission.symbols.index
        candidates, sequences = self._read(values, None).values, self._read(y, lengths).count
        check_forecast(whole_number("steps", steps), sequences=sequences, values=len(candidates))
        limits.check_size("the likelihoods", values=len(candidates), states=len(self._states))
        likelihoods = xr.DataArray(
            np.exp(self._emission.evidence(candidates).matrix()),
            {"observation": candidates} if candidates.ndim == 1 else {},
            ["observation", "state"],
        )
        predicted = self.predict(y, steps, lengths=lengths)
        return predicted.dot(likelihoods, dim="state").rename("probability")

    def simulate(self, steps: int | ArrayLike, *, random_seed: Seed = None) -> Simulation:
        """Draw `steps` states and observations, or several sequences given a list of lengths."""
        several = np.ndim(steps) > 0
        lengths = np.asarray(steps if several else [whole_number("steps", steps)])
        # Each step has a uniform draw, a state, its label and its place among that state's visits.
        numbers = 4 + math.prod(self._emission.shape)
        limits.check_size("the simulation", steps=int(lengths.sum(dtype=float)), numbers=numbers)
        chain, rng = self._chain, np.random.default_rng(random_seed)
        path = markov.simulate_states(chain.initial, chain.transition, lengths, rng)
        values = self._emission.sample(chain.latest(path), rng)
        coords = Sequences(values, lengths if several else None).coords
        states = self._as_path(path, ["time"], coords)
        dims = ["time", *(f"component_{axis}" for axis in range(values.ndim - 1))]
        if self._emission.components is not None:
            coords = {**coords, "component_0": self._emission.components.index.rename(None)}
        return Simulation(states, xr.DataArray(values, coords, dims, name="observation"))

    def stationary(self) -> pd.Series:
        """The long-run share of time spent in each state. An error if it depends on the start."""
        shares = self._chain.collapse(stationary(self._chain.transition))
        return pd.Series(shares, self._states.index, name="probability")

    def to_pymc(self, y: Any, lengths: ArrayLike | None = None) -> Any:
        """The same model as a ``pm.Model`` with one categorical variable per hidden state.

        The free variables are ``state_0``, ``state_1`` and so on, and ``state`` stacks them, as
        positions. The observations that are not missing are ``y``. This suits short sequences;
        `HiddenMarkov` sums the states out, and suits any length.
        """
        from askwise.models.chains.explicit import explicit_model

        data = self._read(y, lengths)
        limits.check_count("steps, each a PyMC variable,", len(data.values), _MOST_EXPLICIT)
        start = self._chain.latest(self._run(passes.viterbi, data))
        return explicit_model(self._initial, self._transition, self._emission, data, start)

    def _read(self, y: Any, lengths: ArrayLike | None) -> Sequences:
        return Sequences.read(y, lengths, self._emission.shape, self._emission.components)

    def _run[R](self, run: Callable[..., R], data: Sequences, **options: Any) -> R:
        chain = self._chain
        if run is not passes.log_likelihood:  # The others keep a row for each step.
            limits.check_size("this pass", steps=len(data.values), states=len(chain.initial))
        evidence = chain.spread(self._emission.evidence(data.values))
        return run(chain.initial, chain.transition, evidence, data.lengths, **options)

    def _by_state(self, shares: Floats, dims: list[str], coords: dict[Any, Any]) -> xr.DataArray:
        coords = {**coords, "state": self._states.index}
        shares = self._chain.collapse(shares)
        return xr.DataArray(shares, coords, [*dims, "state"], name="probability")

    def _as_path(self, path: Ints, dims: list[str], coords: dict[Any, Any]) -> xr.DataArray:
        path = self._chain.latest(path)
        # The fast path keeps xarray from searching a million labels for dates.
        labels = path if self._states.numbered else self._states.index.to_numpy()[path]
        return xr.DataArray(xr.Variable(dims, labels, fastpath=True), coords, name="state")
