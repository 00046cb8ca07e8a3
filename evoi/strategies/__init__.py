"""Ways to pick the next question.

Each module here defines one `Strategy`. It is found by its class name (``aw.strategies.Hybrid``) or
by its `name` (``"hybrid"``), so a new one needs no change elsewhere.
"""

import importlib
import inspect
import pkgutil

from askwise.evoi.strategies.base import Strategy, Turn

__all__ = ["Strategy", "Turn", "available", "resolve"]


def available() -> dict[str, type[Strategy]]:
    """Every strategy by name, including any that the program has defined."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    kinds, named = [Strategy], {}
    for kind in kinds:
        kinds += kind.__subclasses__()
        if "name" in vars(kind) and not inspect.isabstract(kind):
            named[kind.name] = kind
    return named


def resolve(strategy: str | Strategy) -> Strategy:
    """Turn a name into that strategy with its default settings."""
    if isinstance(strategy, Strategy):
        return strategy
    if strategy not in (kinds := available()):
        raise ValueError(f"unknown strategy {strategy!r}; choose from {sorted(kinds)}")
    return kinds[strategy]()
