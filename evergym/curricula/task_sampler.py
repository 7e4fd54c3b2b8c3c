"""The wrapper that gives each episode a task from a curriculum."""

from collections.abc import Callable
from typing import NamedTuple, override

import numpy as np

from evergym.core.simulator import RESET, STEP, Simulator, lanes_with_order
from evergym.core.task import Task
from evergym.core.wrapper import Wrapper


class EpisodeEnd(NamedTuple):
    """The record of a lane's reset."""

    step: int
    """The number of steps since the log was cleared."""

    lane: int
    task: Task
    """The task that the lane had until then."""


class TaskSampler(Wrapper):
    """Calls `sample_task` whenever a lane is reset, and logs which task each episode had."""

    def __init__(self, inner: Simulator, sample_task: Callable[[], Task]) -> None:
        super().__init__(inner)
        self.sample_task = sample_task
        self.current_tasks = list(inner.tasks)
        self.episode_ends: list[EpisodeEnd] = []
        self._num_steps = 0

    def clear_log(self) -> None:
        """Forget the episodes that have ended, and count steps from 0 again."""
        self.episode_ends = []
        self._num_steps = 0

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        order_bytes = orders.tobytes()  # quicker to search than the array
        if RESET in order_bytes:
            for lane in lanes_with_order(RESET, orders):
                ended_task = self.current_tasks[lane]
                self.episode_ends.append(EpisodeEnd(self._num_steps, lane, ended_task))
                self.current_tasks[lane] = self.sample_task()
                self.inner.set_task(lane, self.current_tasks[lane])
        if STEP in order_bytes:
            self._num_steps += 1
        self.inner.advance(orders, actions)
