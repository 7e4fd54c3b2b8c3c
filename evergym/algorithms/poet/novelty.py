"""Novelty: how unlike all earlier tasks a task is, once each is described by a row of numbers."""

from collections.abc import Sequence

import numpy as np

from evergym.algorithms.evolution.es import centred_ranks
from evergym.core.task import Task

_MIN_STD = 1e-9  # a number that varies less than this is constant, and is not scaled


def task_encodings(tasks: Sequence[Task], scaled: bool) -> np.ndarray:
    """Describe each task by its numbers, such as the width of its gaps, as POET does.

    Args:
        tasks: The tasks. Each becomes a row.
        scaled: Whether to divide each number by its standard deviation over the tasks. Otherwise
            the number that mutates in the largest steps decides novelty, and the rest lag.
    """
    encodings = np.array([list(task.describe().values()) for task in tasks])
    if not scaled:
        return encodings
    stds = encodings.std(axis=0)
    return np.asarray(encodings / np.where(stds > _MIN_STD, stds, 1))


def pata_ec(scores: np.ndarray, criterion: tuple[float, float]) -> np.ndarray:
    """Describe each task by how it ranks the agents, as Enhanced POET does (Wang et al. 2020).

    PATA-EC is the "performance of all transferred agents environment characterisation".

    Args:
        scores: The score of every agent on every task, by [task, agent].
        criterion: The bounds of the minimal criterion, to which the scores are clipped.
    """
    lowest, highest = criterion
    return np.array([centred_ranks(task_scores) for task_scores in scores.clip(lowest, highest)])


def novelty(new: np.ndarray, known: np.ndarray, neighbours: int) -> np.ndarray:
    """Give the mean distance from each row of `new` to its nearest `neighbours` rows of `known`."""
    novelties = []
    for descriptor in new:
        distances = np.linalg.norm(known - descriptor, axis=1)
        novelties.append(np.sort(distances)[:neighbours].mean())
    return np.array(novelties)
