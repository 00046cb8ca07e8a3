"""Kinds of belief, one to a module, and the contract that they share."""
