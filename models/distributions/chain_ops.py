"""A hidden Markov chain in a PyTensor graph: its likelihood, with gradients, and its paths.

initial : (K,)
transition : (K, K), or (T − 1, K, K) where entry t leads from step t to step t + 1
log_likelihoods : (T, K), with a row of zeros for a step without evidence
lengths : (sequences,), optional, which cuts the T steps into independent sequences
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.raise_op import Assert
from pytensor.tensor import TensorVariable

from askwise.inference.chains import for_samplers
from askwise.inference.chains.stationary import with_gradient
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
    uniforms = _floats("uniforms", uniforms, 1)
    return ChainWalk()(*_chain(initial, transition), _lengths(lengths, uniforms), uniforms)


def stationary(transition: Any) -> TensorVariable:
    """The distribution that a (K, K) transition leaves unchanged; NaN if there are several."""
    matrix = _floats("a transition with a stationary start", transition, 2)
    return ChainStationary()(matrix, pt.zeros(matrix.shape[:1], "float64"))[0]


def _floats(name: str, values: Any, *ndims: int) -> TensorVariable:
    tensor = pt.as_tensor(values).astype("float64")
    if tensor.ndim not in ndims:
        raise ValueError(f"{name} must have {' or '.join(map(str, ndims))} axes, not {tensor.ndim}")
    return tensor


def _chain(initial: Any, transition: Any) -> tuple[TensorVariable, TensorVariable]:
    moves = _floats("transition", transition, 2, 3)
    return _floats("initial", initial, 1), moves[None] if moves.ndim == 2 else moves


def as_lengths(lengths: Any) -> TensorVariable:
    """Lengths as integers, without rounding any."""
    given = pt.as_tensor(lengths, ndim=1)
    if given.dtype.startswith("float"):
        given = Assert("lengths must be whole numbers")(given, pt.eq(given, given.round()).all())
    return given.astype("int64")


def _lengths(lengths: Any, by_step: TensorVariable) -> TensorVariable:
    return by_step.shape[:1] if lengths is None else as_lengths(lengths)


class _ChainOp(KernelOp):
    """An Op whose outputs have these `dtypes`, and the shapes that `infer_shape` gives."""

    __props__: tuple[str, ...] = ()
    dtypes: tuple[str, ...]

    def make_node(self, *inputs: TensorVariable) -> Apply:
        shapes = self.infer_shape(None, [variable.type.shape for variable in inputs])
        kinds = zip(self.dtypes, shapes, strict=True)
        return Apply(self, inputs, [pt.tensor(dtype=dtype, shape=shape) for dtype, shape in kinds])


class _Pass(_ChainOp):
    __props__ = ("few",)

    def __init__(self, few: bool) -> None:
        self.few = few


class ChainTerms(_Pass):
    """The forward pass. The first output is the terms, and the rest are for the gradient."""

    dtypes = ("float64", "float64", "float64", "bool", "float64")
    kernel = property(lambda self: for_samplers.kernels(self.few)[0])

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        table = shapes[2]
        return [table[:1], table, table[:1], table[:1], table]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[differentiable, *[False] * 4] for differentiable in (True, True, True, False)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients = ChainGradient(self.few)(*inputs, cotangents[0].astype("float64"), *outputs)
        return [*gradients, DisconnectedType()()]


class ChainGradient(_Pass):
    """The backward pass."""

    dtypes = ("float64",) * 3
    kernel = property(lambda self: for_samplers.kernels(self.few)[1])

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return shapes[:3]


class ChainWalk(_ChainOp):
    """A simulated path."""

    dtypes = ("int64",)
    kernel = staticmethod(for_samplers.walk)

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return shapes[-1:]


class ChainStationary(_ChainOp):
    """The stationary distribution, and its gradient for the cotangent that is the second input."""

    dtypes = ("float64",) * 2
    kernel = staticmethod(with_gradient)

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return [shapes[0][:1], shapes[0]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True], [False, True]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("the stationary distribution has first derivatives only")
        return [self(inputs[0], cotangents[0].astype("float64"))[1], DisconnectedType()()]
