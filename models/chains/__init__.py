"""Hidden Markov models with labelled states."""
