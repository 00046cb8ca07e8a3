"""PyTensor Ops that are numba kernels.

Left to itself, numba would copy a kernel into each model's code and optimise it all over again.
So a model holds only a symbol, which each process points at its own cached copy of the kernel.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import (
    default_hash_key_from_props,
    get_numba_type,
    numba_njit,
    register_funcify_and_cache_key,
)

from askwise.inference.kernels.compiled import kernel, source_digest

_OWN_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


class KernelOp(Op):
    """An Op that runs `kernel`: natively under numba, and through Python on other backends."""

    @property
    def kernel(self) -> Callable[..., Any]:
        """A compiled function from the inputs to the output, or to a tuple of outputs.

        It is given C-contiguous arrays, and must neither change nor return them.
        """
        raise NotImplementedError

    def perform(self, node: Any, inputs: Sequence[np.ndarray], storage: Any) -> None:
        # numba would compile the kernel again for each other layout, and for read-only arrays.
        results = self.kernel(*(np.require(array, requirements=["C", "W"]) for array in inputs))
        for cell, result in zip(storage, results if len(storage) > 1 else [results], strict=True):
            cell[0] = np.asarray(result)


@register_funcify_and_cache_key(KernelOp)
def _funcify(op: KernelOp, node: Any, **_: Any) -> tuple[Callable[..., Any], str]:
    kinds = tuple(get_numba_type(variable.type, layout="C") for variable in node.inputs)
    # PyTensor's cache never looks at a kernel's code, so the key has to.
    key = default_hash_key_from_props(
        op, kinds=str(kinds), kernel=source_digest(op.kernel), caller=_OWN_DIGEST
    )
    # PyTensor comes here for every Op before it loads any cached code, so symbols are in time.
    return _caller(op.kernel, kinds, f"askwise_{key}"), key


@functools.cache
def _caller(function: Any, kinds: tuple[Any, ...], name: str) -> Callable[..., Any]:
    """A small numba function that calls the kernel `function` by `name`."""
    _define_all(function, kinds, name)

    @intrinsic
    def call(typing_context: Any, arrays: Any) -> Any:
        if tuple(kind.copy(layout="C", readonly=False) for kind in arrays) != kinds:
            return None
        # Again, since a pickled caller may be in a new process.
        callee, copiers = _define_all(function, kinds, name)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            tidy, copies = list(cgutils.unpack_tuple(builder, values[0])), []
            for at, kind in enumerate(arrays):
                if kind.layout != "C" and kind.ndim:
                    tidy[at] = copiers[at].call(context, builder, [tidy[at]])
                    copies.append(at)
            bundle = functools.partial(context.make_tuple, builder, callee.signature.args[-1])
            result = callee.call(context, builder, _fold(function, tidy, bundle))
            for at in copies:
                context.nrt.decref(builder, kinds[at], tidy[at])
            return result

        return callee.signature.return_type(arrays), generate

    @numba_njit
    def run_kernel(*arrays: Any) -> Any:
        return call(arrays)

    return run_kernel


class _Symbol(NamedTuple):
    """The name under which compiled code finds one signature of a kernel."""

    name: str
    signature: Any

    @classmethod
    def define(cls, name: str, function: Any, kinds: Sequence[Any]) -> "_Symbol":
        """Compile or load the kernel, and point the name at it."""
        arguments = _fold(function, kinds, types.StarArgTuple)
        function.compile(arguments)
        compiled = function.overloads[arguments]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        binding.add_symbol(name, address)
        return cls(name, compiled.signature)

    def call(self, context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        """Emit a call, which passes on whatever the kernel raises."""
        convention, kinds = context.call_conv, (self.signature.return_type, self.signature.args)
        declaration = convention.get_function_type(*kinds)
        function = cgutils.get_or_insert_function(builder.module, declaration, self.name)
        status, result = convention.call_function(builder, function, *kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result


def _define_all(
    function: Any, kinds: tuple[Any, ...], name: str
) -> tuple[_Symbol, dict[int, _Symbol]]:
    """The symbol of a kernel, and by position those that make its inputs contiguous."""
    copiers = {
        at: _Symbol.define(f"{name}_{at}", _contiguous, [kind.copy(layout="A")])
        for at, kind in enumerate(kinds)
        if kind.ndim
    }
    return _Symbol.define(name, function, kinds), copiers


@kernel
def _contiguous(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array)


def _fold(function: Any, arguments: Sequence[Any], bundle: Callable[..., Any]) -> tuple[Any, ...]:
    """Compiled code takes a function's ``*args`` as one tuple."""
    named = inspect.getfullargspec(function.py_func)
    count = len(named.args)
    return (*arguments[:count], bundle(arguments[count:])) if named.varargs else tuple(arguments)
