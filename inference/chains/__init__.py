"""Passes over a Markov chain, given a matrix of log-likelihoods."""
