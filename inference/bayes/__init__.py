"""Probabilities of answers and of hypotheses."""
