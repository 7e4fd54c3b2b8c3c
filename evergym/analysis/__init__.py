"""Evaluation, animations and reports."""
