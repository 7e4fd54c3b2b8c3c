"""`Moments` in the two forms that the gradient learners need: for NumPy, and in a torch module."""

from typing import Any, override

import numpy as np
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor, nn

from evergym.policies.moments import Moments

VARIANCE_FLOOR = 1e-4  # so that an input that has hardly varied yet is not blown up
_INHERITED_COUNT = 1e6  # the number of samples that a trained policy's normaliser counts as


class RunningMoments(RunningMeanStd):
    """Running moments of NumPy arrays, of the class that `VecNormalize` insists on."""

    @override
    def update(self, arr: np.ndarray) -> None:
        moments = Moments(self.mean, self.var, self.count).merged(Moments.of(arr))
        self.mean, self.var, self.count = moments

    @property
    def std(self) -> np.ndarray:
        """The standard deviation, after `VARIANCE_FLOOR` is added to the variance."""
        return np.sqrt(self.var + VARIANCE_FLOOR)

    def normaliser(self) -> np.ndarray:
        """Return the mean and the standard deviation as two rows, as a `Policy` keeps them."""
        return np.array([self.mean, self.std], np.float32)

    def inherit(self, normaliser: np.ndarray) -> None:
        """Take a trained policy's normaliser, firmly enough that the moments then move slowly."""
        mean, std = normaliser.astype(float)
        self.mean = mean
        self.var = np.maximum(std**2 - VARIANCE_FLOOR, 0)
        self.count = _INHERITED_COUNT

    def state(self) -> dict[str, Any]:
        """Return the moments, for a checkpoint."""
        return {"mean": self.mean, "var": self.var, "count": self.count}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        self.mean = state["mean"]
        self.var = state["var"]
        self.count = state["count"]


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
        earlier = Moments(self.mean, self.variance, self.weight * self.decay)
        merged = earlier.merged(Moments.of(samples)._replace(size=1))
        self.mean.copy_(merged.mean)
        self.variance.copy_(merged.variance)
        self.weight.copy_(merged.size)

    @property
    def std(self) -> Tensor:
        """The standard deviation, which is never quite 0, so that it can be divided by."""
        return self.variance.sqrt() + 1e-8
