"""Everything needed to build a simulator, checked: what a user's id and arguments resolve to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evergym.core.limits import MAX_LANES, checked_count, thread_count
from evergym.core.simulator import Simulator
from evergym.core.task import Task


@dataclass(frozen=True)
class Environment:
    id: str
    build: Callable[..., Simulator]
    task: Task
    options: Mapping[str, Any]
    max_steps: int | None
    wrap: tuple[Callable[[Simulator], Simulator], ...] = ()
    nominal: Task | None = None
    """The id's own task, whatever the user asked for."""

    reward_threshold: float | None = None
    bundle: Path | None = None
    """The folder of bundled policies: in a game, those for the body of the player who learns."""

    def simulator(self, num_lanes: int = 1, num_threads: int | None = 1) -> Simulator:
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
