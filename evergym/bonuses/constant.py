"""The control that has no curiosity."""

import torch
from torch import Tensor, nn

from evergym.core.bonus import Steps


class ConstantModel(nn.Module):
    def __init__(self, gamma: float) -> None:
        super().__init__()
        self.size = 3 * (1 - gamma)  # gives returns about as large as the other bonuses'

    def learn(self, steps: Steps) -> Tensor:
        return torch.zeros_like(steps.starts, dtype=torch.float32)

    def rewards(self, errors: Tensor) -> Tensor:
        return errors + self.size
