"""What the interfaces share: seeding, tasks, resets, rendering and the Gymnasium spec."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np
from gymnasium import error
from gymnasium.envs.registration import EnvSpec

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.task import Task
from evergym.interfaces.seeds import check_seed, random_seed, seed_from_generator
from evergym.interfaces.text_infos import register_text_conversion
from evergym.rendering.window import Window

RENDER_MODES = ["human", "rgb_array"]

# The orders for a simulator that has one lane.
STEP_ONE_LANE = np.array([STEP], np.uint8)
RESET_ONE_LANE = np.array([RESET], np.uint8)

_UNKNOWN_SEED = -1  # Gymnasium's mark for a generator whose seed is not known


def warn_of_unknown_options(options: Any, known: Sequence[str]) -> None:
    """Warn of each reset option that is not among the `known` names.

    They are not refused, because the tests of other libraries pass options of their own.
    """
    if not isinstance(options, Mapping):
        raise EvergymError(f"reset's options are a dict, not a {type(options).__name__}")
    for name in options:
        if name not in known:
            warnings.warn(
                f"evergym ignores an {unknown_name_error('reset option', name, known)}",
                stacklevel=4,
            )


class Interface:
    """Builds and owns a simulator, which a subclass presents in another library's API.

    Each method checks all of its input before it changes anything.

    Args:
        env: The environment to simulate.
        num_lanes: The number of copies of it to step together.
        num_threads: The number of threads that step them, or None for every core.
        render_mode: One of `RENDER_MODES`, or None.
    """

    spec_kwargs: Mapping[str, Any] = {}
    """The arguments that it was made with, as its Gymnasium spec should record them."""

    spec_max_episode_steps: int | None = None
    """Where the simulator ends episodes itself: their greatest length, for the spec to record."""

    _spec: EnvSpec | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: Any

    def __init__(
        self, env: Environment, num_lanes: int, num_threads: int | None, render_mode: str | None
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise unknown_name_error("render mode", render_mode, RENDER_MODES)
        self.simulator = env.simulator(num_lanes, num_threads)
        if render_mode:
            self.simulator.prepare_to_draw()
        self.render_mode = render_mode
        self.metadata: dict[str, Any] = {
            "render_modes": RENDER_MODES,
            "render_fps": self.simulator.fps,
        }
        self.live_infos = self.simulator.infos
        """The arrays of the simulator's infos, looked up once. Each step overwrites them."""

        self._allow_text_infos()
        self._default_task = env.task
        self._has_reset = False
        self._window: Window | None = None
        self._np_random = None
        self._np_random_seed = random_seed()
        is_adapted = self.simulator.lane_infos is not None
        if not is_adapted:  # another package's environment seeds itself
            self.np_random_seed = self._np_random_seed

    def _allow_text_infos(self) -> None:
        if any(values.dtype == object for values in self.live_infos.values()):
            register_text_conversion()

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that Gymnasium assigned, with arguments fit for JSON and the true step limit."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            spec = copy.copy(spec)
            spec.kwargs = {
                name: self.spec_kwargs.get(name, value) for name, value in spec.kwargs.items()
            }
            if self.spec_max_episode_steps:
                spec.max_episode_steps = self.spec_max_episode_steps
        self._spec = spec

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that Gymnasium's API asks for.

        Assigning one seeds the episodes to come. Drawing from it leaves them alone, since each lane
        has a random stream of its own.
        """
        if self._np_random is None:
            self._np_random = np.random.default_rng(self._np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.np_random_seed = seed_from_generator(generator)
        self._np_random = generator
        self._np_random_seed = _UNKNOWN_SEED

    @property
    def np_random_seed(self) -> int:
        """The last seed, chosen at random if none was given. Assigning one acts as in `reset`."""
        return self._np_random_seed

    @np_random_seed.setter
    def np_random_seed(self, seed: int) -> None:
        check_seed(seed)
        for lane in range(self.simulator.num_lanes):
            self.simulator.seed(lane, int(seed) + lane)
        self._np_random = None
        self._np_random_seed = int(seed)

    def seed_lanes_from(self, generator: np.random.Generator, lanes: Sequence[int]) -> None:
        """Seed the coming episodes of these lanes alone."""
        for lane in lanes:
            self.simulator.seed(lane, seed_from_generator(generator))

    def _set_lane_tasks(self, lanes: Sequence[int], tasks: Any) -> None:
        """Give these lanes one task, or a list with one for each, from their next reset on."""
        if not isinstance(tasks, list | tuple):
            task = self._default_task.updated(tasks)
            if lanes:
                self.simulator.set_tasks(lanes, task)
            return
        if len(tasks) != len(lanes):
            raise EvergymError(f"got {len(tasks)} tasks for {len(lanes)} environments")
        lane_tasks = [self._default_task.updated(task) for task in tasks]
        for task in lane_tasks:
            self.simulator.check_task(task)
        for lane, task in zip(lanes, lane_tasks, strict=True):
            self.simulator.set_task(lane, task)

    def _reset_lanes(self, orders: np.ndarray, seeds: Mapping[int, Any], tasks: Any) -> None:
        """Begin new episodes in some or all of the lanes.

        Args:
            orders: RESET for each lane to reset, and HOLD for the others.
            seeds: The seeds that the user gave, by lane.
            tasks: None, one task, or a list with one for each lane or for each lane that resets.
        """
        for seed in seeds.values():
            check_seed(seed)
        if tasks is not None:
            lanes = np.flatnonzero(orders).tolist()
            if isinstance(tasks, list | tuple) and len(tasks) == len(orders):
                tasks = [tasks[lane] for lane in lanes]
            self._set_lane_tasks(lanes, tasks)
        for lane, seed in seeds.items():
            if orders[lane]:
                self.simulator.seed(lane, int(seed))
        self.simulator.advance(orders, None)
        self._has_reset = True
        if self.render_mode == "human":
            self.update_window()

    def _draw_lanes(self) -> list[np.ndarray]:
        if not self._has_reset:
            raise error.ResetNeeded("call reset before render")
        return [self.simulator.draw(lane) for lane in range(self.simulator.num_lanes)]

    def update_window(self) -> None:
        """Show the first lane in a window, which the first call opens."""
        if self._window is None:
            self._window = Window(self.simulator.fps)
        self._window.show(self.simulator.draw(0))

    def _release_resources(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = None
        self.simulator.close()

    @override
    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None, "live_infos": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.live_infos = self.simulator.infos  # a copy of a view would not be live
        self._allow_text_infos()


class SingleInterface(Interface):
    """An interface with one lane, as Gymnasium's `Env` and PettingZoo's `ParallelEnv` are."""

    def __init__(self, env: Environment, render_mode: str | None) -> None:
        super().__init__(env, num_lanes=1, num_threads=1, render_mode=render_mode)

    @property
    def task(self) -> Task:
        """The task that was last set, or that a drift last gave."""
        return self.simulator.tasks[0]

    def set_task(self, task: Task | Mapping[str, Any]) -> None:
        """Set the task from the next reset on.

        Args:
            task: A task, or a dict of changes to the task that the environment was made with.
        """
        self._set_lane_tasks([0], [task])

    def _begin_episode(self, seed: int | None, options: dict[str, Any] | None) -> None:
        task = None
        if options is not None:
            warn_of_unknown_options(options, ["task"])
            task = options.get("task")
        seeds = {} if seed is None else {0: seed}
        self._reset_lanes(RESET_ONE_LANE, seeds, task)

    def render(self) -> Any:
        """Return a picture in the "rgb_array" mode, and None in the others."""
        return self._draw_lanes()[0] if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one, and the simulator."""
        self._release_resources()
