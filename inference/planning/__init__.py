"""Optimal values of many rewards on one set of dynamics."""
