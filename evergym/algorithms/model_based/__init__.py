"""Learners that fit a model to few real episodes, and plan in it."""
