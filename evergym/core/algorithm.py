"""An algorithm: a config, one iteration, and its state. The runner owns everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.settings import Settings
from evergym.core.strategy import Strategy
from evergym.core.task import Task

if TYPE_CHECKING:
    from evergym.policies.policy import Policy
    from evergym.rollout.rollout import Rollout


class Agent(NamedTuple):
    """A policy, and the task that it is for."""

    policy: Policy
    task: Task


class Algorithm(ABC):
    """The constructor refuses an environment that it cannot handle, and takes no steps.

    All randomness comes from `rng`, which the runner saves and restores.
    """

    Config: ClassVar[type[Settings]]
    starts_from_simplest: ClassVar[bool] = False
    """Whether its default task is the family's simplest, and not the id's."""

    adapts: ClassVar[bool] = False
    """Whether it is scored by its first strategy, over passes of a drift, and not by its policy."""

    report: ClassVar[str | None] = None
    """A "module:function" that takes a `Run`, and gives the `Section`s to add to its report."""

    finished: bool = False
    """Set once it has nothing left to do. The run then ends, whatever its budget."""

    def __init__(self, config: Any, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config, self.rollout, self.rng = config, rollout, rng

    @classmethod
    def settings_for(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The changes to a run's `settings` that let it start from this policy's network."""
        return {}

    def start_from(self, policy: Policy) -> None:
        """Before the first iteration: take this policy's weights in place of fresh ones."""
        raise EvergymError("this algorithm makes its own first policy")

    @abstractmethod
    def iterate(self) -> dict[str, Any]:
        """Do one iteration. Returns metrics: numbers, or dicts of numbers."""

    @abstractmethod
    def agents(self) -> dict[str, Agent]:
        """What is worth saving, by name. The first is the default."""

    def strategies(self) -> dict[str, Strategy]:
        """How the default agent can meet a drift, by name. With none, its policy acts as it is."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that `restore` needs: arrays and JSON values, in dicts and lists."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Continue from a saved state."""

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        """More entries for the summary, with no change of state.

        "policy" names the default, and "outcome" is a line for the user.
        """
        return {}
