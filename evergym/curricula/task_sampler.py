"""The wrapper that gives each episode a task from a curriculum."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evergym.core.simulator import RESET, STEP, Simulator, lanes_with_order
from evergym.core.task import Task
from evergym.core.wrapper import Wrapper


class TaskSampler(Wrapper):
    def __init__(self, inner: Simulator, deal: Callable[[], Task]) -> None:
        super().__init__(inner)
        self.deal, self.dealt = deal, list(inner.tasks)
        self.ticks = 0
        self.endings: list[tuple[int, int, Task]] = []
        """For each reset: the `ticks` by then, the lane, and the task that it had."""

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        if RESET in (given := orders.tobytes()):
            for lane in lanes_with_order(RESET, orders):
                self.endings.append((self.ticks, lane, self.dealt[lane]))
                self.dealt[lane] = self.deal()
                self.inner.set_task(lane, self.dealt[lane])
        self.ticks += STEP in given
        self.inner.advance(orders, actions)

    def state(self) -> dict[str, Any] | None:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)
