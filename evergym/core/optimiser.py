"""The contract of POET's inner optimiser, which trains many agents, each on its own task."""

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
    """Asks an `Optimiser` for one step of training, for one agent on one task.

    Args:
        climber: The optimiser's state for the agent, such as its weights and Adam's moments.
        task: The task to train on.
        start: The seed of every episode, or None to draw fresh seeds.
    """

    climber: Any
    task: Task
    start: int | None


class Stepped(NamedTuple):
    """Holds the result of one step of training, for one agent.

    Args:
        climber: The optimiser's state for the agent, after the step.
        steps: The number of environment steps that it took. The optimiser sees to it that its
            rollout counts them too.
    """

    climber: Any
    steps: int


class Optimiser(ABC):
    """Takes steps of training for many agents. An `evergym.optimisers` plugin subclasses it.

    A subclass sets `Config`, and implements `first`, `policy`, `step` and `restarted`.

    All that lasts from one step to the next is in each agent's *state*: a value, of any type, that
    holds its weights and whatever else the method keeps. A state is never changed in place, so
    that POET can give the same one to several environment-agent pairs.

    Args:
        config: The optimiser's settings, an instance of `Config`.
        rollout: Plays episodes of the run's environment, and counts their steps.
        rng: The source of all of the optimiser's randomness.
    """

    Config: ClassVar[type[Settings]]
    """The class of the optimiser's settings."""

    def __init__(self, config: Any, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config = config
        self.rollout = rollout
        self.rng = rng

    @abstractmethod
    def first(self) -> Any:
        """Return the state of a new, untrained agent."""

    @abstractmethod
    def policy(self, state: Any) -> Policy:
        """Return an agent's policy. The policies of all agents have the same `Network`."""

    @abstractmethod
    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        """Take one step of training for each agent, and return the results in the same order.

        Args:
            climbs: For each agent, its state and the task to train it on. They come together so
                that their episodes can share one rollout.
        """

    @abstractmethod
    def restarted(self, state: Any, share: float) -> Any:
        """Return a state that has the same policy, and is ready to train on another task.

        Args:
            state: The agent's present state.
            share: The step size to start again with, as a fraction of a new agent's.
        """

    def saved(self, state: Any) -> Any:
        """Return a state as arrays and JSON values, in dicts and lists, for a checkpoint.

        Implement this, and `restored`, unless a state is in that form already.
        """
        return state

    def restored(self, saved: Any) -> Any:
        """Return the state that `saved` was given, from what it returned."""
        return saved
