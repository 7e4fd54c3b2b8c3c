"""The contract of an exploration bonus: settings that build a torch module."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from evergym.core.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor


class Steps(NamedTuple):
    """Holds consecutive transitions of some environments, for a bonus to learn from.

    Each tensor is indexed by [environment, step]. An observation or an action is a flat vector.

    Args:
        observations: What the agent observed before each action.
        actions: The actions that it took. Discrete ones are one-hot.
        next_observations: What each action led to, even where the episode then ended.
        starts: True at the first step of an episode.
        lanes: Which of the environments these are. The next `Steps` of the same environments
            follow on from these.
    """

    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    starts: Tensor
    lanes: slice


class Bonus(Settings):
    """Configures and builds an intrinsic reward. An `evergym.bonuses` plugin subclasses it.

    A subclass adds a field for each of its settings, and implements `build`.

    Args:
        **values: A value for any of the fields. The rest keep their defaults.
    """

    intrinsic_weight: float = Field(
        1, ge=0, description="the weight of the intrinsic reward's advantage"
    )
    extrinsic_weight: float = Field(
        2, ge=0, description="the weight of the extrinsic reward's advantage; 0 ignores that reward"
    )
    intrinsic_gamma: float = Field(
        0.99, gt=0, lt=1, description="the discount factor of the intrinsic reward"
    )
    episodic: bool = Field(True, description="whether the intrinsic return ends with the episode")
    bonus_batch: int = Field(
        2048, ge=1, description="the number of steps in one update of the bonus's networks"
    )

    @abstractmethod
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        """Return a `torch.nn.Module`, on the CPU, that computes the bonus.

        The module keeps all of its state in its `state_dict`, and has two methods:

        - `learn(steps)` takes one training step on some `Steps`, and returns each transition's
          prediction error from before that step.
        - `rewards(errors)` turns the errors of a whole rollout into intrinsic rewards.

        Args:
            num_envs: The number of environments that the learner steps together.
            observation_size: The length of a flat observation.
            action_size: The length of a flat action, which is one-hot if it is discrete.
        """
