"""A hidden Markov model as a PyMC distribution."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import convert_shape
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

from askwise.inference.chains.shapes import sequence_spans
from askwise.inference.chains.stationary import stationary
from askwise.models.chains.emissions import as_numbers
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
from askwise.models.inputs.checks import distributions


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
        if observed is not None:
            [first, *_] = _emissions(emission)
            if not isinstance(observed, Variable):
                observed, lengths = _read(observed, lengths, first)
            # PyMC casts the data to the variable's type, and NaN does not survive as an integer.
            if observed.dtype.startswith("float"):
                kwargs.setdefault("dtype", "float64")
        return super().__new__(
            cls, name, initial, transition, emission, observed=observed, lengths=lengths, **kwargs
        )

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
        emissions = _emissions(emission)
        if isinstance(initial, str):
            if initial != "stationary":
                raise ValueError(f"initial must be probabilities or 'stationary', not {initial!r}")
            initial = cls.stationary(transition)
        initial = _probabilities("initial", initial)
        transition = _probabilities("transition", transition)

        size = _size(shape, lengths, emissions[0].owner.op.ndim_supp)
        cuts = pt.as_tensor([size[-1]] if lengths is None else lengths, ndim=1).astype("int64")
        varies = _check_shapes(initial, transition, emissions, size)
        chain = Chain(initial, transition, cuts, emissions).resized(size)
        return HiddenMarkovRV.build(chain, dtype, varies)

    @staticmethod
    def stationary(transition: Any) -> TensorVariable:
        """The distribution that `transition` leaves unchanged, with its gradient."""
        matrix = _probabilities("transition", transition)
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
        idata: Any, var_name: str | None = None, *, model: Any = None, group: str = "posterior"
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
        """
        return Recovery(idata, var_name, model, group)


def _is_symbolic(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_is_symbolic, values))
    return isinstance(values, Variable)


def _probabilities(name: str, values: Any) -> TensorVariable:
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


def _read(observed: Any, lengths: Any, emission: TensorVariable) -> tuple[TensorVariable, Any]:
    """Wrap the data in a constant, where PyMC does not look for NaN to impute."""
    event_ndim = emission.owner.op.ndim_supp
    if is_several(observed, event_ndim):
        data = Sequences.read(observed, lengths, np.shape(observed[0])[1:])
        observed, lengths = data.values, data.lengths
    values = as_numbers(as_array(observed)).copy()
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
    for fraction in known[(known != known.round()) | np.isinf(known)][:1]:
        raise ValueError(f"the emission is discrete, but {fraction} was observed")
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
        return (int(sequence_spans(lengths)[-1, 1]) if fixed else pt.sum(lengths),)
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
) -> bool:
    """Refuse the mismatches that are already visible. Say if the emission varies with time."""
    if initial.ndim != 1 or not 2 <= transition.ndim <= len(size) + 2:
        raise ValueError(
            "initial must have shape (states,), and transition (states, states) or "
            f"(time − 1, states, states), but they have {initial.type.shape} and "
            f"{transition.type.shape}"
        )
    batches = [rv.type.shape[: rv.ndim - rv.owner.op.ndim_supp] for rv in emissions]
    if len(emissions) > 1:
        batches = [(*batch, len(emissions)) for batch in batches]
    counts = {
        "initial": initial.type.shape[0],
        "transition rows": transition.type.shape[-2],
        "transition columns": transition.type.shape[-1],
        "emission": batches[0][-1] if batches[0] else 1,
    }
    if len(set(counts.values()) - {None}) > 1:
        raise ValueError(f"these disagree about the number of states: {counts}")
    moves, steps = transition.type.shape[-3] if transition.ndim > 2 else 1, _known(size[-1])
    if steps and moves not in (None, 1, steps - 1):
        raise ValueError(f"transition holds {moves} moves, but {steps} steps need {steps - 1}")
    return any(len(batch) > 1 and batch[-2] != 1 for batch in batches)
