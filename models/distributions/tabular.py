"""Categorical answers whose log-probabilities are rows of a shared table.

A million answers to a hundred questions need only a hundred rows. Each answer still has its own
log-likelihood term, but a sampler wants only their sum, and that is rewritten to use counts.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.math import Sum
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.rewriting.basic import register_canonicalize

from askwise.inference.bayes.lookup import look_up
from askwise.models.distributions.graphs import require
from askwise.models.distributions.kernel_op import KernelOp

_UNEQUAL = "there must be one answer for each question: give the data and dims the same length"
_INVALID = "answers cannot be drawn: the reward, rationality or lapse is not finite or out of range"


class LookUp(KernelOp):
    """``table[rows, columns]``, with minus infinity for NaN or a column out of range."""

    __props__ = ()

    @property
    def kernel(self) -> Callable[..., Any]:
        return look_up

    def make_node(self, table: Any, rows: Any, columns: Any) -> Apply:
        inputs = [pt.cast(table, "float64"), pt.cast(rows, "int64"), pt.cast(columns, "int64")]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=inputs[1].type.shape)])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> Sequence[Any]:
        return [shapes[1]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False], [False]]

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        table, rows, columns = inputs
        known = (columns >= 0) & (columns < table.shape[1])  # Compiled indexing checks nothing.
        gradient = pt.zeros(table.shape)[rows, columns * known].inc(cotangents[0] * known)
        return [gradient, disconnected_type(), disconnected_type()]


@register_canonicalize
@node_rewriter([Sum])
def sum_by_counts(fgraph: Any, node: Apply) -> list[Any] | None:
    """Sum repeated entries by multiplying, so that the cost follows the distinct ones."""
    source = node.inputs[0].owner
    if not (source and isinstance(source.op, LookUp) and node.outputs[0].ndim == 0):
        return None
    table, *indices = source.inputs
    if not all(isinstance(index, Constant) for index in indices):
        return None
    pairs, counts = np.unique([index.data for index in indices], axis=1, return_counts=True)
    if (counts == 1).all():
        return None
    return [(LookUp()(table, *pairs) * counts).sum()]


class TabularRV(SymbolicRandomVariable):
    """Inputs after the table and the rows, and the `context`, ride along for `surveys` to read."""

    name = "tabular"
    extended_signature = "[rng],[size],(r,a),()->[rng],()"
    _print_name = ("Answers", "\\operatorname{Answers}")
    context: Any = None

    @classmethod
    def rv_op(cls, *params: Any, size: Any = None, rng: Any = None, context: Any = None) -> Any:
        inputs = [rng or pt.random.shared_rng(seed=None), normalize_size_param(size), *params]
        rng, size, table, rows, *others = inner = [one.type() for one in inputs]
        chances = pt.exp(table)[rows]
        chances = require(chances, ~pt.isnan(chances), _INVALID)
        if not rv_size_is_none(size):
            chances = require(chances, pt.eq(size[-1], rows.shape[0]), _UNEQUAL)
        outputs = pt.random.categorical(chances, size=size, rng=rng, return_next_rng=True)
        cores = "".join(",(s)" if other.ndim else ",()" for other in others)
        signature = cls.extended_signature.replace("->", f"{cores}->")
        op = cls(inputs=inner, outputs=list(outputs), extended_signature=signature)
        op.context = context
        return op(*inputs)

    def rebuild_rv(self, *params: Any, **options: Any) -> Any:
        return self.rv_op(*params, context=self.context, **options)

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self.context is other.context

    __hash__ = SymbolicRandomVariable.__hash__


class Tabular(pm.Discrete):
    """Answer i is drawn from the log-probabilities ``table[rows[i]]``."""

    rv_type = TabularRV
    rv_op = TabularRV.rv_op

    @classmethod
    def dist(cls, table: Any, rows: Any, *others: Any, **kwargs: Any) -> Any:
        return super().dist([pt.as_tensor(table), pt.as_tensor(rows), *others], **kwargs)

    def support_point(rv: Any, size: Any, table: Any, rows: Any) -> Any:
        return pt.broadcast_to(table.argmax(axis=1)[rows], rv.shape)

    def logp(value: Any, table: Any, rows: Any) -> Any:
        if value.dtype.startswith("float"):
            value = pt.where(pt.eq(value, pt.floor(value)), value, -1)
        if value.ndim:
            rows = require(rows, pt.eq(value.shape[-1], rows.shape[0]), _UNEQUAL)
        if value.ndim == 1:
            return LookUp()(table, rows, value)
        rows, value = pt.broadcast_arrays(rows, value)
        return LookUp()(table, rows.ravel(), value.ravel()).reshape(value.shape)
