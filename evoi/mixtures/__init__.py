"""The fast path, for beliefs that are weighted rewards in one world."""
