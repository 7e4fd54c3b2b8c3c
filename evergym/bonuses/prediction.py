"""What the models of RND and BYOL-Explore share: the running moments of the observations."""

from typing import cast

from torch import Tensor

from evergym.learning.adam import TrainableModule
from evergym.learning.moments import MomentsModule

_MOMENTS_KEY = "seen"  # the name of the observations' moments in checkpoints


class PredictionModel(TrainableModule):
    """A model that scales its observations by their running standard deviation.

    Args:
        observation_size: The number of entries in a flat observation.
        min_std: The least that an entry is divided by.
    """

    def __init__(self, observation_size: int, min_std: float) -> None:
        super().__init__()
        self.min_std = min_std
        self.add_module(_MOMENTS_KEY, MomentsModule(observation_size))

    @property
    def observation_moments(self) -> MomentsModule:
        """The running mean and variance of each entry of the observations."""
        return cast(MomentsModule, getattr(self, _MOMENTS_KEY))

    def observation_std(self) -> Tensor:
        """Return what each entry of an observation is divided by."""
        return self.observation_moments.std.clamp(min=self.min_std)
