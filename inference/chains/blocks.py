"""A vector over states, cut into blocks of lanes.

The dense passes hold one block of neighbouring states in registers while they run down a column
of the transition matrix. The last block of a row may overhang it, so only its lanes inside
the row are read or written, and rows need no padding.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import make_array

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import subroutine
from askwise.inference.kernels.lanes import aligned, as_lanes

#: A tuple whose length is the number of lanes. Each type of tuple gets its own compiled code. A
#: tuple of bools promises that one block holds all the states, so that the loops over them unroll.
type Width = tuple[int, ...]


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


@subroutine
def tile(matrices: Floats, transpose: np.bool_, padding: float, width: Width) -> Any:
    """Rearrange (moves, K, K) as lanes (moves, blocks, height), the order it is read in."""
    moves, states, lanes = len(matrices), matrices.shape[1], len(width)
    blocks, height = block_count(states, width), column_height(states, width)
    tiles = aligned((moves, blocks, height), width)
    for move in range(moves):
        for i in range(height):
            for j in range(blocks * lanes):
                value = padding
                if i < states and j < states:
                    value = matrices[move, j, i] if transpose else matrices[move, i, j]
                tiles[move, j // lanes, i, j % lanes] = value
    return as_lanes(tiles, width)


@intrinsic
def entry(typing: Any, vectors: Any, row: Any, latest: Any, state: Any, width: Any) -> Any:
    """One state's float in a row of blocks, where `latest` is the block last written to that row.

    If that block is the whole row it is still in a register, and memory is left out of the loop.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if width.dtype == types.boolean:
            return builder.extract_element(values[2], values[3])
        array, first = make_array(vectors)(context, builder, values[0]), cgutils.intp_t(0)
        blocks = cgutils.get_item_pointer(context, builder, vectors, array, [values[1], first])
        floats = builder.bitcast(blocks, values[2].type.element.as_pointer())
        return builder.load(builder.gep(floats, [values[3]]))

    return types.float64(vectors, types.intp, latest, types.intp, width), generate


@subroutine
def product(
    vectors: Any, row: int, latest: Any, tiles: Any, move: np.uintp, block: int, width: Width
) -> Any:
    """One block of ``vectors[row] @ matrix``. Two sums halve the wait for each addition."""
    even = entry(vectors, row, latest, 0, width) * tiles[move, block, 0]
    odd = entry(vectors, row, latest, 1, width) * tiles[move, block, 1]
    for pair in range(1, column_height(tiles.shape[2], width) >> 1):
        even += entry(vectors, row, latest, 2 * pair, width) * tiles[move, block, 2 * pair]
        odd += entry(vectors, row, latest, 2 * pair + 1, width) * tiles[move, block, 2 * pair + 1]
    return even + odd
