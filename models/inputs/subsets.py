"""Some of the labels: given by name, or by a number for each. Doubt between the two is an error."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Mask
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import arrange, names_along, vector
from askwise.models.inputs.labels import Labels


def distribution(name: str, values: Any, labels: Labels) -> Floats:
    """Read a label, a list of equally likely ones, or probabilities by label or position."""
    several = isinstance(values, Mapping | list | set | range) or getattr(values, "ndim", 0) > 0
    if values in labels or not (several or _is_one_each(values, labels)):
        return np.eye(1, len(labels), labels.position(values))[0]
    if _is_plain(values) and not isinstance(values, pd.Series):
        values = list(values)
        chances = _is_one_each(values, labels) and abs(sum(values) - 1) < 0.5
        if chances and _are_labels(values, labels):
            as_chances = {label: x for label, x in zip(labels, values, strict=True) if x}
            evenly = dict.fromkeys(values, 1 / len(values))
            raise ValueError(
                f"{name} could be a list of {labels.kind}s or their probabilities: write "
                f"{_shown(evenly)} for the first, or {_shown(as_chances)} for the second"
            )
        fractions = any(isinstance(x, float | np.floating) and x not in labels for x in values)
        if not (chances or fractions):
            chosen = np.isin(np.arange(len(labels)), labels.positions(values))
            return checks.weights(name, chosen)
    return checks.distributions(name, vector(name, values, labels, missing=0.0))


def mask(name: str, values: Any, labels: Labels) -> Mask:
    """Read a label, a list of them, or true and false by label or position."""
    if values is None:
        values = []
    elif values in labels or isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    if not _is_plain(values) and all(map(_is_flag, _entries(values))):
        return vector(name, values, labels, missing=0.0) > 0
    if isinstance(values, Mapping):
        raise ValueError(f"{name} must be true or false for each {labels.kind} in a dict")
    if isinstance(values, pd.Series) and len(values) == len(labels):
        values = arrange(name, values, [labels])
    values = list(np.asarray(values) if hasattr(values, "dims") else values)
    if len(values) == len(labels) and all(map(_is_flag, values)):
        flags = np.array(values, bool)
        if _are_labels(values, labels):
            raise ValueError(
                f"{name} could be a list of {labels.kind}s or a mask: write "
                f"{np.ones_like(flags).tolist()} for the first, or {flags.tolist()} for the second"
            )
        return flags
    if any(isinstance(x, bool | np.bool_) for x in values) and labels.index.dtype != bool:
        raise ValueError(f"{name} is a mask of {len(values)} entries, but needs {len(labels)}")
    return np.isin(np.arange(len(labels)), labels.positions(values))


def _is_plain(values: Any) -> bool:
    return not isinstance(values, Mapping) and names_along(values, 0) is None


def _entries(values: Any) -> Iterable[Any]:
    return values.values() if isinstance(values, Mapping) else np.asarray(values)


def _is_flag(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_) and value in (0, 1)


def _is_one_each(values: Any, labels: Labels) -> bool:
    sized = isinstance(values, list | tuple) and len(values) == len(labels)
    return sized and all(isinstance(x, numbers.Real | np.bool_) for x in values)


def _are_labels(values: list[Any], labels: Labels) -> bool:
    """Whether numbers read as distinct labels. Neither 1.0 nor True is written for the label 1."""
    whole = all(isinstance(x, int | np.integer) and not isinstance(x, bool) for x in values)
    return whole and len(set(values)) == len(values) and all(x in labels for x in values)


def _shown(chances: Mapping[Any, float]) -> str:
    return "{" + ", ".join(f"{label}: {chance:g}" for label, chance in chances.items()) + "}"
