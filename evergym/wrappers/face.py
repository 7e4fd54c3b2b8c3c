"""What the single and vector faces share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import error, spaces

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown
from evergym.core.simulator import RESET
from evergym.core.spaces import checked_actions
from evergym.wrappers.window import Window

RENDER_MODES = ["human", "rgb_array"]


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
        self._is_discrete = not isinstance(self.simulator.action_space, spaces.Box)
        self._started = False
        self._window: Window | None = None

    def _set_tasks(self, lanes: Sequence[int], tasks: Any) -> None:
        """`tasks` is one task for all of `lanes`, or a list with one for each."""
        if not isinstance(tasks, list | tuple):
            checked = [self._default_task.updated(tasks)] * len(lanes)
        elif len(tasks) == len(lanes):
            checked = [self._default_task.updated(task) for task in tasks]
        else:
            raise EvergymError(f"got {len(tasks)} tasks for {len(lanes)} environments")
        for lane, task in zip(lanes, checked, strict=True):
            self.simulator.set_task(lane, task)

    def _reset(self, mask: np.ndarray, seeds: Sequence[Any], task: Any) -> None:
        for seed in seeds:
            if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
                raise EvergymError(f"a seed must be a whole number from 0, not {seed!r}")
        lanes = np.flatnonzero(mask).tolist()
        if isinstance(task, list | tuple) and len(task) == len(mask):
            task = [task[lane] for lane in lanes]
        if task is not None:
            self._set_tasks(lanes, task)
        for lane in lanes:
            if seeds[lane] is not None:
                self.simulator.seed(lane, int(seeds[lane]))
        self.simulator.advance(mask * np.uint8(RESET), None)
        self._started = True
        self._show()

    def _checked(self, actions: Any, space: spaces.Space[Any]) -> np.ndarray:
        if not self._started:
            raise error.ResetNeeded("call reset before step")
        array = checked_actions(actions, space.shape or ())
        if self._is_discrete and not space.contains(array):
            raise EvergymError(f"the action {array} is not in {space}")
        return array

    def _frames(self) -> list[np.ndarray]:
        if not self._started:
            raise error.ResetNeeded("call reset before render")
        return [self.simulator.draw(lane) for lane in range(self.simulator.num_lanes)]

    def _show(self) -> None:
        if self.render_mode == "human":
            self._window = self._window or Window(self.simulator.fps)
            self._window.show(self.simulator.draw(0))

    def _close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None
        self.simulator.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}
