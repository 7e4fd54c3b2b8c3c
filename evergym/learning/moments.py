"""The running means and variances that the gradient learners normalise by."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

VARIANCE_FLOOR = 1e-4  # so that an input that has hardly varied yet is not blown up
_INHERITED_COUNT = 1e6  # the number of samples that a trained policy's normaliser counts as


def inherit_moments(moments: Any, normaliser: np.ndarray) -> None:
    """Set running moments to a trained policy's normaliser, firmly enough that they move slowly."""
    mean, std = normaliser.astype(float)
    moments.mean = mean
    moments.var = np.maximum(std**2 - VARIANCE_FLOOR, 0)
    moments.count = _INHERITED_COUNT


class MomentsModule(nn.Module):
    """Running moments in a module's buffers, so that they are saved and moved along with it.

    Each batch has a weight of 1, whatever its size.

    Args:
        size: The number of entries in a sample.
        decay: The share of their weight that earlier batches keep at each update.
    """

    mean: Tensor
    variance: Tensor
    weight: Tensor

    def __init__(self, size: int = 1, decay: float = 1) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.zeros(size))
        self.register_buffer("weight", torch.zeros(1))

    def update(self, samples: Tensor) -> None:
        """Take in a batch, which has a sample in each row."""
        share = 1 / self.weight.mul_(self.decay).add_(1)
        mean = samples.mean(dim=0)
        variance = (samples - mean).square().mean(dim=0)
        delta = mean - self.mean
        self.variance.lerp_(variance + (1 - share) * delta**2, share)
        self.mean += share * delta

    @property
    def std(self) -> Tensor:
        """The standard deviation, which is never quite 0, so that it can be divided by."""
        return self.variance.sqrt() + 1e-8
