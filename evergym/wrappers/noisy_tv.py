"""A television that shows static: something that can never be predicted, and is of no use."""

from typing import Any, cast

import numpy as np
from gymnasium import spaces

from evergym.compiled.jit import kernel
from evergym.compiled.maths import random_bits
from evergym.compiled.structs import data_pointer
from evergym.core.errors import EvergymError
from evergym.core.limits import checked_count
from evergym.core.seeding import unseeded_streams
from evergym.core.simulator import STEP, Simulator
from evergym.core.spaces import flatten_observations
from evergym.core.wrapper import Wrapper

MAX_SIZE = 65_536
_APART = 0x5DEECE66D1234567  # keeps the static's streams apart from the world's


@kernel
def _show(streams: np.ndarray, orders: np.ndarray, on: np.ndarray, screens: np.ndarray) -> None:
    for lane in range(len(screens)):
        if orders[lane]:
            static = np.uint64(0)
            for index in range(screens.shape[1]):
                if on[lane] and index % 64 == 0:
                    static = random_bits(data_pointer(streams), lane)
                screens[lane, index] = static >> np.uint64(index % 64) & np.uint64(1)


class _Remote:
    def __init__(self, space: spaces.Space[Any], trigger: int) -> None:
        self.space, plain = space, cast(spaces.Box, spaces.flatten_space(space))
        if not -(count := len(plain.low)) <= trigger < count:
            raise EvergymError(f"trigger must be from {-count} to {count - 1}, not {trigger}")
        low, high = float(plain.low[trigger]), float(plain.high[trigger])
        self.trigger, self.middle = trigger, (low + high) / 2 if high - low < np.inf else 0

    def pressed(self, actions: np.ndarray) -> np.ndarray:
        return np.asarray(
            flatten_observations(self.space, actions)[0][:, self.trigger] > self.middle
        )


class NoisyTV(Wrapper):
    """Adds random bits to every observation.

    They follow a flat observation, or cover a picture's top left corner with as many squares. With
    `trigger`, they show only on the step after that action, and the screen is otherwise blank. For
    continuous actions, the trigger is an entry that must be in the upper half of its range.
    """

    def __init__(self, inner: Simulator, size: int = 128, trigger: int | None = None) -> None:
        super().__init__(inner)
        size, space = checked_count("size", size, MAX_SIZE), inner.observation_space
        self._remote = None if trigger is None else _Remote(inner.action_space, trigger)
        self._screens = np.zeros((inner.num_lanes, size), np.uint8)
        self._streams = unseeded_streams(inner.num_lanes)
        self._is_picture = len(space.shape or ()) == 3 and space.dtype == np.uint8
        if self._is_picture:
            self.observations = inner.observations.copy()
            return
        if not space.is_np_flattenable:
            raise EvergymError(f"a noisy TV cannot be added to {space}: its size is not fixed")
        plain: Any = spaces.flatten_space(space)
        low, high = (
            np.r_[own, [end] * size].astype("f") for own, end in ((plain.low, 0), (plain.high, 1))
        )
        self.observation_space = spaces.Box(low, high)
        self.observations = np.zeros((inner.num_lanes, len(low)), np.float32)
        if inner.observation_names:
            self.observation_names = (*inner.observation_names, *(f"tv_{i}" for i in range(size)))
        if inner.observation_scale:
            self.observation_scale = (*inner.observation_scale, *[1] * size)

    def seed(self, lane: int, seed: int) -> None:
        self._streams[lane] = (seed ^ _APART) % 2**64
        self.inner.seed(lane, seed)

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)
        on = np.full(self.num_lanes, self._remote is None)
        if self._remote and actions is not None:
            on = self._remote.pressed(actions) & (orders == STEP)
        _show(self._streams, orders, on, self._screens)
        self._compose()

    def _compose(self) -> None:
        size = self._screens.shape[1]
        if self._is_picture:
            self.observations[...] = self.inner.observations
            _overlay(self.observations, self._screens)
        else:
            self.observations[:, :-size] = flatten_observations(
                self.inner.observation_space, self.inner.observations
            )[0]
            self.observations[:, -size:] = self._screens

    def draw(self, lane: int) -> np.ndarray:
        picture = self.inner.draw(lane).copy()
        _overlay(picture[None], self._screens[lane, None])
        return picture

    def state(self) -> dict[str, Any] | None:
        inner = self.inner.state()
        return inner and {"inner": inner, "streams": self._streams, "screens": self._screens}

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self._streams[...], self._screens[...] = state["streams"], state["screens"]
        self._compose()


class RemoteTV(NoisyTV):
    """A noisy TV that the last action switches on for a step."""

    def __init__(self, inner: Simulator, size: int = 128, trigger: int = -1) -> None:
        super().__init__(inner, size, trigger)


def _overlay(pictures: np.ndarray, screens: np.ndarray) -> None:
    """The screen fills a square a quarter as wide as the picture's shorter side."""
    side, cells = max(min(pictures.shape[1:3]) // 4, 1), int(np.ceil(np.sqrt(screens.shape[1])))
    places = np.arange(side) * cells // side
    which = (places[:, None] * cells + places) % screens.shape[1]
    pictures[:, :side, :side] = 255 * screens[:, which, None]
