"""A hidden Markov model as a PyMC distribution."""

import contextlib
import math
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import convert_dims, convert_shape
from pytensor.graph.basic import Variable
from pytensor.graph.utils import MissingInputError
from pytensor.tensor import TensorVariable
from scipy import sparse

from askwise.inference.chains.shapes import sequence_spans
from askwise.inference.chains.stationary import stationary
from askwise.models.chains.emissions import as_numbers
from askwise.models.chains.naming import by_state, carried_names, counted_up, state_names
from askwise.models.chains.sequences import Sequences, as_array, is_several
from askwise.models.distributions import chain_ops
from askwise.models.distributions.chain_ordered import Sorted
from askwise.models.distributions.chain_recovery import Recovery
from askwise.models.distributions.chain_variable import (
    PARTLY_MISSING,
    Chain,
    HiddenMarkovRV,
    check_distribution,
)
from askwise.models.distributions.fitted import note_time_series
from askwise.models.distributions.graphs import known_shape, now
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange, depth, names_along
from askwise.models.inputs.checks import distributions
from askwise.models.inputs.labels import Labels, labels_of

_NAMED_SYMBOLS = (
    "only observed values that are given directly can be matched to the emission's column labels: "
    "number its columns from 0, and give the data as those numbers"
)


class HiddenMarkov(pm.Distribution):
    """Observations emitted by a hidden Markov chain, with the states summed out.

    The log-probability has one term per step: that of the observation given the earlier ones.
    The terms add up to the log-likelihood, and ``pm.compute_log_likelihood`` stores them.

    Parameters
    ----------
    name : str
    initial : (states,) or "stationary"
        The distribution of the state at the first observation.
    transition : (states, states) or (time − 1, states, states)
        Rows are the states moved from. With three axes, entry t leads from step t to step t + 1.
    emission : distribution, list of distributions, or (states, symbols)
        Made with ``.dist()``: one whose last batch axis is the states, or one per state.
        Parameters of shape (time, states) vary with time. A matrix is a categorical emission.
    observed : array, list of arrays, or ``pm.Data``, optional
        NaN is summed out. A list holds sequences of any lengths, which are laid end to end.
        Leading axes of an array are independent sequences, and the parameters may have them too.
    lengths : (sequences,), optional
        Cuts the time axis into independent sequences.
    shape, dims : optional
        Of the observations, time included. Needed when there is no `observed`.

    Examples
    --------
    >>> with pm.Model():
    ...     rates = HiddenMarkov.ordered("rates", pm.Gamma.dist(2, 0.1), shape=2)
    ...     transition = pm.Dirichlet("transition", [[8, 2], [2, 8]])
    ...     emission = pm.Poisson.dist(rates)
    ...     y = HiddenMarkov("y", "stationary", transition, emission, observed=[9, 12, 31])
    """

    rv_type = HiddenMarkovRV

    def __new__(
        cls,
        name: str,
        initial: Any,
        transition: Any,
        emission: Any,
        *,
        observed: Any = None,
        lengths: Any = None,
        **kwargs: Any,
    ) -> TensorVariable:
        initial, transition, emission, symbols = _by_label(initial, transition, emission)
        if symbols is not None and (observed is None or isinstance(observed, Variable)):
            raise ValueError(_NAMED_SYMBOLS)
        if observed is not None:
            if not isinstance(observed, Variable):
                observed = _along_dims(observed, convert_dims(kwargs.get("dims")) or ())
                observed, lengths = _read(observed, lengths, _emissions(emission)[0], symbols)
            # PyMC casts the data to the variable's type, and NaN does not survive as an integer.
            if observed.dtype.startswith("float"):
                kwargs.setdefault("dtype", "float64")
        variable = super().__new__(
            cls, name, initial, transition, emission, observed=observed, lengths=lengths, **kwargs
        )
        note_time_series(variable)
        return variable

    @classmethod
    def dist(
        cls,
        initial: Any,
        transition: Any,
        emission: Any,
        *,
        lengths: Any = None,
        shape: Any = None,
        dtype: str | None = None,
    ) -> TensorVariable:
        """The distribution outside a model. To score counts with NaN, give ``dtype="float64"``."""
        initial, transition, emission, symbols = _by_label(initial, transition, emission)
        if symbols is not None:
            raise ValueError(_NAMED_SYMBOLS)
        emissions = _emissions(emission)
        if isinstance(initial, str):
            initial = cls.stationary(transition)

        size = _size(shape, lengths, emissions[0].owner.op.ndim_supp)
        cuts = chain_ops.as_lengths([size[-1]] if lengths is None else lengths)
        with contextlib.suppress(MissingInputError):  # The kernels check what has no value yet.
            _check_shapes(initial, transition, emissions, size)
        time = -1 - (len(emissions) == 1) - emissions[0].owner.op.ndim_supp
        varies = any(rv.ndim >= -time and rv.type.shape[time] != 1 for rv in emissions)
        chain = Chain(initial, transition, cuts, pt.constant(varies), emissions).resized(size)
        return HiddenMarkovRV.build(chain, dtype)

    @staticmethod
    def stationary(transition: Any) -> TensorVariable:
        """The distribution that `transition` leaves unchanged, with its gradient."""
        matrix = _by_label("stationary", transition, None)[1]
        if isinstance(matrix, pt.TensorConstant):
            return pt.constant(stationary(matrix.data))
        return chain_ops.stationary(matrix)

    @staticmethod
    def ordered(name: str, prior: TensorVariable, **kwargs: Any) -> TensorVariable:
        """Add a parameter that increases with the state, so that states cannot swap labels.

        Its distribution is that of independent draws from the scalar `prior`, sorted. Prior draws
        are sorted too, the density is normalised, and sampling starts from the prior's quantiles.
        Give the number of states as ``shape`` or ``dims``.
        """
        return Sorted(name, prior, **kwargs)

    @staticmethod
    def recover(
        idata: Any,
        var_name: str | None = None,
        *,
        model: Any = None,
        group: str = "posterior",
        new_data: bool = False,
    ) -> Recovery:
        """Get state probabilities, paths, imputations and forecasts from a fit.

        Parameters
        ----------
        idata : xarray.DataTree
            What ``pm.sample`` returned.
        var_name : str, optional
            Needed if the model has several observed `HiddenMarkov` variables.
        model : pm.Model, optional
            Needed outside its ``with`` block.
        group : str
            Where in `idata` the draws of the parameters are.
        new_data : bool
            Decode the data that the model holds now, though the draws were fit to others.
        """
        return Recovery(idata, var_name, model, group, new_data)


def _by_label(initial: Any, transition: Any, emission: Any) -> tuple[Any, Any, Any, Labels | None]:
    """The parameters without labels, in the order of the states, and any labels for the symbols."""
    states, symbols = labels_of("state", _state_names(initial, transition, emission)), None
    initial, transition = by_state(initial, transition, states)
    emission = arrange("emission", emission, [states, None])
    if (names := names_along(emission, 1)) is not None:
        symbols = labels_of("symbol", counted_up(names))
        emission = arrange("emission", emission, [None, symbols], missing=0.0)
    return (
        initial if isinstance(initial, str) else _probabilities("initial", initial),
        _probabilities("transition", transition),
        emission.to_numpy() if hasattr(emission, "to_numpy") else emission,
        None if symbols is None or symbols.numbered else symbols,
    )


def _state_names(*parameters: Any) -> Any:
    """A model's variables are in the order of its coordinates, whatever the dimension is called."""
    model, carried = pm.Model.get_context(error_if_none=False), carried_names(*parameters)
    if model is None or not carried:
        return state_names(*parameters)
    for dim in "state", *model.coords:
        if set(model.coords.get(dim) or ()) in map(set, carried):
            return model.coords[dim]
    return model.coords.get("state") or state_names(*parameters)


def _along_dims(observed: Any, dims: tuple[str, ...]) -> Any:
    """Sort the data by those of the model's coordinates that it carries."""
    axes: list[Any] = list(dims)
    carried = {
        name for axis in range(depth(observed)) for name in names_along(observed, axis) or ()
    }
    for axis, dim in enumerate(dims):
        index = pd.Index(pm.modelcontext(None).coords.get(dim) or [])
        if index.is_unique and index.isin(carried).any():
            labels = Labels(dim, len(index), index)
            axes[axis] = dim if labels.numbered else labels  # Row numbers say nothing of time.
    return arrange("observed", observed, axes)


def _is_symbolic(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_is_symbolic, values))
    return isinstance(values, Variable)


def _probabilities(name: str, values: Any) -> TensorVariable:
    if sparse.issparse(values):
        limits.check_size(f"{name}, made dense,", rows=values.shape[0], columns=values.shape[-1])
    checked = _stack(values) if _is_symbolic(values) else distributions(name, values)
    return pt.as_tensor(checked).astype("float64")


def _stack(values: Any) -> TensorVariable:
    """Accept nested lists that mix numbers and variables, such as ``[[1 - p, p], [0, 1]]``."""
    if isinstance(values, list | tuple):
        return pt.stack([_stack(part) for part in values])
    return pt.as_tensor(values if isinstance(values, Variable) else np.array(values, dtype=float))


def _emissions(emission: Any) -> tuple[TensorVariable, ...]:
    members = tuple(emission) if isinstance(emission, list | tuple) else (emission,)
    if any(hasattr(member, "rvs") for member in members):
        raise TypeError("emission must be a PyMC distribution such as pm.Poisson.dist(rates)")
    if not _is_symbolic(emission):
        return (pm.Categorical.dist(p=distributions("emission", emission)),)
    for member in members:
        check_distribution("emission", member)
    if len({(member.owner.op.ndim_supp, member.dtype[0]) for member in members}) > 1:
        raise ValueError("the states' emissions must be alike in shape, and all or none discrete")
    return members


def _read(
    observed: Any, lengths: Any, emission: TensorVariable, symbols: Labels | None
) -> tuple[TensorVariable, Any]:
    """Wrap the data in a constant, where PyMC does not look for NaN to impute."""
    event_ndim = emission.owner.op.ndim_supp
    one_run = is_several(observed, event_ndim) or depth(observed) == event_ndim + 1
    if one_run and not _is_symbolic(lengths):
        event = known_shape(emission)[emission.ndim - event_ndim :] if event_ndim else ()
        data = Sequences.read(observed, lengths, event)
        observed, lengths = data.values, data.lengths
    values = as_array(observed)
    if symbols is not None:
        seen, named, values = ~pd.isna(values), values, np.full(values.shape, np.nan)
        values[seen] = symbols.positions(named[seen])
    values = as_numbers(values).copy()
    if not values.size:
        raise ValueError("a sequence needs at least one step")
    if not event_ndim and values.ndim == 2 and values.shape[1] == 1 < len(values):
        raise ValueError("observed is a column, which would be many one-step sequences: flatten it")
    gaps = np.isnan(values).reshape(*values.shape[: values.ndim - event_ndim], -1)
    if (gaps.any(axis=-1) != gaps.all(axis=-1)).any():
        raise ValueError(PARTLY_MISSING)
    if emission.dtype.startswith("float"):
        return pt.constant(values), lengths
    known = values[~np.isnan(values)]
    if len(fractions := known[(known != known.round()) | np.isinf(known)]):
        raise ValueError(f"the emission is discrete, but {fractions[0]} was observed")
    return pt.constant(values.astype("int64") if known.size == values.size else values), lengths


def _known(length: Any) -> int | None:
    """The length of an axis, unless it can change."""
    [value] = pm.pytensorf.constant_fold([pt.as_tensor(length)], raise_not_constant=False)
    return None if isinstance(value, Variable) else int(value)


def _size(shape: Any, lengths: Any, event_ndim: int) -> tuple[Any, ...]:
    """The shape of the steps: ``(*batch, time)``."""
    fixed = lengths is not None and not _is_symbolic(lengths)
    if shape is None:
        if lengths is None:
            raise ValueError("give the number of steps, through observed, shape, dims or lengths")
        return (
            int(sequence_spans(lengths)[-1, 1]) if fixed else chain_ops.as_lengths(lengths).sum(),
        )
    axes = tuple(convert_shape(shape))
    if len(axes) <= event_ndim:
        raise ValueError(f"the observations need a time axis before the emission's {event_ndim}")
    size = tuple(_known(axis) or axis for axis in axes[: len(axes) - event_ndim])
    if fixed:
        sequence_spans(lengths, _known(size[-1]))
    return size


def _check_shapes(
    initial: TensorVariable,
    transition: TensorVariable,
    emissions: tuple[TensorVariable, ...],
    size: tuple[Any, ...],
) -> None:
    """Refuse shapes that do not fit the present data."""
    if initial.ndim != 1 or not 2 <= transition.ndim <= len(size) + 2:
        raise ValueError(
            "initial must have shape (states,), and transition (states, states) or "
            f"(time − 1, states, states), but they have {initial.type.shape} and "
            f"{transition.type.shape}"
        )
    batches = [known_shape(rv)[: rv.ndim - rv.owner.op.ndim_supp] for rv in emissions]
    if len(emissions) > 1:
        batches = [(*batch, len(emissions)) for batch in batches]
    *leading, rows, columns = known_shape(transition)
    [states], steps = known_shape(initial), int(now(size[-1]))
    limits.check_size(
        "the log-likelihoods", steps=math.prod(int(now(n)) for n in size), states=states
    )
    # Here `HMM` would read (states, d) parameters and (time, d) data.
    per_step = any(len(batch) == 2 and batch[0] > 1 for batch in batches)
    if len(size) > 1 and per_step and (len(emissions) > 1 or batches[0] == (states, steps)):
        raise ValueError(
            "the last axis of the data may be time, or the components of a vector. For vectors use "
            "a multivariate emission, such as pm.MvNormal.dist(means, np.eye(d)). For parameters "
            "that vary with time, give them a first axis of length 1, for the sequences"
        )
    for batch in batches:
        if len(batch) > 1 and batch[-2] not in (1, steps):
            raise ValueError(
                f"the emission's shape {batch} is read as (time, states), but there are {steps} "
                "steps. For vectors use a multivariate emission, such as pm.MvNormal"
            )
    counts = {
        "initial": states,
        "transition rows": rows,
        "transition columns": columns,
        "emission": batches[0][-1] if batches[0] else 1,
    }
    if len(set(counts.values())) > 1:
        raise ValueError(f"these disagree about the number of states: {counts}")
    moves = leading[-1] if leading else 1
    if moves not in (1, steps - 1):
        raise ValueError(f"transition holds {moves} moves, but {steps} steps need {steps - 1}")
