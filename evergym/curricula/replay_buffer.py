"""The tasks that are worth replaying, as in prioritised level replay (Jiang et al. 2021)."""

from typing import Any

import numpy as np

from evergym.core.task import Task


class TaskBuffer:
    def __init__(self, size: int, temperature: float, staleness: float) -> None:
        self.size, self.temperature, self.staleness = size, temperature, staleness
        self.tasks: list[Task] = []
        self.scores, self.played = np.zeros(size), np.zeros(size, np.int64)
        self.draws = 0
        self._places: dict[Task, int] = {}
        self._by_rank: np.ndarray | None = None

    def chances(self) -> np.ndarray:
        """Of being drawn: a mix of a power of the score's rank, and the draws since its last."""
        count = len(self.tasks)
        if self._by_rank is None:
            scores = self.scores[:count]
            ranks = 1 + np.searchsorted(np.sort(-scores), -scores)  # ties share the better rank
            self._by_rank = (weights := ranks ** (-1 / self.temperature)) / weights.sum()
        ages = self.draws - self.played[:count]
        by_age = ages / ages.sum() if ages.any() else np.full(count, 1 / count)
        return np.asarray((1 - self.staleness) * self._by_rank + self.staleness * by_age)

    def draw(self, rng: np.random.Generator) -> Task:
        bounds = self.chances().cumsum()
        place = int(np.searchsorted(bounds, rng.random() * bounds[-1]))
        self.draws += 1
        self.played[place] = self.draws
        return self.tasks[place]

    def offer(self, task: Task, score: float) -> None:
        """A task that it holds takes the score. Another may push out the one with the lowest."""
        if (place := self._places.get(task)) is None:
            if (place := len(self.tasks)) == self.size:
                place = int(self.scores.argmin())
                if score <= self.scores[place]:
                    return
                del self._places[self.tasks[place]]
            self.tasks[place : place + 1], self._places[task] = [task], place
            self.played[place] = self.draws
        self.scores[place], self._by_rank = score, None

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("scores", "played", "draws")}

    def restore(self, state: dict[str, Any], tasks: list[Task]) -> None:
        vars(self).update(state)
        self.tasks, self._by_rank = tasks, None
        self._places = {task: place for place, task in enumerate(tasks)}
