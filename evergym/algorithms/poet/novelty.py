"""How unlike all earlier tasks a task is. Each is a row of numbers."""

from collections.abc import Sequence

import numpy as np

from evergym.algorithms.evolution.es import centred_ranks
from evergym.core.task import Task


def task_numbers(tasks: Sequence[Task], scaled: bool) -> np.ndarray:
    """Unscaled, the number that mutates in the largest steps decides, and the rest lag."""
    numbers = np.array([list(task.describe().values()) for task in tasks])
    spreads = numbers.std(axis=0)
    return numbers / np.where(spreads > 1e-9, spreads, 1) if scaled else numbers


def pata_ec(scores: np.ndarray, criterion: tuple[float, float]) -> np.ndarray:
    """From the scores by [task, agent]: how each task ranks the agents (Wang et al. 2020)."""
    return np.array([centred_ranks(row) for row in scores.clip(*criterion)])


def novelty(new: np.ndarray, known: np.ndarray, neighbours: int) -> np.ndarray:
    """Each new row's mean distance to the nearest known ones."""
    return np.array(
        [np.sort(np.linalg.norm(known - row, axis=1))[:neighbours].mean() for row in new]
    )
