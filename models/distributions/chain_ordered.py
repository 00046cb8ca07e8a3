"""Sorted draws from a prior, which give the states of a fit the same labels in every chain."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.distributions.transforms import _default_transform, ordered
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from askwise.models.distributions.chain_variable import check_distribution

_DRAWS_PER_QUANTILE = 200


class SortedRV(SymbolicRandomVariable):
    """Independent draws, sorted. PyMC's `ordered` transform alone leaves prior draws unsorted."""

    _print_name = ("Sorted", r"\operatorname{Sorted}")

    @classmethod
    def build(cls, draws: TensorVariable) -> TensorVariable:
        inner = draws.type()
        return cls(inputs=[inner], outputs=[pt.sort(inner, axis=-1)], ndim_supp=1)(draws)

    def update(self, node: Any) -> dict[Any, Any]:
        return {}

    def dist_params(self, node: Any) -> tuple[Any, ...]:
        return tuple(node.inputs)


class Sorted(pm.Continuous):
    """The order statistics of a continuous scalar distribution, along the last axis."""

    rv_type = SortedRV

    @classmethod
    def dist(cls, prior: TensorVariable, *, shape: Any = None) -> TensorVariable:
        check_distribution("prior", prior)
        if prior.ndim or not prior.dtype.startswith("float"):
            raise ValueError("the prior must be one continuous scalar distribution for all states")
        if shape is None:
            raise ValueError("give the number of states, as shape or dims")
        return SortedRV.build(change_dist_size(prior, pm.distributions.shape_utils.to_tuple(shape)))


class _Increasing(Transform):
    """The prior's own transform, then an ordering in the space where it is unbounded."""

    name = "ordered"
    ndim_supp = 1

    def __init__(self, bounds: Transform) -> None:
        self.bounds = bounds

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return ordered.forward(self.bounds.forward(value, *inputs[0].owner.inputs))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.bounds.backward(ordered.backward(value), *inputs[0].owner.inputs)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        bounded = self.bounds.log_jac_det(ordered.backward(value), *inputs[0].owner.inputs)
        return ordered.log_jac_det(value) + bounded.sum(axis=-1)


@_default_transform.register(SortedRV)
def _transform(op: SortedRV, rv: TensorVariable) -> Transform:
    [draws] = rv.owner.inputs
    bounds = _default_transform(draws.owner.op, draws)
    return ordered if bounds is None else _Increasing(bounds)


@_change_dist_size.register(SortedRV)
def _resize(op: SortedRV, rv: TensorVariable, new_size: Any, expand: bool = False) -> Any:
    [draws] = rv.owner.inputs
    kept = tuple(draws.shape) if expand else (draws.shape[-1],)
    return op.build(change_dist_size(draws, (*new_size, *kept)))


@_support_point.register(SortedRV)
def _quantiles(op: SortedRV, rv: TensorVariable, draws: TensorVariable) -> TensorVariable:
    """Start the states spread across the prior. Not every prior has a quantile function."""
    count = draws.shape[-1]
    sample = pt.sort(change_dist_size(draws, ((count + 1) * _DRAWS_PER_QUANTILE,)))
    return pt.broadcast_to(sample[pt.arange(1, count + 1) * _DRAWS_PER_QUANTILE], draws.shape)


@_logprob.register(SortedRV)
def _density(op: SortedRV, values: Any, draws: TensorVariable, **_: Any) -> TensorVariable:
    [value] = values
    density = pm.logp(draws, value).sum(axis=-1) + pt.gammaln(value.shape[-1] + 1.0)
    return pt.where((value[..., 1:] >= value[..., :-1]).all(axis=-1), density, -np.inf)
