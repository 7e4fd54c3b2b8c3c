"""A simulator: lanes stepped together, each with its own task and random stream."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import Space

from evergym.core.errors import EvergymError
from evergym.core.task import Task

# What a lane is ordered to do in one call of `advance`.
HOLD, STEP, RESET = 0, 1, 2

MAX_LANES = 65_536
MAX_THREADS = 1024

TRAITS = (
    *("fps", "observation_names", "observation_scale", "hides_state", "preview_steps"),
    *("level_names", "action_names", "keys", "levers", "drift", "joins_episodes"),
    *("rollout_lanes", "bundle", "lane_infos", "reset_options"),
)


def lanes_with(order: int, orders: np.ndarray) -> list[int]:
    """Quick where there are none, or one."""
    if (first := (own := orders.tobytes()).find(order)) < 0:
        return []
    if own.rfind(order) == first:
        return [first // orders.itemsize]
    return list((orders == order).nonzero()[0].tolist())


class Drifting(NamedTuple):
    """How a simulator's tasks change by themselves."""

    episodes: int
    """In one pass."""

    sequences: tuple[str, ...]
    """The names of those that a pass may follow."""

    round: int = 1
    """The episodes that an agent plays before it next adapts."""

    @property
    def rounds(self) -> int:
        return self.episodes // self.round


class Simulator(ABC):
    """Knows nothing of Gymnasium's API or of autoreset: the faces add those.

    A lane's results depend on its task, seed and actions alone: never on the number of lanes, its
    place among them or the thread count. The result arrays are live, and `advance` overwrites them.
    One with discrete actions may have `action_masks()`: a row of legal actions for each lane.
    """

    observation_space: Space[Any]
    action_space: Space[Any]
    observations: Any
    """One observation for each lane, batched as Gymnasium's vector environments batch them."""

    fps: float = 30
    """Steps in one second of the world's time."""

    observation_names: tuple[str, ...] | None = None
    observation_scale: tuple[float, ...] | None = None
    """A typical size for each entry. Algorithms that keep no running statistics divide by it."""

    hides_state: bool = False
    """Whether observations leave out, by design, something that a policy must remember."""

    preview_steps: int | None = None
    """Where an episode can last for hours: how much of it films, landscapes and graphs show."""

    level_names: tuple[str, ...] = ()
    """Where an episode advances through levels: their names, from 1. `levels` then counts them."""

    action_names: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """For a person to play turn by turn: the key for each discrete action, as pygame names it."""

    levers: tuple[tuple[str, str], ...] = ()
    """Or to play in real time: for each entry of a Box, the keys that hold it low and high."""

    drift: Drifting | None = None
    joins_episodes: bool = False
    """Whether an episode is several of the id's, and so outlasts its step limit."""

    rollout_lanes: int = 16
    """How many lanes a rollout steps together from Python."""

    bundle: Path | None = None
    """Where it depends on the options, as a player's body does: its `Variant.bundle`."""

    lane_infos: list[dict[str, Any]] | None = None
    """For another package's environment: the `info` that each lane last gave. The list is live."""

    reset_options: list[dict[str, Any] | None] | None = None
    """For another package's environment: the `options` of each lane's next reset, used once."""

    step_address: int | None = None
    """Set where a rollout may call the compiled step in place of `advance`."""

    def __init__(self, num_lanes: int, task: Task) -> None:
        self.num_lanes = num_lanes
        self.tasks = [task] * num_lanes
        self.rewards = np.zeros(num_lanes)
        self.terminated = np.zeros(num_lanes, bool)
        self.truncated = np.zeros(num_lanes, bool)
        self.success = np.zeros(num_lanes, bool)
        self.levels = np.zeros(num_lanes, np.int64)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        """Further entries of `info`: live arrays, with a value for each lane."""
        return {"level": self.levels} if self.level_names else {}

    def check_task(self, task: Task) -> None:  # noqa: B027
        """Refuse a task that cannot be run, and change nothing."""

    def set_task(self, lane: int, task: Task) -> None:
        """Give a lane the task for its episodes from the next reset on."""
        self.tasks[lane] = task

    def set_tasks(self, lanes: Sequence[int], task: Task) -> None:
        """The same task for several lanes."""
        for lane in lanes:
            self.set_task(lane, task)

    @abstractmethod
    def seed(self, lane: int, seed: int) -> None:
        """Restart a lane's random stream, ahead of a reset."""

    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:  # noqa: B027
        """With a drift: the lane's next reset begins a pass at this episode."""

    def stagger(self) -> None:  # noqa: B027
        """Where episodes come in a cycle: from their next reset, lanes are spread around it."""

    @abstractmethod
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        """Carry out each lane's order, and update its results.

        STEP applies the lane's action. RESET starts an episode, with a zero reward and no flags.
        HOLD changes nothing. `actions` may be None when no lane steps. One call takes all three
        orders so that a simulator can do the work of resets and steps in one batch.
        """

    def place(self, observations: np.ndarray) -> None:
        """After a reset, put each lane in the state that its observation shows."""
        raise EvergymError("its observations do not give its whole state")

    def state(self) -> dict[str, Any] | None:
        """The running episodes, as arrays and JSON values; None if they cannot be saved."""
        return None

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state` of a simulator with the same arguments and tasks."""
        raise EvergymError("this environment's episodes cannot be restored")

    def prepare_to_save(self) -> None:  # noqa: B027
        """Called before the first reset by whoever will call `state`."""

    def prepare_to_draw(self) -> None:  # noqa: B027
        """Called before the first reset by whoever will call `draw`."""

    def draw(self, lane: int) -> np.ndarray:
        """A picture of one lane: height × width × RGB, uint8."""
        raise EvergymError("this environment cannot draw itself")

    def close(self) -> None:  # noqa: B027
        """Release threads and other resources."""


class _Inherited:
    """The inner simulator's attribute, several times quicker than through `__getattr__`."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, wrapper: Any, _: type) -> Any:
        return self if wrapper is None else getattr(wrapper.inner, self.name)


class Wrapper(Simulator):
    """Simulator in, simulator out. Whatever a subclass leaves alone is the inner simulator's."""

    if not TYPE_CHECKING:
        observations, rewards, terminated, truncated, success, levels, tasks = (
            _Inherited() for _ in range(7)
        )

    def __init__(self, inner: Simulator) -> None:
        self.inner = inner
        for name in TRAITS:
            setattr(self, name, getattr(inner, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        return self.inner.infos

    def check_task(self, task: Task) -> None:
        self.inner.check_task(task)

    def set_task(self, lane: int, task: Task) -> None:
        self.inner.set_task(lane, task)

    def seed(self, lane: int, seed: int) -> None:
        self.inner.seed(lane, seed)

    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        self.inner.seek(lane, episode, sequence)

    def stagger(self) -> None:
        self.inner.stagger()

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        self.inner.advance(orders, actions)

    def state(self) -> dict[str, Any] | None:
        """The inner simulator's state. A wrapper that has state of its own adds it."""
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)

    def prepare_to_save(self) -> None:
        self.inner.prepare_to_save()

    def prepare_to_draw(self) -> None:
        self.inner.prepare_to_draw()

    def draw(self, lane: int) -> np.ndarray:
        return self.inner.draw(lane)

    def close(self) -> None:
        self.inner.close()
