"""How unlike all earlier tasks a task is."""

from collections.abc import Sequence

import numpy as np

from evergym.core.task import Task


def novelty(
    tasks: Sequence[Task], archive: Sequence[Task], neighbours: int, scaled: bool
) -> np.ndarray:
    """Each task's mean distance to its nearest neighbours in the archive.

    Unscaled, the number that mutates in the largest steps decides, and the others are left behind.
    """
    numbers = np.array([list(task.describe().values()) for task in [*tasks, *archive]])
    if scaled:
        numbers = numbers / np.where(numbers.std(axis=0) > 1e-9, numbers.std(axis=0), 1)
    new, known = numbers[: len(tasks)], numbers[len(tasks) :]
    return np.array(
        [np.sort(np.linalg.norm(known - row, axis=1))[:neighbours].mean() for row in new]
    )
