"""Comparing models and checking posteriors."""
