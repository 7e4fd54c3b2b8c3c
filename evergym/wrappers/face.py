"""What the faces share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import error

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown
from evergym.core.simulator import RESET, STEP
from evergym.core.task import Task
from evergym.wrappers.window import Window

RENDER_MODES = ["human", "rgb_array"]
STEP_ONE, _RESET_ONE = np.array([[STEP], [RESET]], np.uint8)


class Face:
    """Checks all of a call's input before it changes anything."""

    def __init__(
        self, env: Environment, num_lanes: int, threads: int | None, render_mode: str | None
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise unknown("render mode", render_mode, RENDER_MODES)
        self.simulator = env.simulator(num_lanes, threads)
        if render_mode:
            self.simulator.prepare_to_draw()
        self.render_mode = render_mode
        self.metadata: dict[str, Any] = {
            "render_modes": RENDER_MODES,
            "render_fps": self.simulator.fps,
        }
        self._default_task = env.task
        self.live_infos, self._started = self.simulator.infos, False
        self._window: Window | None = None

    def _set_tasks(self, lanes: Sequence[int], tasks: Any) -> None:
        """`tasks` is one task for all of `lanes`, or a list with one for each."""
        if not isinstance(tasks, list | tuple):
            self.simulator.set_tasks(lanes, self._default_task.updated(tasks))
            return
        if len(tasks) != len(lanes):
            raise EvergymError(f"got {len(tasks)} tasks for {len(lanes)} environments")
        checked = [self._default_task.updated(task) for task in tasks]
        for task in checked:
            self.simulator.check_task(task)
        for lane, task in zip(lanes, checked, strict=True):
            self.simulator.set_task(lane, task)

    def _reset(self, orders: np.ndarray, seeds: Mapping[int, Any], task: Any) -> None:
        """`seeds` are those given, by lane."""
        for seed in seeds.values():
            if not (isinstance(seed, int | np.integer) and seed >= 0):
                raise EvergymError(f"a seed must be a whole number from 0, not {seed!r}")
        if task is not None:
            lanes = np.flatnonzero(orders).tolist()
            if isinstance(task, list | tuple) and len(task) == len(orders):
                task = [task[lane] for lane in lanes]
            self._set_tasks(lanes, task)
        for lane, seed in seeds.items():
            if orders[lane]:
                self.simulator.seed(lane, int(seed))
        self.simulator.advance(orders, None)
        self._started = True
        if self.render_mode == "human":
            self.show()

    def _frames(self) -> list[np.ndarray]:
        if not self._started:
            raise error.ResetNeeded("call reset before render")
        return [self.simulator.draw(lane) for lane in range(self.simulator.num_lanes)]

    def show(self) -> None:
        self._window = self._window or Window(self.simulator.fps)
        self._window.show(self.simulator.draw(0))

    def _close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None
        self.simulator.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None, "live_infos": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.live_infos = self.simulator.infos  # a copy of a view would not be live


class LoneFace(Face):
    """A batch of one, as Gymnasium's and PettingZoo's single environments are."""

    def __init__(self, env: Environment, render_mode: str | None) -> None:
        super().__init__(env, 1, 1, render_mode)

    @property
    def task(self) -> Task:
        return self.simulator.tasks[0]

    def set_task(self, task: Task | Mapping[str, Any]) -> None:
        """From the next reset on. A dict gives changes to the task that the env was made with."""
        self._set_tasks([0], [task])

    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> None:
        self._reset(_RESET_ONE, {} if seed is None else {0: seed}, (options or {}).get("task"))

    def render(self) -> Any:
        return self._frames()[0] if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._close()
