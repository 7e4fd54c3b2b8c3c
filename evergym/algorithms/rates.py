"""The learning rate of the gradient learners."""

from pydantic import Field

from evergym.core.settings import Settings

_LEAST_SHARE = 0.2


class RateConfig(Settings):
    learning_rate: float = Field(1e-3, gt=0, description="of Adam")
    half_life: int = Field(0, ge=0, description="steps in which it halves, down to a fifth; or 0")
    tracking_rate: float = Field(3e-4, gt=0, description="of Adam, as it tracks a drift in a test")

    def rate_after(self, steps: int) -> float:
        share = 0.5 ** (steps / self.half_life) if self.half_life else 1
        return self.learning_rate * max(float(share), _LEAST_SHARE)
