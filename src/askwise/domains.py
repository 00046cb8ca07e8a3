"""Built-in worlds, each with a belief about what a person wants there."""

from askwise.models.domains import *  # noqa: F403
