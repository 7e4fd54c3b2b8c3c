"""The control that has no curiosity."""

import torch
from torch import Tensor, nn

from evergym.core.bonus import Steps

_RETURN = 3  # the bonus's discounted sum, which is about as large as those of the other bonuses


class ConstantModel(nn.Module):
    """Pays the same bonus at every step. `gamma` is the discount factor of that bonus."""

    def __init__(self, gamma: float) -> None:
        super().__init__()
        self.bonus = _RETURN * (1 - gamma)

    def learn(self, steps: Steps) -> Tensor:
        """Return an error of 0 for each step, as there is nothing to learn."""
        return torch.zeros_like(steps.starts, dtype=torch.float32)

    def rewards(self, errors: Tensor) -> Tensor:
        """Return the constant for each step."""
        return errors + self.bonus
