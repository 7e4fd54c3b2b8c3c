"""Experiments that are several runs and a plot."""
