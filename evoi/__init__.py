"""What to ask: the value of questions, strategies, interviews and experiments."""
