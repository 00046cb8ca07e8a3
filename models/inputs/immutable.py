"""Values whose constructors do more than a dataclass's can."""

import copy
from typing import Any, Self


class Immutable:
    """Each attribute is set once, so that what is cached from it cannot go stale."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(f"{type(self).__name__}.{name} cannot be changed: make a new one")
        super().__setattr__(name, value)

    def _replace(self, **changes: Any) -> Self:
        """A shallow copy with some attributes changed, for a class that caches nothing."""
        changed = copy.copy(self)
        changed.__dict__ |= changes
        return changed
