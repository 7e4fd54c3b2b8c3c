"""The settings that PPO and the meta-learner share."""

from pydantic import Field

from evergym.core.settings import Settings
from evergym.policies.config import Layers, layers_field

_MIN_DECAY = 0.2  # the learning rate never falls below this share of its first value


class GradientConfig(Settings):
    """The settings of every learner that follows a policy gradient."""

    learning_rate: float = Field(1e-3, gt=0, description="the learning rate of the Adam optimiser")
    half_life: int = Field(
        0,
        ge=0,
        description="the steps in which the learning rate halves, down to a fifth; 0 for no decay",
    )
    tracking_rate: float = Field(
        3e-4, gt=0, description="the learning rate of the tracking strategy, in a test on a drift"
    )
    gamma: float = Field(0.99, gt=0, le=1, description="the discount factor of the reward")
    clip_range: float = Field(
        0.2, gt=0, description="how far the probability ratio may move from 1 before PPO clips it"
    )
    max_grad_norm: float = Field(0.5, gt=0, description="the norm that gradients are clipped to")
    hidden: Layers = layers_field(64, 64)
    device: str = Field("cpu", description="the torch device to train on, such as cpu or cuda")

    def learning_rate_at(self, steps: int) -> float:
        """Return the learning rate after this many environment steps."""
        decay = 0.5 ** (steps / self.half_life) if self.half_life else 1
        return self.learning_rate * max(float(decay), _MIN_DECAY)
