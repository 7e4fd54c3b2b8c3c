"""How unlike all earlier tasks a task is."""

from collections.abc import Sequence

import numpy as np

from evergym.core.task import Task


def novelty(tasks: Sequence[Task], archive: Sequence[Task], neighbours: int) -> np.ndarray:
    """Each task's mean distance to its nearest neighbours in the archive."""
    known = np.array([list(task.describe().values()) for task in archive])
    distances = (np.linalg.norm(known - list(task.describe().values()), axis=1) for task in tasks)
    return np.array([np.sort(row)[:neighbours].mean() for row in distances])
