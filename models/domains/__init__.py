"""Built-in worlds, each with a belief about what a person wants there."""
