"""The random variable behind `HiddenMarkov`, and what PyMC asks of it."""

from dataclasses import dataclass, replace
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.raise_op import Assert
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from askwise.models.distributions import chain_ops

PARTLY_MISSING = "a vector observation must be wholly present or wholly NaN"


def check_distribution(name: str, candidate: Any) -> None:
    """Refuse anything but a distribution that belongs to no model."""
    op = getattr(getattr(candidate, "owner", None), "op", None)
    model = pm.Model.get_context(error_if_none=False)
    if not isinstance(op, RandomVariable | SymbolicRandomVariable) or (
        model is not None and candidate in model.basic_RVs
    ):
        raise TypeError(
            f"{name} must be a distribution made with .dist(), such as pm.Normal.dist(means, 1) "
            f"or pm.Categorical.dist(matrix), but is {candidate!r}"
        )


@dataclass(frozen=True, eq=False)
class Chain:
    """The symbolic parts of a hidden Markov model whose steps have shape ``(*batch, time)``.

    Attributes
    ----------
    initial : (K,)
    transition : (K, K), or broadcastable to (*batch, time − 1, K, K)
    lengths : (sequences,), which cuts up each run of `time` steps
    emission_varies
        A constant: whether the emission has parameters for each step, which no forecast can extend.
    emissions
        One distribution of size (*batch, time, K), or K of size (*batch, time).
    """

    initial: TensorVariable
    transition: TensorVariable
    lengths: TensorVariable
    emission_varies: TensorVariable
    emissions: tuple[TensorVariable, ...]

    @classmethod
    def of(cls, inputs: Any) -> "Chain":
        """Unpack the inputs of a `HiddenMarkovRV`."""
        _, initial, transition, lengths, emission_varies, *emissions = inputs
        return cls(initial, transition, lengths, emission_varies, tuple(emissions))

    @property
    def event_ndim(self) -> int:
        """The number of axes of one observation."""
        return self.emissions[0].owner.op.ndim_supp

    @property
    def size(self) -> tuple[Any, ...]:
        """``(*batch, time)``."""
        first = self.emissions[0]
        return tuple(first.shape)[: first.ndim - self.event_ndim - (len(self.emissions) == 1)]

    def resized(self, size: tuple[Any, ...]) -> "Chain":
        """The same chain with fresh emissions for steps of shape `size`."""
        if len(self.emissions) == 1:
            size = (*size, self.initial.type.shape[0] or self.initial.shape[0])
        emissions = tuple(change_dist_size(emission, size) for emission in self.emissions)
        return replace(self, emissions=emissions)

    def missing(self, value: TensorVariable) -> TensorVariable:
        """Which steps of `value` are NaN, (*batch, time)."""
        gaps, event = pt.isnan(value), tuple(range(value.ndim - self.event_ndim, value.ndim))
        if not event:
            return gaps
        whole = Assert(PARTLY_MISSING)
        return whole(gaps.all(event), pt.eq(gaps.all(event), gaps.any(event)).all())

    def log_likelihoods(self, value: TensorVariable) -> TensorVariable:
        """Each step's log-likelihood under each state, end to end: (T, K)."""
        value = _known_symbols(self.emissions, value)
        missing, steps = self.missing(value), len(self.size)
        # A gap borrows a real observation. A NaN would poison the gradient, even when masked.
        by_step = value.reshape((-1, *tuple(value.shape)[steps:]))
        spare = by_step[pt.argmin(missing.ravel().astype("int8"))]
        filled = pt.where(pt.isnan(value), pt.where(pt.isnan(spare), 1, spare), value)
        if len(self.emissions) == 1:
            table = _score(self.emissions[0], pt.expand_dims(filled, steps))
        else:
            table = pt.stack([_score(emission, filled) for emission in self.emissions], axis=-1)
        table = pt.where(missing[..., None], 0.0, table)
        return table.reshape((-1, table.shape[-1])) if steps > 1 else table

    def stack(self, by_emission: Any) -> TensorVariable:
        """Join one value per emission into (*batch, time, K, *event)."""
        return by_emission[0] if len(by_emission) == 1 else pt.stack(by_emission, len(self.size))


def end_to_end(
    transition: TensorVariable, lengths: TensorVariable, size: tuple[Any, ...]
) -> tuple[TensorVariable, TensorVariable]:
    """The transition and lengths once steps of shape `size` are laid out in one run."""
    *batch, time = size
    if batch and transition.ndim > 2:
        states = transition.shape[-1]
        moves = pt.broadcast_to(transition, (*batch, time - 1, states, states))
        unused = pt.broadcast_to(pt.eye(states), (*batch, 1, states, states))
        transition = pt.concatenate([moves, unused], axis=-3).reshape((-1, states, states))[:-1]
    return transition, pt.tile(lengths, pt.prod(batch)) if batch else lengths


def _over(options: TensorVariable, axis: int, initial: TensorVariable) -> TensorVariable:
    """`initial`, once its states are known to index that axis. Compiled indexing is unchecked."""
    same = Assert("the chain and its emissions disagree about the number of states")
    return same(initial, pt.eq(initial.shape[0], options.shape[axis]))


def _known_symbols(emissions: tuple[TensorVariable, ...], value: TensorVariable) -> TensorVariable:
    """Refuse data, though not a sampler's proposals, outside a categorical emission's columns."""
    categorical = all(isinstance(emission.owner.op, pm.Categorical) for emission in emissions)
    if not categorical or list(explicit_graph_inputs([value])):
        return value
    count = pt.max([emission.owner.inputs[-1].shape[-1] for emission in emissions])
    known = Assert("an observed symbol is not a column of the emission: count them from 0")
    return known(value, ~((value < 0) | (value >= count)).any())


def _score(emission: TensorVariable, value: TensorVariable) -> TensorVariable:
    if emission.dtype.startswith("float") or not value.dtype.startswith("float"):
        return pm.logp(emission, value.astype(emission.dtype))
    # Counts arrive as floats when some are missing, and must not be rounded in silence.
    counts = value.astype(emission.dtype)
    whole = pt.eq(counts, value).all(tuple(range(-emission.owner.op.ndim_supp, 0)))
    return pt.where(whole, pm.logp(emission, counts), -float("inf"))


class HiddenMarkovRV(SymbolicRandomVariable):
    """Observations of a hidden Markov chain. Its inputs are a generator, then a `Chain`."""

    default_output = 1
    _print_name = ("HiddenMarkov", r"\operatorname{HiddenMarkov}")

    @classmethod
    def build(cls, chain: Chain, dtype: str | None) -> TensorVariable:
        """Make the variable for a chain whose emissions already have their size."""
        rng = pt.random.shared_rng(seed=None)
        parts = (
            chain.initial,
            chain.transition,
            chain.lengths,
            chain.emission_varies,
            *chain.emissions,
        )
        inputs = [part.type() for part in (rng, *parts)]
        inner = Chain.of(inputs)
        steps = len(chain.size)
        options = chain.stack(inner.emissions)
        size = tuple(options.shape)[:steps]
        next_rng, uniforms = pt.random.uniform(size=size, rng=inputs[0], return_next_rng=True)
        moves, cuts = end_to_end(inner.transition, inner.lengths, size)
        initial = _over(options, steps, inner.initial)
        path = chain_ops.walk(initial, moves, uniforms.ravel(), cuts).reshape(size)
        chosen = pt.take_along_axis(options, pt.shape_padright(path, 1 + chain.event_ndim), steps)
        drawn = chosen.squeeze(steps).astype(dtype or options.dtype)

        op = cls(inputs=inputs, outputs=[next_rng, drawn], ndim_supp=1 + chain.event_ndim)
        return op(rng, *parts)

    def update(self, node: Any) -> dict[Any, Any]:
        return {node.inputs[0]: node.outputs[0]}

    def dist_params(self, node: Any) -> tuple[Any, ...]:
        return tuple(node.inputs[1:])


@_change_dist_size.register(HiddenMarkovRV)
def _resize(op: HiddenMarkovRV, rv: TensorVariable, new_size: Any, expand: bool = False) -> Any:
    chain = Chain.of(rv.owner.inputs)
    kept = chain.size if expand else chain.size[-1:]
    return op.build(chain.resized((*new_size, *kept)), rv.dtype)


@_support_point.register(HiddenMarkovRV)
def _typical_value(op: HiddenMarkovRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    chain = Chain.of(inputs)
    options = chain.stack([support_point(emission) for emission in chain.emissions])
    axis = len(chain.size)
    return pt.take(options, pt.argmax(_over(options, axis, chain.initial)), axis=axis)


@_logprob.register(HiddenMarkovRV)
def _terms(op: HiddenMarkovRV, values: Any, *inputs: Any, **_: Any) -> TensorVariable:
    """One term per step. They add up to the log-likelihood, and ArviZ sees each observation."""
    [value], chain = values, Chain.of(inputs)
    size = tuple(value.shape)[: value.ndim - chain.event_ndim]
    if len(size) > len(chain.size):
        chain = chain.resized(size)
    transition, lengths = end_to_end(chain.transition, chain.lengths, size)
    terms = chain_ops.one_step_terms(
        chain.initial, transition, chain.log_likelihoods(value), lengths
    )
    if len(size) > 1:
        terms = terms.reshape(size)
    return check_parameters(
        pt.where(chain.missing(value), 0.0, terms),
        *(chain.initial >= 0, pt.isclose(chain.initial.sum(), 1)),
        *(chain.transition >= 0, pt.isclose(chain.transition.sum(axis=-1), 1)),
        msg="initial and each row of transition are probabilities that sum to 1",
    )
