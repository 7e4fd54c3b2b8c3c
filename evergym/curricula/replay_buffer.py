"""The buffer of tasks in prioritised level replay (Jiang et al. 2021)."""

from typing import Any

import numpy as np

from evergym.core.task import Task


class TaskBuffer:
    """Keeps the tasks with the highest scores, and samples them by score and by staleness.

    Args:
        capacity: The most tasks that it holds.
        temperature: The paper's β. The lower it is, the more the highest ranks are favoured.
        staleness: The paper's staleness coefficient: the weight of the time since a task was last
            sampled, against that of its score.
    """

    def __init__(self, capacity: int, temperature: float, staleness: float) -> None:
        self.capacity = capacity
        self.temperature = temperature
        self.staleness = staleness
        self.tasks: list[Task] = []
        self.scores = np.zeros(capacity)
        self.num_samples = 0
        self.last_sampled = np.zeros(capacity, np.int64)
        """The value of `num_samples` when each task was last sampled, or added."""

        self._indices: dict[Task, int] = {}
        self._score_probabilities: np.ndarray | None = None  # cached until a score changes

    def probabilities(self) -> np.ndarray:
        """Return each task's probability of being sampled."""
        count = len(self.tasks)
        if self._score_probabilities is None:
            scores = self.scores[:count]
            ranks = 1 + np.searchsorted(np.sort(-scores), -scores)  # ties share the better rank
            weights = ranks ** (-1 / self.temperature)
            self._score_probabilities = weights / weights.sum()
        by_score = self._score_probabilities
        ages = self.num_samples - self.last_sampled[:count]
        by_staleness = ages / ages.sum() if ages.any() else np.full(count, 1 / count)
        return np.asarray((1 - self.staleness) * by_score + self.staleness * by_staleness)

    def sample(self, rng: np.random.Generator) -> Task:
        """Draw a task to replay, which is then no longer stale."""
        cumulative = self.probabilities().cumsum()
        index = int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))
        self.num_samples += 1
        self.last_sampled[index] = self.num_samples
        return self.tasks[index]

    def update(self, task: Task, score: float) -> None:
        """Record a task's latest score.

        In a full buffer, a new task replaces the one with the lowest score, if it beats that score.
        """
        index = self._indices.get(task)
        if index is None:
            if len(self.tasks) < self.capacity:
                index = len(self.tasks)
                self.tasks.append(task)
            else:
                index = int(self.scores.argmin())
                if score <= self.scores[index]:
                    return
                del self._indices[self.tasks[index]]
                self.tasks[index] = task
            self._indices[task] = index
            self.last_sampled[index] = self.num_samples
        self.scores[index] = score
        self._score_probabilities = None

    def state(self) -> dict[str, Any]:
        """Return all that a checkpoint needs but the tasks, which the caller saves."""
        return {"scores": self.scores, "played": self.last_sampled, "draws": self.num_samples}

    def restore(self, state: dict[str, Any], tasks: list[Task]) -> None:
        """Continue from what `state` gave, and the tasks that the buffer then held."""
        self.scores = state["scores"]
        self.last_sampled = state["played"]
        self.num_samples = state["draws"]
        self.tasks = tasks
        self._indices = {task: index for index, task in enumerate(tasks)}
        self._score_probabilities = None
