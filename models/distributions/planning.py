"""The planner as a differentiable PyTensor Op."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.replace import _vectorize_node
from pytensor.tensor.basic import Alloc

from askwise.inference.kernels.lanes import NARROW, WIDE
from askwise.inference.planning.for_samplers import kernels
from askwise.inference.planning.packing import pack
from askwise.models.distributions.kernel_op import KernelOp
from askwise.models.worlds.mdp import MDP


def optimal_q(mdp: MDP, rewards: Any, rationality: Any | None, count: Any) -> Any:
    """Optimal action values (S, A, n) for `rewards` (S, 1 or A, 1 or n).

    A `rationality` (n,) asks for the soft backup. Rewards that are not finite give NaN.
    """
    planner, soft = mdp.planner, rationality is not None
    # Shared, not constant: a constant would be compiled in, and every new MDP compiled afresh.
    packed = pytensor.shared(pack(planner.dynamics, planner.method_for(soft), soft))
    rationality = pt.broadcast_to(1.0 if rationality is None else rationality, (1, count))
    table = _unbroadcast(pt.broadcast_to(rewards, (*mdp.allowed.shape, count)))
    return OptimalQ(is_wide(rationality), mdp.n_actions)(table, rationality, packed)[0]


def is_wide(table: Any) -> bool:
    """Whether a table may have enough columns to be worth taking many at a time."""
    return table.type.shape[-1] not in (1, 2)


def _unbroadcast(table: Any) -> Any:
    """Leave broadcasting to the kernel, since PyTensor's own is slow to compile.

    That takes a known shape, or the gradient could not tell which axes to sum over.
    """
    while table.owner and isinstance(table.owner.op, Alloc):
        source = table.owner.inputs[0]
        if source.ndim < 3 or None in source.type.shape:
            break
        table = source
    return table


class PlannerOp(KernelOp):
    """An Op on tables with one column per reward. If `wide`, it takes many columns at a time."""

    __props__: tuple[str, ...] = ("wide",)

    def __init__(self, wide: bool) -> None:
        self.wide = wide

    @property
    def width(self) -> tuple[float, ...]:
        return WIDE if self.wide else NARROW


@_vectorize_node.register(PlannerOp)
def _as_more_columns(op: PlannerOp, node: Apply, *inputs: Any) -> list[Any]:
    """Lay a batch of tables side by side, so that one call solves them all."""
    cores = [core.ndim for core in node.inputs]
    # Any input with one axis describes the world, and has no columns.
    tables = [(x, core) for x, core in zip(inputs, cores, strict=True) if core > 1]
    shapes = [(*tuple(x.shape)[:-core], x.shape[-1]) for x, core in tables]
    frame = pt.broadcast_shape(*shapes, arrays_are_shapes=True)  # The batch's axes, then columns.
    count = pt.prod(frame)

    def side_by_side(table: Any, core: int) -> Any:
        rows = tuple(table.shape)[-core:-1]
        table = pt.broadcast_to(table, (*frame[:-1], *rows, frame[-1]))
        return pt.moveaxis(table, list(range(-core, -1)), list(range(core - 1))).reshape(
            (*rows, count)
        )

    wide = type(op)(**{**op._props_dict(), "wide": True})
    merged = [side_by_side(x, n) if n > 1 else x for x, n in zip(inputs, cores, strict=True)]
    results = []
    for found, core in zip(wide.make_node(*merged).outputs, node.outputs, strict=True):
        rows = core.ndim - 1
        apart = found.reshape((*tuple(found.shape)[:-1], *frame))
        apart = pt.moveaxis(apart, list(range(rows)), list(range(-rows - 1, -1)))
        results.append(pt.specify_shape(apart, (*[None] * (len(frame) - 1), *core.type.shape)))
    return results


class OptimalQ(PlannerOp):
    """Rewards (S, 1 or A, 1 or n) and rationalities (1, n) to optimal action values (S, A, n).

    The second output holds factors, for the gradient.
    """

    __props__ = ("wide", "n_actions")

    def __init__(self, wide: bool, n_actions: int) -> None:
        self.wide, self.n_actions = wide, n_actions

    @property
    def kernel(self) -> Callable[..., Any]:
        return kernels(self.width)[0]

    def make_node(self, rewards: Any, rationality: Any, packed: Any) -> Apply:
        inputs = [pt.cast(rewards, "float64"), pt.cast(rationality, "float64"), packed]
        shape = rewards.type.shape[0], self.n_actions, rationality.type.shape[1]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=shape), pt.dmatrix()])

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False], [True, False], [False, False]]

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        (rewards, rationality, packed), (q, shelf) = inputs, outputs
        by_reward, by_rationality = OptimalQGradient(self.wide)(
            q, rationality, cotangents[0], shelf, packed
        )
        repeated = tuple(np.flatnonzero(rewards.type.broadcastable).tolist())
        return [by_reward.sum(repeated, keepdims=True), by_rationality, disconnected_type()]


class OptimalQGradient(PlannerOp):
    """A gradient in the action values to gradients in the rewards and the rationalities."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return kernels(self.width)[1]

    def make_node(self, q: Any, rationality: Any, q_gradient: Any, *rest: Any) -> Apply:
        inputs = [q, rationality, pt.cast(q_gradient, "float64"), *rest]
        return Apply(self, inputs, [q.type(), rationality.type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> Sequence[Any]:
        return shapes[:2]
