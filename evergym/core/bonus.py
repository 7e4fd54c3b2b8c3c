"""What an `evergym.bonuses` plugin is: settings that build a torch module."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from evergym.core.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor


class Steps(NamedTuple):
    """Unbroken stretches of experience. Tensors are by [environment, step], and then flat."""

    observations: Tensor
    actions: Tensor
    """One-hot where they are discrete."""

    next_observations: Tensor
    """What each action led to, even where the episode then ended."""

    starts: Tensor
    """True at an episode's first step."""

    lanes: slice
    """Which environments these are. Their next stretches follow on from these."""


class Bonus(Settings):
    """`build` gives a `torch.nn.Module`, with all of its state in its `state_dict`, and with:

    - `learn(steps)`, which takes one training step, and returns each step's error before it;
    - `rewards(errors)`, which turns a whole rollout's errors into bonuses.
    """

    intrinsic_weight: float = Field(1, ge=0, description="of the bonus's advantage")
    extrinsic_weight: float = Field(2, ge=0, description="of the reward's; 0 to ignore the reward")
    intrinsic_gamma: float = Field(0.99, gt=0, lt=1, description="the bonus's discount")
    episodic: bool = Field(True, description="whether the bonus's return ends with the episode")
    bonus_batch: int = Field(2048, ge=1, description="steps in one update of the bonus's networks")

    @abstractmethod
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        """The module, on the CPU."""
