"""Ways to pick the next question."""

from askwise.evoi.strategies import Strategy, Turn, available

__all__ = ["Strategy", "Turn", "available"]

globals().update({kind.__name__: kind for kind in available().values()})
