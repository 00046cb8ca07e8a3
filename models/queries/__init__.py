"""Kinds of question, one to a module."""
