"""A hidden Markov chain in a PyTensor graph: its likelihood, with gradients, and its paths.

initial : (K,)
transition : (K, K), or (T − 1, K, K) where entry t leads from step t to step t + 1
log_likelihoods : (T, K), with a row of zeros for a step without evidence
lengths : (sequences,), optional, which cuts the T steps into independent sequences
"""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from askwise.inference.chains import for_samplers
from askwise.models.distributions.kernel_op import KernelOp


def one_step_terms(
    initial: Any, transition: Any, log_likelihoods: Any, lengths: Any = None
) -> TensorVariable:
    """The log-probability of each step's evidence given the earlier steps, (T,).

    Any function of the terms can be differentiated, once, for the cost of one backward pass.
    """
    table = _floats("log_likelihoods", log_likelihoods, 2)
    start, moves = _chain(initial, transition)
    states = start.type.shape[0] or moves.type.shape[-1] or table.type.shape[1]
    few = states is not None and states <= for_samplers.FEW_STATES
    return ChainTerms(few)(start, moves, table, _lengths(lengths, table))[0]


def log_likelihood(
    initial: Any, transition: Any, log_likelihoods: Any, lengths: Any = None
) -> TensorVariable:
    """The log-probability of all the evidence, with the states summed out."""
    return one_step_terms(initial, transition, log_likelihoods, lengths).sum()


def walk(initial: Any, transition: Any, uniforms: Any, lengths: Any = None) -> TensorVariable:
    """Turn (T,) uniform draws into a path of the chain."""
    return ChainWalk()(*_chain(initial, transition), _lengths(lengths, uniforms), uniforms)


def stationary(transition: Any) -> TensorVariable:
    """The distribution that a (K, K) transition leaves unchanged; NaN if there are several."""
    return ChainStationary()(_floats("a transition with a stationary start", transition, 2))[0]


def _floats(name: str, values: Any, *ndims: int) -> TensorVariable:
    tensor = pt.as_tensor(values).astype("float64")
    if tensor.ndim not in ndims:
        raise ValueError(f"{name} must have {' or '.join(map(str, ndims))} axes, not {tensor.ndim}")
    return tensor


def _chain(initial: Any, transition: Any) -> tuple[TensorVariable, TensorVariable]:
    moves = _floats("transition", transition, 2, 3)
    if moves.ndim == 2:
        return _floats("initial", initial, 1), moves[None]
    return _floats("initial", initial, 1), moves


def _lengths(lengths: Any, by_step: TensorVariable) -> TensorVariable:
    return by_step.shape[:1] if lengths is None else pt.as_tensor(lengths, ndim=1).astype("int64")


class _Pass(KernelOp):
    __props__ = ("few",)

    def __init__(self, few: bool) -> None:
        self.few = few


class ChainTerms(_Pass):
    """The forward pass. The first output is the terms, and the rest are for the gradient."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return for_samplers.kernels(self.few)[0]

    def make_node(self, *inputs: TensorVariable) -> Apply:
        steps, states = inputs[2].type.shape
        by_step = [pt.tensor(dtype="float64", shape=shape) for shape in [(steps,), (steps, states)]]
        return Apply(
            self, inputs, [*by_step, *(kind.type() for kind in by_step), pt.vector(dtype="bool")]
        )

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        *_, table, lengths = shapes
        return [table[:1], table, table[:1], table, lengths]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[differentiable, *[False] * 4] for differentiable in (True, True, True, False)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients = ChainGradient(self.few)(*inputs, *outputs, cotangents[0].astype("float64"))
        return [*gradients, DisconnectedType()()]


class ChainGradient(_Pass):
    """The backward pass."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return for_samplers.kernels(self.few)[1]

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [variable.type() for variable in inputs[:3]])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        return shapes[:3]


class ChainWalk(KernelOp):
    """A simulated path."""

    __props__ = ()

    @property
    def kernel(self) -> Callable[..., Any]:
        return for_samplers.walk

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.tensor(dtype="int64", shape=inputs[-1].type.shape)])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        return shapes[-1:]


class ChainStationary(KernelOp):
    """The stationary distribution. The second output is for the gradient."""

    __props__ = ()

    @property
    def kernel(self) -> Callable[..., Any]:
        return for_samplers.stationary_and_response

    def make_node(self, transition: TensorVariable) -> Apply:
        distribution = pt.tensor(dtype="float64", shape=transition.type.shape[:1])
        return Apply(self, [transition], [distribution, transition.type()])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        return [shapes[0][:1], shapes[0]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        distribution, response = outputs
        gain = (response * cotangents[0]).sum(axis=1)
        return [distribution[:, None] * (gain - gain[:, None])]
