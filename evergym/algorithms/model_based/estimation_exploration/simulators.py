"""The interface of a population of simulators, whether they have the equations or are learned."""

from abc import ABC, abstractmethod
from typing import Any

from evergym.algorithms.model_based.real_system import Transitions
from evergym.core.environment import Environment
from evergym.core.task import Task


class SimulatorPopulation(ABC):
    """Candidate models of the real system. Each is one task of the same environment."""

    env: Environment
    """The environment that runs their tasks."""

    @abstractmethod
    def fit(self, transitions: Transitions) -> tuple[float, int]:
        """Evolve the simulators to predict the recorded steps.

        Returns:
            The best one's error, in standard deviations of what it predicts, and the number of
            steps that were simulated.
        """

    @abstractmethod
    def best_tasks(self, count: int) -> list[Task]:
        """Give the tasks of at most `count` simulators, from the best down."""

    def estimates(self) -> dict[str, float]:
        """Give the best simulator's values of the physical constants, if it has any."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Give all that the next `fit` starts from, for a checkpoint."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
