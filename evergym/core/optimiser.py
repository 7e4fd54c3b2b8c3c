"""An inner optimiser: it takes one step of training for each of many agents, each on its task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from evergym.core.settings import Settings
from evergym.core.task import Task

if TYPE_CHECKING:
    from evergym.policies.policy import Policy
    from evergym.rollout.rollout import Rollout


class Climb(NamedTuple):
    climber: Any
    task: Task
    start: int | None
    """The seed of every episode, or None for fresh ones."""


class Stepped(NamedTuple):
    climber: Any
    steps: int
    """The environment steps that it took. The optimiser adds them to its rollout's too."""


class Optimiser(ABC):
    """A climber is one agent in training. None is ever changed, so pairs can share them.

    All randomness comes from `rng`, and all that lasts from step to step is in the climbers.
    """

    Config: ClassVar[type[Settings]]

    def __init__(self, config: Any, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config, self.rollout, self.rng = config, rollout, rng

    @abstractmethod
    def first(self) -> Any:
        """An untrained climber."""

    @abstractmethod
    def policy(self, climber: Any) -> Policy:
        """All have one network."""

    @abstractmethod
    def step(self, climbs: Sequence[Climb]) -> list[Stepped]: ...

    @abstractmethod
    def restarted(self, climber: Any, share: float) -> Any:
        """The same policy, ready for another task, at `share` of the first step size."""

    def saved(self, climber: Any) -> Any:
        """As arrays and JSON values, in dicts and lists, if it is not so already."""
        return climber

    def restored(self, saved: Any) -> Any:
        return saved
