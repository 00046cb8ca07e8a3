"""Direct solution of ``(I - γP) x = b`` for the chain P that a policy induces.

The arrays hold floats or lanes. Every off-diagonal entry of the factors is negative or zero, so
they are stored negated and elimination only ever adds.
"""

from typing import Any, NamedTuple

from askwise.inference.kernels.compiled import loop, subroutine
from askwise.inference.kernels.lanes import any_greater, constant, empty
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.rows import ONE, add_multiple, add_products

# A smaller entry cannot change a float64 result. Skipping it saves its row of work, and keeps
# slow subnormal numbers from forming.
_NEGLIGIBLE = 1e-24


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
