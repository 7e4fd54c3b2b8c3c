"""A television that shows static: something that can never be predicted, and is of no use.

It is the usual trap for curiosity, since an agent that is paid for surprise stays to watch it.
"""

from typing import Any, cast, override

import numpy as np
from gymnasium import spaces

from evergym.compiled.jit import kernel
from evergym.compiled.maths import random_bits
from evergym.compiled.structs import data_pointer
from evergym.core.errors import EvergymError
from evergym.core.limits import checked_count
from evergym.core.seeding import unseeded_streams
from evergym.core.simulator import HOLD, STEP, Simulator
from evergym.core.spaces import flatten_observations
from evergym.core.wrapper import Wrapper

MAX_SIZE = 65_536
_SEED_SALT = 0x5DEECE66D1234567  # keeps the static's random streams apart from the world's
_BITS_PER_DRAW = 64
_WHITE = 255


class NoisyTV(Wrapper):
    """Adds random bits to every observation.

    They follow a flat observation, or cover a picture's top left corner with as many squares.

    Args:
        inner: The simulator to wrap.
        size: The number of bits.
        trigger: If given, the bits show only on the step after this action, and the screen is
            otherwise blank. For continuous actions, it is the index of an entry that must be in
            the upper half of its range. A negative number counts from the last action or entry.
    """

    def __init__(self, inner: Simulator, size: int = 128, trigger: int | None = None) -> None:
        super().__init__(inner)
        size = checked_count("size", size, MAX_SIZE)
        self._remote = None if trigger is None else _RemoteControl(inner.action_space, trigger)
        self._screens = np.zeros((inner.num_lanes, size), np.uint8)
        self._streams = unseeded_streams(inner.num_lanes)
        space = inner.observation_space
        self._is_picture = len(space.shape or ()) == 3 and space.dtype == np.uint8
        if self._is_picture:
            self.observations = inner.observations.copy()
        else:
            self._extend_observation_space(size)

    def _extend_observation_space(self, size: int) -> None:
        """Make the observations flat, with `size` more entries."""
        inner = self.inner
        space = inner.observation_space
        if not space.is_np_flattenable:
            raise EvergymError(f"a noisy TV cannot be added to {space}: its size is not fixed")
        flat_space = cast(spaces.Box, spaces.flatten_space(space))
        low = np.r_[flat_space.low, [0] * size].astype(np.float32)
        high = np.r_[flat_space.high, [1] * size].astype(np.float32)
        self.observation_space = spaces.Box(low, high)
        self.observations = np.zeros((inner.num_lanes, len(low)), np.float32)
        if inner.observation_names:
            bit_names = [f"tv_{index}" for index in range(size)]
            self.observation_names = (*inner.observation_names, *bit_names)
        if inner.observation_scale:
            self.observation_scale = (*inner.observation_scale, *[1] * size)

    @override
    def seed(self, lane: int, seed: int) -> None:
        self._streams[lane] = (seed ^ _SEED_SALT) % 2**64
        self.inner.seed(lane, seed)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)
        if self._remote and actions is not None:
            is_on = self._remote.is_pressed(actions) & (orders == STEP)
        else:
            is_on = np.full(self.num_lanes, self._remote is None)
        _refresh_screens(self._streams, orders, is_on, self._screens)
        self._update_observations()

    def _update_observations(self) -> None:
        """Combine the inner simulator's observations with the screens."""
        inner = self.inner
        if self._is_picture:
            self.observations[...] = inner.observations
            _overlay_screens(self.observations, self._screens)
        else:
            size = self._screens.shape[1]
            flat_observations, _ = flatten_observations(inner.observation_space, inner.observations)
            self.observations[:, :-size] = flat_observations
            self.observations[:, -size:] = self._screens

    @override
    def draw(self, lane: int) -> np.ndarray:
        picture = self.inner.draw(lane).copy()
        _overlay_screens(picture[None], self._screens[lane, None])
        return picture

    @override
    def state(self) -> dict[str, Any] | None:
        inner_state = self.inner.state()
        if inner_state is None:
            return None
        return {"inner": inner_state, "streams": self._streams, "screens": self._screens}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state["inner"])
        self._streams[...] = state["streams"]
        self._screens[...] = state["screens"]
        self._update_observations()


class RemoteTV(NoisyTV):
    """A noisy TV that the last action switches on for a step.

    Args:
        inner: The simulator to wrap.
        size: The number of random bits.
        trigger: The action that switches it on, as for `NoisyTV`. By default it is the last one of
            the action space.
    """

    def __init__(self, inner: Simulator, size: int = 128, trigger: int = -1) -> None:
        super().__init__(inner, size, trigger)


class _RemoteControl:
    """Tells which actions switch the TV on, from one entry of the flat (or one-hot) action."""

    def __init__(self, action_space: spaces.Space[Any], trigger: int) -> None:
        flat_space = cast(spaces.Box, spaces.flatten_space(action_space))
        size = len(flat_space.low)
        if not -size <= trigger < size:
            raise EvergymError(f"trigger must be from {-size} to {size - 1}, not {trigger}")
        low = float(flat_space.low[trigger])
        high = float(flat_space.high[trigger])
        is_bounded = high - low < np.inf
        self._action_space = action_space
        self._trigger = trigger
        self._threshold = (low + high) / 2 if is_bounded else 0

    def is_pressed(self, actions: np.ndarray) -> np.ndarray:
        """Return whether each lane's action switches its TV on."""
        flat_actions, _ = flatten_observations(self._action_space, actions)
        return np.asarray(flat_actions[:, self._trigger] > self._threshold)


@kernel
def _refresh_screens(
    streams: np.ndarray, orders: np.ndarray, is_on: np.ndarray, screens: np.ndarray
) -> None:
    """Fill the screen of each lane that moved with new random bits, or with zeros if it is off."""
    for lane in range(len(screens)):
        if orders[lane] == HOLD:
            continue
        bits = np.uint64(0)
        for index in range(screens.shape[1]):
            bit_index = index % _BITS_PER_DRAW
            if is_on[lane] and bit_index == 0:
                bits = random_bits(data_pointer(streams), lane)
            screens[lane, index] = (bits >> np.uint64(bit_index)) & np.uint64(1)


def _overlay_screens(pictures: np.ndarray, screens: np.ndarray) -> None:
    """Paint each screen on its picture, in a square a quarter as wide as the shorter side."""
    num_bits = screens.shape[1]
    side = max(min(pictures.shape[1:3]) // 4, 1)  # in pixels
    cells_per_side = int(np.ceil(np.sqrt(num_bits)))
    cell_of_pixel = np.arange(side) * cells_per_side // side  # along either axis
    bit_of_pixel = (cell_of_pixel[:, None] * cells_per_side + cell_of_pixel) % num_bits
    pictures[:, :side, :side] = _WHITE * screens[:, bit_of_pixel, None]
