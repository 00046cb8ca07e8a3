"""Sampling a free reward per state in terms of its values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.raise_op import CheckAndRaise

from askwise.inference.planning.elimination import analyse
from askwise.inference.planning.iteration import Method
from askwise.inference.planning.packing import pack
from askwise.inference.planning.value_space import Chart, kernels, random_walk
from askwise.models.distributions.planning import PlannerOp, is_wide, optimal_q
from askwise.models.inputs import checks
from askwise.models.worlds.mdp import MDP

_MOST_FILL = 2_000_000
_MOST_WORK = 5e8  # Multiply-adds in a factorisation: about a second for each gradient.


def value_space(mdp: MDP, temperature: float = 0.3) -> "ValueSpace":
    """A PyMC transform that samples a free reward per state in terms of its values.

    The prior and the posterior are unchanged, and the draws are still rewards. But choices speak
    of values, so the posterior is much rounder there, and NUTS takes far fewer steps.

    Parameters
    ----------
    mdp
        The world. The reward's last axis is its states, and any earlier axes are subjects.
    temperature
        How softly the values take the best action, in units of reward. It affects only the speed,
        which is best near ``0.3 / rationality``.

    Examples
    --------
    ``pm.Normal("reward", 0, 10, shape=mdp.n_states, transform=aw.value_space(mdp))``
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"value_space needs an MDP, not {type(mdp).__name__}")
    if not 0 < checks.number("temperature", temperature, 0) < np.inf:
        raise ValueError(f"temperature must be positive and finite, but is {temperature}")
    return ValueSpace(mdp, float(temperature))


class ValueSpace(Transform):
    """A bijection between rewards and the points that NUTS moves. `value_space` makes one.

    `askwise.inference.planning.value_space` says how a point stands for soft optimal values.
    """

    name = "values"
    ndim_supp = 1

    def __init__(self, mdp: MDP, temperature: float) -> None:
        self.mdp, self.temperature = mdp, temperature
        packed = pack(mdp.planner.dynamics, _eliminating(mdp), soft=True)
        self._chart = Chart.of(mdp.planner, packed, temperature)
        # Constants, however large: PyMC does not let a transform bring in shared variables.
        self._inputs = pt.constant(self._chart.flat), pt.constant(packed)

    def __repr__(self) -> str:
        return f"value_space({self.mdp!r}, temperature={self.temperature:g})"

    def forward(self, value: Any, *inputs: Any) -> Any:
        """From rewards (..., S) to points."""
        value, mdp, chart = pt.as_tensor(value), self.mdp, self._chart
        rewards, live = self._columns(value), np.flatnonzero(~mdp.is_terminal)
        count = rewards.type.shape[1] or rewards.shape[1]
        q = optimal_q(mdp, rewards[:, None], pt.full((count,), chart.sharpness), count)
        values = pt.logsumexp(chart.sharpness * q[live], axis=1) / chart.sharpness
        ahead = pt.where(mdp.allowed[..., None], q - rewards[:, None], 0)
        earned = values - (random_walk(mdp.allowed)[..., None] * ahead).sum(axis=1)[live]
        points = earned - chart.gain / (1 + chart.gain) * earned.mean(axis=0)
        return _shaped_like(value, rewards[live].set(points))

    def backward(self, value: Any, *inputs: Any) -> Any:
        """From points (..., S) to rewards."""
        value = pt.as_tensor(value)
        points = self._columns(value)
        return _shaped_like(value, RewardsOfPoints(is_wide(points))(points, *self._inputs)[0])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """The log determinant of the Jacobian of `backward`, (...)."""
        value = pt.as_tensor(value)
        points = self._columns(value)
        _, policy = RewardsOfPoints(is_wide(points))(points, *self._inputs)
        found, _ = LogDeterminant(is_wide(points))(points, policy, *self._inputs)
        found = (found + self._chart.log_determinant).reshape(tuple(value.shape)[:-1])
        return pt.specify_shape(found, value.type.shape[:-1])

    def _columns(self, array: Any) -> Any:
        """Turn (..., S) into (S, n)."""
        size, shape = self.mdp.n_states, array.type.shape
        wrong = (
            f"value_space needs a reward whose last axis is the {size} states, terminal ones "
            "included; sample any other reward with no transform"
        )
        if not shape or shape[-1] not in (size, None):
            raise ValueError(f"got shape {shape}, but {wrong}")
        if shape[-1] is None:
            array = CheckAndRaise(ValueError, wrong)(array, pt.eq(array.shape[-1], size))
        return pt.join_dims(array, 0, array.ndim - 1).T.astype("float64")


def _eliminating(mdp: MDP) -> Method:
    """The planner's method with a pattern for its factors, even if it plans without them."""
    method = mdp.planner.method_for(soft=True)
    if len(method.pattern.order):
        return method
    pattern = analyse(mdp.planner.dynamics, min(mdp.n_states**2, _MOST_FILL))
    if pattern is None or pattern.work > _MOST_WORK:
        raise ValueError(
            f"the {mdp.n_states:,} states of this world are too many, or too tangled, for the "
            "determinant that value_space needs; leave the transform out"
        )
    return method._replace(pattern=pattern)


def _shaped_like(array: Any, columns: Any) -> Any:
    shaped = columns.T.reshape(tuple(array.shape)).astype(pytensor.config.floatX)
    return pt.specify_shape(shaped, array.type.shape)


class _OfPoints(PlannerOp):
    """A function of its first input, with a second output that serves only its gradient."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position == 0] * 2 for position in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("value_space has first derivatives only")
        gradient = self.gradient(cotangents[0].astype("float64"), outputs[1], *inputs[-2:])
        return [gradient, *(disconnected_type() for _ in inputs[1:])]

    def gradient(self, cotangent: Any, helper: Any, *space: Any) -> Any:
        raise NotImplementedError


class RewardsOfPoints(_OfPoints):
    """Points (S, n) to rewards (S, n) and the softmax policy (S * A, n)."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return kernels(self.width).rewards

    def make_node(self, points: Any, *rest: Any) -> Apply:
        return Apply(self, [points, *rest], [points.type(), pt.dmatrix()])

    def gradient(self, cotangent: Any, helper: Any, *space: Any) -> Any:
        return RewardsOfPointsGradient(self.wide)(helper, cotangent, *space)


class RewardsOfPointsGradient(PlannerOp):
    """A gradient in the rewards to one in the points."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return kernels(self.width).pull_back

    def make_node(self, policy: Any, gradient: Any, *space: Any) -> Apply:
        return Apply(self, [policy, gradient, *space], [gradient.type()])


class LogDeterminant(_OfPoints):
    """Points (S, n) and their policy to the log determinant (n,) and its gradient (S, n)."""

    @property
    def kernel(self) -> Callable[..., Any]:
        return kernels(self.width).log_determinant

    def make_node(self, points: Any, *rest: Any) -> Apply:
        found = pt.tensor(dtype="float64", shape=points.type.shape[1:])
        return Apply(self, [points, *rest], [found, points.type()])

    def gradient(self, cotangent: Any, helper: Any, *space: Any) -> Any:
        return cotangent * helper
