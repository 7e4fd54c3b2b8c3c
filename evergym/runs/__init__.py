"""Runs: their config, their folder, the training loop, and what can be read back."""
