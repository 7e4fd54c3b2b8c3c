"""Estimation-exploration (Bongard and Lipson 2005): learn a simulator from few real episodes."""
