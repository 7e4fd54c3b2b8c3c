"""The settings that PPO and the meta-learner share."""

from pydantic import Field

from evergym.core.settings import Settings
from evergym.policies.config import Layers, layers_field

_LEAST_SHARE = 0.2


class GradientConfig(Settings):
    learning_rate: float = Field(1e-3, gt=0, description="of Adam")
    half_life: int = Field(0, ge=0, description="steps in which it halves, down to a fifth; or 0")
    tracking_rate: float = Field(3e-4, gt=0, description="of Adam, as it tracks a drift in a test")
    gamma: float = Field(0.99, gt=0, le=1, description="the reward's discount")
    clip_range: float = Field(0.2, gt=0, description="of the probability ratio")
    max_grad_norm: float = Field(0.5, gt=0, description="gradients are clipped to this length")
    hidden: Layers = layers_field(64, 64)
    device: str = Field("cpu", description="such as cuda")

    def rate_after(self, steps: int) -> float:
        share = 0.5 ** (steps / self.half_life) if self.half_life else 1
        return self.learning_rate * max(float(share), _LEAST_SHARE)
