"""Wrappers, each of which takes a simulator and is one: drift, trials, a noisy TV, an opponent."""
