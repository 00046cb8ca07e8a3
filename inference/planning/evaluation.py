"""Direct solution of ``(I - γP) x = b`` for the chain P that a policy induces.

The arrays hold floats or lanes. Every off-diagonal entry of the factors is negative or zero, so
they are stored negated and elimination only ever adds.
"""

from typing import Any, NamedTuple

import numpy as np

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import loop, subroutine
from askwise.inference.kernels.lanes import any_greater, constant, empty, load, store
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.rows import ONE, add_multiple, add_products

# A smaller entry cannot change a float64 result. Skipping it saves its row of work, and keeps
# slow subnormal numbers from forming.
_NEGLIGIBLE = 1e-24
_MOST_KEPT = 32_000_000  # Floats: 256 MB.


class Factors(NamedTuple):
    """Room for one factorisation. `row` is scratch space, and all zero between uses."""

    lower: Any
    upper: Any
    inverse_pivots: Any
    row: Any


@subroutine
def new_factors(pattern: Elimination, width: Any) -> Factors:
    fill, size = len(pattern.upper_states), len(pattern.order)
    row = empty(size, width)
    for state in range(size):
        row[state] = constant(row, 0.0)
    return Factors(empty(fill, width), empty(fill, width), empty(size, width), row)


@subroutine
def new_shelf(pattern: Elimination, count: int, wanted: bool) -> Floats:
    """A table that can keep the factors of `count` policies. It has no rows if it would be huge."""
    rows = len(pattern.order) + 2 * len(pattern.upper_states)
    shelf = np.empty((rows if wanted and rows * count <= _MOST_KEPT else 0, count))
    shelf[:1] = 0.0  # No inverse pivot is zero, so this marks a column as empty.
    return shelf


@subroutine
def keep_factors(factors: Factors, shelf: Floats, first: int, width: Any) -> None:
    """Put `factors` in the columns of `shelf` that start at `first`, if it has room."""
    size, fill = len(factors.row), len(factors.lower)
    if len(shelf):
        store(factors.inverse_pivots, shelf[:size], first, width)
        store(factors.lower, shelf[size : size + fill], first, width)
        store(factors.upper, shelf[size + fill :], first, width)


@subroutine
def restore_factors(shelf: Floats, first: int, factors: Factors, width: Any) -> bool:
    """The reverse of `keep_factors`. Returns whether they were there."""
    size, fill = len(factors.row), len(factors.lower)
    if not len(shelf) or shelf[0, first] == 0:
        return False
    load(shelf[:size], first, factors.inverse_pivots, width)
    load(shelf[size : size + fill], first, factors.lower, width)
    load(shelf[size + fill :], first, factors.upper, width)
    return True


@loop
def factorise(dynamics: Dynamics, pattern: Elimination, policy: Any, factors: Factors) -> None:
    """Factorise the matrix of `policy` (S * A,), which holds action probabilities."""
    starts, successors, chances, allowed = dynamics
    order, lower_starts, lower_steps, upper_starts, upper_states = pattern
    lower, upper, inverse_pivots, row = factors
    n_actions, zero = allowed.shape[1], constant(row, 0.0)
    for step in range(len(order)):
        state = order[step]
        for pair in range(state * n_actions, (state + 1) * n_actions):
            share = policy[pair]
            if any_greater(share, _NEGLIGIBLE):
                add_multiple(row, successors, share, chances, starts[pair], starts[pair + 1])

        for entry in range(lower_starts[step], lower_starts[step + 1]):
            earlier = lower_steps[entry]
            lower[entry] = multiple = row[order[earlier]]
            row[order[earlier]] = zero
            if any_greater(multiple, _NEGLIGIBLE):
                start, stop = upper_starts[earlier], upper_starts[earlier + ONE]
                add_multiple(row, upper_states, multiple, upper, start, stop)

        inverse_pivots[step] = inverse = 1.0 / (1.0 - row[state])
        row[state] = zero
        for entry in range(upper_starts[step], upper_starts[step + 1]):
            upper[entry] = row[upper_states[entry]] * inverse
            row[upper_states[entry]] = zero


@loop
def substitute(pattern: Elimination, factors: Factors, x: Any) -> None:
    """Replace `x` (S,) by ``(I - γP)⁻¹ x``."""
    order, lower_starts, lower_steps, upper_starts, upper_states = pattern
    lower, upper, inverse_pivots, _ = factors
    for step in range(len(order)):
        total = x[order[step]]
        for entry in range(lower_starts[step], lower_starts[step + 1]):
            total += lower[entry] * x[order[lower_steps[entry]]]
        x[order[step]] = total * inverse_pivots[step]
    for step in range(len(order) - 1, -1, -1):
        start, stop = upper_starts[step], upper_starts[step + 1]
        x[order[step]] = add_products(x[order[step]], upper, x, upper_states, start, stop)


@loop
def substitute_transposed(pattern: Elimination, factors: Factors, x: Any) -> None:
    """Replace `x` (S,) by ``(I - γP)⁻ᵀ x``."""
    order, lower_starts, lower_steps, upper_starts, upper_states = pattern
    lower, upper, inverse_pivots, _ = factors
    for step in range(len(order)):
        start, stop = upper_starts[step], upper_starts[step + 1]
        add_multiple(x, upper_states, x[order[step]], upper, start, stop)
    for step in range(len(order) - 1, -1, -1):
        x[order[step]] = known = x[order[step]] * inverse_pivots[step]
        for entry in range(lower_starts[step], lower_starts[step + 1]):
            x[order[lower_steps[entry]]] += lower[entry] * known


@subroutine
def invert(pattern: Elimination, factors: Factors, width: Any) -> None:
    """Replace the factors by the entries of ``Z = (I - γP)⁻ᵀ`` that lie on their pattern.

    This is Takahashi's recurrence: a step's row and column of Z need only the entries among the
    later states that it is linked to, and elimination has linked all of those to each other.
    """
    size = len(pattern.order)
    step_of, unread = np.empty(size, np.uint64), np.empty(size, np.uint64)
    for step in range(size):
        step_of[pattern.order[step]] = step
        unread[pattern.order[step]] = pattern.lower_starts[step + 1]
    dense = (empty(size, width), empty(size, width), empty(size, width), empty(size, width))
    for array in dense:
        for state in range(size):
            array[state] = constant(array, 0.0)
    _invert(pattern, factors, step_of, unread, dense, empty(len(factors.upper), width))


@loop
def _invert(
    pattern: Elimination, factors: Factors, step_of: Any, unread: Any, dense: Any, mirrored: Any
) -> None:
    """`mirrored` holds Z's lower entries a second time, by column, as `upper` holds its rows."""
    order, _, _, starts, states = pattern
    lower, upper, diagonal, _ = factors
    upper_row, lower_column, row, column = dense
    zero = constant(row, 0.0)
    for step in range(len(order) - 1, -1, -1):
        entries = range(starts[step], starts[step + 1])
        for entry in entries:
            state = states[entry]
            unread[state] -= ONE  # Rows of the lower factor are sorted, so this step is the last.
            upper_row[state], lower_column[state] = upper[entry], lower[unread[state]]
            row[state] = column[state] = zero

        for entry in entries:
            state = states[entry]
            later, across, down = step_of[state], upper_row[state], lower_column[state]
            row_total, column_total = down * diagonal[later], across * diagonal[later]
            for link in range(starts[later], starts[later + ONE]):
                other = states[link]
                row[other] += down * upper[link]
                row_total += lower_column[other] * mirrored[link]
                column[other] += across * mirrored[link]
                column_total += upper_row[other] * upper[link]
            row[state] += row_total
            column[state] += column_total

        inverse_pivot = diagonal[step]
        for entry in entries:
            state = states[entry]
            upper[entry] = row[state] * inverse_pivot
            lower[unread[state]] = mirrored[entry] = column[state]
            diagonal[step] += upper_row[state] * upper[entry]
            upper_row[state] = lower_column[state] = zero
