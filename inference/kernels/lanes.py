"""A numba number that holds several floats, which the CPU works on at once.

A kernel written for floats also runs on an array of `Lanes`, and then solves one problem per
lane. The type is a generic LLVM vector, so LLVM picks whatever instructions the machine has.
Every function here takes plain floats too, unless it says otherwise.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import get_itemsize, make_array, populate_array

from askwise.inference.kernels.compiled import subroutine

#: Lanes in a batch, as a `width` argument: two of the widest registers, which hides latency.
WIDE = (0.0,) * 16
#: The same registers, filled with single-precision floats.
SINGLE = (np.float32(0),) * 32
#: The `width` of plain floats.
NARROW = (0.0,)

_INDEX = ir.IntType(32)
_CACHE_LINE = 64  # bytes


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


def _repeat(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def _spread(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Convert a value to `target`, repeating a scalar in every lane."""
    if source == target:
        return value
    value = context.cast(builder, value, source, getattr(target, "element", target))
    return _repeat(builder, value, target.width) if isinstance(target, Lanes) else value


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


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _pick_greater(builder, a, b, a, b)


def _llvm(name: str) -> Callable[..., Any]:
    """Emit a call to one of LLVM's own functions, whose result is like its last argument."""

    def emit(builder: Any, *arguments: Any) -> Any:
        result = arguments[-1].type
        vector = isinstance(result, ir.VectorType)
        suffix = f"v{result.count}{result.element.intrinsic_name}" if vector else "f64"
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, name.format(suffix))
        return builder.call(function, arguments)

    return emit


@intrinsic
def if_greater(context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a > b else otherwise``, in each lane."""
    return _widest(a, b, then, otherwise)(a, b, then, otherwise), _lanewise(_pick_greater)


@intrinsic
def maximum(context: Any, a: Any, b: Any) -> Any:
    """The larger operand in each lane; `b` where either is NaN."""
    return _widest(a, b)(a, b), _lanewise(_larger)


@intrinsic
def minimum(context: Any, a: Any, b: Any) -> Any:
    """The smaller operand in each lane; `b` where either is NaN."""
    return _widest(a, b)(a, b), _lanewise(lambda builder, a, b: _pick_greater(builder, b, a, a, b))


@intrinsic
def absolute(context: Any, x: Any) -> Any:
    """The magnitude of each lane."""
    return _widest(x)(x), _lanewise(_llvm("llvm.fabs.{}"))


@intrinsic
def exp(context: Any, x: Any) -> Any:
    """The exponential of each lane."""
    return _widest(x)(x), _lanewise(_llvm("llvm.exp.{}"))


@intrinsic
def log(context: Any, x: Any) -> Any:
    """The natural logarithm of each lane."""
    return _widest(x)(x), _lanewise(_llvm("llvm.log.{}"))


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


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [
        builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, half)(list(lanes)))
        for lanes in (range(half), range(half, 2 * half))
    ]


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Generate code that combines the two halves of a vector until one lane is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = values
        while vector.type.count > 1:
            vector = combine(builder, *_halves(builder, vector))
        return builder.extract_element(vector, _INDEX(0))

    return generate


@intrinsic
def lane_sum(context: Any, lanes: Lanes) -> Any:
    """The sum of two or more lanes."""
    return lanes.element(lanes), _fold(ir.IRBuilder.fadd)


@intrinsic
def lane_max(context: Any, lanes: Lanes) -> Any:
    """The largest of two or more lanes."""
    return lanes.element(lanes), _fold(_larger)


@intrinsic
def constant(context: Any, like: Any, number: Any) -> Any:
    """`number` as an element of the array `like`, or in every lane of the width `like`."""
    kind = like.dtype if isinstance(like, types.Array) else Lanes(len(like))
    return kind(like, number), lambda context, builder, signature, values: _spread(
        context, builder, values[1], number, kind
    )


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: Any, meminfo: Any) -> Any:
    """A C-contiguous array over `data`."""
    array = make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, get_itemsize(context, kind))]
    for side in reversed(shape[1:]):
        strides.insert(0, builder.mul(side, strides[0]))
    data = builder.bitcast(data, array.data.type)
    return populate_array(array, data, shape, strides, strides[-1], meminfo)._getvalue()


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
        context.nrt.incref(builder, array, values[0])
        shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
        return _array(context, builder, result, source.data, shape, source.meminfo)

    return result(array, width), generate


@intrinsic
def aligned(context: Any, shape: Any, width: Any) -> Any:
    """Allocate floats ``(*shape, W)`` on a cache line, since a split load costs double."""
    element = width.dtype if isinstance(width.dtype, types.Float) else types.float64
    result = types.Array(element, len(shape) + 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = [*cgutils.unpack_tuple(builder, values[0]), cgutils.intp_t(len(width))]
        size = functools.reduce(builder.mul, sides, cgutils.intp_t(element.bitwidth // 8))
        meminfo = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
        data = context.nrt.meminfo_data(builder, meminfo)
        return _array(context, builder, result, data, sides, meminfo)

    return result(types.UniTuple(types.intp, len(shape)), width), generate


@subroutine
def empty(count: int, width: Any) -> Any:
    """Allocate `count` lanes."""
    return as_lanes(aligned((count,), width), width)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


def _put(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


@intrinsic
def read(context: Any, table: Any, offset: Any, like: Any) -> Any:
    """The floats from flat position `offset` of a C-contiguous table, as an element of `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        pointer = context.get_value_type(like.dtype).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=4)

    return like.dtype(table, types.intp, like), generate


@intrinsic
def write(context: Any, table: Any, offset: Any, value: Any) -> Any:
    """The reverse of `read`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _put(builder, _address(context, builder, signature, values), values[2])

    return types.void(table, types.intp, value), generate


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """A block's address, how many entries its row has from there on, and the lanes as a vector."""
    kind, lanes = signature.args[0], values[3]
    if not isinstance(lanes.type, ir.VectorType):
        lanes = _repeat(builder, lanes, 1)
    matrix = make_array(kind)(context, builder, values[0])
    row, block = (context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2))
    first = builder.mul(block, block.type(lanes.type.count))
    address = cgutils.get_item_pointer(context, builder, kind, matrix, [row, first])
    room = builder.sub(builder.extract_value(matrix.shape, 1), first)
    return address, builder.trunc(room, _INDEX), lanes


@intrinsic
def read_block(context: Any, matrix: Any, row: Any, block: Any, padding: Any) -> Any:
    """One block of W entries of a contiguous row. Lanes past its end come from `padding`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, room, lanes = _locate(context, builder, signature, values)
        room = _repeat(builder, room, lanes.type.count)
        inside = builder.icmp_signed("<", room.type(list(range(lanes.type.count))), room)
        found = _llvm("llvm.masked.load.{}.p0")(builder, address, _INDEX(4), inside, lanes)
        return builder.bitcast(found, values[3].type)

    return padding(matrix, row, block, padding), generate


@intrinsic
def write_block(context: Any, matrix: Any, row: Any, block: Any, lanes: Any) -> Any:
    """The reverse of `read_block`, for floats or int32. Lanes past the row's end are dropped."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, room, vector = _locate(context, builder, signature, values)
        if matrix.dtype == types.int32:
            vector = builder.fptosi(vector, ir.VectorType(_INDEX, lanes.width))
        fits = builder.icmp_signed(">=", room, _INDEX(vector.type.count))
        with builder.if_else(fits) as (whole, in_pieces):
            with whole:
                _put(builder, address, vector)
            with in_pieces:  # On some CPUs a masked store costs as much as twenty.
                while vector.type.count > 1:
                    low, high = _halves(builder, vector)
                    size = builder.and_(room, _INDEX(low.type.count))
                    needed = builder.icmp_signed("!=", size, _INDEX(0))
                    with builder.if_then(needed):
                        _put(builder, address, low)
                    address = builder.gep(address, [size])
                    vector = builder.select(needed, high, low)

    return types.void(matrix, row, block, lanes), generate


@subroutine
def load(table: Any, first: int, lanes: Any, width: Any) -> None:
    """Fill `lanes` (N,) from the columns of `table` (N, n) that start at `first`.

    Lanes past the last column repeat it, so they never take longer to converge than real ones.
    """
    columns = table[:, first : first + len(width)]
    for row in range(len(lanes)):
        lanes[row] = read_block(columns, row, 0, constant(lanes, columns[row, -1]))


@subroutine
def store(lanes: Any, table: Any, first: int, width: Any) -> None:
    """The reverse of `load`. Lanes past the last column are dropped."""
    columns = table[:, first : first + len(width)]
    for row in range(len(table)):
        write_block(columns, row, 0, lanes[row])
