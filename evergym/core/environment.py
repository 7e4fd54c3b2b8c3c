"""What a user's id and arguments resolve to: everything needed to build a simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evergym.core.limits import MAX_LANES, checked_count, thread_count
from evergym.core.simulator import Simulator
from evergym.core.task import Task


@dataclass(frozen=True)
class Environment:
    """Describes an environment whose arguments have been checked, and builds its simulators.

    Args:
        id: The Gymnasium id.
        build: Makes the unwrapped simulator, from the arguments that `Family` lists.
        task: The task that every lane starts with.
        options: The further keyword arguments of `build`.
        max_steps: The step limit of an episode, or None for no limit.
        wrap: The wrappers to apply, innermost first.
        nominal: The id's default task, whatever task the user asked for.
        reward_threshold: The return at which the id counts as solved.
        bundle: The folder of bundled policies. In a game, it is the one for the body of the player
            who learns.
    """

    id: str
    build: Callable[..., Simulator]
    task: Task
    options: Mapping[str, Any]
    max_steps: int | None
    wrap: tuple[Callable[[Simulator], Simulator], ...] = ()
    nominal: Task | None = None
    reward_threshold: float | None = None
    bundle: Path | None = None

    def simulator(self, num_lanes: int = 1, num_threads: int | None = 1) -> Simulator:
        """Build a new simulator, with its wrappers.

        Args:
            num_lanes: The number of copies of the environment that it steps together.
            num_threads: The most threads that it may use, or None for every core.
        """
        simulator = self.build(
            num_lanes=checked_count("the number of environments", num_lanes, MAX_LANES),
            task=self.task,
            max_steps=self.max_steps,
            num_threads=thread_count(num_threads),
            **self.options,
        )
        for wrapper in self.wrap:
            simulator = wrapper(simulator)
        return simulator
