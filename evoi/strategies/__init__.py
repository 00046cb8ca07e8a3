"""Ways to pick the next question, one to a module."""
