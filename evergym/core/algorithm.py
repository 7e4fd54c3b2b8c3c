"""The contract of a training algorithm: its settings, one iteration, and its state."""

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
    """Pairs a trained policy with the task that it is for.

    Args:
        policy: The policy, which the run saves as a file.
        task: The task that the policy is evaluated and shown on.
    """

    policy: Policy
    task: Task


class Algorithm(ABC):
    """Trains policies, one iteration at a time. An `evergym.algorithms` plugin subclasses it.

    A subclass sets `Config`, and implements `iterate`, `agents`, `state` and `restore`. The
    training loop does the rest: the budget, checkpoints, evaluation, logs and the report.

    The constructor takes no environment steps. It raises `EvergymError` to refuse an environment
    that the algorithm cannot handle.

    Args:
        config: The algorithm's settings, an instance of `Config`.
        rollout: Plays episodes of the run's environment, and counts their steps.
        rng: The source of all of the algorithm's randomness. The training loop saves and restores
            it.
    """

    Config: ClassVar[type[Settings]]
    """The class of the algorithm's settings. Each field becomes a flag of `evergym train`."""

    starts_from_simplest: ClassVar[bool] = False
    """Whether the default task is the family's simplest, rather than the id's."""

    adapts: ClassVar[bool] = False
    """Whether the score is its first strategy's, over passes of a drift, and not its policy's."""

    report: ClassVar[str | None] = None
    """A "module:function" that takes a `Run`, and gives the `Section`s to add to its report."""

    finished: bool = False
    """Set this once there is nothing left to do. The run then ends, whatever its budget."""

    def __init__(self, config: Any, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config = config
        self.rollout = rollout
        self.rng = rng

    @classmethod
    def settings_for(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the changes to a run's settings that let it start from a policy's network.

        Args:
            policy: The policy that `start_from` will be given.
            settings: The run's settings so far, by name.
        """
        return {}

    def start_from(self, policy: Policy) -> None:
        """Take a policy's weights in place of fresh ones, before the first iteration."""
        raise EvergymError("this algorithm makes its own first policy")

    @abstractmethod
    def iterate(self) -> dict[str, Any]:
        """Do one iteration of training, and return its metrics: numbers, or dicts of numbers."""

    @abstractmethod
    def agents(self) -> dict[str, Agent]:
        """Return the agents that are worth saving, by name. The first is the run's default."""

    def strategies(self) -> dict[str, Strategy]:
        """Return the ways in which the default agent can adapt to a drift, by name.

        With none, its policy acts as it is.
        """
        return {}

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return all that `restore` needs, as arrays and JSON values in dicts and lists."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` returned."""

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        """Return further entries for the run's summary, and leave the algorithm's state unchanged.

        Two entries have a meaning: "policy" names the default policy, and "outcome" is a line to
        print for the user.

        Args:
            rng: The generator to use in place of `self.rng`, so that training is not disturbed.
        """
        return {}
