"""PyTensor Ops that are numba kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from askwise.inference.kernels.compiled import source_digest


class KernelOp(Op):
    """An Op that runs `kernel`: natively under numba, and through Python on other backends."""

    @property
    def kernel(self) -> Callable[..., Any]:
        """A compiled function from the inputs to the output, or to a tuple of outputs."""
        raise NotImplementedError

    def perform(self, node: Any, inputs: Sequence[np.ndarray], storage: Any) -> None:
        results = self.kernel(*inputs)
        for cell, result in zip(storage, results if len(storage) > 1 else [results], strict=True):
            cell[0] = np.asarray(result)


@register_funcify_default_op_cache_key(KernelOp)
def _funcify(op: KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    # PyTensor's cache never looks at a kernel's code, so the version has to.
    return op.kernel, int(source_digest(op.kernel)[:15], 16)
