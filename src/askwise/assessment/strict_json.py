"""Results as data that strict JSON can hold."""

import math
from collections.abc import Callable
from typing import Any


def jsonable(value: Any, infinity: Callable[[float], Any] = lambda _: None) -> Any:
    """Plain dicts, lists, numbers and text. NaN becomes None, and by default so does infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): jsonable(entry, infinity) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(entry, infinity) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else infinity(value)
    return value if isinstance(value, str | int | float | None) else str(value)
