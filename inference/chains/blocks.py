"""A vector over states, cut into blocks of lanes.

The dense passes hold one block of neighbouring states in registers while they run down a column
of the transition matrix. The last block of a row may overhang it, so only its lanes inside
the row are read or written, and rows need no padding.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import make_array

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import subroutine
from askwise.inference.kernels.lanes import Lanes

#: A tuple whose length is the number of lanes. Each type of tuple gets its own compiled code. A
#: tuple of bools promises that one block holds all the states, so that the loops over them unroll.
type Width = tuple[int, ...]

_INT = ir.IntType(32)
_CACHE_LINE = 8  # floats


def width_for(states: int) -> Width:
    """Choose among a few widths, since each costs a compilation."""
    return next(((True,) * lanes for lanes in (2, 4, 8) if states <= lanes), (0,) * 32)


@intrinsic
def _is_single(typing: Any, width: Any) -> Any:
    single = width.dtype == types.boolean
    return types.boolean(width), lambda context, *_: context.get_constant(types.boolean, single)


@subroutine
def block_count(states: int, width: Width) -> int:
    """How many blocks cover the states."""
    return 1 if _is_single(width) else (states + len(width) - 1) // len(width)


@subroutine
def column_height(states: int, width: Width) -> int:
    """How many rows a column of tiles has: the states, padded to an even number."""
    return len(width) if _is_single(width) else states + states % 2


@intrinsic
def splat(typing: Any, number: Any, width: Any) -> Any:
    """A block with a float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, values[0], len(width))

    return Lanes(len(width))(types.float64, width), generate


@subroutine
def aligned_zeros(size: int) -> Floats:
    """Allocate on a cache line: a load that straddles two lines costs twice as much."""
    buffer = np.zeros(size + _CACHE_LINE)
    skip = -np.intp(buffer.ctypes.data // 8) % _CACHE_LINE
    return buffer[skip : skip + size]


@subroutine
def tile(matrices: Floats, transpose: np.bool_, padding: float, width: Width) -> Floats:
    """Rearrange (moves, K, K) as (moves, blocks, height, lanes), the order it is read in."""
    moves, states, lanes = len(matrices), matrices.shape[1], len(width)
    blocks, height = block_count(states, width), column_height(states, width)
    tiles = aligned_zeros(moves * blocks * height * lanes).reshape(moves, blocks, height, lanes)
    for move in range(moves):
        for i in range(height):
            for j in range(blocks * lanes):
                value = padding
                if i < states and j < states:
                    value = matrices[move, j, i] if transpose else matrices[move, i, j]
                tiles[move, j // lanes, i, j % lanes] = value
    return tiles


@intrinsic
def entry(typing: Any, vectors: Any, row: Any, latest: Any, state: Any, width: Any) -> Any:
    """``vectors[row, state]``, where `latest` is the block last written to that row.

    If that block is the whole row it is still in a register, and memory is left out of the loop.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if width.dtype == types.boolean:
            return builder.extract_element(values[2], values[3])
        array = make_array(vectors)(context, builder, values[0])
        return builder.load(
            cgutils.get_item_pointer(context, builder, vectors, array, [values[1], values[3]])
        )

    return types.float64(vectors, types.intp, latest, types.intp, width), generate


@subroutine
def product(
    vectors: Floats, row: int, latest: Any, tiles: Any, move: np.uintp, block: int, width: Width
) -> Any:
    """One block of ``vectors[row] @ matrix``. Two sums halve the wait for each addition."""
    even = entry(vectors, row, latest, 0, width) * tiles[move, block, 0]
    odd = entry(vectors, row, latest, 1, width) * tiles[move, block, 1]
    for pair in range(1, column_height(tiles.shape[2], width) >> 1):
        even += entry(vectors, row, latest, 2 * pair, width) * tiles[move, block, 2 * pair]
        odd += entry(vectors, row, latest, 2 * pair + 1, width) * tiles[move, block, 2 * pair + 1]
    return even + odd


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments)


def _locate(context: Any, builder: Any, signature: Any, values: Any, lanes: int) -> Any:
    """The address of a block, and how many entries its row has from there on."""
    matrix = make_array(signature.args[0])(context, builder, values[0])
    row, block = (context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2))
    columns = builder.extract_value(matrix.shape, 1)
    first = builder.mul(block, block.type(lanes))
    address = builder.gep(matrix.data, [builder.add(builder.mul(row, columns), first)])
    return address, builder.trunc(builder.sub(columns, first), _INT)


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [
        builder.shuffle_vector(vector, vector, ir.VectorType(_INT, half)(list(lanes)))
        for lanes in (range(half), range(half, 2 * half))
    ]


def _write(builder: Any, address: Any, vector: Any, room: Any) -> None:
    """Store up to `room` lanes, in whole pieces: on some CPUs a masked store costs twenty."""

    def put(piece: Any) -> None:
        builder.store(piece, builder.bitcast(address, piece.type.as_pointer()), align=4)

    fits = builder.icmp_signed(">=", room, _INT(vector.type.count))
    with builder.if_else(fits) as (whole, in_pieces):
        with whole:
            put(vector)
        with in_pieces:
            while vector.type.count > 1:
                low, high = _halves(builder, vector)
                size = builder.and_(room, _INT(low.type.count))
                needed = builder.icmp_signed("!=", size, _INT(0))
                with builder.if_then(needed):
                    put(low)
                address, vector = builder.gep(address, [size]), builder.select(needed, high, low)


def _is_matrix(kind: Any, *dtypes: Any) -> bool:
    return kind.ndim == 2 and kind.layout == "C" and kind.dtype in (types.float64, *dtypes)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, block: Any, padding: Any) -> Any:
    """One block of a row. Lanes past the end of the row come from `padding`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, room = _locate(context, builder, signature, values, padding.width)
        room = _repeat(builder, room, padding.width)
        mask = builder.icmp_signed("<", room.type(list(range(padding.width))), room)
        name = f"masked.load.v{padding.width}f64.p0"
        return _call(builder, name, values[3].type, address, _INT(8), mask, values[3])

    return (padding(matrix, row, block, padding), generate) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, block: Any, lanes: Any) -> Any:
    """Write one block of a row of floats or of int32, dropping the lanes past its end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, room = _locate(context, builder, signature, values, lanes.width)
        vector = values[3]
        if matrix.dtype == types.int32:
            vector = builder.fptosi(vector, ir.VectorType(_INT, lanes.width))
        _write(builder, address, vector, room)
        return context.get_dummy_value()

    signature = types.none(matrix, row, block, lanes)
    return (signature, generate) if _is_matrix(matrix, types.int32) else None


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Generate code that combines the two halves of a vector until one lane is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = values
        while vector.type.count > 1:
            vector = combine(builder, *_halves(builder, vector))
        return builder.extract_element(vector, _INT(0))

    return generate


@intrinsic
def lane_sum(typing: Any, lanes: Lanes) -> Any:
    """The sum of the lanes."""
    return types.float64(lanes), _fold(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def lane_max(typing: Any, lanes: Lanes) -> Any:
    """The largest lane."""
    return types.float64(lanes), _fold(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )
