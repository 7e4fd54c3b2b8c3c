"""Everything needed to build a simulator, checked: what a user's id and arguments resolve to."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from evergym.core.errors import EvergymError
from evergym.core.simulator import MAX_LANES, MAX_THREADS, Simulator
from evergym.core.task import Task


def checked_count(name: str, value: Any, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise EvergymError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def thread_count(threads: int | None) -> int:
    """By default, every core that this process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    return checked_count("the number of threads", threads, MAX_THREADS)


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
