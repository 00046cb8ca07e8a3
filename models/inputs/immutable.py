"""Values whose constructors do more than a dataclass's can."""

from typing import Any


class Immutable:
    """Each attribute is set once, so that what is cached from it cannot go stale."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(f"{type(self).__name__}.{name} cannot be changed: make a new one")
        super().__setattr__(name, value)
