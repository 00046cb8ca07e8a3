"""The planner as a differentiable PyTensor Op."""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from askwise.inference.kernels.lanes import NARROW, WIDE
from askwise.inference.planning.for_samplers import flatten, kernels
from askwise.models.distributions.kernel_op import KernelOp
from askwise.models.worlds.mdp import MDP


def optimal_q(mdp: MDP, rewards: Any, rationality: Any | None, count: int) -> Any:
    """Optimal action values (S, A, n) for `rewards` (S, 1 or A, n).

    A `rationality` (n,) asks for the soft backup. Rewards that are not finite give NaN.
    """
    # Shared, not constant: constants would be compiled in, and every new MDP compiled afresh.
    parts = [pytensor.shared(part) for part in flatten(mdp.planner, soft=rationality is not None)]
    rationality = pt.ones((1, count)) if rationality is None else rationality[None]
    shape = (mdp.n_states, mdp.n_actions, count)
    table = pt.broadcast_to(rewards, shape).reshape((-1, count))
    return OptimalQ(wide=count > 2)(table, rationality, *parts).reshape(shape)


class _PlannerOp(KernelOp):
    __props__ = ("wide",)

    def __init__(self, wide: bool) -> None:
        self.wide = wide

    @property
    def kernels(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        return kernels(WIDE if self.wide else NARROW)


class OptimalQ(_PlannerOp):
    """Rewards (S * A, n) and rationalities (1, n) to optimal action values (S * A, n)."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return self.kernels[0]

    def make_node(self, rewards: Any, rationality: Any, *parts: Any) -> Apply:
        inputs = [pt.cast(rewards, "float64"), pt.cast(rationality, "float64"), *parts]
        return Apply(self, inputs, [inputs[0].type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> Sequence[Any]:
        return shapes[:1]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position < 2] for position in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        _, rationality, *parts = inputs
        gradients = OptimalQGradient(self.wide)(outputs[0], rationality, cotangents[0], *parts)
        return [*gradients, *(disconnected_type() for _ in parts)]


class OptimalQGradient(_PlannerOp):
    """A gradient in the action values to gradients in the rewards and the rationalities."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return self.kernels[1]

    def make_node(self, q: Any, rationality: Any, q_gradient: Any, *parts: Any) -> Apply:
        inputs = [q, rationality, pt.cast(q_gradient, "float64"), *parts]
        return Apply(self, inputs, [q.type(), rationality.type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> Sequence[Any]:
        return shapes[:2]
