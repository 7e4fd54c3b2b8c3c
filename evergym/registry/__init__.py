"""Finds plugins, and turns ids and names into environments, algorithms and presets."""
