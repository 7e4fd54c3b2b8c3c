"""A simulator: lanes stepped together, each with its own task and random stream."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.core.traits import Traits

# What a lane is ordered to do in one call of `advance`.
HOLD, STEP, RESET = 0, 1, 2


def lanes_with_order(order: int, orders: np.ndarray) -> list[int]:
    """Quick where there are none, or one."""
    if (first := (own := orders.tobytes()).find(order)) < 0:
        return []
    if own.rfind(order) == first:
        return [first // orders.itemsize]
    return list((orders == order).nonzero()[0].tolist())


class Simulator(Traits, ABC):
    """Knows nothing of Gymnasium's API or of autoreset: the faces add those.

    A lane's results depend on its task, seed and actions alone: never on the number of lanes, its
    place among them or the thread count. The result arrays are live, and `advance` overwrites them.
    One with discrete actions may have `action_masks()`: a row of legal actions for each lane.
    """

    observation_space: Space[Any]
    action_space: Space[Any]
    observations: Any
    """One observation for each lane, batched as Gymnasium's vector environments batch them."""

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

    def check_task(self, task: Task) -> None:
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

    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        """With a drift: the lane's next reset begins a pass at this episode."""

    def stagger(self) -> None:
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

    def prepare_to_save(self) -> None:
        """Called before the first reset by whoever will call `state`."""

    def prepare_to_draw(self) -> None:
        """Called before the first reset by whoever will call `draw`."""

    def draw(self, lane: int) -> np.ndarray:
        """A picture of one lane: height × width × RGB, uint8."""
        raise EvergymError("this environment cannot draw itself")

    def close(self) -> None:
        """Release threads and other resources."""
