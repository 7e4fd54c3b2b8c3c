"""The settings and first weights of a policy, for the algorithms that evolve one."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from evergym.core.settings import OneOrMore, Settings
from evergym.policies.network import Network
from evergym.policies.policy import Policy

if TYPE_CHECKING:
    from evergym.rollout.rollout import Rollout

Layers = Annotated[tuple[Annotated[int, Field(gt=0)], ...], OneOrMore]


def layers_field(*default: int) -> Layers:
    return Field(default, max_length=16, description="units in each hidden layer; [] for none")


class NetworkConfig(Settings):
    hidden: Layers = layers_field(8)
    recurrent: bool = Field(False, description="feed each hidden layer its own last output")
    biases: bool = Field(True, description="a symmetric task is learned sooner without them")

    def network(self, rollout: Rollout, normalised: bool) -> Network:
        spaces = rollout.observation_space, rollout.action_space
        return Network(*spaces, self.hidden, self.recurrent, normalised, self.biases)

    def zero_policy(self, rollout: Rollout) -> Policy:
        """Its inputs are divided by the environment's own scale, where that has one."""
        scale = rollout.traits.observation_scale
        network = self.network(rollout, scale is not None)
        normaliser = None if scale is None else np.array([np.zeros(len(scale)), scale], np.float32)
        return Policy(network, network.neutral_weights(), normaliser)
