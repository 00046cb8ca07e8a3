"""Worlds, rewards in them, and the plan for one reward."""
