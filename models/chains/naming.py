"""Finding the labels of the hidden states, and putting a chain's parameters in their order."""

from typing import Any

from askwise.models.chains import families
from askwise.models.inputs.arranging import arrange, depth, names_along
from askwise.models.inputs.labels import Labels, labels_of


def counted_up(names: list[Any]) -> list[Any]:
    """Sort labels that are just the positions."""
    return sorted(names) if set(names) == set(range(len(names))) else names


def carried_names(initial: Any, transition: Any, emission: Any, order: int = 1) -> list[list[Any]]:
    """The labels on each axis of states that has any."""
    axes = range(depth(transition))[-order - 1 :]
    carried = [names_along(transition, axis) for axis in axes]
    carried += names_along(initial, 0), names_along(emission, 0), *families.batch_names(emission, 0)
    return [names for names in carried if names is not None]


def state_names(initial: Any, transition: Any, emission: Any, order: int = 1) -> list[Any] | None:
    """The labels that the parameters carry, in the order that unlabelled ones are taken to have."""
    if of_transition := carried_names(None, transition, None, order):
        return of_transition[0]
    found = [counted_up(names) for names in carried_names(initial, None, emission)]
    longest = max(found, key=len, default=[])
    if any(len(names) == len(longest) and names != longest for names in found):
        raise ValueError(
            f"the parameters label the states differently, as {' and '.join(map(str, found))}, and "
            "transition has no labels to go by: make it a DataFrame"
        )
    return longest or None


def by_state(
    initial: Any, transition: Any, states: Labels | None, order: int = 1
) -> tuple[Any, Any]:
    """`initial` and `transition` in the order of the states. What a dict leaves out is 0."""
    if isinstance(initial, str) and initial != "stationary":
        raise ValueError(f"initial must be probabilities or 'stationary', not {initial!r}")
    if states is None:
        return initial, transition
    past, following = labels_of("hidden state", states), labels_of("next_state", states)
    time = ["time"] if depth(transition) > order + 1 else []
    return (
        arrange("initial", initial, [past] * order, missing=0.0),
        arrange("transition", transition, [*time, *[past] * order, following], missing=0.0),
    )
