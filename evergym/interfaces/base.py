"""What the faces share."""

import copy
import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import error
from gymnasium.envs.registration import EnvSpec

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.task import Task
from evergym.interfaces.text_infos import register_text_conversion
from evergym.rendering.window import Window

RENDER_MODES = ["human", "rgb_array"]
STEP_ONE, _RESET_ONE = np.array([[STEP], [RESET]], np.uint8)


_SEED_BITS = 31  # with a lane's number added, a seed still fits the 32 bits that others need


def _check_seed(seed: Any) -> None:
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise EvergymError(f"a seed must be a whole number from 0, not {seed!r}")


def _seed_from(generator: np.random.Generator) -> int:
    """A seed that the generator decides. An unused `default_rng(seed)` gives that very seed."""
    if not isinstance(generator, np.random.Generator):
        raise EvergymError(f"np_random must be a NumPy Generator, not a {type(generator).__name__}")
    bits = generator.bit_generator
    seed = getattr(bits.seed_seq, "entropy", None)
    is_unused = type(bits) is np.random.PCG64 and bits.state == np.random.PCG64(seed).state
    drawn = int(generator.integers(2**_SEED_BITS))  # in any case, so that it moves on
    return seed if is_unused and isinstance(seed, int) and seed < 2**32 else drawn


def warn_of_unknown_options(options: Any, known: Sequence[str]) -> None:
    """They are not refused, because the tests of other libraries pass options of their own."""
    if not isinstance(options, Mapping):
        raise EvergymError(f"reset's options are a dict, not a {type(options).__name__}")
    for name in options:
        if name not in known:
            warnings.warn(
                f"evergym ignores an {unknown_name_error('reset option', name, known)}",
                stacklevel=4,
            )


class Interface:
    """Checks all of a call's input before it changes anything."""

    spec_kwargs: Mapping[str, Any] = {}
    """The arguments that it was made with, as its Gymnasium spec should record them."""

    spec_limit: int | None = None
    """Where the simulator ends episodes: their greatest length, for the spec."""

    _spec: EnvSpec | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: Any

    def __init__(
        self, env: Environment, num_lanes: int, threads: int | None, render_mode: str | None
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise unknown_name_error("render mode", render_mode, RENDER_MODES)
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
        self._allow_text_infos()
        self._np_random = None
        self._np_random_seed = secrets.randbits(_SEED_BITS)
        if self.simulator.lane_infos is None:  # another package's environment seeds itself
            self.np_random_seed = self._np_random_seed

    def _allow_text_infos(self) -> None:
        if any(values.dtype == object for values in self.live_infos.values()):
            register_text_conversion()

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            spec = copy.copy(spec)
            spec.kwargs = {
                name: self.spec_kwargs.get(name, value) for name, value in spec.kwargs.items()
            }
            spec.max_episode_steps = self.spec_limit or spec.max_episode_steps
        self._spec = spec

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator seeds the episodes to come. Drawing from it leaves them alone."""
        if self._np_random is None:
            self._np_random = np.random.default_rng(self._np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.np_random_seed = _seed_from(generator)
        self._np_random = generator
        self._np_random_seed = -1  # Gymnasium's mark for a seed that is not known

    @property
    def np_random_seed(self) -> int:
        """The last seed, chosen at random if none was given. Assigning one acts as in `reset`."""
        return self._np_random_seed

    @np_random_seed.setter
    def np_random_seed(self, seed: int) -> None:
        _check_seed(seed)
        for lane in range(self.simulator.num_lanes):
            self.simulator.seed(lane, int(seed) + lane)
        self._np_random = None
        self._np_random_seed = int(seed)

    def seed_lanes_from(self, generator: np.random.Generator, lanes: Sequence[int]) -> None:
        """Seed the coming episodes of these lanes alone."""
        for lane in lanes:
            self.simulator.seed(lane, _seed_from(generator))

    def _set_tasks(self, lanes: Sequence[int], tasks: Any) -> None:
        """`tasks` is one task for all of `lanes`, or a list with one for each."""
        if not isinstance(tasks, list | tuple):
            task = self._default_task.updated(tasks)
            if lanes:
                self.simulator.set_tasks(lanes, task)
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
            _check_seed(seed)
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
        self._allow_text_infos()


class SingleInterface(Interface):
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
        task = None
        if options is not None:
            warn_of_unknown_options(options, ["task"])
            task = options.get("task")
        self._reset(_RESET_ONE, {} if seed is None else {0: seed}, task)

    def render(self) -> Any:
        return self._frames()[0] if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._close()
