"""Algorithms on plain arrays. Nothing here knows labels, pandas or PyMC."""
