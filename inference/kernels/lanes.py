"""A numba number that holds several floats, which the CPU works on at once.

A kernel written for floats also runs on an array of `Lanes`, and then solves one problem per
lane. The type is a generic LLVM vector, so LLVM picks whatever instructions the machine has.
Every function here takes plain floats too.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import make_array, populate_array

from askwise.inference.kernels.compiled import subroutine

#: Lanes in a batch, as a `width` argument: two of the widest registers, which hides latency.
WIDE = (0.0,) * 16
#: The same registers, filled with single-precision floats.
SINGLE = (np.float32(0),) * 32
#: The `width` of plain floats.
NARROW = (0.0,)

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """`width` floats side by side."""

    def __init__(self, width: int, element: Any = types.float64) -> None:
        self.width, self.element = width, element
        super().__init__(f"Lanes{width}{element}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _widest(*operands: Any) -> Any:
    return next((kind for kind in operands if isinstance(kind, Lanes)), types.float64)


def _spread(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Convert a value to `target`, repeating a scalar in every lane."""
    if source == target:
        return value
    value = context.cast(builder, value, source, getattr(target, "element", target))
    if not isinstance(target, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(target), ir.Undefined)
    first = builder.insert_element(blank, value, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, target.width)(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Generate code that brings all operands to the result's type and hands them to `emit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _spread(context, builder, value, kind, signature.return_type)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _define_arithmetic(function: Any, instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: _widest(a, b) if Lanes in (type(a), type(b)) else None

    generate = _lanewise(
        lambda builder, a, b: getattr(builder, instruction)(a, b, "", ["contract"])
    )
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *operands)(generate)


for _name in "add", "sub", "mul", "truediv":
    for _prefix in "", "i":
        _define_arithmetic(getattr(operator, _prefix + _name), "f" + _name[-3:])


def _pick_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _call_llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        vector = isinstance(x.type, ir.VectorType)
        suffix = f"v{x.type.count}{x.type.element.intrinsic_name}" if vector else "f64"
        kind = ir.FunctionType(x.type, [x.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, [x])

    return _lanewise(emit)


@intrinsic
def if_greater(context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a > b else otherwise``, in each lane."""
    return _widest(a, b, then, otherwise)(a, b, then, otherwise), _lanewise(_pick_greater)


@intrinsic
def maximum(context: Any, a: Any, b: Any) -> Any:
    """The larger operand in each lane; `b` where either is NaN."""
    return _widest(a, b)(a, b), _lanewise(lambda builder, a, b: _pick_greater(builder, a, b, a, b))


@intrinsic
def minimum(context: Any, a: Any, b: Any) -> Any:
    """The smaller operand in each lane; `b` where either is NaN."""
    return _widest(a, b)(a, b), _lanewise(lambda builder, a, b: _pick_greater(builder, b, a, a, b))


@intrinsic
def absolute(context: Any, x: Any) -> Any:
    """The magnitude of each lane."""
    return _widest(x)(x), _call_llvm("fabs")


@intrinsic
def exp(context: Any, x: Any) -> Any:
    """The exponential of each lane."""
    return _widest(x)(x), _call_llvm("exp")


@intrinsic
def log(context: Any, x: Any) -> Any:
    """The natural logarithm of each lane."""
    return _widest(x)(x), _call_llvm("log")


@intrinsic
def any_greater(context: Any, a: Any, b: Any) -> Any:
    """Whether ``a > b`` in at least one lane."""
    kind = _widest(a, b)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = _spread(context, builder, values[0], a, kind)
        right = _spread(context, builder, values[1], b, kind)
        bits = ir.IntType(getattr(kind, "width", 1))
        greater = builder.bitcast(builder.fcmp_ordered(">", left, right), bits)
        return builder.icmp_unsigned("!=", greater, bits(0))

    return types.boolean(a, b), generate


@intrinsic
def constant(context: Any, array: Any, number: Any) -> Any:
    """`number` as an element of `array`."""
    return array.dtype(array, number), lambda context, builder, signature, values: _spread(
        context, builder, values[1], number, array.dtype
    )


@intrinsic
def as_lanes(context: Any, array: Any, width: Any) -> Any:
    """View a C-contiguous float array of shape ``(..., W)`` as lanes of shape ``(...)``.

    `width` is any tuple of length W: a tuple's length is part of its type, so each width gets
    its own compiled code. With W = 1 the elements are plain floats.
    """
    if array.layout != "C" or not isinstance(array.dtype, types.Float):
        return None
    element = Lanes(len(width), array.dtype) if len(width) > 1 else array.dtype
    result = types.Array(element, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = make_array(array)(context, builder, values[0])
        view = make_array(result)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=array.dtype.bitwidth // 8 * len(width),
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    return result(array, width), generate


@subroutine
def empty(count: int, width: Any) -> Any:
    """Allocate `count` lanes. They start on a cache line, since a split load costs double."""
    size = count * len(width)
    memory = np.empty(size + 16, type(width[0]))
    skip = -np.intp(memory.ctypes.data) % 64 // memory.itemsize
    return as_lanes(memory[skip : skip + size].reshape(count, len(width)), width)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    data = make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(
        builder.gep(data, [values[1]]), context.get_value_type(kind).as_pointer()
    )


@intrinsic
def read(context: Any, table: Any, offset: Any, like: Any) -> Any:
    """The floats from flat position `offset` of a C-contiguous table, as an element of `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, like.dtype), align=4)

    return like.dtype(table, types.intp, like), generate


@intrinsic
def write(context: Any, table: Any, offset: Any, value: Any) -> Any:
    """The reverse of `read`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, value), align=4)

    return types.void(table, types.intp, value), generate


@subroutine
def load(table: Any, first: int, lanes: Any, width: Any) -> None:
    """Fill `lanes` (N,) from the columns of `table` (N, n) that start at `first`.

    Lanes past the last column repeat it, so they never take longer to converge than real ones.
    """
    columns, spare = table.shape[1], np.empty(len(width), table.dtype)
    for row in range(len(lanes)):
        if first + len(width) <= columns:
            lanes[row] = read(table, row * columns + first, lanes)
        else:
            for lane in range(len(width)):
                spare[lane] = table[row, min(first + lane, columns - 1)]
            lanes[row] = read(spare, 0, lanes)


@subroutine
def store(lanes: Any, table: Any, first: int, width: Any) -> None:
    """The reverse of `load`. Lanes past the last column are dropped."""
    columns, spare = table.shape[1], np.empty(len(width), table.dtype)
    for row in range(len(table)):
        if first + len(width) <= columns:
            write(table, row * columns + first, lanes[row])
        else:
            write(spare, 0, lanes[row])
            for lane in range(columns - first):
                table[row, first + lane] = spare[lane]
