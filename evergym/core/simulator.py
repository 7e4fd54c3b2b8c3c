"""The contract of a simulator, which steps many copies of an environment together."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.core.traits import Traits

# The orders that `Simulator.advance` can give to a lane.
HOLD = 0
"""The order to leave a lane as it is."""

STEP = 1
"""The order to apply a lane's action."""

RESET = 2
"""The order to start a new episode in a lane."""


def lanes_with_order(order: int, orders: np.ndarray) -> list[int]:
    """Return the lanes whose entry in `orders` is `order`."""
    # Most often there is no such lane, or one. Searching bytes finds that sooner than NumPy does.
    as_bytes = orders.tobytes()
    first = as_bytes.find(order)
    if first < 0:
        return []
    if as_bytes.rfind(order) == first:
        return [first // orders.itemsize]
    return list((orders == order).nonzero()[0].tolist())


class Simulator(Traits, ABC):
    """Steps many copies of an environment together. An environment plugin subclasses it.

    Each copy is a *lane*, with its own task and its own random stream. A lane's results depend on
    its task, seed and actions alone: never on the number of lanes, its place among them or the
    number of threads.

    A subclass sets the two spaces and `observations`, and implements `seed` and `advance`. The
    other methods are optional, and so are the attributes in `evergym.core.traits`. With discrete
    actions, it may also define `action_masks()`, which gives a row of legal actions for each lane.

    A simulator applies the step limit itself. It knows nothing of Gymnasium's API or of autoreset,
    which the interfaces add.

    Args:
        num_lanes: The number of lanes.
        task: The task that every lane starts with.

    Attributes:
        tasks: The task of each lane.
        observations: The latest observation of each lane, batched as Gymnasium's vector
            environments batch them. This and the arrays below are live: `advance` overwrites them.
        rewards: The reward of each lane's last step.
        terminated: Whether each lane's episode has reached a terminal state.
        truncated: Whether each lane's episode has been cut short, as by the step limit.
        success: Whether each lane's episode has met its goal.
        levels: The level that each lane has reached, if the simulator has `level_names`.
    """

    observation_space: Space[Any]
    action_space: Space[Any]
    observations: Any

    step_address: int | None = None
    """The address of a compiled step that a rollout may call in place of `advance`, if any."""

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
        """Further entries for Gymnasium's `info`, as live arrays with a value for each lane."""
        return {"level": self.levels} if self.level_names else {}

    def check_task(self, task: Task) -> None:
        """Raise `EvergymError` if this simulator cannot run a task. Change nothing."""

    def set_task(self, lane: int, task: Task) -> None:
        """Give a lane the task for its episodes, from its next reset on."""
        self.tasks[lane] = task

    def set_tasks(self, lanes: Sequence[int], task: Task) -> None:
        """Give several lanes the same task, as `set_task` does."""
        for lane in lanes:
            self.set_task(lane, task)

    @abstractmethod
    def seed(self, lane: int, seed: int) -> None:
        """Restart a lane's random stream from a seed, ahead of a reset."""

    def seek(self, lane: int, episode: int, sequence: int | None = None) -> None:
        """Make a lane's next reset begin partway through a drift. Without a drift, do nothing.

        Args:
            lane: The lane to move.
            episode: The episode of the drift's pass to begin at, counted from 0.
            sequence: The index of the drift's sequence of tasks to follow, or None to draw one.
        """

    def stagger(self) -> None:
        """Spread the lanes around a repeating cycle of episodes, from their next reset on.

        Where episodes come in no such cycle, do nothing.
        """

    @abstractmethod
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        """Carry out each lane's order, and write its observation, reward and flags in place.

        One call takes all three orders, so that resets and steps can share one batch of work.

        Args:
            orders: An order for each lane. `STEP` applies the lane's action. `RESET` starts an
                episode of the lane's task, with a zero reward and no flags set. `HOLD` changes
                nothing.
            actions: An action for each lane. It may be None when no lane steps.
        """

    def place(self, observations: np.ndarray) -> None:
        """Put each lane, just after a reset, in the state that its observation shows.

        Model-based algorithms use this to replay transitions. Implement it only if an observation
        gives the whole state.

        Args:
            observations: An observation for each lane.
        """
        raise EvergymError("its observations do not give its whole state")

    def state(self) -> dict[str, Any] | None:
        """Return the running episodes as arrays and JSON values, or None if they cannot be saved.

        With this and `restore`, a resumed run goes on in mid-episode.
        """
        return None

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from the `state` of a simulator that had the same arguments and tasks."""
        raise EvergymError("this environment's episodes cannot be restored")

    def prepare_to_save(self) -> None:
        """Get ready for calls of `state`. Whoever will make them calls this before any reset."""

    def prepare_to_draw(self) -> None:
        """Get ready for calls of `draw`. Whoever will make them calls this before any reset."""

    def draw(self, lane: int) -> np.ndarray:
        """Return a picture of one lane, as a uint8 array of height × width × RGB."""
        raise EvergymError("this environment cannot draw itself")

    def close(self) -> None:
        """Release threads and other resources."""
